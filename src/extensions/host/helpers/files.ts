// Looking into files, temporary folders, and taking turns with a file.

import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { resolveEquivalentPath } from "./paths";
import { Serial } from "./waiting";

export const BINARY_SNIFF_BYTES = 8192;
export const SUPPORTED_IMAGE_MIME_TYPES = new Set(["image/png", "image/jpeg", "image/gif", "image/webp"]);

type Reader<T> = (bytes: Uint8Array) => T;

export function peekFileSync<T>(file: string, maxBytes: number, read: Reader<T>): T {
  const descriptor = fs.openSync(file, "r");
  try {
    const bytes = Buffer.alloc(maxBytes);
    return read(bytes.subarray(0, fs.readSync(descriptor, bytes)));
  } finally {
    fs.closeSync(descriptor);
  }
}

export const peekFile = async <T>(file: string, maxBytes: number, read: Reader<T>): Promise<T> =>
  peekFileSync(file, maxBytes, read);

export async function peekFileTail<T>(file: string, maxBytes: number, read: Reader<T>): Promise<T> {
  const whole = Bun.file(file);
  return read(await whole.slice(Math.max(0, whole.size - maxBytes)).bytes());
}

export function isProbablyBinaryHeader(header: Uint8Array): boolean {
  try {
    // As a stream, since the header may end within a character.
    return new TextDecoder("utf-8", { fatal: true }).decode(header, { stream: true }).includes("\0");
  } catch {
    return true;
  }
}

export const isProbablyBinarySync = (file: string, maxBytes = BINARY_SNIFF_BYTES): boolean =>
  peekFileSync(file, maxBytes, isProbablyBinaryHeader);
export const isProbablyBinary = async (file: string, maxBytes?: number): Promise<boolean> =>
  isProbablyBinarySync(file, maxBytes);

export async function directoryExists(folder: string): Promise<boolean> {
  const facts = await fs.promises.stat(folder).catch(() => undefined);
  return facts?.isDirectory() ?? false;
}

export const directoryIsMissing = async (folder: string): Promise<boolean> => !(await directoryExists(folder));

const REMOVAL = { recursive: true, force: true, maxRetries: 3 };

export const removeWithRetries = (target: string): Promise<void> => fs.promises.rm(target, REMOVAL);
export const removeSyncWithRetries = (target: string): void => fs.rmSync(target, REMOVAL);

export class TempDir {
  private constructor(private readonly folder: string) {}

  /** A prefix that starts with `@` lies in the system's temporary folder. Any other is a path. */
  static createSync(prefix = "@omp-temp-"): TempDir {
    return new TempDir(fs.mkdtempSync(prefix.replace(/^@/, () => os.tmpdir() + path.sep)));
  }

  static async create(prefix?: string): Promise<TempDir> {
    return TempDir.createSync(prefix);
  }

  path = (): string => this.folder;
  toString = this.path;
  absolute = (): string => path.resolve(this.folder);
  join = (...parts: string[]): string => path.join(this.folder, ...parts);
  remove = (): Promise<void> => removeWithRetries(this.folder);
  removeSync = (): void => removeSyncWithRetries(this.folder);
  [Symbol.asyncDispose] = this.remove;
  [Symbol.dispose] = this.removeSync;
}

interface Patience {
  retries?: number;
  retryDelayMs?: number;
}

type Lock = { release(): void };

/** Yields how long to wait after each failure. SQLite's lock is the system's, so it ends with its process. */
function* tryLocking(file: string, { retries = 50, retryDelayMs = 100 }: Patience = {}): Generator<number, Lock> {
  const { Database } = require("bun:sqlite") as typeof import("bun:sqlite");
  const lock = new Database(`${file}.lock`);
  for (let attempt = 1; ; attempt++) {
    try {
      lock.run("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE");
      return { release: () => lock.close() };
    } catch (cause) {
      if (attempt >= retries) {
        lock.close();
        throw new Error(`Cannot lock ${file} in ${attempt} attempts`, { cause });
      }
    }
    yield retryDelayMs;
  }
}

export async function acquireFileLock(file: string, patience?: Patience): Promise<Lock> {
  const attempts = tryLocking(file, patience);
  let attempt = attempts.next();
  for (; !attempt.done; attempt = attempts.next()) await Bun.sleep(attempt.value);
  return attempt.value;
}

export function withFileLockSync<T>(file: string, work: () => T, patience?: Patience): T {
  const attempts = tryLocking(file, patience);
  let attempt = attempts.next();
  for (; !attempt.done; attempt = attempts.next()) Bun.sleepSync(attempt.value);
  try {
    return work();
  } finally {
    attempt.value.release();
  }
}

export async function withFileLock<T>(file: string, work: () => Promise<T>, patience?: Patience): Promise<T> {
  const lock = await acquireFileLock(file, patience);
  try {
    return await work();
  } finally {
    lock.release();
  }
}

const queues = new Map<string, Serial>();

/** Runs after the work that extensions have queued for the same file. */
export function withFileMutationQueue<T>(file: string, work: () => Promise<T>): Promise<T> {
  const real = resolveEquivalentPath(file);
  const queue = queues.get(real) ?? new Serial();
  queues.set(real, queue);
  return queue.run(work);
}

export async function peekFileEnds<T>(
  file: string,
  head: number,
  tail: number,
  read: (head: Uint8Array, tail: Uint8Array) => T,
): Promise<T> {
  const end = await peekFileTail(file, tail, (bytes) => bytes);
  return peekFileSync(file, head, (start) => read(start, end));
}

export const directoryIsEnterableSync = (folder: string): boolean => fs.existsSync(`${folder}/.`);
export const directoryIsEnterable = async (folder: string): Promise<boolean> => directoryIsEnterableSync(folder);
