// What POM does as the session goes on.

import type { ExtensionAPI, ExtensionContext } from "@oh-my-pi/pi-coding-agent";
import { messageOf, realPath } from "./files";
import { objection, StopGuard } from "./guards";
import { MissionWatch } from "./missions";
import type { Production } from "./production";
import { bundled, projectAround } from "./scaffold";
import { isRunning } from "./state";

interface Lead {
  production: Production;
  watch: MissionWatch;
  ctx: ExtensionContext;
}

/** The main agent. Each subagent runs the factory again but shares this module, and works on the main agent's project. */
let lead: Lead | undefined;

export const isSubagent = (pi: ExtensionAPI): boolean => pi.getActiveTools().includes("yield");

/** The main agent's project, for the factory of a subagent. */
export const leadRoot = (): string | undefined => lead?.production.studio.root;

/** Oh My Pi 18 records plan mode as a change of mode, and omp as a note. */
function isPlanning(ctx: ExtensionContext): boolean {
  const changes = ctx.sessionManager.getBranch().flatMap((entry) => {
    if (entry.type === "mode_change") return entry.mode === "plan";
    const isNote = entry.type === "custom_message" && entry.customType === "omp.plan";
    return isNote ? (entry.details as { state: string }).state === "planning" : [];
  });
  return changes.at(-1) ?? false;
}

export function registerEvents(production: Production): void {
  const { pi, studio, hud, router } = production;
  const watch = new MissionWatch(production);
  const stopGuard = new StopGuard();
  let isLead = false;

  /** A damaged file is named once, and stops neither the session nor the guards. */
  async function attempt<T>(ctx: ExtensionContext, work: () => T): Promise<Awaited<T> | undefined> {
    try {
      return await work();
    } catch (error) {
      studio.warnOnce(ctx, messageOf(error));
      return undefined;
    }
  }

  async function restore(_event: unknown, ctx: ExtensionContext): Promise<void> {
    isLead = !isSubagent(pi);
    if (!isLead) {
      studio.root ??= projectAround(realPath(ctx.cwd));
      return;
    }
    lead = { production, watch, ctx };
    production.forgetBriefing();
    await attempt(ctx, () => studio.restore(ctx));
    if (studio.root) await attempt(ctx, () => studio.readSettings(ctx));
    await attempt(ctx, async () => {
      if (studio.root) watch.settle(ctx);
      production.show(ctx);
      await production.routeTools();
    });
  }

  pi.on("session_start", restore);
  pi.on("session_switch", restore);
  pi.on("session_branch", restore);
  pi.on("session_tree", restore);

  pi.on("session_compact", () => production.forgetBriefing());

  pi.on("resources_discover", () => ({
    skillPaths: [bundled("skills")],
    promptPaths: [bundled("prompts")],
    themePaths: [bundled("themes")],
  }));

  // What changes goes in a message, so that the system prompt stays in the provider's cache.
  pi.on("before_agent_start", ({ prompt, systemPrompt }, ctx) => {
    if (!isLead || !studio.root) return undefined;
    stopGuard.reset(prompt);
    return attempt(ctx, () => {
      studio.catchUp(ctx);
      const notes = [production.lostGuidance(ctx), production.describe(ctx)];
      return {
        systemPrompt: [...systemPrompt, production.systemPrompt()],
        message: { customType: "pom:event", content: notes.filter(Boolean).join("\n\n"), display: false },
      };
    });
  });

  pi.on("agent_start", () => hud.setBusy(true));
  pi.on("session_shutdown", () => hud.setBusy(false));
  pi.on("agent_end", async (_event, ctx) => {
    hud.setBusy(false);
    if (!isLead || !studio.root) return;
    await attempt(ctx, async () => {
      watch.settle(ctx);
      production.show(ctx);
      if (isRunning(studio.project().state)) return;
      await production.routeTools();
      await router.restoreModel(ctx);
    });
  });

  pi.on("tool_call", async (call, ctx) => {
    if (!studio.root) return undefined;
    const main = lead ?? { production, watch, ctx };
    const guard = main.production.studio.settings.destructiveProjectCommands;
    const reason = await objection(call, { root: studio.root, cwd: realPath(ctx.cwd) }, guard, main.ctx);
    if (reason) return { block: true, reason };
    main.production.hud.beat();
    await attempt(ctx, () => main.watch.onCall(main.ctx, call));
    return undefined;
  });

  pi.on("tool_result", async (result, ctx) => {
    if (!studio.root) return;
    await attempt(ctx, () => {
      lead?.watch.onResult(lead.ctx, result);
      // A long stage is compacted in the middle of its run, and no prompt follows to bring the guidance back.
      const content = isLead && production.lostGuidance(ctx);
      if (content) pi.sendMessage({ customType: "pom:event", content, display: false }, { deliverAs: "aside" });
    });
  });

  pi.on("session_stop", async ({ last_assistant_message: reply }, ctx) => {
    if (!isLead || !studio.root || !studio.settings.stopGuard || isPlanning(ctx)) return undefined;
    const blocks = reply?.role === "assistant" ? reply.content : [];
    const lastWords = blocks.map((block) => (block.type === "text" ? block.text : "")).join("");
    const reminder = await attempt(ctx, () => {
      watch.followBackground(ctx);
      const project = studio.project();
      return stopGuard.reminder(project, studio.modeOf(project.state), lastWords);
    });
    return reminder ? { continue: true, additionalContext: reminder } : undefined;
  });
}
