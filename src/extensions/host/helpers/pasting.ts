// The paths in a paste, as terminals write them for files that are dropped on them.

import { fileURLToPath } from "node:url";

const [PASTE_START, PASTE_END] = ["\x1b[200~", "\x1b[201~"];
const BLANKS = " \t\r\n";
const ABSOLUTE = /^(?:~?\/|\\\\|[a-z]:[\\/]|file:\/\/)/i;
const RELATIVE = /^\.\.?[\\/]/;
const SCHEME = /^[a-z][a-z\d+.-]*:/i;
/** Any other backslash may part the folders of a Windows path. */
const ESCAPE = /\\([\s!"$&'()*;<>?[\\\]`{|}])/g;
const IMAGE_OR_VIDEO = /\.(?:png|jpe?g|gif|webp|mp4|mov|m4v|webm|mkv|avi|wmv)$/i;

/** Each keeps its quotes and backslashes. There are none if one of those is left open. */
function shellWords(text: string): string[] {
  const words: string[] = [];
  let quote = "";
  let start = 0;
  let at = 0;
  for (; at < text.length; at++) {
    const character = text[at];
    if (character === "\\") at++;
    else if (character === quote) quote = "";
    else if (quote) continue;
    else if (character === '"' || character === "'") quote = character;
    else if (BLANKS.includes(character)) {
      words.push(text.slice(start, at));
      start = at + 1;
    }
  }
  return quote || at > text.length ? [] : [...words, text.slice(start)].filter(Boolean);
}

function toPath(word: string): string {
  const written = word.trim().replace(/^(["'])(.*)\1$/s, "$2");
  try {
    if (/^file:\/\//i.test(written)) return fileURLToPath(written);
  } catch {
    // It names another host, and stays a URL.
  }
  return written.replace(ESCAPE, "$1");
}

const startsAsPath = (text: string): boolean => ABSOLUTE.test(text) || RELATIVE.test(text);
const isPath = (text: string): boolean => startsAsPath(text) || (text.includes("\\") && !SCHEME.test(text));

/** Only if the text has nothing but paths. */
export function extractPastePathsFromText(text: string): string[] | undefined {
  const paths = shellWords(text.trim()).map(toPath);
  return paths.length > 0 && paths.every(isPath) ? paths : undefined;
}

/** Some terminals do not escape the spaces in a name. */
function asOnePath(text: string): string[] | undefined {
  if (!ABSOLUTE.test(text) || /[\r\n]/.test(text)) return undefined;
  const laterWords = text.split(/(?<!\\)\s/).slice(1);
  return laterWords.some(startsAsPath) ? undefined : [toPath(text)];
}

export function extractImagePastePathsFromText(text: string): string[] | undefined {
  const paths = extractPastePathsFromText(text) ?? asOnePath(text.trim());
  return paths?.every((path) => IMAGE_OR_VIDEO.test(path)) ? paths : undefined;
}

export function extractImagePathFromText(text: string): string | undefined {
  const paths = extractImagePastePathsFromText(text);
  return paths?.length === 1 ? paths[0] : undefined;
}

/** Empty unless `data` is one whole paste. */
function pasted(data: string): string {
  const end = data.indexOf(PASTE_END);
  return data.startsWith(PASTE_START) && data.slice(end) === PASTE_END ? data.slice(PASTE_START.length, end) : "";
}

export const extractBracketedPastePaths = (data: string): string[] | undefined =>
  extractPastePathsFromText(pasted(data));
export const extractBracketedImagePastePaths = (data: string): string[] | undefined =>
  extractImagePastePathsFromText(pasted(data));
export const extractBracketedImagePastePath = (data: string): string | undefined =>
  extractImagePathFromText(pasted(data));
