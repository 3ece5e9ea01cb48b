// The state of the work, kept in the session's branch, and what follows from a change to it.

import type { ExtensionAPI, ExtensionContext } from "@oh-my-pi/pi-coding-agent";
import { STAGES, type State } from "./stages";
import { showState } from "./view";

const ENTRY = "stage-gate.state";
const OWN_TOOLS = ["gate_evidence", "gate_pass", "gate_status"];
const usualTools = new WeakMap<ExtensionAPI, string[]>();

export class Gate {
  state?: State;

  constructor(private readonly pi: ExtensionAPI) {}

  async restore(ctx: ExtensionContext): Promise<void> {
    const last = ctx.sessionManager
      .getBranch()
      .findLast((entry) => entry.type === "custom" && entry.customType === ENTRY);
    this.state = last?.type === "custom" ? (last.data as State) : undefined;
    await this.apply(ctx);
  }

  async set(ctx: ExtensionContext, state: State): Promise<void> {
    this.state = state;
    this.pi.appendEntry(ENTRY, state);
    await this.apply(ctx);
  }

  async runStage(ctx: ExtensionContext): Promise<void> {
    const stage = this.state && STAGES[this.state.passed];
    if (!this.state || !stage) return ctx.ui.notify("There is no stage to run. Use /gate new <title>.", "warning");
    const model = ctx.models.resolve(stage.role);
    if (model) await this.pi.setModel(model);
    this.pi.setThinkingLevel(stage.thinking as Parameters<ExtensionAPI["setThinkingLevel"]>[0]);
    await this.set(ctx, { ...this.state, isRunning: true });
    this.pi.sendUserMessage(`Do the ${stage.name} stage of: ${this.state.title}`, { deliverAs: "followUp" });
  }

  private async apply(ctx: ExtensionContext): Promise<void> {
    showState(ctx, this.state);
    const tools = this.state?.isRunning ? STAGES[this.state.passed].tools : undefined;
    if (tools && !usualTools.has(this.pi)) usualTools.set(this.pi, this.pi.getActiveTools());
    const wanted = tools ? [...tools, ...OWN_TOOLS] : usualTools.get(this.pi);
    if (wanted) await this.pi.setActiveTools(wanted);
  }
}
