// Time limits, cancellation and turns.

import { setTimeout as sleep } from "node:timers/promises";

export const MAX_TIMER_DELAY_MS = 2 ** 31 - 1;

class AbortError extends Error {
  override name = "AbortError";

  constructor({ reason }: AbortSignal) {
    super(`Aborted: ${reason instanceof Error ? reason.message : "Cancelled"}`, { cause: reason });
  }
}

export async function untilAborted<T>(signal: AbortSignal | null | undefined, work: Promise<T> | (() => Promise<T>)) {
  if (signal?.aborted) throw new AbortError(signal);
  const aborted = Promise.withResolvers<never>();
  const abort = (): void => aborted.reject(signal && new AbortError(signal));
  signal?.addEventListener("abort", abort);
  try {
    return await Promise.race([typeof work === "function" ? work() : work, aborted.promise]);
  } finally {
    signal?.removeEventListener("abort", abort);
  }
}

export async function withTimeout<T>(work: Promise<T>, ms: number, late: string | Error, signal?: AbortSignal) {
  const expiry = Promise.withResolvers<never>();
  const timer = setTimeout(() => expiry.reject(typeof late === "string" ? new Error(late) : late), ms);
  try {
    return await untilAborted(signal, Promise.race([work, expiry.promise]));
  } finally {
    clearTimeout(timer);
  }
}

export async function sleepLong(ms: number, signal?: AbortSignal): Promise<void> {
  for (let left = ms; left > 0; left -= MAX_TIMER_DELAY_MS) {
    await sleep(Math.min(left, MAX_TIMER_DELAY_MS), undefined, { signal });
  }
}

/** Runs one piece of work at a time, whether or not the last one failed. */
export class Serial {
  #last: Promise<unknown> = Promise.resolve();

  run<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#last.then(work);
    this.#last = result.catch(() => {});
    return result;
  }
}

/** Gathers values for `delayMs`, then hands them all to the handler that came with the first. */
export class AsyncDrain<T> {
  #open?: { values: T[]; close(): void };
  #done: Promise<void> = Promise.resolve();

  constructor(readonly delayMs: number = 0) {}

  push(value: T, handle: (values: T[]) => Promise<void> | void): Promise<void> {
    if (this.#open) {
      this.#open.values.push(value);
      return this.#done;
    }
    const values = [value];
    const { promise, resolve } = Promise.withResolvers<void>();
    const close = (): void => {
      if (this.#open?.values !== values) return;
      this.#open = undefined;
      clearTimeout(timer);
      resolve(Promise.try(handle, values));
    };
    const timer = this.delayMs > 0 ? setTimeout(close, this.delayMs) : undefined;
    if (!timer) queueMicrotask(close);
    this.#open = { values, close };
    this.#done = promise;
    return promise;
  }

  flush(): Promise<void> {
    const done = this.#done;
    this.#open?.close();
    return done;
  }
}
