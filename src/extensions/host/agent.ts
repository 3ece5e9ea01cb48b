// What the extensions have registered for one agent: the main one, or a subagent.

import { EventEmitter } from "node:events";
import { guarded } from "./faults";
import { call, get, tell } from "./link";
import { toJsonSchema } from "./schema";
import { SessionView } from "./session";
import type { CommandDefinition, FlagDefinition, Handler, Loose, ToolDefinition } from "./types";
import { createUi, registerToolRenderer } from "./ui";
import { reportingGaps, runningModule } from "./unsupported";

export interface Module {
  path: string;
  name: string;
  /** A module of tools or commands returns them from its factory. */
  role: "extension" | "tools" | "commands";
  /** Its factory may still be running, and must register nothing more. */
  hasFailed: boolean;
  /** What it offers the interface while its factory runs, held back in case that fails. */
  offers?: (() => void)[];
}

export interface Place {
  agent: number;
  cwd: string;
  hasUI: boolean;
}

type Owned<T> = T & { module: Module };

/** The same for every agent. */
export const settings = {
  mode: "print",
  limitMs: 30_000,
  agentDir: "",
  rootDir: "",
  flags: {} as Record<string, boolean | string>,
};

const SESSION_REASONS = ["start", "switch", "branch", "tree", "shutdown"];
const CUSTOM_TOOL_EVENTS = [
  "auto_compaction_start",
  "auto_compaction_end",
  "auto_retry_start",
  "auto_retry_end",
  "ttsr_triggered",
  "todo_reminder",
];

export class Agent {
  readonly handlers = new Map<string, Owned<{ handler: Handler }>[]>();
  readonly tools = new Map<string, Owned<{ definition: ToolDefinition; schema: unknown }>>();
  readonly commands = new Map<string, Owned<CommandDefinition>>();
  readonly flags = new Map<string, Owned<FlagDefinition>>();
  readonly providers = new Map<string, Owned<{ config: unknown }>>();
  readonly bus = new EventEmitter().setMaxListeners(0);
  readonly timers = new Set<Timer>();
  readonly session = reportingGaps("ctx.sessionManager", new SessionView(this));
  readonly ui: ReturnType<typeof createUi>;
  /** Handlers of news run one after another, while omp goes on. */
  queue: Promise<unknown> = Promise.resolve();
  /** The system prompt as handlers have left it for this prompt. */
  systemPrompt?: string;
  turnIndex = -1;
  compactionReason = "";
  reply: Loose;

  constructor(readonly place: Place) {
    this.ui = createUi(place.hasUI, this.isMain ? settings.mode : "print", this.isMain);
  }

  get isMain(): boolean {
    return this.place.agent === 0;
  }

  get<T = Loose>(method: string, params: object = {}): T {
    return get<T>(method, { ...params, agent: this.place.agent });
  }

  call<T = Loose>(method: string, params: object = {}, signal?: AbortSignal): Promise<T> {
    return call<T>(method, { ...params, agent: this.place.agent }, signal);
  }

  tell(method: string, params: object = {}): void {
    tell(method, { ...params, agent: this.place.agent });
  }

  async settled(): Promise<void> {
    await this.queue;
  }

  /** Runs a change to what is registered, and tells omp the outcome. */
  register(module: Module, change: () => unknown): void {
    if (module.hasFailed) return;
    change();
    this.publish();
  }

  /** Runs a registration with the interface, which only the main agent has. */
  offer(module: Module, registration: () => void): void {
    if (!this.isMain) return;
    if (module.offers) module.offers.push(registration);
    else registration();
  }

  addHandler(module: Module, name: string, given: Handler): void {
    const handler: Handler = (event, context) => runningModule.run(module, given, event, context);
    this.register(module, () => this.handlers.set(name, [...(this.handlers.get(name) ?? []), { module, handler }]));
  }

  addTool(module: Module, definition: ToolDefinition): void {
    const { name, renderCall, renderResult } = definition;
    if (!/^[\w-]{1,64}$/.test(name ?? "")) {
      throw new Error(`providers refuse the tool name ${JSON.stringify(name)}. Use up to 64 letters, digits, _ and -`);
    }
    const schema = toJsonSchema(definition.parameters);
    this.register(module, () => this.tools.set(name, { module, definition, schema }));
    if (renderCall || renderResult) this.offer(module, () => registerToolRenderer(name, { renderCall, renderResult }));
    for (const reason of definition.onSession ? SESSION_REASONS : []) {
      this.addHandler(module, `session_${reason}`, ({ previousSessionFile }, context) =>
        definition.onSession?.({ reason, previousSessionFile }, context),
      );
    }
    for (const reason of definition.onSession && module.role === "tools" ? CUSTOM_TOOL_EVENTS : []) {
      this.addHandler(module, reason, (event, context) =>
        definition.onSession?.({ ...event, reason, trigger: event.reason }, context),
      );
    }
  }

  /** Half of an extension is worse than none. */
  forget(module: Module): void {
    module.hasFailed = true;
    for (const [name, list] of this.handlers) {
      this.handlers.set(
        name,
        list.filter((it) => it.module !== module),
      );
    }
    for (const registry of [this.tools, this.commands, this.flags, this.providers]) {
      for (const [name, it] of registry) if (it.module === module) registry.delete(name);
    }
    this.publish();
  }

  startTimer(start: (work: () => void, ms?: number) => Timer, work: () => unknown, ms?: number): Timer {
    const timer = start(() => {
      if (start === setTimeout) this.timers.delete(timer);
      guarded("An extension's timer", work);
    }, ms);
    this.timers.add(timer);
    return timer;
  }

  clearTimers(): void {
    for (const timer of this.timers) clearTimeout(timer);
    this.timers.clear();
  }

  private publish(): void {
    this.tell("manifest", {
      events: [...this.handlers].filter(([, list]) => list.length).map(([name]) => name),
      tools: [...this.tools].map(([name, { module, definition, schema }]) => ({
        name,
        description: String(definition.description ?? definition.label ?? name),
        parameters: schema,
        tier: tierOf(definition.approval),
        isActive: !definition.hidden && !definition.defaultInactive,
        mayReplace: module.role === "extension",
        preparesArguments: definition.prepareArguments !== undefined,
      })),
      commands: [...this.commands].map(([name, command]) => ({
        name,
        summary: String(command.description ?? ""),
        values: completionsOf(command),
      })),
      flags: [...this.flags].map(([name, flag]) => ({
        name,
        summary: String(flag.description ?? ""),
        takesValue: flag.type === "string",
      })),
      providers: Object.fromEntries([...this.providers].map(([name, { config }]) => [name, config])),
    });
  }
}

/** A tier that depends on the arguments counts as the highest. */
function tierOf(approval: Loose): string {
  const tier = approval?.tier ?? approval;
  return tier === "read" || tier === "write" ? tier : "exec";
}

function completionsOf(command: CommandDefinition): string[] {
  try {
    return (command.getArgumentCompletions?.("") ?? []).map(({ value }) => String(value));
  } catch {
    // It may need a session, which loading does not have.
    return [];
  }
}
