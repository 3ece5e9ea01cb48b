// What the model uses to show its work.

import type { ExtensionAPI } from "@oh-my-pi/pi-coding-agent";
import type { Gate } from "./gate";
import { hashOf, problems, STAGES } from "./stages";

const NOT_RUNNING = "No stage is running.";

function said(text: string, isError = false): { content: { type: "text"; text: string }[]; isError: boolean } {
  return { content: [{ type: "text", text }], isError };
}

export function registerTools(pi: ExtensionAPI, gate: Gate): void {
  const { z } = pi.zod;

  const criteria = STAGES.flatMap((stage) => stage.criteria) as [string, ...string[]];

  pi.registerTool({
    name: "gate_status",
    label: "Gate status",
    description: "List what keeps the current stage from passing.",
    parameters: z.object({}),
    approval: "read",
    async execute(_id, _params, _signal, _onUpdate, ctx) {
      if (!gate.state?.isRunning) return said(NOT_RUNNING);
      return said(problems(gate.state, ctx.cwd).join("\n") || "Nothing. Call gate_pass.");
    },
  });

  pi.registerTool({
    name: "gate_evidence",
    label: "Gate evidence",
    description: "Record a file as the evidence for one criterion of the current stage.",
    parameters: z.object({ criterion: z.enum(criteria), path: z.string().min(1) }),
    approval: "write",
    async execute(_id, params, signal, _onUpdate, ctx) {
      const { criterion, path } = params as { criterion: string; path: string };
      if (signal?.aborted) return said("Cancelled.", true);
      if (!gate.state?.isRunning) return said(NOT_RUNNING, true);
      if (!STAGES[gate.state.passed].criteria.includes(criterion)) return said("That belongs to another stage.", true);
      const evidence = { ...gate.state.evidence, [criterion]: { path, hash: hashOf(ctx.cwd, path) } };
      await gate.set(ctx, { ...gate.state, evidence });
      return said(`Recorded ${path} for ${criterion}.`);
    },
  });

  pi.registerTool({
    name: "gate_pass",
    label: "Pass the gate",
    description: "Pass the current stage. It fails unless every criterion has evidence.",
    parameters: z.object({}),
    approval: "write",
    async execute(_id, _params, _signal, _onUpdate, ctx) {
      if (!gate.state?.isRunning) return said(NOT_RUNNING, true);
      const unmet = problems(gate.state, ctx.cwd);
      if (unmet.length) return said(`Not passed: ${unmet.join("; ")}.`, true);
      const { name, criteria } = STAGES[gate.state.passed];
      const head = await pi.exec("git", ["rev-parse", "--short", "HEAD"]);
      await gate.set(ctx, { ...gate.state, passed: gate.state.passed + 1, isRunning: false });
      const details = { name, criteria, commit: head.code === 0 ? head.stdout.trim() : undefined };
      pi.sendMessage({ customType: "gate:passed", content: `The ${name} stage has passed.`, display: true, details });
      return said("Passed. Sum up, and wait for the user.");
    },
  });
}
