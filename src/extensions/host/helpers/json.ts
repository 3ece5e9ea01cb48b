// JSON as models and half-written files have it.

import { isRecord } from "../schema";
import { type Part, parseRelaxedJson, RelaxedJsonParser } from "./relaxed-json";

/** A string, whose closing quote may not have come yet. */
const STRING = /"(?:[^"\\]|\\[\s\S])*"?/g;

export function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

export const stringifyJson = (value: unknown, space?: string | number): string | undefined =>
  JSON.stringify(value, (_, item: unknown) => (typeof item === "bigint" ? item.toString() : item), space);

export function stableStringifyJson(value: unknown): string {
  const sorted = (_: string, item: unknown): unknown =>
    isRecord(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item;
  const text = JSON.stringify(value, sorted);
  if (text === undefined) throw new TypeError(`JSON cannot hold a value of the type ${typeof value}`);
  return text;
}

export function structuredCloneJSON<T>(value: T): T {
  try {
    return structuredClone(value);
  } catch {
    return JSON.parse(JSON.stringify(value));
  }
}

export function parseJsonlLenient(text: string, options: { onMalformedRecord?(): void } = {}): unknown[] {
  const lines = text.split("\n").filter((line) => line.trim());
  return lines.flatMap((line) => {
    try {
      return [JSON.parse(line.trim())];
    } catch {
      options.onMalformedRecord?.();
      return [];
    }
  });
}

/** Escapes the control characters and stray backslashes in strings. */
export function repairJson(text: string): string {
  const mend = (part: string): string => (part.length > 1 ? part : JSON.stringify(part).slice(1, -1));
  return text.replace(STRING, (string) => string.replace(/\\(?:["\\/bfnrt]|u[\da-fA-F]{4})?|\p{Cc}/gu, mend));
}

/** Also takes comments, single quotes, bare keys and trailing commas. */
export const parseJsonWithRepair = (text: string): unknown => tryParseJson(text) ?? parseRelaxedJson(text);

/** An open string or container has what has arrived of it. Any other unfinished member is left out. */
function arrived({ kind, value, pieces, children }: Part): unknown {
  if (value !== undefined) return Number.isNaN(value) ? undefined : value;
  if (kind === "string") return pieces.join("");
  const members = [...children].map(([key, child]) => [key, arrived(child)]).filter(([, it]) => it !== undefined);
  if (kind === "object") return Object.fromEntries(members);
  return kind === "array" ? members.map(([, it]) => it) : undefined;
}

export function parseStreamingJson(text = ""): unknown {
  const parser = new RelaxedJsonParser();
  parser.push(text);
  parser.end();
  return arrived(parser.root) ?? {};
}

export const STREAMING_JSON_PARSE_MIN_GROWTH = 256;

/** `null` until the text has grown by a share of its length, so that parsing it again and again stays cheap. */
export function parseStreamingJsonThrottled(
  text: string | undefined,
  lastLength: number,
  minGrowth: number = STREAMING_JSON_PARSE_MIN_GROWTH,
): { value: unknown; parsedLen: number } | null {
  if (!text) return null;
  if (lastLength > 0 && text.length - lastLength < Math.max(minGrowth, Math.floor(text.length / 32))) return null;
  return { value: parseStreamingJson(text), parsedLen: text.length };
}
