// Whether a text is strict JSON, or could still become so.

const SPACE = /[ \t\n\r]*/y;
const WORD = /[\w.+-]*/y;
const STRING_PART = /[ !#-[\]-\uffff]+|\\["\\/bfnrt]|\\u[\da-fA-F]{4}/y;
const CUT_STRING_END = /^(\\(u[\da-fA-F]{0,3})?)?$/;
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$/;
const KEYWORDS = ["true", "false", "null"];

type Expected = "value" | "key" | ":" | ",";

function skip(pattern: RegExp, text: string, at: number): number {
  pattern.lastIndex = at;
  return pattern.test(text) ? pattern.lastIndex : at;
}

/** Where the string that opens at `start` ends, unless it is cut off or wrong. */
function endOfString(text: string, start: number): number | "prefix" | "invalid" {
  let at = start + 1;
  // One pattern for the whole string would exceed the engine's limits on a long one.
  for (let next = skip(STRING_PART, text, at); next > at; next = skip(STRING_PART, text, at)) at = next;
  if (text[at] === '"') return at + 1;
  return CUT_STRING_END.test(text.slice(at)) ? "prefix" : "invalid";
}

function endOfWord(text: string, start: number): number | "prefix" | "invalid" {
  const end = skip(WORD, text, start);
  const word = text.slice(start, end);
  if (KEYWORDS.includes(word) || NUMBER.test(word)) return end;
  const canGrow = KEYWORDS.some((keyword) => keyword.startsWith(word)) || NUMBER.test(`${word}0`);
  return end === text.length && canGrow ? "prefix" : "invalid";
}

export function classifyJsonPrefix(text: string): "complete" | "prefix" | "invalid" {
  const closers: string[] = [];
  let expected: Expected = "value";
  let previous = "";
  for (let at = skip(SPACE, text, 0); at < text.length; ) {
    const sign = text[at];
    let end: number | "prefix" | "invalid" = at + 1;
    if (sign === closers.at(-1) && (expected === "," || previous === "{" || previous === "[")) {
      closers.pop();
      expected = ",";
    } else if (expected === "," || expected === ":") {
      if (sign !== expected || !closers.length) return "invalid";
      expected = sign === "," && closers.at(-1) === "}" ? "key" : "value";
    } else if (sign === '"') {
      end = endOfString(text, at);
      expected = expected === "key" ? ":" : ",";
    } else if (expected === "key") {
      return "invalid";
    } else if (sign === "{" || sign === "[") {
      closers.push(sign === "{" ? "}" : "]");
      expected = sign === "{" ? "key" : "value";
    } else {
      end = endOfWord(text, at);
      expected = ",";
    }
    if (typeof end === "string") return end;
    previous = sign;
    at = skip(SPACE, text, end);
  }
  return expected === "," && !closers.length ? "complete" : "prefix";
}
