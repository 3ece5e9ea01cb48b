// Keeping an extension's faults to itself: errors are reported, and handlers have a time limit.

import { messageOf, tell } from "./link";

const TICK_MS = 100;
const reported = new Set<string>();
let openDialogs = 0;

/** The log gets every fault in full, and the user each one once. */
export function report(what: string, error: unknown, origin?: { extensionPath: string; event: string }): void {
  console.error(`${what}:`, error);
  const text = `${what} failed: ${messageOf(error)}`;
  if (reported.size < 1000 && !reported.has(text)) {
    reported.add(text);
    tell("fault", { text, ...origin, error: messageOf(error) });
  }
}

/** Reports what `work` throws or rejects with, and gives `undefined` instead. */
export function guarded<T>(what: string, work: () => T): T | undefined {
  try {
    const result = work();
    return result instanceof Promise ? (result.catch((error) => report(what, error)) as T) : result;
  } catch (error) {
    report(what, error);
    return undefined;
  }
}

/** The user has no time limit, so the handlers' clocks stand still. */
export async function whileAsking<T>(answer: Promise<T>): Promise<T> {
  openDialogs++;
  try {
    return await answer;
  } finally {
    openDialogs--;
  }
}

export class Overdue extends Error {}

export async function withinLimit<T>(limitMs: number, work: () => T | Promise<T>): Promise<T> {
  const result = work();
  if (!(result instanceof Promise)) return result;
  const expiry = Promise.withResolvers<never>();
  let spent = 0;
  const clock = setInterval(() => {
    if (openDialogs === 0) spent += TICK_MS;
    if (spent >= limitMs) expiry.reject(new Overdue(`it gave no answer in ${limitMs / 1000} s`));
  }, TICK_MS);
  try {
    return await Promise.race([result, expiry.promise]);
  } finally {
    clearInterval(clock);
  }
}
