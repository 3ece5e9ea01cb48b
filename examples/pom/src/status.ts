// Where a project stands, for the screen and for the model.

import { readText } from "./files";
import { bullets, staleCriteria, unmetWork } from "./gate";
import { CHAPTERS } from "./layout";
import { countWords } from "./markdown";
import { chapterFiles } from "./outline";
import type { Mode } from "./settings";
import { label, STAGES } from "./stages";
import { currentRun, currentStage, type Project, passedCount, type State } from "./state";
import { latestReport } from "./validation";

export interface Status {
  state: State;
  mode: Mode;
  /** Without the validation report. */
  unmet: string[];
  stale: string[];
  check: "not checked" | "check passed" | "check failed";
  /** Unknown while a chapter cannot be read. */
  words?: number;
}

/** The checks name what is wrong with a file. A status goes on without it. */
function orNothing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

export function statusOf(project: Project, mode: Mode): Status {
  const { root, state } = project;
  const stale = staleCriteria(project);
  const unmet = unmetWork(project);
  const latest = orNothing(() => latestReport(project));
  // A pass says nothing once its files have changed, or an undo has taken them back.
  const report = latest?.passed && (stale.length || !currentRun(state).evidence.length) ? undefined : latest;
  const check = report ? (report.passed ? "check passed" : "check failed") : "not checked";
  const count = (): number =>
    chapterFiles(root, CHAPTERS).reduce((sum, { file }) => sum + countWords(readText(root, file)), 0);
  return { state, mode, unmet, stale, check, words: orNothing(count) };
}

export const isFinished = (state: State): boolean => passedCount(state) === STAGES.length;

/** `folder` is the project's, from the working directory. */
export function describeStatus({ state, mode, unmet, check, words }: Status, folder: string): string {
  const mission = state.missions.at(-1);
  const stage = currentStage(state);
  const lines = [
    `"${state.title}" in ${folder}: ${passedCount(state)} of ${STAGES.length} stages passed, ${mode} mode${words ? `, ${words} words` : ""}.`,
    isFinished(state) ? `The work is complete; ${check}.` : `${label(stage)} is ${currentRun(state).status}; ${check}.`,
    mission?.stage === stage.id && `The mission ${mission.id} is ${mission.status}.`,
    bullets(unmet),
  ];
  return lines.filter(Boolean).join("\n");
}
