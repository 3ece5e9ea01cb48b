// Telling values and errors apart, comparing versions, and making ids.

import { isRecord, type Json } from "../schema";
import type { Loose } from "../types";
import { failingByName } from "../unsupported";

export { isRecord };

export const asRecord = (value: unknown): Json | null => (isRecord(value) ? value : null);
export const toError = (value: unknown): Error => (value instanceof Error ? value : new Error(String(value)));

/** A copy, since a slice of a string keeps the whole of it in memory. */
export const materializeString = (text: string): string => Buffer.from(text, "utf16le").toString("utf16le");

export function stringProperty(object: object, key: string): string | undefined {
  const value: unknown = Object.getOwnPropertyDescriptor(object, key)?.value;
  return typeof value === "string" ? value : undefined;
}

export const isFsError = (error: unknown): error is Error & { code: string } =>
  error instanceof Error && "code" in error && typeof error.code === "string";
export const hasFsCode = (error: unknown, code: string): boolean => isFsError(error) && error.code === code;

const having = (code: string) => (error: unknown) => hasFsCode(error, code);

export const isEacces = having("EACCES");
export const isEexist = having("EEXIST");
export const isEisdir = having("EISDIR");
export const isEnoent = having("ENOENT");
export const isEnotdir = having("ENOTDIR");
export const isEnotempty = having("ENOTEMPTY");

export function once<T>(work: () => T): () => T {
  let done: { result: T } | undefined;
  return () => {
    done ??= { result: work() };
    return done.result;
  };
}

function parseVersion(version: string): { numbers: number[]; prerelease: string } {
  const [release, ...rest] = version
    .trim()
    .replace(/^v|\+.*/gi, "")
    .split("-");
  return { numbers: release.split(".").map((part) => Number(part) || 0), prerelease: rest.join("-") };
}

/** As SemVer orders them, but with any count of numbers. */
export function compareVersions(first: string, second: string): number {
  const [left, right] = [first, second].map(parseVersion);
  for (let at = 0; at < Math.max(left.numbers.length, right.numbers.length); at++) {
    const difference = (left.numbers[at] ?? 0) - (right.numbers[at] ?? 0);
    if (difference) return Math.sign(difference);
  }
  const tagged = (prerelease: string): string => (prerelease ? `0.0.0-${prerelease}` : "0.0.0");
  return Bun.semver.order(tagged(left.prerelease), tagged(right.prerelease));
}

export function extractHttpStatusFromError(error: Loose): number | undefined {
  const inWords = /\b(?:status(?: code)?|HTTP)\W+([1-5]\d\d)\b/i.exec(error?.message ?? "")?.[1];
  const status = Number(error?.status ?? error?.statusCode ?? error?.response?.status ?? inWords);
  return status || (error?.cause ? extractHttpStatusFromError(error.cause) : undefined);
}

export const isRetryableStatus = (status: number): boolean => status >= 500 || status === 408 || status === 429;

const SNOWFLAKE_EPOCH = Date.UTC(2015, 0);
const SEQUENCE_BITS = 22n;
let sequence = BigInt(Math.floor(Math.random() * 2 ** 21));

const timeOf = (id: string): number => Number(BigInt(`0x${id}`) >> SEQUENCE_BITS) + SNOWFLAKE_EPOCH;

/** Ids of 16 hexadecimal digits that sort by time. */
export const Snowflake = failingByName("Snowflake", {
  next(time = Date.now()): string {
    const id = (BigInt(time - SNOWFLAKE_EPOCH) << SEQUENCE_BITS) | BigInt.asUintN(Number(SEQUENCE_BITS), sequence++);
    return id.toString(16).padStart(16, "0");
  },
  valid: (id: string): boolean => /^[\da-f]{16}$/.test(id),
  getTimestamp: timeOf,
  getDate: (id: string): Date => new Date(timeOf(id)),
});
