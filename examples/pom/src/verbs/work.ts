// The verbs that move the work on.

import type { ExtensionCommandContext, ExtensionContext } from "@oh-my-pi/pi-coding-agent";
import { KINDS } from "../archive";
import { describeDelivery, exportProject } from "../delivery";
import { exists, filesIn, nameOf } from "../files";
import { bullets, recordEvidence, staleCriteria } from "../gate";
import { WAVES } from "../hive";
import { driftOf, RIGHTS, readManifest, register, retire } from "../manifest";
import { planMission, writeSwarm } from "../missions";
import { MODES, type Mode } from "../settings";
import { findStage, label, STAGES } from "../stages";
import { currentRun, currentStage, isRunning, type Project, reopenStage, resolveBlockers } from "../state";
import { isFinished } from "../status";
import { instruct, showCard } from "../ui/cards";
import { SCOPES } from "../validation";
import { syncVault } from "../vault";
import { chosen, type Invocation, oneLine } from "../words";
import { ANY, type Verb } from "./verb";

const modeIn = ({ flags }: Invocation): Mode | undefined =>
  flags.has("mode") ? chosen(flags.get("mode") ?? "", MODES, "mode") : undefined;

/** Puts the first of `choices` before wishes that come without one. A lone word is more likely a slip than a wish. */
function withDefault(words: string[], choices: readonly string[]): string[] {
  const isSlip = words.length === 1 && !words[0].includes(" ");
  return isSlip || choices.includes(words[0]) ? words : [choices[0], ...words];
}

/** A run must not have its project, stage or tools changed under it. */
async function untilIdle(ctx: ExtensionContext | ExtensionCommandContext): Promise<void> {
  if (ctx.isIdle()) return;
  if (!("waitForIdle" in ctx)) throw new Error("The model is at work. Wait for it, or press Esc");
  ctx.ui.notify("That waits until the model has finished.", "info");
  await ctx.waitForIdle();
}

const begin: Verb = {
  usage: '"Title" [--mode=MODE] [--here]',
  summary: "Begin a project, or open the one of that title",
  mostWords: ANY,
  worksAlone: true,
  async run(production, ctx, invocation) {
    const title = oneLine(invocation.words.join(" ")).normalize("NFC");
    if (!title) throw new Error('Give the work a title, as in /pom new "The Lamplighter"');
    const isHere = invocation.flags.has("here") || production.studio.settings.projectRootMode === "cwd";
    await untilIdle(ctx);
    await production.open(ctx, title, isHere, modeIn(invocation));
    return undefined;
  },
};

const run: Verb = {
  usage: '[next|STAGE] [wishes] [--mode=MODE] [--resolve="answer"] [--reopen] [--pause]',
  summary: "Start or resume a stage",
  mostWords: ANY,
  async run(production, ctx, invocation) {
    const { studio, pi } = production;
    const { flags } = invocation;
    const [which, ...wishes] = withDefault(invocation.typed, [
      "next",
      ...STAGES.flatMap((it) => [`${it.id}`, it.slug]),
    ]);
    if (flags.has("pause")) {
      await production.pause(ctx);
      if (!ctx.isIdle()) ctx.abort();
      await production.router.restoreModel(ctx);
      return "Paused. /pom run goes on.";
    }
    if (flags.has("reopen") && which === "next")
      throw new Error("Say which stage to reopen, as in /pom run 0 --reopen");
    const mode = modeIn(invocation);
    await untilIdle(ctx);
    const { state } = studio.project();
    if (which === "next" && isFinished(state)) return "Every stage has passed. /pom export final packs the work again.";
    const stage = which === "next" ? currentStage(state) : findStage(which);
    const guidance = await production.start(ctx, stage, (changed) => {
      if (mode) changed.mode = mode;
      if (flags.has("reopen")) reopenStage(changed, stage);
      if (flags.has("resolve")) resolveBlockers(changed, flags.get("resolve") ?? "");
    });
    instruct(pi, [`Run ${label(stage)}.`, ...wishes].join(" "), guidance);
    return undefined;
  },
};

const hive: Verb = {
  usage: "[stage|review] [wishes]",
  summary: "Have specialists make the stage's files, or review them",
  mostWords: ANY,
  async run(production, ctx, { typed }) {
    const [which, ...wishes] = withDefault(typed, WAVES);
    const wave = chosen(which, WAVES, "mission");
    await untilIdle(ctx);
    const { state } = production.studio.project();
    const briefing = isRunning(state) ? "" : await production.start(ctx, currentStage(state));
    const batch = planMission(production, ctx, wave, wishes.join(" "));
    instruct(
      production.pi,
      `Send out the hive to ${wave === "stage" ? "work on" : "review"} ${label(currentStage(state))}.`,
      `${briefing}\n\n${batch}`.trim(),
    );
    return undefined;
  },
};

