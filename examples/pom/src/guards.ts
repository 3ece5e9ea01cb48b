// What POM does not let the model do: destroy the project, write its records, or leave a stage half done.

import path from "node:path";
import type { ExtensionContext, ToolCallEvent } from "@oh-my-pi/pi-coding-agent";
import { destroys, namesRecord } from "./destructive";
import { realPath } from "./files";
import { bullets, unmetConditions } from "./gate";
import type { Mode, Settings } from "./settings";
import { label } from "./stages";
import { currentRun, currentStage, isRunning, openBlockers, type Project } from "./state";

/** The files that a patch names in its headers. */
const PATCHED = /^(?:\*\*\* (?:\w+ File|Move to): (.+)|\[(.+?)(?:#\w+)?\])\s*$/gm;

function pathsOf(input: Record<string, unknown>): string[] {
  const patch = typeof input.input === "string" ? input.input : "";
  const patched = [...patch.matchAll(PATCHED)].map((match) => match[1] ?? match[2]);
  return [input.path, input.paths, patched].flat().filter((it) => typeof it === "string");
}

/** Why the call must not run, if it must not. `asker` has the user's screen, which a subagent's `ctx` lacks. */
export async function objection(
  { toolName, input }: ToolCallEvent,
  place: { root: string; cwd: string },
  guard: Settings["destructiveProjectCommands"],
  asker: ExtensionContext,
): Promise<string | undefined> {
  const fields = input as Record<string, unknown>;
  if (["write", "edit", "ast_edit"].includes(toolName)) {
    const record = pathsOf(fields).find((file) => namesRecord(file, place));
    return record && `Only POM writes ${record}. Use the pom_ tools, or ask the writer.`;
  }
  if (toolName !== "bash" || guard === "allow") return undefined;
  const command = String(fields.command ?? "");
  const cwd = realPath(path.resolve(place.cwd, String(fields.cwd ?? ".")));
  if (!destroys(command, { ...place, cwd })) return undefined;
  if (
    guard === "ask" &&
    asker.hasUI &&
    (await asker.ui.confirm("This may destroy work in the project. Run it?", command))
  )
    return undefined;
  return "POM blocks commands that may destroy the project's files or history. Revise the file, or ask the writer to run it.";
}

const isQuestion = (text: string): boolean => /[?？]\W{0,4}$/.test(text.trimEnd());

/** Sends the model back to an open stage for as long as that brings progress. */
export class StopGuard {
  #lastReminder?: string;

  #isAnswering = false;

  /** For each prompt of the writer's. A question wants an answer and no more. */
  reset(prompt: string): void {
    this.#lastReminder = undefined;
    this.#isAnswering = isQuestion(prompt);
  }

  /** Outside `autopilot`, the model may end on a question of its own. */
  async reminder(project: Project, mode: Mode, lastWords: string): Promise<string | undefined> {
    const { state } = project;
    if (this.#isAnswering || (mode !== "autopilot" && isQuestion(lastWords))) return undefined;
    if (!isRunning(state) || openBlockers(currentRun(state)).length) return undefined;
    if (state.missions.at(-1)?.status === "background" && state.missions.at(-1)?.stage === currentStage(state).id)
      return undefined;
    const unmet = bullets(await unmetConditions(project)) || "- Only pom_stage with the action pass";
    if (unmet === this.#lastReminder) return undefined;
    this.#lastReminder = unmet;
    const ways = "Go on with it. If you need the writer, record a blocker with pom_stage.";
    return `${label(currentStage(state))} is still open:\n${unmet}\n${ways}`;
  }
}
