// The tools, model and thinking level of the running stage.

import type { ExtensionAPI, ExtensionContext } from "@oh-my-pi/pi-coding-agent";
import type { Settings, ToolProfile } from "./settings";
import type { Stage } from "./stages";
import { currentStage, isRunning, type State } from "./state";

type Model = NonNullable<ExtensionContext["model"]>;
type Level = Parameters<ExtensionAPI["setThinkingLevel"]>[0];

export const POM_TOOLS = ["state", "stage", "artifact", "validate", "prompt", "hive", "export"].map(
  (it) => `pom_${it}`,
);

/** `hub` is `irc` in Oh My Pi 18. */
const WRITING = ["read", "grep", "glob", "write", "edit", "todo", "ask", "task", "irc", "hub"];
const PROFILES: Partial<Record<ToolProfile, string[]>> = {
  writing: WRITING,
  research: [...WRITING, "web_search", "browser"],
  production: [...WRITING, "bash", "eval", "jobs", "generate_image"],
};

/** The profile in force. `full` takes no tool away. */
export function profileOf(state: State, settings: Settings): ToolProfile {
  const chosen = state.toolProfile ?? settings.defaultToolProfile;
  if (chosen !== "auto") return chosen;
  return settings.autoToolProfiles && isRunning(state) ? currentStage(state).toolProfile : "full";
}

const isSame = (first?: Model, second?: Model): boolean =>
  first?.provider === second?.provider && first?.id === second?.id;

/** Remembers what it took from the user's own choices, to give it back. */
export class Router {
  #withheld: string[] = [];
  #before?: { model?: Model; level?: Level; routedModel?: Model; routedLevel?: Level };

  constructor(private readonly pi: ExtensionAPI) {}

  /** Without a profile there is no project, and POM's tools would only cost tokens. */
  async useTools(profile?: ToolProfile): Promise<void> {
    const active = this.pi.getActiveTools();
    const hosts = [...new Set([...active, ...this.#withheld])].filter((name) => !POM_TOOLS.includes(name));
    const allowed = (profile && PROFILES[profile]) ?? hosts;
    const wanted = [...hosts.filter((name) => allowed.includes(name)), ...(profile ? POM_TOOLS : [])];
    this.#withheld = hosts.filter((name) => !wanted.includes(name));
    if (new Set(wanted).symmetricDifference(new Set(active)).size) await this.pi.setActiveTools(wanted);
  }

  async useModel(ctx: ExtensionContext, stage: Stage): Promise<void> {
    await this.restoreModel(ctx);
    const model = ctx.models.current();
    const level = this.pi.getThinkingLevel();
    const ofRole = ctx.models.resolve(`@${stage.modelRole}`);
    // A role that is not set stands for the default, which must not replace the model that the user chose.
    if (ofRole && !isSame(ofRole, ctx.models.resolve("@default"))) await this.pi.setModel(ofRole);
    this.pi.setThinkingLevel(stage.thinking as Level);
    this.#before = { model, level, routedModel: ctx.models.current(), routedLevel: this.pi.getThinkingLevel() };
  }

  /** What the user has changed since stays. */
  async restoreModel(ctx: ExtensionContext): Promise<void> {
    if (!this.#before) return;
    const { model, level, routedModel, routedLevel } = this.#before;
    this.#before = undefined;
    const hasOurLevel = this.pi.getThinkingLevel() === routedLevel;
    if (model && !isSame(model, routedModel) && isSame(ctx.models.current(), routedModel))
      await this.pi.setModel(model);
    if (level && hasOurLevel) this.pi.setThinkingLevel(level);
  }
}
