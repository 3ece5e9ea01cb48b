// The words after `/pom`.

export interface Invocation {
  verb: string;
  words: string[];
  /** A flag without a value has an empty one. */
  flags: Map<string, string>;
}

const CLOSERS: Record<string, string> = { '"': '"', "'": "'", "“": "”", "‘": "’", "„": "“", "«": "»" };

/** A quote opens only at the start of a word or a value, and closes only at its end, so `Keeper's` needs no care. */
function split(line: string): { text: string; isQuoted: boolean }[] {
  const words: { text: string; isQuoted: boolean }[] = [];
  let word: (typeof words)[number] | undefined;
  let closer: string | undefined;
  for (let at = 0; at < line.length; at++) {
    const character = line[at];
    const next = line[at + 1] ?? "";
    if (!closer && /\s/.test(character)) {
      word = undefined;
      continue;
    }
    if (!word) {
      word = { text: "", isQuoted: character in CLOSERS };
      words.push(word);
    }
    if (character === "\\" && /[\s"'\\]/.test(next)) word.text += line[++at];
    else if (character === closer && !next.trim()) closer = undefined;
    else if (!closer && character in CLOSERS && /^(--[\w-]+=)?$/.test(word.text)) closer = CLOSERS[character];
    else word.text += character;
  }
  if (closer) throw new Error(`A quote is not closed. Add ${closer}, or put \\ before it`);
  return words;
}

export function parseInvocation(line: string): Invocation {
  const words: string[] = [];
  const flags = new Map<string, string>();
  for (const { text, isQuoted } of split(line)) {
    const flag = isQuoted ? null : /^--([\w-]+)(?:=(.*))?$/s.exec(text);
    if (flag) flags.set(flag[1], flag[2] ?? "");
    else words.push(text);
  }
  return { verb: words.shift()?.toLowerCase() ?? "dashboard", words, flags };
}

/** `word`, if it is one of `choices`. */
export function chosen<T extends string>(word: string, choices: readonly T[], what: string): T {
  const choice = choices.find((it) => it === word.toLowerCase());
  if (!choice) throw new Error(`There is no ${what} "${word}". Use one of ${choices.join(", ")}`);
  return choice;
}

/** One line that a terminal shows as it is. */
export const oneLine = (text: string): string => text.replace(/[\p{Cc}\s]+/gu, " ").trim();
