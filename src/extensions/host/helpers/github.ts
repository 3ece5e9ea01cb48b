// What `gh` takes and prints: repositories, numbers, dates to search by, and the diff of a pull request.

interface ChangedFile {
  path: string;
  oldPath?: string;
  additions: number;
  deletions: number;
  changeType: string;
  /** Where its part of the diff is, as `slice` counts. */
  startOffset: number;
  endOffset: number;
}

const MINUTES: Record<string, number> = { m: 1, h: 60, d: 24 * 60, w: 7 * 24 * 60 };
const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };
const FILE_HEADING = "diff --git ";

export const formatRepoRef = (host: string | undefined, slug: string): string => (host ? `${host}/${slug}` : slug);

export function parsePositiveDecimalInt(text = ""): number | undefined {
  const number = Number(text);
  return /^\d+$/.test(text) && number > 0 && Number.isSafeInteger(number) ? number : undefined;
}

function dayBefore(now: Date, count: number, unit: string): string {
  const date = new Date(now);
  if (unit === "y") date.setUTCFullYear(date.getUTCFullYear() - count);
  else if (unit === "mo") date.setUTCMonth(date.getUTCMonth() - count);
  else date.setUTCMinutes(date.getUTCMinutes() - count * MINUTES[unit]);
  return date.toISOString().slice(0, "YYYY-MM-DD".length);
}

export function parseSearchDateBound(written: string, now = new Date()): string {
  const text = written.trim();
  const [, count, unit] = /^(\d+)\s*(mo|[mhdwy])$/.exec(text.toLowerCase()) ?? [];
  if (unit) return dayBefore(now, Number(count), unit);
  if (/^\d{4}-\d\d-\d\d$/.test(text)) return text;
  const time = Date.parse(text);
  if (Number.isNaN(time)) throw new Error(`"${written}" is no date such as 2026-01-31, and no age such as 5d`);
  return new Date(time).toISOString().replace(/\.\d+Z$/, "Z");
}

export function buildSearchDateQualifier(
  field: string,
  since?: string,
  until?: string,
  now?: Date,
): string | undefined {
  const first = since && parseSearchDateBound(since, now);
  const last = until && parseSearchDateBound(until, now);
  if (first && last) return `${field}:${first}..${last}`;
  if (first) return `${field}:>=${first}`;
  return last ? `${field}:<=${last}` : undefined;
}

/** Git puts an unusual path in quotes, with C's escapes and its bytes in octal. */
function unquote(path: string): string {
  if (!path.startsWith('"')) return path;
  const bytesOf = (octal: string): number[] => (octal.match(/\d+/g) ?? []).map((byte) => Number.parseInt(byte, 8));
  const decode = (escaped: string, letter?: string): string =>
    letter ? (ESCAPES[letter] ?? letter) : Buffer.from(bytesOf(escaped)).toString();
  return path.slice(1, -1).replace(/(?:\\[0-7]{3})+|\\(.)/g, decode);
}

/** The path before and after, from `a/old b/new`. */
function pathsIn(pair: string): string[] {
  // Twice the same path is parted in the middle, even if it holds " b/".
  const middle = pair.length >> 1;
  const isSame = pair.slice(0, middle).replace("a/", "b/") === pair.slice(middle + 1);
  const gap = isSame ? middle : pair.search(/ "?b\//);
  if (gap < 0) return ["(unknown)", "(unknown)"];
  return [pair.slice(0, gap), pair.slice(gap + 1)].map((path) => unquote(path).slice("a/".length));
}

function changedFile(diff: string, startOffset: number, endOffset: number): ChangedFile {
  const [heading, ...lines] = diff.slice(startOffset, endOffset).split("\n");
  let [oldPath, path] = pathsIn(heading.slice(FILE_HEADING.length));
  const file = { additions: 0, deletions: 0, changeType: "modified", startOffset, endOffset };
  let isInHunk = false;
  for (const line of lines) {
    const [, side, renamed] = /^rename (from|to) (.*)/.exec(line) ?? [];
    if (side === "from") oldPath = unquote(renamed);
    if (side === "to") path = unquote(renamed);
    if (side) file.changeType = "renamed";
    else if (line.startsWith("new file mode")) file.changeType = "added";
    else if (line.startsWith("deleted file mode")) file.changeType = "deleted";
    else if (line.startsWith("Binary files ") && file.changeType === "modified") file.changeType = "binary";
    else if (line.startsWith("@@")) isInHunk = true;
    else if (isInHunk && line.startsWith("+")) file.additions++;
    else if (isInHunk && line.startsWith("-")) file.deletions++;
  }
  return oldPath === path ? { path, ...file } : { path, oldPath, ...file };
}

export function parsePrUnifiedDiff(unified: string): { unified: string; files: ChangedFile[] } {
  const starts = Array.from(unified.matchAll(new RegExp(`(?<=^|\n)${FILE_HEADING}`, "g")), (match) => match.index);
  return { unified, files: starts.map((start, at) => changedFile(unified, start, starts[at + 1] ?? unified.length)) };
}
