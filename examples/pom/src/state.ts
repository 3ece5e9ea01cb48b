// A project's state, and the changes that its rules allow.

import { STATE } from "./layout";
import { MODES, type Mode, TOOL_PROFILES, type ToolProfile } from "./settings";
import { between, hash, holds, listOf, matching, objectOf, oneOf, optional, readRecord, text, time } from "./shapes";
import { label, STAGES, type Stage } from "./stages";

const SCHEMA_VERSION = "2.0.0";
const RUN_STATUSES = ["pending", "active", "paused", "complete"] as const;
const MISSION_STATUSES = ["planned", "running", "background", "complete", "partial", "interrupted"] as const;

export interface Evidence {
  criterion: string;
  summary: string;
  /** As they were when it was recorded. */
  files: { path: string; sha256: string }[];
}

export interface Blocker {
  id: string;
  reason: string;
  resolution?: string;
}

export interface Run {
  status: (typeof RUN_STATUSES)[number];
  startedAt?: string;
  completedAt?: string;
  /** The validation report with which it passed. */
  report?: string;
  evidence: Evidence[];
  blockers: Blocker[];
}

export interface Mission {
  id: string;
  stage: number;
  status: (typeof MISSION_STATUSES)[number];
  agents: string[];
}

/**
 * How far a project has come. It is stored in the project and in the session's branch, and only `Studio.change` stores
 * it. Stages complete in order, so the current one is the first that has not. It holds no absolute path, so that a project
 * can be moved or sent.
 */
export interface State {
  schemaVersion: string;
  title: string;
  slug: string;
  createdAt: string;
  updatedAt: string;
  /** Without these two, the settings decide. */
  mode?: Mode;
  toolProfile?: ToolProfile;
  stages: Run[];
  missions: Mission[];
}

/** A state with the folder that it describes, whose path has no links in it. */
export interface Project {
  root: string;
  state: State;
}

const RUN = objectOf({
  status: oneOf(RUN_STATUSES),
  startedAt: optional(time),
  report: optional(text),
  evidence: listOf(objectOf({ criterion: text, summary: text, files: listOf(objectOf({ path: text, sha256: hash })) })),
  blockers: listOf(objectOf({ id: text, reason: text, resolution: optional(text) })),
});

const SHAPE = objectOf({
  schemaVersion: oneOf([SCHEMA_VERSION]),
  title: text,
  slug: matching(/^[\p{L}\p{M}\p{N}-]+$/u, "letters, digits and hyphens"),
  updatedAt: time,
  mode: optional(oneOf(MODES)),
  toolProfile: optional(oneOf(TOOL_PROFILES)),
  stages(value, where) {
    listOf(RUN)(value, where);
    holds((runs) => (runs as Run[]).length === STAGES.length, `${STAGES.length} stages`)(value, where);
  },
  missions: listOf(objectOf({ id: text, stage: between(0, 8), status: oneOf(MISSION_STATUSES), agents: listOf(text) })),
});

export const readState = (root: string): State =>
  readRecord(root, STATE, SHAPE, `Mend it, or take the last checkpoint's with \`git restore ${STATE}\``);

export function slugOf(title: string): string {
  const plain = title.normalize("NFD").replace(/(?<=\p{Script=Latin})\p{M}+|['’]/gu, "");
  const words = plain
    .normalize("NFC")
    .toLowerCase()
    .match(/[\p{L}\p{M}\p{N}]+/gu) ?? ["untitled"];
  return [...words.join("-")].slice(0, 50).join("").replace(/-$/, "");
}

const pendingRun = (): Run => ({ status: "pending", evidence: [], blockers: [] });

export function newState(title: string, mode?: Mode): State {
  const now = new Date().toISOString();
  const stages = STAGES.map(pendingRun);
  return {
    schemaVersion: SCHEMA_VERSION,
    title,
    slug: slugOf(title),
    createdAt: now,
    updatedAt: now,
    mode,
    stages,
    missions: [],
  };
}

/** The last, once all have passed. */
export const currentStage = (state: State): Stage =>
  STAGES.find(({ id }) => state.stages[id].status !== "complete") ?? STAGES[STAGES.length - 1];

export const currentRun = (state: State): Run => state.stages[currentStage(state).id];
export const isRunning = (state: State): boolean => currentRun(state).status === "active";
export const passedCount = (state: State): number => state.stages.filter((run) => run.status === "complete").length;
export const openBlockers = (run: Run): Blocker[] => run.blockers.filter((it) => it.resolution === undefined);

export function activeRun(state: State): Run {
  if (!isRunning(state)) throw new Error("No stage is running. Start one with /pom run");
  return currentRun(state);
}

export function requireUnblocked(state: State, stage: Stage): void {
  const blockers = openBlockers(state.stages[stage.id]).map(({ id, reason }) => `${id}: ${reason}`);
  if (blockers.length)
    throw new Error(`${label(stage)} is blocked by ${blockers.join("; ")}\nAnswer with /pom run --resolve="…"`);
}

export function startStage(state: State, stage: Stage): void {
  const run = state.stages[stage.id];
  if (run.status === "complete")
    throw new Error(`${label(stage)} has passed. /pom run ${stage.id} --reopen opens it again`);
  const before = STAGES.filter(({ id }) => id < stage.id && state.stages[id].status !== "complete");
  if (before.length) throw new Error(`${label(stage)} must wait for: ${before.map(label).join(", ")}`);
  requireUnblocked(state, stage);
  run.status = "active";
  run.startedAt ??= new Date().toISOString();
}

/** What was built on the stage must pass again too. No file changes. */
export function reopenStage(state: State, stage: Stage): void {
  for (const { id } of STAGES.slice(stage.id))
    state.stages[id] = { ...pendingRun(), blockers: state.stages[id].blockers };
}

export function addBlocker(state: State, reason: string): Blocker {
  if (!reason.trim()) throw new Error("A blocker needs a reason");
  const count = state.stages.flatMap((run) => run.blockers).length;
  const blocker = { id: `b${count + 1}`, reason: reason.trim() };
  activeRun(state).blockers.push(blocker);
  return blocker;
}

/** Without `id`, all that are open. */
export function resolveBlockers(state: State, resolution: string, id?: string): void {
  if (!resolution.trim()) throw new Error("Say how the blocker was resolved");
  const chosen = openBlockers(currentRun(state)).filter((blocker) => !id || blocker.id === id);
  if (!chosen.length) throw new Error(id ? `There is no open blocker ${id}` : "There is no open blocker");
  for (const blocker of chosen) blocker.resolution = resolution.trim();
}
