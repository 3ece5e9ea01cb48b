// Cutting a tool's output to a number of lines and bytes.

import { formatBytes } from "./format";

export const DEFAULT_MAX_LINES = 3000;
export const DEFAULT_MAX_BYTES = 50 * 1024;
export const DEFAULT_MAX_COLUMN = 512;

interface Limits {
  maxLines?: number;
  maxBytes?: number;
  maxHeadLines?: number;
  maxHeadBytes?: number;
}

type Cut = { text: string; bytes: number };
type CutLine = { text: string; wasTruncated: boolean };

const sizeOf = (text: string): number => Buffer.byteLength(text);
const countLines = (text: string): number => text.split("\n").length;
const continuesCharacter = (byte = 0): boolean => byte >> 6 === 2;
const cutOf = (bytes: Buffer): Cut => ({ text: bytes.toString(), bytes: bytes.length });

export function truncateHeadBytes(data: string | Uint8Array, maxBytes: number): Cut {
  const bytes = Buffer.from(data);
  let end = Math.max(0, maxBytes);
  while (continuesCharacter(bytes[end])) end--;
  return cutOf(bytes.subarray(0, end));
}

export function truncateTailBytes(data: string | Uint8Array, maxBytes: number): Cut {
  const bytes = Buffer.from(data);
  let start = Math.max(0, bytes.length - maxBytes);
  while (continuesCharacter(bytes[start])) start++;
  return cutOf(bytes.subarray(start));
}

export function truncateLine(line: string, maxChars = DEFAULT_MAX_COLUMN): CutLine {
  const wasTruncated = line.length > maxChars;
  return { text: wasTruncated ? `${line.slice(0, maxChars)}…` : line, wasTruncated };
}

export function truncateLineBytes(line: string, maxBytes = DEFAULT_MAX_COLUMN): CutLine {
  const wasTruncated = sizeOf(line) > maxBytes;
  return { text: wasTruncated ? `${truncateHeadBytes(line, maxBytes - sizeOf("…")).text}…` : line, wasTruncated };
}

/** Every field is always there, as in pi. omp 18 leaves out those that say nothing. */
export function noTruncResult(content: string, totalLines = countLines(content), totalBytes = sizeOf(content)) {
  return {
    content,
    truncated: false,
    truncatedBy: null as "lines" | "bytes" | "middle" | null,
    totalLines,
    totalBytes,
    outputLines: countLines(content),
    outputBytes: sizeOf(content),
    lastLinePartial: false,
    firstLineExceedsLimit: false,
    partialByteWindows: false,
  };
}

type Truncation = ReturnType<typeof noTruncResult>;

function keepWholeLines(text: string, end: "head" | "tail", limits: Limits): Truncation {
  const { maxLines = DEFAULT_MAX_LINES, maxBytes = DEFAULT_MAX_BYTES } = limits;
  const lines = text.split("\n");
  const kept: string[] = [];
  let bytes = -1;
  for (const line of end === "head" ? lines : lines.toReversed()) {
    bytes += sizeOf(line) + 1;
    if (kept.length >= maxLines || bytes > maxBytes) break;
    kept.push(line);
  }
  if (kept.length === lines.length) return noTruncResult(text);
  return {
    ...noTruncResult((end === "head" ? kept : kept.toReversed()).join("\n"), lines.length, sizeOf(text)),
    truncated: true,
    truncatedBy: kept.length >= maxLines ? "lines" : "bytes",
    outputLines: kept.length,
  };
}

const fitsNoLine = (result: Truncation): boolean => result.truncatedBy === "bytes" && result.outputLines === 0;

export function truncateHead(text: string, limits: Limits = {}): Truncation {
  const result = keepWholeLines(text, "head", limits);
  return { ...result, firstLineExceedsLimit: fitsNoLine(result) };
}

/** If even the last line is too long, its end is kept. */
export function truncateTail(text: string, limits: Limits = {}): Truncation {
  const result = keepWholeLines(text, "tail", limits);
  if (!fitsNoLine(result)) return result;
  const { text: content, bytes } = truncateTailBytes(text, limits.maxBytes ?? DEFAULT_MAX_BYTES);
  return { ...result, content, outputLines: 1, outputBytes: bytes, lastLinePartial: true, partialByteWindows: true };
}

export const formatMiddleElisionMarker = (lines: number, bytes: number): string =>
  `[…${lines > 1 ? `${lines}ln` : `${bytes}B`} elided…]`;

