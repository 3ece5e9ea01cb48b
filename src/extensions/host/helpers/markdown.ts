// Where the formulas and diagrams of a Markdown text are.

/** `$$` comes before `$`, which it starts with. */
const CLOSERS = { $$: "$$", $: "$", "\\(": "\\)", "\\[": "\\]" };
type Opener = keyof typeof CLOSERS;
const OPENERS = Object.keys(CLOSERS) as Opener[];

interface MathSpan {
  opener: Opener;
  display: boolean;
  end: number;
  body: string;
}

export function mathStartIndex(source: string, from = 0): number | undefined {
  const opener = /\$|\\[([]/g;
  opener.lastIndex = from;
  return opener.exec(source)?.index;
}

export const mathOpenerAt = (source: string, at: number): Opener | undefined =>
  at < 0 ? undefined : OPENERS.find((opener) => source.startsWith(opener, at));

/** Backslashes before `from` do not count. */
function isEscaped(source: string, at: number, from: number): boolean {
  let start = at;
  while (start > from && source[start - 1] === "\\") start--;
  return (at - start) % 2 === 1;
}

function findCloser(source: string, start: number, closer: string): number | undefined {
  for (let at = start; at < source.length; at += source[at] === "\\" ? 2 : 1) {
    if (source.startsWith(closer, at)) return at;
  }
}

/** Prices have dollars too, so a formula keeps to one line, has no blank at either end, and no digit follows it. */
function findClosingDollar(source: string, start: number): number | undefined {
  if (/[ \t]/.test(source.charAt(start))) return undefined;
  for (let at = start; at < source.length && source[at] !== "\n"; at += source[at] === "\\" ? 2 : 1) {
    if (source[at] !== "$") continue;
    if (/[ \t]/.test(source[at - 1])) return undefined;
    if (!/\d/.test(source.charAt(at + 1))) return at;
  }
}

export function mathSpanAt(source: string, at: number, from = 0): MathSpan | undefined {
  const opener = mathOpenerAt(source, at);
  if (!opener || isEscaped(source, at, from)) return undefined;
  const start = at + opener.length;
  const close = opener === "$" ? findClosingDollar(source, start) : findCloser(source, start, CLOSERS[opener]);
  if (close === undefined) return undefined;
  const body = source.slice(start, close);
  if (opener.startsWith("$") && !body.trim()) return undefined;
  return { opener, display: opener === "$$" || opener === "\\[", end: close + opener.length, body };
}

const DOLLAR_BLOCK = /^ {0,3}\$\$[ \t]*\r?\n(.+?)\r?\n {0,3}\$\$[ \t]*(?:\r?\n|$)/s;
const BRACKET_BLOCK = /^ {0,3}\\\[[ \t]*\r?\n(.+?)\r?\n {0,3}\\\][ \t]*(?:\r?\n|$)/s;

/** A formula at the very start, whose delimiters have a line each. */
export function mathBlockAt(source: string): { raw: string; body: string } | undefined {
  const block = DOLLAR_BLOCK.exec(source) ?? BRACKET_BLOCK.exec(source);
  return block?.[1].trim() ? { raw: block[0], body: block[1] } : undefined;
}

export function extractMermaidBlocks(markdown: string): { source: string; hash: bigint | number }[] {
  return Array.from(markdown.matchAll(/```mermaid[^\S\n]*\n(.*?)```/gs), ([, body]) => {
    const source = body.trim();
    return { source, hash: Bun.hash(source) };
  });
}
