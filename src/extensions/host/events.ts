// Running handlers: in order, each seeing what the one before it changed, and all within a time limit.

import { type Agent, settings } from "./agent";
import { createContext } from "./context";
import { Overdue, report, withinLimit } from "./faults";
import { addFields } from "./fields";
import { normalizeCustomMessagePayload } from "./helpers/custom-messages";
import { messageOf } from "./link";
import { warn } from "./subscriptions";
import type { Loose } from "./types";

type Results = AsyncIterable<Loose>;
type Chain = (event: Loose, results: Results, agent: Agent) => Promise<unknown>;

const HOLDS_SESSION = /^(session[_.](before|compacting)|before_provider_request)/;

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
      notes.push(...[message ?? [], messages ?? []].flat().map(normalizeCustomMessagePayload));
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
    for await (const { prompt, context, preserveData } of results) {
      wishes.push(...[prompt ?? [], context ?? []].flat());
      if (preserveData) warn("`preserveData` from session.compacting is not stored. Use pi.appendEntry.");
    }
    return wishes.join("\n");
  },

  async session_before_branch(event, results) {
    const answer: Loose = await lastWord(event, results);
    if (answer?.skipConversationRestore) warn("`skipConversationRestore` is ignored: a branch always goes back.");
    return answer;
  },

  /** Nothing goes back if the body is as it was. A handler may also have changed it in place. */
  async before_provider_request(event, results) {
    const original = JSON.stringify(event.payload);
    for await (const payload of results) event.payload = payload;
    return JSON.stringify(event.payload) === original ? undefined : event.payload;
  },

  user_bash: firstResult,
  user_python: firstResult,
};

/** The first to answer decides. Without a `result`, omp runs the command. */
async function firstResult(event: Loose, results: Results): Promise<unknown> {
  for await (const { result, operations } of results) {
    if (operations && !result) throw new Error(`\`operations\` is not supported. Return \`result\` from ${event.type}`);
    return result && { output: result.output ?? "", exitCode: result.exitCode, cancelled: Boolean(result.cancelled) };
  }
}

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

/** How long after Esc the handlers that were at work are still waited for. */
const AFTER_ESC_MS = 1000;
/** For each handler that is at work, the way to stop waiting for it. */
const atWork = new Set<() => void>();

/** One that never returns would otherwise hold up the next prompt. */
export function giveUpWaiting(): void {
  for (const giveUp of atWork) setTimeout(giveUp, AFTER_ESC_MS);
}

/** For handlers of news. The wait for a verdict is omp's to end. */
async function unlessGivenUp(result: unknown): Promise<unknown> {
  const { promise, reject } = Promise.withResolvers<never>();
  const giveUp = (): void => reject(new Overdue("it was still at work after the interrupt"));
  atWork.add(giveUp);
  try {
    return await Promise.race([result, promise]);
  } finally {
    atWork.delete(giveUp);
  }
}

async function* resultsOf(agent: Agent, event: Loose, signal?: AbortSignal, news?: number): Results {
  for (const { module, handler } of agent.handlers.get(event.type) ?? []) {
    if (signal?.aborted) return;
    if (news !== undefined && news <= (sparedThrough.get(handler) ?? 0)) continue;
    try {
      const running = withinLimit(limitFor(event.type), () => handler(event, contextFor(agent, event.type)));
      const result = await (news === undefined ? running : unlessGivenUp(running));
      if (typeof result === "object" && result !== null) yield result;
    } catch (error) {
      if (error instanceof Overdue) sparedThrough.set(handler, latestNews);
      report(`The ${event.type} handler of ${module.name}`, error, { extensionPath: module.path, event: event.type });
      const reason = `Blocked: the guard ${module.name} failed: ${messageOf(error)}. Tell the user.`;
      if (event.type === "tool_call") yield { block: true, reason };
      // It may have run the command in part, or have meant it for another machine.
      if (event.type.startsWith("user_")) throw error;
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
  // A queued handler may itself be waiting for a compaction, for its request or for a move.
  if (!HOLDS_SESSION.test(event.type)) await agent.settled();
  Object.defineProperty(event, "signal", { value: signal });
  addFields(agent, event);
  return (CHAINS[event.type] ?? lastWord)(event, resultsOf(agent, event, signal), agent);
}

export function notify(agent: Agent, event: Loose): void {
  addFields(agent, event);
  const news = ++latestNews;
  agent.queue = agent.queue.then(async () => {
    for await (const _ of resultsOf(agent, event, undefined, news));
  });
}
