// Running handlers: in order, each seeing what the one before it changed, and all within a time limit.

import { type Agent, settings } from "./agent";
import { noteOf } from "./api";
import { createContext } from "./context";
import { Overdue, report, withinLimit } from "./faults";
import { messageOf } from "./link";
import type { Loose } from "./types";

type Results = AsyncIterable<Loose>;
type Chain = (event: Loose, results: Results, agent: Agent) => Promise<unknown>;

const HOLDS_SESSION = /^session[_.](before|compacting)/;

/** How the results of an event's handlers become omp's answer. */
const CHAINS: Record<string, Chain> = {
  async input(event, results) {
    for await (const { handled, action, text, images } of results) {
      if (handled || action === "handled") return { handled: true };
      Object.assign(event, { text: text ?? event.text, images: images ?? event.images });
    }
    return { text: event.text, images: event.images };
  },

  async before_agent_start(event, results, agent) {
    const base: string = agent.get("systemPrompt");
    const notes: object[] = [];
    event.systemPrompt = [base];
    agent.systemPrompt = undefined;
    for await (const { systemPrompt, systemPromptAppend, message, messages } of results) {
      event.systemPrompt = [systemPrompt ?? event.systemPrompt, systemPromptAppend ?? []].flat();
      notes.push(...[message ?? [], messages ?? []].flat().map(noteOf));
    }
    const prompt = [event.systemPrompt].flat().join("\n\n");
    if (prompt !== base) agent.systemPrompt = prompt;
    return { systemPrompt: agent.systemPrompt, notes };
  },

  /** A message that is as it was goes back as its index. */
  async context(event, results) {
    const indexes = new Map<string, number>(event.messages.map((it: unknown, at: number) => [JSON.stringify(it), at]));
    for await (const { messages } of results) event.messages = messages ?? event.messages;
    return event.messages.map((message: unknown) => indexes.get(JSON.stringify(message)) ?? message);
  },

  async tool_call(event, results) {
    for await (const { block, reason, input } of results) {
      if (block) return { refusal: String(reason ?? "Blocked by an extension.") };
      event.input = input ?? event.input;
    }
    return { input: event.input };
  },

  async tool_result(event, results) {
    for await (const { content = event.content, details = event.details, isError = event.isError } of results) {
      Object.assign(event, { content, details, isError });
    }
    return { content: event.content, details: event.details, isError: Boolean(event.isError) };
  },

  async session_stop(_, results) {
    let advice: object | undefined;
    for await (const result of results) {
      const text = result.reason || result.additionalContext;
      if (result.decision === "block")
        return { isBinding: true, text: text || "An extension refused to let you stop." };
      if (result.continue && text) advice ??= { text: result.additionalContext || text };
    }
    return advice;
  },

  async resources_discover(_, results) {
    const found = { skills: [] as string[], prompts: [] as string[], themes: [] as string[] };
    for await (const { skillPaths, promptPaths, themePaths } of results) {
      found.skills.push(...(skillPaths ?? []));
      found.prompts.push(...(promptPaths ?? []));
      found.themes.push(...(themePaths ?? []));
    }
    return found;
  },

  async "session.compacting"(_, results) {
    const wishes: string[] = [];
    for await (const { prompt, context } of results) wishes.push(...[prompt ?? [], context ?? []].flat());
    return wishes.join("\n");
  },
};

/** The first to cancel wins, and otherwise the last to answer. */
async function lastWord(_: unknown, results: Results): Promise<unknown> {
  let last: unknown;
  for await (const result of results) {
    if (result.cancel) return { cancel: true };
    last = result;
  }
  return last;
}

/** News is numbered. A handler that runs out of time on some is spared the rest that had piled up by then. */
let latestNews = 0;
const sparedThrough = new WeakMap<object, number>();

async function* resultsOf(agent: Agent, event: Loose, signal?: AbortSignal, news?: number): Results {
  for (const { module, handler } of agent.handlers.get(event.type) ?? []) {
    if (signal?.aborted) return;
    if (news !== undefined && news <= (sparedThrough.get(handler) ?? 0)) continue;
    try {
      const result = await withinLimit(limitFor(event.type), () => handler(event, contextFor(agent, event.type)));
      if (typeof result === "object" && result !== null) yield result;
    } catch (error) {
      if (error instanceof Overdue) sparedThrough.set(handler, latestNews);
      report(`The ${event.type} handler of ${module.name}`, error, { extensionPath: module.path, event: event.type });
      const reason = `Blocked: the guard ${module.name} failed: ${messageOf(error)}. Tell the user.`;
      if (event.type === "tool_call") yield { block: true, reason };
    }
  }
}

function contextFor(agent: Agent, type: string): Loose {
  const context = createContext(agent);
  // The session is held for the answer, so the compaction would never begin.
  if (HOLDS_SESSION.test(type)) context.compact = () => Promise.reject(new Error(`ctx.compact cannot run in ${type}`));
  return context;
}

/** A summary takes a model's time, and Esc ends it. */
function limitFor(type: string): number {
  return type === "session_before_compact" ? Number.POSITIVE_INFINITY : settings.limitMs;
}

/** An event whose answer omp waits for. */
export async function ask(agent: Agent, event: Loose, signal: AbortSignal): Promise<unknown> {
  // A queued handler may itself be waiting for a compaction or a move.
  if (!HOLDS_SESSION.test(event.type)) await agent.settled();
  Object.defineProperty(event, "signal", { value: signal });
  if (event.type === "session_stop") {
    Object.assign(event, { session_id: agent.session.getSessionId(), session_file: agent.session.getSessionFile() });
    event.turn_id = agent.turnIndex;
    const get = (): unknown => agent.session.getBranch().flatMap((entry) => (entry as Loose).message ?? []);
    Object.defineProperty(event, "messages", { get, enumerable: true });
  }
  if (event.type === "session_before_compact") {
    Object.defineProperty(event, "branchEntries", { get: () => agent.session.getBranch() });
  }
  return (CHAINS[event.type] ?? lastWord)(event, resultsOf(agent, event, signal), agent);
}

export function notify(agent: Agent, event: Loose): void {
  complete(agent, event);
  const news = ++latestNews;
  agent.queue = agent.queue.then(async () => {
    for await (const _ of resultsOf(agent, event, undefined, news));
  });
}

/** Adds what omp leaves out because it can be had here. */
function complete(agent: Agent, event: Loose): void {
  const { type } = event;
  if (type === "agent_start") agent.turnIndex = -1;
  if (type === "turn_start") Object.assign(event, { turnIndex: ++agent.turnIndex, timestamp: Date.now() });
  if (type === "turn_end") event.turnIndex = agent.turnIndex;
  if (type === "message_start") agent.reply = structuredClone(event.message);
  if (type === "message_update") {
    const { contentIndex, delta, toolCall, type: step } = event.assistantMessageEvent;
    const [kind, content] = [step.split("_")[0], [...(agent.reply?.content ?? [])]];
    const sofar = step.endsWith("_start") ? "" : (content[contentIndex]?.[kind] ?? "");
    content[contentIndex] =
      kind === "toolcall"
        ? (toolCall ?? { type: "toolCall", arguments: {} })
        : { type: kind, [kind]: sofar + (delta ?? "") };
    agent.reply = { ...agent.reply, content };
    event.message = event.assistantMessageEvent.partial = agent.reply;
  }
  if (type === "session_compact") {
    const get = (): unknown => agent.session.getBranch().findLast((entry) => entry.type === "compaction");
    Object.defineProperty(event, "compactionEntry", { get, enumerable: true });
  }
}
