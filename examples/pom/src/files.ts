// All reading and writing of a project's files. No path leaves the project, by `..` or by a link.

import { createHash, randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";

const MEBIBYTE = 1024 * 1024;
const LARGEST_TEXT = 64 * MEBIBYTE;
const LARGEST_FILE = 1024 * MEBIBYTE;
/** What systems and editors leave in a folder unasked. */
const LITTER = /^(\.DS_Store|Thumbs\.db|desktop\.ini|~\$.*|.*~)$/;

export const sha256 = (content: string | Uint8Array): string => createHash("sha256").update(content).digest("hex");

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export const isLitter = (name: string): boolean => LITTER.test(name);

export function isWithin(folder: string, file: string): boolean {
  const way = path.relative(folder, file);
  return way.split(path.sep)[0] !== ".." && !path.isAbsolute(way);
}

/** With its links resolved, as far as it exists. An accent may be stored as one character or as two. */
export function realPath(file: string): string {
  if (fs.existsSync(file)) return fs.realpathSync(file);
  if (file === path.dirname(file)) return file;
  const folder = realPath(path.dirname(file));
  const spellings = ["NFC", "NFD"].map((form) => path.join(folder, path.basename(file).normalize(form)));
  const found = spellings.find((spelling) => fs.existsSync(spelling));
  return found ? fs.realpathSync(found) : path.join(folder, path.basename(file));
}

/** The real place of `file`, which need not exist. `root` has no links in it. */
export function inside(root: string, file: string): string {
  const real = realPath(path.resolve(root, file.replaceAll("\\", "/")));
  if (!isWithin(root, real)) throw new Error(`${file} leads out of the project. Copy the file into it`);
  return real;
}

/** How records name a file: from the root, with forward slashes and composed accents. */
export const nameOf = (root: string, file: string): string =>
  path.relative(root, inside(root, file)).replaceAll(path.sep, "/").normalize("NFC");

export const exists = (root: string, file: string): boolean => fs.existsSync(inside(root, file));

export const isFolder = (root: string, file: string): boolean =>
  fs.statSync(inside(root, file), { throwIfNoEntry: false })?.isDirectory() ?? false;

export function readBytes(root: string, file: string, limit = LARGEST_FILE): Buffer {
  const place = inside(root, file);
  const stats = fs.statSync(place, { throwIfNoEntry: false });
  if (!stats) throw new Error(`${file} does not exist`);
  if (!stats.isFile()) throw new Error(`${file} is not a file`);
  if (stats.size > limit) throw new Error(`${file} is over the limit of ${limit / MEBIBYTE} MiB`);
  return fs.readFileSync(place);
}

/** Without a byte order mark, with plain line ends and composed accents. */
export function decode(bytes: Uint8Array, file: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes).replace(/\r\n?/g, "\n").normalize("NFC");
  } catch {
    throw new Error(`${file} is not UTF-8 text. Save it again as UTF-8`);
  }
}

export const readText = (root: string, file: string): string => decode(readBytes(root, file, LARGEST_TEXT), file);

/** A place beside `target`, from which a finished file is renamed over it. */
export function scratchBeside(target: string): string {
  fs.mkdirSync(path.dirname(target), { recursive: true });
  return path.join(path.dirname(target), `.pom-${randomUUID()}.tmp`);
}

/** A crash leaves the old content or the new, never a part. */
export function replace(target: string, content: string): void {
  const scratch = scratchBeside(target);
  try {
    fs.writeFileSync(scratch, content, { flag: "wx", flush: true });
    fs.renameSync(scratch, target);
  } finally {
    fs.rmSync(scratch, { force: true });
  }
}

export const writeText = (root: string, file: string, content: string): void => replace(inside(root, file), content);

export const asJson = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

/** Adds a line to a ledger, with the time. */
export function appendEvent(root: string, ledger: string, event: string, facts: object = {}): void {
  const place = inside(root, ledger);
  // `inside` has followed every link but one whose target is missing.
  if (fs.lstatSync(place, { throwIfNoEntry: false })?.isSymbolicLink()) fs.rmSync(place);
  fs.mkdirSync(path.dirname(place), { recursive: true });
  fs.appendFileSync(place, `${JSON.stringify({ at: new Date().toISOString(), event, ...facts })}\n`);
}

/** The files under `folder`, in order. Hidden ones are left out. A link is listed, and not entered. */
export function filesIn(root: string, folder: string): string[] {
  if (!exists(root, folder)) return [];
  const entries = fs.readdirSync(inside(root, folder), { withFileTypes: true });
  const shown = entries.filter(({ name }) => !name.startsWith(".") && !isLitter(name));
  const files = shown.flatMap((entry) => {
    const name = path.posix.join(folder, entry.name.normalize("NFC"));
    return entry.isDirectory() ? filesIn(root, name) : [name];
  });
  return files.sort();
}

export const isHidden = (file: string): boolean => /(^|\/)\./.test(file);

export const isMarkdown = (file: string): boolean => /\.(md|markdown|txt)$/i.test(file);
