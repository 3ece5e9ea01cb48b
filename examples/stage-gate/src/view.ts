// All that the gate draws: a status, a widget, the board and cards.

import type { ExtensionAPI, ExtensionContext, Theme } from "@oh-my-pi/pi-coding-agent";
import { Box, matchesKey, Text, truncateToWidth } from "@oh-my-pi/pi-tui";
import { STAGES, type State } from "./stages";

function track(state: State, theme: Theme): string {
  const step = ({ name }: { name: string }, index: number): string => {
    if (index < state.passed) return theme.fg("success", `✓ ${name}`);
    return index === state.passed && state.isRunning ? theme.fg("accent", `▶ ${name}`) : theme.fg("dim", `· ${name}`);
  };
  return `${theme.bold(state.title)}  ${STAGES.map(step).join("  ")}`;
}

export function showState(ctx: ExtensionContext, state?: State): void {
  ctx.ui.setStatus("gate", state && `gate ${state.passed}/${STAGES.length}`);
  ctx.ui.setWorkingMessage(state?.isRunning ? `In the ${STAGES[state.passed].name} stage` : undefined);
  ctx.ui.setWidget(
    "gate",
    state && ((_tui, theme) => ({ render: (width) => [truncateToWidth(track(state, theme), width)], invalidate() {} })),
    { placement: "aboveEditor" },
  );
}

/** True if the user asks to run the stage. */
export function showBoard(ctx: ExtensionContext, state: State): Promise<boolean> {
  const row = (criterion: string): string => `  ${criterion}: ${state.evidence[criterion]?.path ?? "no evidence"}`;
  const rows = STAGES.flatMap(({ name, criteria }) => [name, ...criteria.map(row)]);
  return ctx.ui.custom<boolean>(
    (_tui, theme, _keybindings, done) => ({
      render: (width) =>
        [track(state, theme), "", ...rows, "", theme.fg("dim", "r runs the stage · Esc closes")].map((line) =>
          truncateToWidth(line, width),
        ),
      handleInput(key) {
        if (matchesKey(key, "r") || matchesKey(key, "escape")) done(matchesKey(key, "r"));
      },
      invalidate() {},
    }),
    { overlay: true },
  );
}

export function registerRenderers(pi: ExtensionAPI, current: () => State | undefined): void {
  pi.registerMessageRenderer<{ name: string; criteria: string[]; commit?: string }>(
    "gate:passed",
    ({ details }, _options, theme) => {
      const card = new Box(1, 0, (text) => theme.bg("customMessageBg", text));
      card.addChild(new Text(theme.fg("success", theme.bold(`GATE PASSED: ${details?.name}`)), 0, 0));
      card.addChild(new Text([...(details?.criteria ?? []), details?.commit ?? "no commit"].join(" · "), 0, 0));
      return card;
    },
  );
  pi.registerAssistantThinkingRenderer((_thinking, theme) => {
    const state = current();
    return state?.isRunning ? new Text(theme.fg("dim", `↳ ${STAGES[state.passed].name} lane`), 1, 0) : undefined;
  });
}
