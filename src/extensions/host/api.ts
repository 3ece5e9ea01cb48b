// `pi`: what a module's factory is handed.

import { type Agent, type Module, settings } from "./agent";
import { type as arktype } from "./arktype";
import { createContext } from "./context";
import { type ExecOptions, exec } from "./exec";
import { guarded } from "./faults";
import { normalizeCustomMessagePayload } from "./helpers/custom-messages";
import { codingAgent, logger, typebox } from "./packages";
import { checkSubscription } from "./subscriptions";
import type { CommandDefinition, FlagDefinition, Handler, Loose, Model, ToolDefinition } from "./types";
import { registerMessageRenderer, registerShortcut, registerThinkingRenderer } from "./ui";
import { unsupported } from "./unsupported";
import { zod } from "./zod";

const UNSUPPORTED = [
  "getServiceTiers",
  "setServiceTier",
  "registerComposerShape",
  "registerFileWriteFallback",
  "registerFileDeleteFallback",
  "pushPendingAction",
];

function common(agent: Agent): object {
  return {
    ...Object.fromEntries(UNSUPPORTED.map((name) => [name, refusal(name)])),
    zod,
    arktype,
    typebox,
    logger,
    pi: codingAgent,
    exec: (command: string, args?: string[], options?: ExecOptions) =>
      exec(command, args, { ...options, cwd: options?.cwd ?? agent.place.cwd }),
  };
}

/** Registering happens at load, and must not cost the rest of the extension. */
function refusal(name: string): () => unknown {
  const fail = unsupported(`pi.${name}`);
  return name.startsWith("register") ? () => guarded("An extension's registration", fail) : fail;
}

export function createToolApi(agent: Agent): object {
  return { ...common(agent), cwd: agent.place.cwd, hasUI: agent.place.hasUI, ui: agent.ui };
}

export function createApi(agent: Agent, module: Module): object {
  return { ...common(agent), ...registration(agent, module), ...actions(agent), events: bus(agent, module) };
}

function registration(agent: Agent, module: Module): object {
  const register = (change: () => unknown): void => agent.register(module, change);
  const flagName = (name: string): string => name.replace(/^--/, "");
  return {
    on(name: string, handler: Handler) {
      checkSubscription(module, name);
      agent.addHandler(module, name, handler);
    },
    registerTool: (definition: ToolDefinition) => agent.addTool(module, definition),
    registerCommand: (name: string, command: CommandDefinition) =>
      register(() => agent.commands.set(name.replace(/^\//, ""), { ...command, module })),
    registerFlag: (name: string, flag: FlagDefinition) =>
      register(() => agent.flags.set(flagName(name), { ...flag, module })),
    getFlag: (name: string) => settings.flags[flagName(name)] ?? agent.flags.get(flagName(name))?.default,
    registerProvider(name: string, config: Loose) {
      for (const field of ["streamSimple", "oauth", "usage", "fetchDynamicModels"].filter((it) => config[it])) {
        guarded(module.name, unsupported(`\`${field}\` of the provider ${name}`));
      }
      if (!config.streamSimple) register(() => agent.providers.set(name, { config, module }));
    },
    unregisterProvider: (name: string) => register(() => agent.providers.delete(name)),
    registerShortcut(
      key: string,
      { description, handler }: { description?: string; handler(context: Loose): unknown },
    ) {
      agent.offer(module, () => registerShortcut(key, description ?? module.name, () => handler(createContext(agent))));
    },
    registerMessageRenderer(customType: string, renderer: Loose) {
      agent.offer(module, () => registerMessageRenderer(customType, renderer));
    },
    registerAssistantThinkingRenderer(renderer: Loose) {
      agent.offer(module, () => registerThinkingRenderer(renderer));
    },
    setLabel(...words: (string | undefined)[]) {
      if (words.length < 2) module.name = words[0] ?? module.name;
      else agent.get("setLabel", { target: words[0], label: words[1] ?? "" });
    },
  };
}

const MOST_AT_ONCE = 1000;
let sentAtOnce = 0;

/** A loop that never yields cannot hear of Esc, and would pile up messages until the memory is gone. */
function send(agent: Agent, method: string, params: object): void {
  if (sentAtOnce++ === 0) setImmediate(() => (sentAtOnce = 0));
  if (sentAtOnce > MOST_AT_ONCE) throw new Error(`it has sent ${MOST_AT_ONCE} messages without a pause`);
  agent.tell(method, params);
}

function actions(agent: Agent): object {
  return {
    sendMessage(message: Loose, options?: Loose) {
      // The older hook API has `triggerTurn` and `deliverAs` as plain arguments.
      const { triggerTurn, deliverAs } =
        typeof options === "object" && options ? options : { triggerTurn: options, deliverAs: undefined };
      send(agent, "sendMessage", {
        message: normalizeCustomMessagePayload(message),
        triggerTurn: Boolean(triggerTurn),
        deliverAs,
      });
    },
    sendUserMessage: (content: unknown, options?: { deliverAs?: string }) =>
      send(agent, "sendUserMessage", { message: { content }, deliverAs: options?.deliverAs }),
    appendEntry: (customType: string, data?: unknown) => void agent.get("appendEntry", { customType, data }),
    getActiveTools: () => agent.get<Loose[]>("tools").flatMap((tool) => (tool.isActive ? [tool.name] : [])),
    getAllTools: () => agent.get<Loose[]>("tools").map((tool) => ({ ...tool, sourceInfo: sourceOf(agent, tool.name) })),
    setActiveTools: async (tools: (string | { name: string })[]) =>
      void agent.get("setActiveTools", { names: tools.map((tool) => (typeof tool === "string" ? tool : tool.name)) }),
    getCommands: () => agent.get("commands"),
    getSessionName: () => agent.session.getSessionName(),
    setSessionName: async (name: string) => void agent.get("setSessionName", { name }),
    setModel: ({ provider, id }: Model) => agent.call<boolean>("setModel", { name: `${provider}/${id}` }),
    getThinkingLevel: () => agent.get("thinkingLevel"),
    setThinkingLevel: (level: string) => void agent.get("setThinkingLevel", { level }),
  };
}

function sourceOf(agent: Agent, tool: string): object {
  const path = agent.tools.get(tool)?.module.path;
  const source = path ? "extension" : tool.startsWith("mcp__") ? "mcp" : "builtin";
  return { path: path ?? `<${source}:${tool}>`, source, scope: "temporary", origin: "top-level" };
}

function bus(agent: Agent, module: Module): object {
  return {
    emit: (channel: string, data?: unknown) => void agent.bus.emit(`on:${channel}`, data),
    on(channel: string, listener: (data: unknown) => unknown) {
      const heard = (data: unknown): unknown =>
        module.hasFailed || guarded(`A listener to ${channel}`, () => listener(data));
      agent.bus.on(`on:${channel}`, heard);
      return () => void agent.bus.off(`on:${channel}`, heard);
    },
  };
}
