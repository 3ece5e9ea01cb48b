// Loading a journal, whole or an entry at a time, with word of any damage.

import fs from "node:fs";
import { Readable } from "node:stream";
import { setImmediate } from "node:timers/promises";
import type { Entry, Loose } from "../types";
import { unsupported } from "../unsupported";
import { parseJsonlLenient } from "./json";
import { readLines } from "./streams";
import { isEnoent } from "./values";

interface TitleSlot {
  title: string;
  source?: string;
  updatedAt: string;
}

interface Loaded {
  entries: Entry[];
  titleSlot?: TitleSlot;
  malformedRecords: number;
  sourceSize: number | null;
  invalidHeader: boolean;
}

interface Options {
  throwIfMissing?: boolean;
  maxRecords?: number;
  maxBytes?: number;
  yieldEveryBytes?: number;
  yieldEveryEntries?: number;
  shouldContinue?(): boolean;
  onMalformedRecord?(): void;
  onBytesConsumed?(bytes: number): void;
}

/** It returns `false` to stop. */
type Visitor = (entry: Entry) => unknown;

const MEBIBYTE = 1024 * 1024;

const isHeader = (record: Loose): boolean => record?.type === "session" && typeof record.id === "string";

const slotIn = (record: Loose): TitleSlot | undefined =>
  record?.type === "title" ? { title: record.title, source: record.source, updatedAt: record.updatedAt } : undefined;

/** The title in the slot replaces the header's. */
const titled = (record: Loose, slot?: TitleSlot): Entry =>
  slot && isHeader(record) ? { ...record, title: slot.title || undefined, titleSource: slot.source } : record;

function loaded(entries: Entry[], titleSlot: TitleSlot | undefined, malformedRecords: number, size: number): Loaded {
  const invalidHeader = entries.length ? !isHeader(entries[0]) : malformedRecords > 0;
  return { entries, titleSlot, malformedRecords, sourceSize: size, invalidHeader };
}

/** omp 18 can keep journals elsewhere than in files. */
export function refuseStorage(storage: unknown): void {
  if (storage) unsupported("SessionStorage")();
}

export function parseSessionContent(text: string): Loaded {
  let malformed = 0;
  const records = parseJsonlLenient(text, { onMalformedRecord: () => malformed++ }) as Entry[];
  const slot = slotIn(records[0]);
  const entries = records.slice(slot ? 1 : 0).map((record) => titled(record, slot));
  return loaded(entries, slot, malformed, Buffer.byteLength(text));
}

/** A file without a header has no entries. */
export async function loadSessionFile(file: string, storage?: unknown, options: Options = {}): Promise<Loaded> {
  refuseStorage(storage);
  try {
    const result = parseSessionContent(await Bun.file(file).text());
    return result.invalidHeader ? { ...result, entries: [] } : result;
  } catch (error) {
    if (options.throwIfMissing || !isEnoent(error)) throw error;
    return { ...parseSessionContent(""), sourceSize: null };
  }
}

async function* chunksOf(file: string, options: Options): AsyncGenerator<Uint8Array> {
  const { maxBytes = Number.POSITIVE_INFINITY } = options;
  if (maxBytes <= 0) return;
  try {
    for await (const chunk of fs.createReadStream(file, { end: Math.ceil(maxBytes) - 1 })) {
      options.onBytesConsumed?.(chunk.length);
      yield chunk;
    }
  } catch (error) {
    if (options.throwIfMissing || !isEnoent(error)) throw error;
  }
}

/** The record on each line that is not blank, or `undefined` for a damaged one. */
async function* recordsOf(file: string, options: Options): AsyncGenerator<unknown> {
  const { yieldEveryBytes = MEBIBYTE } = options;
  const decoder = new TextDecoder();
  let unparsedBytes = 0;
  let bytesSincePause = 0;
  const onBytesConsumed = (bytes: number): void => {
    unparsedBytes += bytes;
    options.onBytesConsumed?.(bytes);
  };
  const stream: Loose = Readable.toWeb(Readable.from(chunksOf(file, { ...options, onBytesConsumed })));
  for await (const line of readLines(stream)) {
    unparsedBytes -= line.length + 1;
    const text = decoder.decode(line).trim();
    const [record] = parseJsonlLenient(text);
    // A last line that has no end may still be being written, so it is not called damaged.
    const hasEnded = unparsedBytes >= 0;
    if (record !== undefined || (text && hasEnded)) yield record;
    bytesSincePause += line.length + 1;
    if (yieldEveryBytes > 0 && bytesSincePause >= yieldEveryBytes) {
      bytesSincePause = 0;
      await setImmediate();
    }
  }
}

export async function visitEntriesFromFileStream(
  file: string,
  visit: Visitor,
  options: Options = {},
): Promise<TitleSlot | undefined> {
  const { maxRecords = Number.POSITIVE_INFINITY, yieldEveryEntries = 0 } = options;
  let slot: TitleSlot | undefined;
  let count = 0;
  for await (const record of recordsOf(file, options)) {
    if (count === 0 && !slot) {
      slot = slotIn(record);
      if (slot) continue;
    }
    if (count++ >= maxRecords || options.shouldContinue?.() === false) break;
    if (record === undefined) options.onMalformedRecord?.();
    else if (visit(titled(record, slot)) === false) break;
    if (yieldEveryEntries > 0 && count % yieldEveryEntries === 0) await setImmediate();
  }
  return slot;
}

/** Visits nothing in a file without a header. */
export async function visitEntriesFromFile(file: string, visit: Visitor, storage?: unknown): Promise<void> {
  refuseStorage(storage);
  let hasHeader = false;
  const visitFromHeader = (entry: Entry): unknown => {
    hasHeader ||= isHeader(entry);
    return hasHeader && visit(entry);
  };
  await visitEntriesFromFileStream(file, visitFromHeader, { throwIfMissing: true });
}

export async function loadEntriesFromFileStream(file: string, options: Options = {}): Promise<Loaded> {
  const entries: Entry[] = [];
  let malformed = 0;
  let size = 0;
  const slot = await visitEntriesFromFileStream(file, (entry) => entries.push(entry), {
    throwIfMissing: options.throwIfMissing,
    onMalformedRecord: () => malformed++,
    onBytesConsumed: (bytes) => {
      size += bytes;
    },
  });
  return loaded(entries, slot, malformed, size);
}
