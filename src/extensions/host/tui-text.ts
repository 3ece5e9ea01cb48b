// Measuring, cutting and wrapping styled text.

/** Where a focused component wants the terminal's cursor. An OSC, since Bun measures those as empty. */
export const CURSOR_MARKER = "\x1b]omp:caret\x07";
export const DEFAULT_TAB_WIDTH = 3;
export const Ellipsis = { Unicode: 0, Ascii: 1, Omit: 2 } as const;

export type Paint = (text: string) => string;

const segmenter = new Intl.Segmenter();
export const getSegmenter = (): Intl.Segmenter => segmenter;
export const replaceTabs = (text: string): string => text.replaceAll("\t", padding(DEFAULT_TAB_WIDTH));
export const stripTerminalSequences = (text: string): string => Bun.stripANSI(text);
export const isWhitespaceChar = (character: string): boolean => /\s/.test(character);
export const isPunctuationChar = (character: string): boolean => /[!-/:-@[-^`{-~]/.test(character);
export const visibleWidth = (text: string): number => Bun.stringWidth(replaceTabs(text));
export const padding = (cells: number): string => " ".repeat(Math.max(0, cells));
export const padToWidth = (text: string, width: number): string => text + padding(width - visibleWidth(text));
export const applyBackgroundToLine = (line: string, width: number, paint: Paint): string =>
  paint(padToWidth(line, width));

export function sliceByColumn(line: string, start: number, length: number): string {
  if (length <= 0) return "";
  const part = Bun.sliceAnsi(line, start, start + length);
  // A wide character that starts in the last cell comes whole.
  return visibleWidth(part) > length ? Bun.sliceAnsi(line, start, start + length - 1) : part;
}

export function sliceWithWidth(
  line: string,
  start: number,
  length: number,
  isStrict = false,
): { text: string; width: number } {
  const text = isStrict ? sliceByColumn(line, start, length) : Bun.sliceAnsi(line, start, start + length);
  return { text, width: visibleWidth(text) };
}

/** What is left of a line on each side of something that is drawn over it. */
export function extractSegments(
  line: string,
  beforeEnd: number,
  afterStart: number,
  afterLength: number,
  isStrict: boolean,
): object {
  const spaced = replaceTabs(line);
  const end = afterStart + afterLength;
  const before = sliceWithWidth(spaced, 0, afterLength > 0 ? Math.min(beforeEnd, end) : beforeEnd);
  const start = Math.max(afterStart, before.width);
  let after = sliceWithWidth(spaced, start, Math.max(0, end - start));
  // A slice starts a cell late if `start` is in the middle of a wide character, so it is its end that is measured.
  if (isStrict && after.width > 0 && sliceWithWidth(spaced, 0, end).width > end)
    after = sliceWithWidth(spaced, start, end - start - 1);
  return { before: before.text, beforeWidth: before.width, after: after.text, afterWidth: after.width };
}

/** Some terminals leave debris behind the Thai and Lao vowel AM, but not behind its two parts. */
export const normalizeTerminalOutput = (text: string): string =>
  text.replace(/[\u0e33\u0eb3]/g, (vowel) => vowel.normalize("NFKD"));

/** Terminals drop the numbers of a style beyond some limit. */
const MOST_STYLE_NUMBERS = 16;
// biome-ignore lint/suspicious/noControlCharactersInRegex: a style starts with an escape.
const STYLE_RUN = /(?:\x1b\[[\d;:]*m){2,}/g;

/** Whether it ends in the middle of a colour, which would take what follows for its own. */
function endsInColour(style: string): boolean {
  const numbers = style.split(";");
  let at = 0;
  while (at < numbers.length) {
    const isColour = ["38", "48", "58"].includes(numbers[at]);
    if (isColour && at === numbers.length - 1) return true;
    if (isColour && numbers[at + 1] === "2") at += 5;
    else if (isColour && numbers[at + 1] === "5") at += 3;
    else at++;
  }
  return at > numbers.length;
}

function mergeStyles(run: string): string {
  const merged: string[] = [];
  let room = 0;
  for (const written of run.slice(2, -1).split("m\x1b[")) {
    const style = written || "0";
    const count = style.split(/[;:]/).length;
    if (count <= room) merged[merged.length - 1] += `;${style}`;
    else {
      merged.push(style);
      room = MOST_STYLE_NUMBERS;
    }
    room = endsInColour(style) ? 0 : room - count;
  }
  return merged.map((style) => `\x1b[${style}m`).join("");
}

export const coalesceAdjacentSgr = (line: string): string => line.replace(STYLE_RUN, mergeStyles);

export function truncateToWidth(
  text: string,
  width: number,
  ellipsis?: number | string | null,
  pad?: boolean | null,
): string {
  let line = replaceTabs(text);
  if (visibleWidth(line) > width) {
    const wanted = typeof ellipsis === "string" ? ellipsis : (["…", "...", ""][ellipsis ?? 0] ?? "…");
    const mark = sliceByColumn(wanted, 0, width);
    line = sliceByColumn(line, 0, width - visibleWidth(mark)) + mark;
  }
  return pad ? padToWidth(line, width) : line;
}

/** A style that is still open at the end of a row is opened again on the next. */
export function wrapTextWithAnsi(text: string, width: number): string[] {
  const room = Math.max(1, width);
  const rows = replaceTabs(text)
    .split(/\r?\n/)
    .flatMap((line) => {
      if (visibleWidth(line) <= room) return [line];
      const indent = padding(Math.min(Bun.stripANSI(line).search(/\S|$/), room >> 1));
      return Bun.wrapAnsi(line, room - indent.length, { hard: true })
        .split("\n")
        .map((row) => indent + row);
    });
  let open = "";
  return rows.map((row) => {
    const whole = open + row;
    // A slice begins with the styles that are in force at its start.
    const after = whole.includes("\x1b") ? Bun.sliceAnsi(`${whole}x`, visibleWidth(whole)) : "";
    open = after.slice(0, Math.max(0, after.lastIndexOf("x")));
    return whole;
  });
}
