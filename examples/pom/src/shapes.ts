// Checking that stored JSON has the shape that the code expects.

import { inside, messageOf, readText } from "./files";

/** Throws if `value`, which lies at `where`, does not fit. */
export type Shape = (value: unknown, where: string) => void;

export function holds(isRight: (value: unknown) => boolean, wanted: string): Shape {
  return (value, where) => {
    if (!isRight(value)) throw new Error(`${where || "the file"} must be ${wanted}`);
  };
}

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const matching = (pattern: RegExp, wanted: string): Shape =>
  holds((value) => typeof value === "string" && pattern.test(value), wanted);

export const oneOf = (choices: readonly unknown[]): Shape =>
  holds((value) => choices.includes(value), choices.length > 1 ? `one of ${choices.join(", ")}` : `${choices[0]}`);

export const between = (least: number, most: number): Shape =>
  holds(
    (it) => Number.isInteger(it) && Number(it) >= least && Number(it) <= most,
    `a whole number from ${least} to ${most}`,
  );

export const text = holds((value) => typeof value === "string", "text");
export const time = holds((value) => typeof value === "string" && !Number.isNaN(Date.parse(value)), "a time");
export const hash = matching(/^[0-9a-f]{64}$/, "a SHA-256 hash");

export function optional(shape: Shape): Shape {
  return (value, where) => value === undefined || shape(value, where);
}

export function listOf(item: Shape): Shape {
  return (value, where) => {
    holds(Array.isArray, "a list")(value, where);
    for (const [at, it] of (value as unknown[]).entries()) item(it, `${where}[${at}]`);
  };
}

export function objectOf(fields: Record<string, Shape>): Shape {
  return (value, where) => {
    if (!isObject(value)) throw new Error(`${where || "the file"} must be an object`);
    for (const [name, shape] of Object.entries(fields)) shape(value[name], where ? `${where}.${name}` : name);
  };
}

/** Reads one of POM's own files. `remedy` says what to do if it is damaged. */
export function readRecord<T>(root: string, file: string, shape: Shape, remedy: string): T {
  // A link that leads out is no damage, and has its own remedy.
  inside(root, file);
  try {
    const value: unknown = JSON.parse(readText(root, file));
    shape(value, "");
    return value as T;
  } catch (error) {
    throw new Error(`${file} is damaged, and is left as it is: ${messageOf(error)}. ${remedy}`);
  }
}