export function truncateMiddle(text: string, limits: Limits = {}): Truncation & Record<string, unknown> {
  const { maxLines = DEFAULT_MAX_LINES, maxBytes = DEFAULT_MAX_BYTES } = limits;
  const { maxHeadLines = maxLines >> 1, maxHeadBytes = maxBytes >> 1 } = limits;
  if (maxHeadLines <= 0 || maxHeadBytes <= 0) return truncateTail(text, limits);
  const fromStart = truncateHead(text, limits);
  if (!fromStart.truncated || maxHeadLines >= maxLines || maxHeadBytes >= maxBytes) return fromStart;

  const start = truncateHead(text, { maxLines: maxHeadLines, maxBytes: maxHeadBytes });
  const end = truncateTail(text, { maxLines: maxLines - maxHeadLines, maxBytes: maxBytes - maxHeadBytes });
  const head = start.firstLineExceedsLimit ? truncateHeadBytes(text, maxHeadBytes).text : start.content;
  const headLines = countLines(head);
  const elidedLines = Math.max(0, start.totalLines - headLines - end.outputLines);
  const elidedBytes = start.totalBytes - sizeOf(head) - end.outputBytes;
  const isPartial = start.firstLineExceedsLimit || end.lastLinePartial;
  const content = [head, formatMiddleElisionMarker(isPartial ? 0 : elidedLines, elidedBytes), end.content].join("\n");
  return {
    ...noTruncResult(content, start.totalLines, start.totalBytes),
    truncated: true,
    truncatedBy: "middle",
    elidedLines,
    elidedBytes,
    headLines,
    tailLines: end.outputLines,
    partialByteWindows: isPartial,
    lastLinePartial: end.lastLinePartial,
  };
}

export function formatHeadTruncationNotice(
  result: Truncation,
  { startLine = 1, totalFileLines = result.totalLines } = {},
): string {
  const next = startLine + result.outputLines;
  const shown = `lines ${startLine}-${next - 1} of ${totalFileLines}`;
  return result.truncated ? `\n\n[Showing ${shown}. Use :${next} to continue]` : "";
}

export function formatTailTruncationNotice(
  { truncated, lastLinePartial, totalLines, outputLines, outputBytes }: Truncation,
  { fullOutputPath = "", originalContent = "", suffix = "" } = {},
): string {
  const lastLine = originalContent.slice(originalContent.lastIndexOf("\n") + 1);
  const whole = originalContent && ` (line is ${formatBytes(sizeOf(lastLine))})`;
  const shown = lastLinePartial
    ? `last ${formatBytes(outputBytes)} of line ${totalLines}${whole}`
    : `lines ${totalLines - outputLines + 1}-${totalLines} of ${totalLines}`;
  return truncated ? `\n\n[Showing ${shown}${fullOutputPath && `. Full output: ${fullOutputPath}`}${suffix}]` : "";
}

/** The end of a growing text. */
export class TailBuffer {
  #kept: Cut = { text: "", bytes: 0 };

  constructor(readonly maxBytes: number) {}

  append(text: string): void {
    this.#kept = truncateTailBytes(this.#kept.text + text, this.maxBytes);
  }

  text(): string {
    return this.#kept.text;
  }

  bytes(): number {
    return this.#kept.bytes;
  }
}

/** A listener for a tool's output, which reports its end after each piece. */
export function streamTailUpdates(tail: TailBuffer, onUpdate?: (result: object) => void): (piece: string) => void {
  return (piece) => {
    tail.append(piece);
    onUpdate?.({ content: [{ type: "text", text: tail.text() }], details: {} });
  };
}

/** Keeps most of the start and some of the end, with room left for the marks. */
export async function enforceInlineByteCap(
  text: string,
  options: { maxBytes?: number; saveArtifact?(whole: string): string | undefined | Promise<string | undefined> },
): Promise<string> {
  const { maxBytes = DEFAULT_MAX_BYTES } = options;
  if (maxBytes <= 0 || sizeOf(text) <= maxBytes) return text;
  const head = truncateHeadBytes(text, Math.floor(maxBytes * 0.6)).text.replace(/\n.*$/, "");
  const tail = truncateTailBytes(text, Math.floor(maxBytes * 0.25)).text.replace(/^.*\n/, "");
  const shown = [head, formatMiddleElisionMarker(0, sizeOf(text) - sizeOf(head + tail)), tail].join("\n");
  const id = await options.saveArtifact?.(text);
  return id ? `${shown.replace(/\n$/, "")}\n[raw output: artifact://${id}]` : shown;
}
