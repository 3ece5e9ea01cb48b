// The words after `/pom`.

export interface Invocation {
  verb: string;
  words: string[];
  /** The same words with their quotes, for wishes that go to the model. */
  typed: string[];
  /** A flag without a value has an empty one. */
  flags: Map<string, string>;
}

const QUOTED = ['""', "''", "“”", "‘’", "„“", "«»"]
  .map(([open, close]) => String.raw`${open}(?:\\.|[^\\])*?${close}(?=\s|$)`)
  .join("|");
/** A quote counts only around a whole word or value, so `Keeper's` and `'90s` need no care. */
const WORD = new RegExp(
  String.raw`(?:--(?<flag>[\w-]+)(?:=|(?=\s|$)))?(?:(?<quoted>${QUOTED})|(?<bare>(?:\\\s|\S)*))`,
  "gs",
);

export function parseInvocation(line: string): Invocation {
  const words: string[] = [];
  const typed: string[] = [];
  const flags = new Map<string, string>();
  for (const match of line.matchAll(WORD)) {
    const { flag, quoted, bare = "" } = match.groups ?? {};
    if (/^["“][^"”]*$/.test(line.slice(match.index + match[0].length - bare.length)) && bare)
      throw new Error("A quote is not closed");
    const text = (quoted?.slice(1, -1) ?? bare).replace(/\\([\s"'\\])/g, "$1");
    if (flag) {
      flags.set(flag, text);
    } else if (match[0]) {
      words.push(text);
      typed.push(match[0]);
    }
  }
  return { verb: words[0]?.toLowerCase() ?? "dashboard", words: words.slice(1), typed: typed.slice(1), flags };
}

/** `word`, if it is one of `choices`. */
export function chosen<T extends string>(word: string, choices: readonly T[], what: string): T {
  const choice = choices.find((it) => it === word.toLowerCase());
  if (!choice) throw new Error(`There is no ${what} "${word}". Use one of ${choices.join(", ")}`);
  return choice;
}

/** One line that a terminal shows as it is. */
export const oneLine = (text: string): string => text.replace(/[\p{Cc}\s]+/gu, " ").trim();