const swarm: Verb = {
  usage: "[wishes]",
  summary: "Write the stage as a Swarm file",
  mostWords: ANY,
  run: async (production, ctx, { typed }) => `Wrote ${writeSwarm(production, ctx, typed.join(" "))}`,
};

/** Registers what has changed or is new among the stages' files, and retires what has gone. */
function acceptChanges({ root, state }: Project): string[] {
  const manifest = readManifest(root);
  const drifted = manifest.filter((artifact) => driftOf(root, artifact)).map(({ path }) => path);
  const expected = STAGES.flatMap((stage) => stage.artifacts).flatMap((it) =>
    it.endsWith("/") ? filesIn(root, it) : it,
  );
  const fresh = expected.filter((file) => exists(root, file) && !manifest.some(({ path }) => path === file));
  const gone = drifted.filter((file) => !exists(root, file));
  const registered = register(
    root,
    [...drifted.filter((file) => !gone.includes(file)), ...fresh],
    currentStage(state).id,
  );
  retire(root, gone);
  return [
    ...registered.map(({ path, version }) => `${path} is at ${version}`),
    ...gone.map((file) => `${file} is retired`),
  ];
}

const evidence: Verb = {
  usage: '[CRITERION PATH… --summary="how"] [--accept [PATH…] [--rights=RIGHTS]]',
  summary: "List or record evidence, or accept your own changes to files",
  mostWords: ANY,
  async run({ studio }, ctx, { words, flags }) {
    const locate = (file: string): string => nameOf(studio.project().root, studio.locate(ctx, file));
    if (flags.has("rights") && !(flags.has("accept") && words.length))
      throw new Error("--rights goes with --accept and the files' paths");
    if (flags.has("accept")) {
      const rights = flags.has("rights") ? chosen(flags.get("rights") ?? "", RIGHTS, "kind of rights") : undefined;
      const accepted = studio.change(ctx, (project) => {
        if (!words.length) return acceptChanges(project);
        const registered = register(project.root, words.map(locate), currentStage(project.state).id, { rights });
        return registered.map((it) => `${it.path} is at ${it.version}, with the rights ${it.rights}`);
      });
      const stale = staleCriteria(studio.project()).map((id) => `The evidence for ${id} must be recorded again`);
      return bullets([...accepted, ...stale]) || "Nothing has changed.";
    }
    const [criterion, ...files] = words;
    if (criterion)
      studio.change(ctx, (project) =>
        recordEvidence(project, criterion, flags.get("summary") ?? "", files.map(locate)),
      );
    const { state } = studio.project();
    const stale = staleCriteria(studio.project());
    const lines = Object.entries(currentStage(state).acceptance).map(([id, wanted]) => {
      const files = currentRun(state).evidence.find((it) => it.criterion === id)?.files;
      const kind = stale.includes(id) ? "Stale evidence" : "Evidence";
      return `${id}: ${wanted}. ${files ? `${kind}: ${files.map(({ path }) => path).join(", ")}` : "No evidence yet"}`;
    });
    return `${label(currentStage(state))}\n${bullets(lines)}`;
  },
};

const check: Verb = {
  usage: `[${SCOPES.join("|")}]`,
  summary: "Validate the project",
  mostWords: 1,
  async run(production, ctx, { words: [scope = "stage"] }) {
    const { report, text } = await production.check(ctx, chosen(scope, SCOPES, "scope"));
    const [title, ...lines] = text.split("\n");
    showCard(production.pi, "pom:validation", title, lines, !report.passed);
    return undefined;
  },
};

const vault: Verb = {
  usage: "",
  summary: "Rebuild the notes for Obsidian",
  mostWords: 0,
  async run({ studio }, ctx) {
    const { count, edited } = syncVault(studio.project());
    const kept = edited.map((file) => `${file} has your edits, and is left as it is`);
    return [`${count} notes are in ${studio.place(ctx, "content")}. Open that folder as a vault.`, ...kept].join("\n");
  },
};

const pack: Verb = {
  usage: `[${KINDS.join("|")}]`,
  summary: "Pack the project as a verified ZIP",
  mostWords: 1,
  async run({ studio, pi }, ctx, { words: [kind = "checkpoint"] }) {
    const delivery = await exportProject(studio.project(), chosen(kind, KINDS, "kind of export"));
    const lines = describeDelivery(delivery, (file) => studio.place(ctx, file)).split("\n");
    showCard(pi, "pom:milestone", `Exported: ${kind}`, lines);
    return undefined;
  },
};

export const WORK = { new: begin, run, hive, swarm, evidence, check, vault, export: pack };
