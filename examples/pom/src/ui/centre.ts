// The command centre: every stage at a glance, and a key for each next step.

import type { ExtensionContext, Theme } from "@oh-my-pi/pi-coding-agent";
import { matchesKey, truncateToWidth, wrapTextWithAnsi } from "@oh-my-pi/pi-tui";
import { type Settings, VIEWS } from "../settings";
import { STAGES, type Stage } from "../stages";
import { currentStage, openBlockers } from "../state";
import { isFinished, type Status } from "../status";
import { oneLine } from "../words";
import { gateOf, stageChip, wordsOf } from "./hud";

const KEYS = "↑↓ stage · r run · h hive · c check · v vault · e export · l look · Esc close";

/** The title and three rules. */
const FRAME_ROWS = 4;
const FEWEST_STAGES = 3;

function stageRows(status: Status, cursor: Stage, theme: Theme): string[] {
  const { state } = status;
  return STAGES.map((stage) => {
    const chip = stageChip(state, stage, `${stage.id} ${stage.name}`.padEnd(17), theme);
    const note = stage === currentStage(state) && !isFinished(state) ? `  ${theme.fg("muted", gateOf(status))}` : "";
    return `${stage === cursor ? theme.fg("accent", "›") : " "} ${chip}${note}`;
  });
}

function detailRows({ state, stale }: Status, stage: Stage, width: number, theme: Theme): string[] {
  const run = state.stages[stage.id];
  const criteria = Object.entries(stage.acceptance).flatMap(([id, wanted]) => {
    const files = run.evidence.find(({ criterion }) => criterion === id)?.files.map(({ path }) => oneLine(path));
    const isStale = stage === currentStage(state) && stale.includes(id);
    const mark = files && !isStale ? theme.fg("success", "✓") : theme.fg("muted", "○");
    const proof = `${isStale ? "changed since: " : ""}${files?.join(", ") ?? "no evidence"}`;
    return [...wrapTextWithAnsi(`${mark} ${wanted}`, width), theme.fg("muted", `    ${id}: ${proof}`)];
  });
  const blockers = openBlockers(run).map(({ id, reason }) => theme.fg("error", `! ${id}: ${oneLine(reason)}`));
  return [...criteria, ...blockers, theme.fg("muted", `Makes ${stage.artifacts.join(", ")}`)];
}

/** Returns the words for `/pom` that the writer chose: empty for none, and nothing where there is no terminal. */
export function openCentre(ctx: ExtensionContext, status: Status, settings: Settings): Promise<string | undefined> {
  const { state, mode } = status;
  let cursor = currentStage(state);
  const actions = (): [Parameters<typeof matchesKey>[1], string][] => [
    ["r", `run ${cursor.id}`],
    ["h", "hive stage"],
    ["c", "check stage"],
    ["v", "vault"],
    ["e", `export ${currentStage(state).slug === "delivery" ? "final" : "checkpoint"}`],
    ["l", `settings defaultView ${VIEWS[(VIEWS.indexOf(settings.defaultView) + 1) % VIEWS.length]}`],
    ["escape", ""],
  ];
  return ctx.ui.custom<string>(
    (tui, theme, _keybindings, done) => ({
      render(width) {
        const title = `${theme.bold(`POM · ${oneLine(state.title)}`)}  ${theme.fg("muted", [mode, wordsOf(status)].filter(Boolean).join(" · "))}`;
        const rule = theme.fg("dim", "─".repeat(width));
        const keys = wrapTextWithAnsi(theme.fg("muted", KEYS), width);
        const details = detailRows(status, cursor, width, theme);
        // In a short window the list scrolls, and then the details are cut.
        const room = tui.terminal.rows - keys.length - FRAME_ROWS;
        const listed = Math.min(STAGES.length, Math.max(FEWEST_STAGES, room - details.length));
        const first = Math.max(0, Math.min(cursor.id - (listed >> 1), STAGES.length - listed));
        const stages = stageRows(status, cursor, theme).slice(first, first + listed);
        const rows = [title, rule, ...stages, rule, ...details.slice(0, Math.max(0, room - listed)), rule];
        return [...rows.map((row) => truncateToWidth(row, width)), ...keys];
      },
      handleInput(data) {
        if (matchesKey(data, "up")) cursor = STAGES[cursor.id - 1] ?? cursor;
        if (matchesKey(data, "down")) cursor = STAGES[cursor.id + 1] ?? cursor;
        const action = actions().find(([key]) => matchesKey(data, key));
        if (action) done(action[1]);
        else tui.requestRender();
      },
      invalidate() {},
    }),
    { overlay: true },
  );
}
