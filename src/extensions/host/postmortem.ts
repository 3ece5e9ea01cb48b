// `postmortem`: callbacks that release what an extension holds when the session ends.

import { report } from "./faults";
import { failingByName } from "./unsupported";

type Callback = (reason: string) => unknown;

const Reason = {
  PRE_EXIT: "pre_exit",
  EXIT: "exit",
  SIGINT: "sigint",
  SIGTERM: "sigterm",
  SIGHUP: "sighup",
  UNCAUGHT_EXCEPTION: "uncaught_exception",
  UNHANDLED_REJECTION: "unhandled_rejection",
  MANUAL: "manual",
};

const registered = new Set<{ id: string; callback: Callback; exitOnly?: boolean }>();

/** Returns a function that takes the callback off again. */
function register(id: string, callback: Callback, options: { exitOnly?: boolean } = {}): () => void {
  const registration = { id, callback, ...options };
  registered.add(registration);
  return () => void registered.delete(registration);
}

/** The latest starts first, since it may need what was there before it. */
async function runCallbacks(reason: string): Promise<void> {
  const due = [...registered].reverse().filter(({ exitOnly }) => !exitOnly || reason === Reason.EXIT);
  await Promise.all(
    due.map(({ id, callback }) => Promise.try(callback, reason).catch((error) => report(`Cleaning up ${id}`, error))),
  );
}

export const cleanUpForExit = (): Promise<void> => runCallbacks(Reason.EXIT);

export const postmortem = failingByName("postmortem", { Reason, register, cleanup: () => runCallbacks(Reason.MANUAL) });
