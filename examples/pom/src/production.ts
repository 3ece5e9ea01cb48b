// The steps of the work, which the command and the tools share.

import path from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@oh-my-pi/pi-coding-agent";
import { archiveOf } from "./archive";
import { appendEvent, inside, messageOf, realPath } from "./files";
import { bullets, unmetConditions, unmetWork } from "./gate";
import { checkpoint, enterBranch } from "./git";
import { EVENTS } from "./layout";
import { readManifest } from "./manifest";
import { baseStack, compose, stamped } from "./prompts";
import { profileOf, Router } from "./routing";
import { isProject, projectAround, projectsUnder, scaffold } from "./scaffold";
import type { Mode } from "./settings";
import { groundwork, label, STAGES, type Stage } from "./stages";
import { activeRun, currentStage, isRunning, newState, type State, startStage } from "./state";
import { describeStatus, type Status, statusOf } from "./status";
import { Studio } from "./studio";
import { showCard } from "./ui/cards";
import { Hud } from "./ui/hud";
import { describeReport, latestReport, type Report, type Scope, saveReport, validate } from "./validation";

/** One agent's hold on POM: its studio, the routing of its tools and model, and what it shows. */
export class Production {
  readonly studio: Studio;
  readonly router: Router;
  readonly hud = new Hud();
  /** The stage whose guidance the model has in its context. */
  #briefed?: Stage;
  /** The fragments that it has there, which a later stage need not repeat. */
  readonly #told = new Set<string>();

  constructor(readonly pi: ExtensionAPI) {
    this.studio = new Studio(pi, (ctx) => this.show(ctx));
    this.router = new Router(pi);
  }

  /** For when the model's context has been replaced. */
  forgetBriefing(): void {
    this.#briefed = undefined;
    this.#told.clear();
  }

  status(): Status {
    const project = this.studio.project();
    return statusOf(project, this.studio.modeOf(project.state));
  }

  describe(ctx: ExtensionContext): string {
    return describeStatus(this.status(), this.studio.place(ctx, "."));
  }

  show(ctx: ExtensionContext): void {
    this.hud.show(ctx, this.studio.root ? this.status() : undefined, this.studio.settings);
  }

  async routeTools(): Promise<void> {
    const { studio } = this;
    await this.router.useTools(studio.root ? profileOf(studio.project().state, studio.settings) : undefined);
  }

  /** Begins a project, or opens the one of that title. */
  async open(ctx: ExtensionContext, title: string, isHere: boolean, mode?: Mode): Promise<void> {
    const cwd = realPath(ctx.cwd);
    const state = newState(title, mode);
    const around = projectAround(cwd);
    const folder = projectsUnder(cwd).find((name) => name.normalize("NFC") === title) ?? state.slug;
    const root = around ?? (isHere ? cwd : inside(cwd, folder));
    const isNew = !isProject(root);
    const earlier = this.studio.root;
    this.studio.root = root;
    try {
      const existing = isNew ? state : this.studio.project().state;
      if (around && existing.slug !== state.slug)
        throw new Error(`This folder is part of "${existing.title}". Begin another project elsewhere`);
      scaffold(root, state);
      this.studio.readSettings(ctx);
    } catch (error) {
      this.studio.root = earlier;
      throw error;
    }
    this.studio.change(ctx, (project) => Object.assign(project.state, mode && { mode }));
    await this.routeTools();
    const notes = isNew ? [await this.#withGit(ctx, (folder) => checkpoint(folder, `Begin ${title}`))] : [];
    const first = isNew ? "Enter /pom run and a few words on your idea." : "/pom run goes on with it.";
    const next = `${first} Alt+P opens the command centre.`;
    showCard(this.pi, "pom:event", `${isNew ? "Began" : "Opened"} ${this.studio.project().state.title}`, [
      `It is in ${path.relative(cwd, root) || "this folder"}. ${next}`,
      ...notes,
    ]);
  }

  /** A writer who comes back to the folder where they began a project means that one. */
  async openNearby(ctx: ExtensionContext): Promise<void> {
    if (this.studio.root) return;
    const names = projectsUnder(ctx.cwd);
    if (names.length > 1) throw new Error(`Say which project, with /pom new NAME. Here are ${names.join(", ")}`);
    if (!names.length) return;
    this.studio.adopt(ctx, inside(realPath(ctx.cwd), names[0]));
    this.show(ctx);
    await this.routeTools();
  }

  /** Returns what to say of it. Trouble with git is named, and stops no stage. */
  async #withGit(ctx: ExtensionContext, commit: (root: string) => Promise<string>): Promise<string> {
    if (this.studio.settings.gitMode === "off") return "";
    try {
      const { root } = this.studio.project();
      // The last checkpoint is the remedy for a damaged record, so it must not take one in.
      readManifest(root);
      return `Checkpoint ${await commit(root)}.`;
    } catch (error) {
      const problem = `Git made no checkpoint: ${messageOf(error)}`;
      ctx.ui.notify(problem, "warning");
      return problem;
    }
  }

