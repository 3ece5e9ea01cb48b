// Living with a provider's limits: how much of one is used, how long to wait, and asking again.

import type { Loose, Message } from "../types";
import { unsupported } from "../unsupported";
import { extractRetryHint } from "./retry-hints";
import { isRetryableError } from "./retrying";
import { isRetryableStatus, toError } from "./values";
import { sleepLong } from "./waiting";

type AnyHeaders = Headers | Record<string, string | undefined> | null | undefined;

interface Retry {
  attempt: number;
  maxAttempts: number;
  delayMs: number;
  fromRetryHint: boolean;
  errorMessage: string;
}

interface Options {
  maxAttempts?: number;
  baseDelayMs?: number;
  maxDelayMs?: number;
  signal?: AbortSignal;
  provider?: string;
  getResponseHeaders?(): AnyHeaders;
  onRetry?(retry: Retry): void;
}

/** Over 1 once the limit is passed. */
export function resolveUsedFraction({ amount }: Loose): number | undefined {
  if (amount.usedFraction !== undefined) return amount.usedFraction;
  if (amount.used !== undefined && amount.limit > 0) return amount.used / amount.limit;
  if (amount.used !== undefined && amount.unit === "percent") return amount.used / 100;
  return amount.remainingFraction === undefined ? undefined : Math.max(0, 1 - amount.remainingFraction);
}

/** In milliseconds. A time that has passed asks for nothing. */
export function retryDelayFromHeaders(headers?: Pick<Headers, "get">): number | undefined {
  const exact = Number.parseFloat(headers?.get("retry-after-ms") ?? "");
  const after = headers?.get("retry-after") ?? "";
  const delays = [exact, Number.parseFloat(after) * 1000, Date.parse(after) - Date.now()];
  return delays.find((delay) => Number.isFinite(delay) && delay >= 0);
}

const OUT_OF_QUOTA = /usage.?limit|quota/i;
/** How `src/provider` words the failures that come with no status. */
const CUT_OFF = /The (provider broke off|stream (was cut|ended before|held a broken)|request to \S+ failed)/;
const STATUS = /^[45]\d\d\b/;

function mayPass(error: Error & { status?: unknown }): boolean {
  if (OUT_OF_QUOTA.test(error.message) || CUT_OFF.test(error.message)) return true;
  const status = Number(error.status ?? STATUS.exec(error.message)?.[0]);
  return status ? isRetryableStatus(status) : isRetryableError(error);
}

/** The longer of the waits that the headers and the words ask for. */
function wantedDelay(headers: AnyHeaders, words: string): number {
  const given = headers instanceof Headers ? [...headers] : Object.entries(headers ?? {});
  const present = given.filter((entry): entry is [string, string] => entry[1] !== undefined);
  return Math.max(extractRetryHint(new Headers(present)) ?? 0, extractRetryHint(undefined, words) ?? 0);
}

/** The last failure is returned or thrown as it came, and so is one that asks for a longer wait than `maxDelayMs`. */
export async function retryTransientCompletion(
  run: (attempt: number) => Promise<Message>,
  options: Options = {},
): Promise<Message> {
  const { maxAttempts = 3, baseDelayMs = 500, maxDelayMs = 30_000, signal } = options;
  if (options.provider) unsupported("`provider` of retryTransientCompletion()")();

  /** False if there is no point in another attempt. */
  async function waitAfter(error: Error & { headers?: AnyHeaders }, attempt: number): Promise<boolean> {
    if (attempt >= maxAttempts || signal?.aborted || error.name === "AbortError" || !mayPass(error)) return false;
    const wanted = wantedDelay(error.headers, error.message);
    if (wanted > maxDelayMs) return false;
    // Callers that failed together should not all come back together.
    const usual = Math.round(baseDelayMs * 2 ** (attempt - 1) * (1 - Math.random() / 4));
    const delayMs = Math.min(maxDelayMs, Math.max(wanted, usual));
    options.onRetry?.({ attempt, maxAttempts, delayMs, fromRetryHint: wanted > usual, errorMessage: error.message });
    await sleepLong(delayMs, signal).catch(() => signal?.throwIfAborted());
    return true;
  }

  for (let attempt = 1; ; attempt++) {
    let reply: Loose;
    try {
      reply = await run(attempt);
    } catch (error) {
      if (await waitAfter(toError(error), attempt)) continue;
      throw error;
    }
    if (reply.stopReason !== "error") return reply;
    const headers = options.getResponseHeaders?.();
    const failure = Object.assign(new Error(reply.errorMessage), { status: reply.errorStatus, headers });
    if (!(await waitAfter(failure, attempt))) return reply;
  }
}
