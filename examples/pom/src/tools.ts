// The seven tools with which the model shows its work.

import type { ExtensionContext, ToolDefinition } from "@oh-my-pi/pi-coding-agent";
import { KINDS } from "./archive";
import { describeDelivery, exportProject } from "./delivery";
import { isSubagent } from "./events";
import { messageOf, nameOf } from "./files";
import { bullets, recordEvidence, unmetWork } from "./gate";
import { WAVES } from "./hive";
import { type Artifact, type Claims, RIGHTS, readManifest, register, retire, STATUSES } from "./manifest";
import { planMission, writeSwarm } from "./missions";
import type { Production } from "./production";
import { baseStack, compose, listFragments } from "./prompts";
import { MODES, type Mode } from "./settings";
import { addBlocker, currentStage, resolveBlockers } from "./state";
import { SCOPES, type Scope } from "./validation";
import { syncVault } from "./vault";

interface Tool<Arguments> extends Pick<ToolDefinition, "name" | "label" | "description" | "parameters"> {
  approval: "read" | "write";
  /** What it throws becomes a result that is marked as an error. */
  run(args: Arguments, ctx: ExtensionContext): string | Promise<string>;
}

interface StageArguments {
  action: "inspect" | "start" | "evidence" | "block" | "resolve" | "pass";
  criterion?: string;
  paths?: string[];
  summary?: string;
  blocker?: string;
}

const result = (text: string, isError = false): { content: { type: "text"; text: string }[]; isError: boolean } => ({
  content: [{ type: "text", text }],
  isError,
});

const describeArtifact = (it: Artifact): string =>
  `${it.path} ${it.version}, ${it.status}, rights ${it.rights}, ${it.bytes} bytes, sha256 ${it.sha256.slice(0, 12)}`;

async function runStageTool(production: Production, args: StageArguments, ctx: ExtensionContext): Promise<string> {
  const { studio } = production;
  const { action, criterion = "", paths = [], summary = "", blocker } = args;
  switch (action) {
    case "inspect":
      production.forgetBriefing();
      return `${production.guidance(ctx, currentStage(studio.project().state))}\n\n${production.describe(ctx)}`;
    case "start":
      return production.start(ctx, currentStage(studio.project().state));
    case "evidence": {
      const files = paths.map((file) => studio.locate(ctx, file));
      studio.change(ctx, (project) => recordEvidence(project, criterion, summary, files));
      const project = studio.project();
      const isLast = currentStage(project.state).slug === "delivery";
      const next = `Every criterion has evidence. ${isLast ? "Export the final archive, then validate" : "Validate"} the stage.`;
      return `Recorded for ${criterion}.\n${bullets(unmetWork(project)) || next}`;
    }
    case "block":
      return `Recorded as ${studio.change(ctx, ({ state }) => addBlocker(state, summary)).id}. Put the question to the writer, and stop.`;
    case "resolve":
      studio.change(ctx, ({ state }) => resolveBlockers(state, summary, blocker));
      return "Resolved.";
    case "pass":
      return production.pass(ctx);
  }
}

