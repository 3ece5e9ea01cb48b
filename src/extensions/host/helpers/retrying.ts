// Trying a request again when its failure may pass.

import type { Loose } from "../types";
import { extractRetryHint } from "./retry-hints";
import { extractHttpStatusFromError, isRetryableStatus } from "./values";
import { sleepLong } from "./waiting";

interface Options extends RequestInit {
  maxAttempts?: number;
  maxDelayMs?: number;
  defaultDelayMs?: number | number[] | ((attempt: number) => number);
  prepareInit?(attempt: number): RequestInit | Promise<RequestInit>;
  shouldRetryResponse?(response: Response, body: string, attempt: number): boolean | Promise<boolean>;
  fetch?(url: string | URL, init: RequestInit): Promise<Response>;
}

export const isUnexpectedSocketCloseMessage = (message: string): boolean =>
  /\bsocket connection (was )?closed unexpectedly\b|^socket is closed\.?$/i.test(message.trim());

const LASTING = /invalid|validation|bad request|unsupported|schema|missing required|not found|unauthorized|forbidden/i;
const PASSING = [
  /overloaded|rate.?limit|too many requests|service.?unavailable|(server|internal) error/i,
  /connection.?error|network error|unable to connect|fetch failed|stream stall|other side closed/i,
];

export function isRetryableError(error: Loose): boolean {
  const message = String(error?.message ?? "");
  if (error?.name === "AbortError" || /timeout|timed out|aborted/i.test(message)) return true;
  const status = extractHttpStatusFromError(error) ?? 0;
  if (status >= 400) return isRetryableStatus(status);
  if (LASTING.test(message)) return false;
  return isUnexpectedSocketCloseMessage(message) || PASSING.some((pattern) => pattern.test(message));
}

/** The last response is returned whatever its status, and so is one that asks for a longer wait than `maxDelayMs`. */
export async function fetchWithRetry(
  url: string | URL | ((attempt: number) => string | URL),
  options: Options = {},
): Promise<Response> {
  const { maxAttempts = 5, maxDelayMs = 60_000, defaultDelayMs, prepareInit, shouldRetryResponse, ...rest } = options;
  const { fetch: send = fetch, ...base } = rest;
  const usualDelay = (attempt: number): number => {
    const delays = [typeof defaultDelayMs === "function" ? defaultDelayMs(attempt) : (defaultDelayMs ?? [])].flat();
    return Math.min(maxDelayMs, delays[attempt] ?? delays.at(-1) ?? 500 * 2 ** attempt);
  };
  for (let attempt = 0; ; attempt++) {
    base.signal?.throwIfAborted();
    const isLast = attempt + 1 >= maxAttempts;
    const own = await prepareInit?.(attempt);
    const headers = Object.fromEntries([...new Headers(base.headers), ...new Headers(own?.headers)]);
    const address = typeof url === "function" ? url(attempt) : url;
    const response = await send(address, { ...base, ...own, headers }).catch((error: unknown) => {
      if (isLast || base.signal?.aborted) throw error;
    });
    const delay = (response ? extractRetryHint(response) : undefined) ?? usualDelay(attempt);
    if (response) {
      if (isLast || !isRetryableStatus(response.status) || delay > maxDelayMs) return response;
      const isWanted = await shouldRetryResponse?.(response, await response.clone().text(), attempt);
      if (shouldRetryResponse && !isWanted) return response;
    }
    await sleepLong(delay, base.signal ?? undefined);
  }
}
