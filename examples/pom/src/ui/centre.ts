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

function stageRows(status: Status, cursor: Stage, theme: Theme): string[] {
  const { state } = status;
  return STAGES.map((stage) => {
    const chip = stageChip(state, stage, `${stage.id} ${stage.name}`.padEnd(17), theme);
    const note = stage === currentStage(state) && !isFinished(state) ? `  ${theme.fg("muted", gateOf(status))}` : "";
    return `${stage === cursor ? theme.fg("accent", "›") : " "} ${chip}${note}`;
  });
}

function detailRows({ state }: Status, stage: Stage, theme: Theme): string[] {
  const run = state.stages[stage.id];
  const criteria = Object.entries(stage.acceptance).flatMap(([id, wanted]) => {
    const files = run.evidence.find(({ criterion }) => criterion === id)?.files.map(({ path }) => oneLine(path));
    const mark = files ? theme.fg("success", "✓") : theme.fg("muted", "·");
    return [`${mark} ${wanted}`, theme.fg("muted", `    ${id}: ${files?.join(", ") ?? "no evidence"}`)];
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
        const rows = [
          title,
          rule,
          ...stageRows(status, cursor, theme),
          rule,
          ...detailRows(status, cursor, theme),
          rule,
        ];
        return [...rows.map((row) => truncateToWidth(row, width)), ...wrapTextWithAnsi(theme.fg("muted", KEYS), width)];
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
