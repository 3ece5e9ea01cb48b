// Hive missions: planning one, and following the host's own `task` and `irc` as they carry it out.

import type { ExtensionContext, ToolCallEvent, ToolResultEvent } from "@oh-my-pi/pi-coding-agent";
import { appendEvent, writeText } from "./files";
import { bullets } from "./gate";
import { newMissionId, swarmOf, tasksOf, type Wave } from "./hive";
import { EVENTS, SWARMS } from "./layout";
import type { Production } from "./production";
import { compose, LAW } from "./prompts";
import { groundwork, label } from "./stages";
import { activeRun, currentStage, type Mission, type Project, requireUnblocked } from "./state";
import { showCard } from "./ui/cards";
import { oneLine } from "./words";

/** `hub` is its name in Oh My Pi 18. */
const IRC = ["irc", "hub"];

function contextOf({ root, state }: Project, id: string, place: (file: string) => string, wishes: string): string {
  const stage = currentStage(state);
  const about = `Mission ${id}: ${label(stage)} of "${state.title}". The project's folder is ${place(".")}`;
  const earlier = groundwork(stage).map(place);
  const sources = earlier.length > 0 && `Build on:\n${bullets(earlier)}`;
  const fragments = compose(root, [LAW, "hive-mission", ...stage.fragments], `mission ${id}`);
  return [about, sources, wishes && `The writer asks: ${wishes}`, fragments].filter(Boolean).join("\n\n");
}

/** Returns the instruction that has the model make the batch. */
export function planMission({ studio, pi }: Production, ctx: ExtensionContext, wave: Wave, wishes: string): string {
  const place = (file: string): string => studio.place(ctx, file);
  const { id, tasks, file } = studio.change(ctx, (project) => {
    const stage = currentStage(project.state);
    activeRun(project.state);
    requireUnblocked(project.state, stage);
    const id = newMissionId(stage);
    const tasks = tasksOf(project, wave, studio.settings.maxStudioAgents, place);
    // The agents read it from a file, so the model need not type it out for them.
    const file = `00_admin/missions/${id}.md`;
    writeText(project.root, file, `${contextOf(project, id, place, wishes)}\n`);
    project.state.missions.push({ id, stage: stage.id, status: "planned", agents: tasks.map(({ name }) => name) });
    return { id, tasks, file };
  });
  showCard(
    pi,
    "pom:hive",
    `Mission ${id}`,
    tasks.map(({ name, task }) => `${name}: ${task.split("\n")[0].replace("Objective: ", "")}`),
  );
  const context = `Mission ${id}. First read ${place(file)}. Coordinate over irc. Never pass the stage.`;
  const after =
    "When they are back, read what they wrote and settle their conflicts. Only you record evidence and pass the stage.";
  return `Call \`task\` once, with exactly these arguments:\n\n${JSON.stringify({ context, tasks })}\n\n${after}`;
}

/** Returns the file's path. */
export function writeSwarm({ studio }: Production, ctx: ExtensionContext, wishes: string): string {
  const project = studio.project();
  const id = newMissionId(currentStage(project.state));
  const file = `${SWARMS}/${id}.yaml`;
  const context = contextOf(project, id, (name) => name, wishes);
  writeText(project.root, file, swarmOf(project, id, studio.settings.maxStudioAgents, context));
  appendEvent(project.root, EVENTS, "swarm.written", { file });
  return studio.place(ctx, file);
}

function outcomeOf({ isError, details, input }: ToolResultEvent): Mission["status"] {
  const { results = [], async: job } = (details ?? {}) as {
    results?: { exitCode: number }[];
    async?: { state: string };
  };
  if (isError || results.some(({ exitCode }) => exitCode !== 0)) return "partial";
  return input.async || job?.state === "running" ? "background" : "complete";
}

/** It only watches. The host runs the agents and carries their messages. */
export class MissionWatch {
  /** The missions that are out, by the id of their call. */
  #calls = new Map<string, string>();

  constructor(private readonly production: Production) {}

  #log(event: string, facts: object): void {
    const { root } = this.production.studio;
    if (root) appendEvent(root, EVENTS, `native.${event}`, facts);
  }

  #mark(ctx: ExtensionContext, id: string, status: Mission["status"]): void {
    this.production.studio.change(ctx, ({ state }) => {
      for (const mission of state.missions.filter((it) => it.id === id)) mission.status = status;
    });
  }

  /** `ctx` is the main agent's, whoever calls. */
  onCall(ctx: ExtensionContext, { toolName, toolCallId, input }: ToolCallEvent): void {
    const { message, to } = input as { message?: unknown; to?: unknown };
    if (IRC.includes(toolName) && typeof message === "string") {
      this.#log("irc.send", { call: toolCallId, to, message });
      this.production.hud.hear(oneLine(message));
    }
    if (toolName !== "task") return;
    const written = JSON.stringify(input);
    const mission = this.production.studio.project().state.missions.find(({ id }) => written.includes(id));
    this.#log("task.started", { call: toolCallId, mission: mission?.id });
    if (!mission) return;
    this.#calls.set(toolCallId, mission.id);
    this.production.hud.forgetMessages();
    this.#mark(ctx, mission.id, "running");
  }

  onResult(ctx: ExtensionContext, result: ToolResultEvent): void {
    const { toolName, toolCallId, isError } = result;
    if (IRC.includes(toolName)) this.#log("irc.result", { call: toolCallId, isError });
    if (toolName !== "task") return;
    const mission = this.#calls.get(toolCallId);
    this.#calls.delete(toolCallId);
    this.#log("task.finished", { call: toolCallId, mission, status: outcomeOf(result) });
    if (mission) this.#mark(ctx, mission, outcomeOf(result));
  }

  /** For when nothing runs: after a kill, an Esc or a refused call, no result comes. */
  settle(ctx: ExtensionContext): void {
    this.#calls.clear();
    const { missions } = this.production.studio.project().state;
    for (const { id } of missions.filter(({ status }) => status === "running")) this.#mark(ctx, id, "interrupted");
    this.followBackground(ctx);
  }

  /** The call of a mission in the background returns at once. Its end shows only among the host's jobs. */
  followBackground(ctx: ExtensionContext): void {
    const { missions } = this.production.studio.project().state;
    for (const { id, agents } of missions.filter(({ status }) => status === "background")) {
      const { running = [], recent = [] } = ctx.getAsyncJobSnapshot() ?? {};
      // The host numbers a name that it has had before.
      const isMember = (job: { id: string }): boolean => agents.some((name) => job.id.startsWith(name));
      if (running.some(isMember)) continue;
      const ended = recent.filter(isMember);
      const outcome = ended.every(({ status }) => status === "completed") ? "complete" : "partial";
      this.#mark(ctx, id, ended.length ? outcome : "interrupted");
    }
  }
}
