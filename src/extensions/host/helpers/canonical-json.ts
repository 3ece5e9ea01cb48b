// One text for one JSON value, whatever the order of its keys.

import { isRecord } from "./values";

/** Throws for anything that JSON would change or drop. `ancestors` are the values that this one is inside. */
export function canonicalJson(value: unknown, ancestors: Set<unknown> = new Set()): string {
  const isScalar = value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value);
  if (isScalar) return JSON.stringify(value);
  if (ancestors.has(value)) throw new Error("A value that contains itself cannot be written as JSON.");
  const write = (part: unknown): string => canonicalJson(part, ancestors);
  ancestors.add(value);
  try {
    if (Array.isArray(value)) return `[${Array.from(value, write).join(",")}]`;
    if (!isRecord(value) || Object.getPrototypeOf(value) !== Object.prototype) {
      throw new Error(`${Bun.inspect(value, { depth: 0 })} cannot be written as JSON.`);
    }
    const keys = Object.keys(value).sort();
    return `{${keys.map((key) => `${write(key)}:${write(value[key])}`).join(",")}}`;
  } finally {
    ancestors.delete(value);
  }
}

/** The same for equal values, so that a `Set` can find repeats. Takes what `JSON.stringify` takes. */
export const fingerprint = (value: unknown): string => canonicalJson(JSON.parse(JSON.stringify([value])));
