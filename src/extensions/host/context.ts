// `ctx`: what a handler, a tool or a command is handed.

import { type Agent, settings } from "./agent";
import { whileAsking } from "./faults";
import { unsupported } from "./modules";
import type { Loose, Model } from "./types";

type Work = (...args: unknown[]) => unknown;

export function createContext(agent: Agent): Loose {
  const state = (): Loose => agent.get("state");
  const resolve = (name: string): Model | undefined => agent.get("findModel", { name });
  function find(provider: string, id: string): Model | undefined {
    const nearest = resolve(`${provider}/${id}`);
    return nearest?.provider === provider && nearest.id === id ? nearest : undefined;
  }
  const list = (): Model[] => agent.get("models");
  const getApiKey = ({ provider, id }: Model): Promise<string | undefined> =>
    agent.call("apiKey", { name: `${provider}/${id}` });
  return {
    ui: agent.ui,
    hasUI: agent.place.hasUI,
    cwd: agent.place.cwd,
    mode: agent.isMain ? settings.mode : "print",
    sessionManager: agent.session,
    get model(): Model | undefined {
      return agent.get("model");
    },
    models: { list, resolve, current: () => agent.get("model"), family },
    modelRegistry: {
      getAll: list,
      getAvailable: list,
      find,
      hasConfiguredAuth: ({ provider, id }: Model) => find(provider, id) !== undefined,
      getApiKey,
      async getApiKeyForProvider(provider: string) {
        const model = list().find((it) => it.provider === provider);
        return model && getApiKey(model);
      },
      async getApiKeyAndHeaders(model: Model) {
        const apiKey = await getApiKey(model);
        return apiKey ? { ok: true, apiKey } : { ok: false, error: `${model.provider} has no key` };
      },
    },
    isIdle: () => state().isIdle,
    isProjectTrusted: () => state().isTrusted,
    hasPendingMessages: () => state().hasPending,
    hasQueuedMessages: () => state().hasPending,
    getContextUsage: () => agent.get("contextUsage"),
    getSystemPrompt: () => [agent.systemPrompt ?? agent.get("systemPrompt")],
    getAsyncJobSnapshot: unsupported("ctx.getAsyncJobSnapshot"),
    abort: () => agent.tell("abort"),
    shutdown: () => agent.tell("shutdown"),
    compact: (options?: Loose) =>
      compact(agent, typeof options === "string" ? { customInstructions: options } : options),
    setTimeout: (work: Work, ms?: number, ...args: unknown[]) => agent.startTimer(setTimeout, () => work(...args), ms),
    setInterval: (work: Work, ms?: number, ...args: unknown[]) =>
      agent.startTimer(setInterval, () => work(...args), ms),
    clearTimer(timer: Timer) {
      clearTimeout(timer);
      agent.timers.delete(timer);
    },
  };
}

export function createCommandContext(agent: Agent): Loose {
  const move = async (method: string, params: object): Promise<{ cancelled: boolean }> => ({
    cancelled: !(await agent.call(method, params)),
  });
  return Object.assign(createContext(agent), {
    waitForIdle: () => agent.call("waitForIdle"),
    reload: () => agent.call("reload"),
    newSession(options?: { setup?: unknown }) {
      if (options?.setup) unsupported("`setup` of ctx.newSession")();
      return move("newSession", {});
    },
    switchSession: (path: string) => move("switchSession", { path }),
    branch: (entry: string) => move("branch", { entry }),
    navigateTree: (entry: string, options?: { summarize?: boolean }) =>
      move("navigateTree", { entry, summarises: Boolean(options?.summarize) }),
  });
}

async function compact(agent: Agent, options: Loose = {}): Promise<void> {
  const latest = (): unknown => agent.session.getBranch().findLast((entry) => entry.type === "compaction");
  const earlier = latest();
  try {
    await whileAsking(agent.call("compact", { focus: options.customInstructions ?? "" }));
  } catch (error) {
    if (!options.onError) throw error;
    return options.onError(error);
  }
  // The user has been told why.
  if (latest() === earlier) options.onError?.(new Error("nothing was compacted"));
  else options.onComplete?.(latest());
}

/** The first word of the id, as `claude` or `gpt`. */
function family({ id }: Model): string {
  return /[a-z]+/.exec(id.toLowerCase().split("/").at(-1) ?? "")?.[0] ?? id;
}