  /** Starts or resumes a stage, and returns its guidance. What `prepare` changes is kept only if the stage starts. */
  async start(ctx: ExtensionContext, stage: Stage, prepare?: (state: State) => void): Promise<string> {
    const { studio } = this;
    const { root } = studio.project();
    const isFirstStart = studio.change(ctx, ({ state }) => {
      prepare?.(state);
      const isPending = state.stages[stage.id].status === "pending";
      startStage(state, stage);
      return isPending;
    });
    appendEvent(root, EVENTS, "stage.started", { stage: stage.id });
    if (isFirstStart) {
      await this.#withGit(ctx, async (folder) => {
        if (studio.settings.gitMode === "branch-per-stage") await enterBranch(folder, stage);
        return checkpoint(folder, `Start stage ${stage.id}: ${stage.name}`);
      });
    }
    await this.routeTools();
    if (studio.settings.autoModelRouting) await this.router.useModel(ctx, stage);
    return this.guidance(ctx, stage);
  }

  /** Each is given once, unless its text has changed. */
  #fragments(root: string, stage: Stage): string {
    const ids = ["stage-run", ...stage.fragments];
    const texts = stamped(root, ids, `stage ${stage.id}`);
    const told = ids.filter((_, index) => this.#told.has(texts[index]));
    const fresh = texts.filter((text) => !this.#told.has(text));
    for (const text of fresh) this.#told.add(text);
    return [...(told.length ? [`These still hold, as given above: ${told.join(", ")}.`] : []), ...fresh].join("\n\n");
  }

  /** What a stage asks for, and how to go about it. */
  guidance(ctx: ExtensionContext, stage: Stage): string {
    this.#briefed = stage;
    const { root, state } = this.studio.project();
    const place = (file: string): string => this.studio.place(ctx, file);
    const answers = state.stages[stage.id].blockers.map(({ reason, resolution }) => `${reason} → ${resolution}`);
    const parts = {
      "Build on": groundwork(stage).map(place),
      Produce: stage.artifacts.map(place),
      Criteria: Object.entries(stage.acceptance).map(([id, wanted]) => `${id}: ${wanted}`),
      Todos: stage.todos,
      "The writer has answered": answers,
    };
    const lists = Object.entries(parts).filter(([, items]) => items.length);
    return [
      `${label(stage)} of "${state.title}". The project's folder is ${place(".")}`,
      ...lists.map(([title, items]) => `${title}:\n${bullets(items)}`),
      this.#fragments(root, stage),
    ].join("\n\n");
  }

  /** The running stage's guidance, if the model's context no longer has it. */
  lostGuidance(ctx: ExtensionContext): string | undefined {
    const { state } = this.studio.project();
    const stage = currentStage(state);
    return isRunning(state) && this.#briefed !== stage ? this.guidance(ctx, stage) : undefined;
  }

  async pause(ctx: ExtensionContext): Promise<void> {
    this.studio.change(ctx, ({ state }) => {
      activeRun(state).status = "paused";
    });
    await this.routeTools();
  }

  async check(ctx: ExtensionContext, scope: Scope): Promise<{ report: Report; text: string }> {
    const project = this.studio.project();
    const report = await validate(project, scope);
    const text = describeReport(report, this.studio.place(ctx, saveReport(project.root, report)));
    const unmet = scope === "stage" && isRunning(project.state) ? unmetWork(project) : [];
    this.show(ctx);
    return { report, text: unmet.length ? `${text}\nThe gate also needs:\n${bullets(unmet)}` : text };
  }

  async pass(ctx: ExtensionContext): Promise<string> {
    const judged = this.studio.project();
    const stage = currentStage(judged.state);
    if (judged.state.stages[stage.id].status === "complete") throw new Error("Every stage has passed");
    const unmet = await unmetConditions(judged);
    if (unmet.length) {
      appendEvent(judged.root, EVENTS, "stage.refused", { stage: stage.id, unmet });
      throw new Error(`${label(stage)} has not passed:\n${bullets(unmet)}`);
    }
    const { evidence } = this.studio.change(ctx, (project) => {
      if (project.state.updatedAt !== judged.state.updatedAt)
        throw new Error("The project changed while it was checked. Try again");
      const passing = {
        status: "complete",
        completedAt: new Date().toISOString(),
        report: latestReport(project)?.file,
      };
      return Object.assign(activeRun(project.state), passing);
    });
    appendEvent(judged.root, EVENTS, "stage.passed", { stage: stage.id });
    const saved = await this.#withGit(ctx, (root) => checkpoint(root, `Pass stage ${stage.id}: ${stage.name}`));
    const following = STAGES[stage.id + 1];
    const next = following
      ? `/pom run starts ${label(following)}.`
      : `The work is in ${this.studio.place(ctx, archiveOf(judged.state, "final").zip)}`;
    const proofs = evidence.map(({ criterion, summary }) => `${criterion}: ${summary}`);
    showCard(this.pi, "pom:milestone", `${label(stage)} has passed`, [...proofs, `${saved} ${next}`.trim()]);
    return `${label(stage)} has passed. ${saved}\nSum up what was decided, then stop.${following ? " The writer starts the next stage." : ""}`;
  }

  /** The law and the personality, which stay the same from one request to the next. */
  systemPrompt(): string {
    const { root, state } = this.studio.project();
    return compose(root, baseStack(this.studio.modeOf(state)), "system prompt");
  }
}
