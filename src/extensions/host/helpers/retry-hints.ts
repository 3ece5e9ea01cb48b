// How long a server asks us to wait, by its headers or in the words of its error.

const SECOND = 1000;
const UNITS: Record<string, number> = { s: SECOND, m: 60 * SECOND, h: 3600 * SECOND, d: 86_400 * SECOND };
const AMOUNT = String.raw`\d+(?:\.\d+)?`;
const STAMP = String.raw`(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d(?:\.\d+)?) ?(Z|[+-]\d\d:?\d\d)?`;

/** Each captures a length of time with its units. */
const DURATIONS = [
  String.raw`reset after ((?:\d+h)?(?:\d+m)?${AMOUNT}s)`,
  `please retry in (${AMOUNT}m?s)`,
  String.raw`"retryDelay":\s*"(${AMOUNT}m?s)"`,
  String.raw`try again in ~?(${AMOUNT}\s*(?:ms|s|sec|m|mins?|minutes?|h|hrs?|hours?))\b`,
  String.raw`resets? in ~?(${AMOUNT}\s*(?:hr\s*\d+\s*min|ms|s|sec|m|mins?|minutes?|h|hrs?|hours?|d|days?))\b`,
].map((source) => new RegExp(source, "i"));
/** Only these can ask for no wait at all. */
const QUOTED_HEADERS: [pattern: RegExp, unit: number][] = [
  [/retry-after-ms\s*[:=]\s*(\d+(?:\.\d+)?)\b/i, 1],
  [/retry-after\s*[:=]\s*(\d+(?:\.\d+)?)\b/i, SECOND],
];
const RESET_TIMES = [`reset at ${STAMP}`, String.raw`将在\s*${STAMP}\s*重置`].map((source) => new RegExp(source, "i"));

const positive = (delay: number): number | undefined => (delay > 0 && delay < Infinity ? delay : undefined);

function toMilliseconds(duration: string): number {
  let total = 0;
  for (const [, amount, unit] of duration.toLowerCase().matchAll(/([\d.]+)\s*(ms|[smhd])/g)) {
    total += Number(amount) * (UNITS[unit] ?? 1);
  }
  return total;
}

/** Servers send a delay, or a time in seconds or milliseconds. Only the size tells which. */
function untilReset(value: number): number {
  if (value > 1e12) return value - Date.now();
  return value > 1e9 ? value * SECOND - Date.now() : value;
}

function fromHeaders(headers: Headers): number | undefined {
  const number = (name: string): number => Number(headers.get(name) || Number.NaN);
  const exact = number("retry-after-ms");
  if (exact >= 0 && exact < Infinity) return exact;
  const date = Date.parse(headers.get("retry-after") ?? "");
  const delay = [number("retry-after") * SECOND, date - Date.now()].find(Number.isFinite);
  if (delay !== undefined) return Math.max(0, delay);
  return (
    positive(untilReset(number("x-ratelimit-reset-ms"))) ??
    positive(Number.parseInt(headers.get("x-ratelimit-reset") ?? "", 10) * SECOND - Date.now()) ??
    positive(number("x-ratelimit-reset-after") * SECOND)
  );
}

/** The longest of the waits that it names. */
function fromBody(body: string, assumedZone?: string): number | undefined {
  const delays = DURATIONS.map((pattern) => positive(toMilliseconds(pattern.exec(body)?.[1] ?? "")));
  for (const [pattern, unit] of QUOTED_HEADERS) {
    const amount = pattern.exec(body)?.[1];
    if (amount) delays.push(Number(amount) * unit);
  }
  // A time without a zone may be hours off, so it is the last resort.
  let guess: number | undefined;
  for (const pattern of RESET_TIMES) {
    const [, day, time, zone = assumedZone] = pattern.exec(body) ?? [];
    const delay = positive(Date.parse(`${day}T${time}${zone ?? "Z"}`) - Date.now());
    if (zone) delays.push(delay);
    else if (delay) guess = Math.max(guess ?? 0, delay);
  }
  const longest = Math.max(...delays.filter((delay) => delay !== undefined));
  return positive(longest) ?? guess ?? (longest === 0 ? 0 : undefined);
}

/** In milliseconds. */
export function extractRetryHint(
  source: Response | Headers | null | undefined,
  body?: string,
  options?: { naiveResetTimezoneOffset?: string },
): number | undefined {
  const headers = source instanceof Headers ? source : source?.headers;
  const delay = headers ? fromHeaders(headers) : undefined;
  return delay ?? (body ? fromBody(body, options?.naiveResetTimezoneOffset) : undefined);
}
