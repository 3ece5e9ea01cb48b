// A batch of inspectors, watched through omp's own `task` and `irc`.

import type { ExtensionAPI, ExtensionContext } from "@oh-my-pi/pi-coding-agent";

// Each subagent runs the factory again, but the module is loaded once, so they all share this.
let watch: { ctx: ExtensionContext; heard: string[] } | undefined;

export function panelRequest(stage: string): string {
  return `Make one \`task\` call with two gate-inspector agents, Facts and Gaps, to inspect the ${stage} stage.`;
}

export function watchPanel(pi: ExtensionAPI): void {
  let isMine = false;
  pi.on("tool_call", ({ toolName, input }, ctx) => {
    if (toolName === "task" && !watch) [watch, isMine] = [{ ctx, heard: [] }, true];
    const { message } = input as { message?: string };
    if (toolName === "irc" && message) watch?.heard.push(message);
    watch?.ctx.ui.setWidget("gate-panel", ["Panel at work", ...watch.heard.slice(-3).map((text) => `  irc: ${text}`)]);
  });
  pi.on("tool_result", ({ toolName, isError }, ctx) => {
    if (toolName !== "task" || !watch || !isMine) return;
    pi.appendEntry("stage-gate.panel", { heard: watch.heard, isError });
    ctx.ui.setWidget("gate-panel", undefined);
    ctx.ui.notify(`The panel has ended. Messages on irc: ${watch.heard.length}.`, "info");
    [watch, isMine] = [undefined, false];
  });
}