export function registerTools(production: Production): void {
  const { pi, studio } = production;
  const { z } = pi.zod;
  const paths = z.array(z.string()).optional();

  function add<Arguments>({ run, ...definition }: Tool<Arguments>): void {
    pi.registerTool({
      ...definition,
      // The main agent gets them all once it has a project. A subagent begins with one, and may only look.
      defaultInactive: !studio.root || definition.approval !== "read",
      loadMode: "essential",
      async execute(_id, args, signal, _onUpdate, ctx) {
        if (signal?.aborted) return result("Cancelled", true);
        try {
          if (definition.approval === "write" && isSubagent(pi))
            throw new Error("Only the main agent may do that. Report to it");
          studio.readSettings(ctx);
          return result(await run(args as Arguments, ctx));
        } catch (error) {
          return result(messageOf(error), true);
        }
      },
    });
  }

  add<{ action: "get" | "sync" | "mode"; mode?: Mode }>({
    name: "pom_state",
    label: "POM state",
    description: "get: where the project stands. sync: rebuild the vault. mode: change it, when the writer asks.",
    parameters: z.object({ action: z.enum(["get", "sync", "mode"]), mode: z.enum(MODES).optional() }),
    approval: "write",
    run({ action, mode }, ctx) {
      if (action === "sync") return `The vault has ${syncVault(studio.project()).count} notes.`;
      if (action === "mode" && !mode) throw new Error("Give the mode");
      if (action === "mode") studio.change(ctx, ({ state }) => Object.assign(state, { mode }));
      return production.describe(ctx);
    },
  });

  add<StageArguments>({
    name: "pom_stage",
    label: "POM stage",
    description:
      "Works the current stage. inspect: its instructions and what it lacks. evidence: record and register `paths` for a `criterion`, with a `summary` of how they meet it. " +
      "block: record in `summary` what only the writer can settle. resolve: record the answer. " +
      "pass: needs all evidence, no open blocker and a passing pom_validate of the stage. start: only when the writer asks.",
    parameters: z.object({
      action: z.enum(["inspect", "start", "evidence", "block", "resolve", "pass"]),
      criterion: z.string().optional(),
      paths,
      summary: z.string().optional(),
      blocker: z.string().optional(),
    }),
    approval: "write",
    run: (args, ctx) => runStageTool(production, args, ctx),
  });

  add<Claims & { action: "register" | "retire" | "list"; paths?: string[] }>({
    name: "pom_artifact",
    label: "POM artifact",
    description:
      "register: hash files into the manifest, and again after each change. retire: take them off it. list: show it.",
    parameters: z.object({
      action: z.enum(["register", "retire", "list"]),
      paths,
      rights: z.enum(RIGHTS).optional(),
      status: z.enum(STATUSES).optional(),
      category: z.string().optional(),
      version: z.string().optional(),
      source: z.string().optional(),
      notes: z.string().optional(),
    }),
    approval: "write",
    run({ action, paths = [], rights, status, category, version, source, notes }, ctx) {
      if (action === "list")
        return bullets(readManifest(studio.project().root).map(describeArtifact)) || "The manifest is empty.";
      if (!paths.length) throw new Error("Give the paths");
      const claims = { rights, status, category, version, source, notes };
      return studio.change(ctx, ({ root, state }) => {
        const files = paths.map((file) => nameOf(root, studio.locate(ctx, file)));
        if (action === "register")
          return bullets(register(root, files, currentStage(state).id, claims).map(describeArtifact));
        retire(root, files);
        return "Retired. The files stay on disk.";
      });
    },
  });

  add<{ scope?: Scope }>({
    name: "pom_validate",
    label: "POM validate",
    description:
      "Checks the project. stage (default): all that the gate checks. quick: the records. canon: names against the bible. " +
      "continuity: chapters, set-ups, timeline. knowledge: vault links. files: hashes. delivery: rights and the archive.",
    parameters: z.object({ scope: z.enum(SCOPES).optional() }),
    approval: "read",
    run: async ({ scope = "stage" }, ctx) => (await production.check(ctx, scope)).text,
  });

  add<{ ids?: string[] }>({
    name: "pom_prompt",
    label: "POM prompt",
    description: "Gives the craft guidance with these `ids`, under the law and the mode. Without ids, lists them.",
    parameters: z.object({ ids: z.array(z.string()).optional() }),
    approval: "read",
    run({ ids = [] }) {
      const { root, state } = studio.project();
      return ids.length
        ? compose(root, [...baseStack(studio.modeOf(state)), ...ids], "pom_prompt")
        : listFragments(root);
    },
  });

  add<{ action: "stage" | "review" | "swarm"; wishes?: string }>({
    name: "pom_hive",
    label: "POM hive",
    description:
      "Plans one task batch of specialists. stage: they make the stage's files. review: they judge them. swarm: write both as a Swarm file.",
    parameters: z.object({ action: z.enum([...WAVES, "swarm"]), wishes: z.string().optional() }),
    approval: "write",
    run: ({ action, wishes = "" }, ctx) =>
      action === "swarm"
        ? `Wrote ${writeSwarm(production, ctx, wishes)}`
        : planMission(production, ctx, action, wishes),
  });

  add<{ kind: (typeof KINDS)[number] }>({
    name: "pom_export",
    label: "POM export",
    description:
      "Packs the project as a ZIP and reads it back. checkpoint: as it is. final: once stage 7 has passed and all checks do.",
    parameters: z.object({ kind: z.enum(KINDS) }),
    approval: "write",
    run: async ({ kind }, ctx) =>
      describeDelivery(await exportProject(studio.project(), kind), (file) => studio.place(ctx, file)),
  });
}
