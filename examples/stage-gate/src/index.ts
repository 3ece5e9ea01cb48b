import { copyFileSync, mkdirSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import type { ExtensionAPI, ExtensionContext } from "@oh-my-pi/pi-coding-agent";
import { getCustomThemesDir } from "@oh-my-pi/pi-utils";
import { Gate } from "./gate";
import { panelRequest, watchPanel } from "./panel";
import { problems, STAGES } from "./stages";
import { registerTools } from "./tools";
import { registerRenderers, showBoard } from "./view";

const LAW = "Work goes through stages. Record a file for each criterion with gate_evidence, then call gate_pass.";
const VERBS = ["new", "run", "panel", "theme"];

const resource = (name: string): string => fileURLToPath(new URL(`../resources/${name}`, import.meta.url));

export default function stageGate(pi: ExtensionAPI): void {
  const gate = new Gate(pi);
  pi.setLabel("Stage gate");
  registerTools(pi, gate);
  registerRenderers(pi, () => gate.state);
  registerEvents(pi, gate);
  watchPanel(pi);

  async function board(ctx: ExtensionContext): Promise<void> {
    if (!gate.state) return ctx.ui.notify("Begin with /gate new <title>.", "info");
    if (await showBoard(ctx, gate.state)) await gate.runStage(ctx);
  }

  pi.registerShortcut("alt+p", { description: "Open the stage board", handler: board });
  pi.registerCommand("gate", {
    description: "Take work through stages that pass only with evidence",
    getArgumentCompletions: (typed) =>
      VERBS.filter((it) => it.startsWith(typed)).map((value) => ({ value, label: value })),
    async handler(words, ctx) {
      const [verb, ...title] = words.split(/\s+/);
      switch (verb) {
        case "new":
          return gate.set(ctx, { title: title.join(" ") || "Untitled", passed: 0, isRunning: false, evidence: {} });
        case "run":
          return gate.runStage(ctx);
        case "panel":
          return pi.sendUserMessage(panelRequest(STAGES[gate.state?.passed ?? 0]?.name ?? "last"));
        case "theme":
          mkdirSync(getCustomThemesDir(), { recursive: true });
          copyFileSync(resource("themes/gate.json"), path.join(getCustomThemesDir(), "gate.json"));
          return ctx.ui.notify((await ctx.ui.setTheme("gate")).error ?? "The gate theme is on.", "info");
        default:
          return board(ctx);
      }
    },
  });
}

function registerEvents(pi: ExtensionAPI, gate: Gate): void {
  pi.on("session_start", (_, ctx) => gate.restore(ctx));
  pi.on("session_switch", (_, ctx) => gate.restore(ctx));
  pi.on("session_branch", (_, ctx) => gate.restore(ctx));
  pi.on("session_tree", (_, ctx) => gate.restore(ctx));

  pi.on("resources_discover", () => ({
    skillPaths: [resource("skills")],
    promptPaths: [resource("prompts")],
    themePaths: [resource("themes")],
  }));

  // The addition to the system prompt never changes, so the provider's cache stays warm. What does goes in a message.
  pi.on("before_agent_start", ({ systemPrompt }) => {
    if (!gate.state) return;
    const stage = STAGES[gate.state.passed];
    const content = stage ? `Stage: ${stage.name}. Criteria: ${stage.criteria.join(", ")}.` : "All stages have passed.";
    return { systemPrompt: [...systemPrompt, LAW], message: { customType: "gate:stage", content, display: false } };
  });

  pi.on("tool_call", ({ toolName, input }) => {
    const isDestructive = /\bgit\s+(reset\s+--hard|clean)\b/.test(String((input as { command?: string }).command));
    if (toolName === "bash" && gate.state && isDestructive) return { block: true, reason: "That would lose evidence." };
  });

  pi.on("session_stop", (_, ctx) => {
    if (!gate.state?.isRunning) return;
    const unmet = problems(gate.state, ctx.cwd).join("; ") || "gate_pass was not called";
    return { continue: true, additionalContext: `The stage is still open: ${unmet}.` };
  });
}
