// The statuses, and the rows beside the draft that follow the work.

import type { ExtensionContext, Theme, ThemeColor } from "@oh-my-pi/pi-coding-agent";
import { truncateToWidth, visibleWidth } from "@oh-my-pi/pi-tui";
import { DEFAULTS, type Settings } from "../settings";
import { STAGES, type Stage } from "../stages";
import { currentRun, currentStage, isRunning, type Mission, openBlockers, passedCount, type State } from "../state";
import { isFinished, type Status } from "../status";
import { oneLine } from "../words";

const PULSE = ["◆", "◈", "◇", "◈"];
const PULSE_MS = 400;
const MESSAGES_SHOWN = 3;

/** A stage's mark and name, in the colour of how it stands. */
export function stageChip(state: State, stage: Stage, name: string, theme: Theme): string {
  const run = state.stages[stage.id];
  const looks: Record<typeof run.status, [string, ThemeColor]> = {
    complete: ["✓", "success"],
    active: ["▶", "accent"],
    paused: ["‖", "warning"],
    pending: ["○", "muted"],
  };
  const [mark, colour] = openBlockers(run).length ? (["!", "error"] as const) : looks[run.status];
  return theme.fg(colour, `${mark} ${name}`.trim());
}

export function gateOf({ state, check, stale }: Status): string {
  if (isFinished(state)) return check === "check failed" ? check : "complete";
  const run = currentRun(state);
  if (run.status === "pending") return "ready to run";
  const blockers = openBlockers(run).length;
  const evidence = `evidence ${run.evidence.length - stale.length}/${Object.keys(currentStage(state).acceptance).length}`;
  return [evidence, check, ...(blockers ? [`blockers ${blockers}`] : [])].join(" · ");
}

export const wordsOf = ({ words }: Status): string => (words ? `${words.toLocaleString("en")} words` : "");

/** That of the current stage, while it is worth a row. */
function missionOf(state: State): Mission | undefined {
  const mission = state.missions.at(-1);
  return isRunning(state) && mission?.stage === currentStage(state).id ? mission : undefined;
}

export class Hud {
  #status?: Status;
  #settings = DEFAULTS;
  #messages: string[] = [];
  #beats = 0;
  #timer?: ReturnType<typeof setInterval>;
  #redraw?: () => void;
  /** Where the widget is now. */
  #placement?: Settings["hudPlacement"];

  /** Without a status it takes everything down. */
  show(ctx: ExtensionContext, status: Status | undefined, settings: Settings): void {
    if (!status && !this.#status) return;
    this.#status = status;
    this.#settings = settings;
    const state = status?.state;
    const stage = state && currentStage(state);
    const mission = state && missionOf(state);
    ctx.ui.setStatus("pom-stage", stage && `${stage.icon} ${stage.name}`);
    ctx.ui.setStatus("pom-progress", state && `${passedCount(state)}/${STAGES.length} passed`);
    ctx.ui.setStatus("pom-gate", status && `POM: ${gateOf(status)}`);
    ctx.ui.setStatus("pom-hive", mission && `hive ${mission.status}`);
    ctx.ui.setWorkingMessage(state && isRunning(state) ? `Working on: ${currentStage(state).name}` : undefined);

    const placement =
      status && settings.dashboardWidget && settings.defaultView !== "minimal" ? settings.hudPlacement : undefined;
    if (placement !== this.#placement) this.#place(ctx, placement);
    this.#redraw?.();
  }

  #place(ctx: ExtensionContext, placement?: Settings["hudPlacement"]): void {
    this.#placement = placement;
    this.#redraw = undefined;
    if (!placement) {
      ctx.ui.setWidget("pom-hud", undefined);
      return;
    }
    ctx.ui.setWidget(
      "pom-hud",
      (tui, theme) => {
        this.#redraw = () => tui.requestRender();
        return {
          render: (width) => this.#rows(width, theme).map((row) => truncateToWidth(row, width)),
          invalidate() {},
        };
      },
      { placement },
    );
  }

  #rows(width: number, theme: Theme): string[] {
    if (!this.#status) return [];
    const { state, mode } = this.#status;
    const facts = [mode, wordsOf(this.#status)].filter(Boolean).join(" · ");
    const title = `${theme.fg("accent", PULSE[this.#beats % PULSE.length])} ${theme.bold(oneLine(state.title))}`;
    const marks = STAGES.map((stage) =>
      stageChip(state, stage, stage === currentStage(state) ? stage.slug : "", theme),
    ).join(" ");
    if (this.#settings.defaultView === "compact") return [`${title}  ${marks}`];
    const track = STAGES.map((stage) => stageChip(state, stage, stage.slug, theme)).join(" ");
    const rows = [`${title}  ${theme.fg("muted", facts)}`, visibleWidth(track) <= width ? track : marks];
    const mission = missionOf(state);
    if (mission?.status !== "running" && mission?.status !== "background") return rows;
    const messages = this.#messages.map((message) => theme.fg("muted", `  irc: ${message}`));
    return [...rows, `${theme.fg("accent", "⬡")} ${mission.agents.join(", ")}`, ...messages];
  }

  /** What goes under the model's reasoning. */
  lane(): string | undefined {
    const state = this.#status?.state;
    if (!state || !isRunning(state) || !this.#settings.showThinkingLane || this.#settings.defaultView !== "cinematic")
      return undefined;
    return `${currentStage(state).icon} ${currentStage(state).name}`;
  }

  hear(message: string): void {
    this.#messages = [...this.#messages, message].slice(-MESSAGES_SHOWN);
    this.#redraw?.();
  }

  forgetMessages(): void {
    this.#messages = [];
  }

  /** `subtle` motion is one beat for each call of a tool. */
  beat(): void {
    if (this.#settings.defaultMotion === "off") return;
    this.#beats++;
    this.#redraw?.();
  }

  /** `full` motion beats all through a run. An idle screen never moves. */
  setBusy(isBusy: boolean): void {
    clearInterval(this.#timer);
    if (isBusy && this.#placement && this.#settings.defaultMotion === "full")
      this.#timer = setInterval(() => this.beat(), PULSE_MS);
    this.#beats = 0;
  }
}
