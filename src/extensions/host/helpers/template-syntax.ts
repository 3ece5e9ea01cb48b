// Reads a Handlebars template into a tree.

export type Expression = { literal: unknown } | { path: string } | Call;

export interface Call {
  name: string;
  args: Expression[];
  hash: [string, Expression][];
}

export interface Block {
  kind: "block";
  call: Call;
  /** The names after `as |`. */
  aliases: string[];
  body: Node[];
  otherwise: Node[];
}

export type Node = string | Block | { kind: "value" | "raw" | "partial"; call: Call };

interface Tag {
  /** The sign that follows the braces, `else`, or nothing. */
  sign: string;
  content: string;
}

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`;
const INSIDE = `(?:${QUOTED}|[^"'{}])*?`;
const TAG = new RegExp(String.raw`(\\?\{\{~?(?:!--.*?--|![^}]*(?:\}[^}]+)*?|\{${INSIDE}\}|${INSIDE})~?\}\})`, "s");
const WORD = new RegExp(String.raw`${QUOTED}|[()=]|(?:\[[^\]]*\]|[^\s()=])+`, "gs");
const KEYWORDS: Record<string, unknown> = { true: true, false: false, null: null, undefined };
/** Tags that take their line with them when nothing else is on it. */
const STRUCTURAL = ["#", "^", "/", "!", "else"];

function readTag(source: string): Tag {
  const inner = source.replace(/^\{\{~?|~?\}\}$/g, "").trim();
  if (inner === "^") return { sign: "else", content: "" };
  if (inner.startsWith("{")) return { sign: "&", content: inner.slice(1, -1) };
  const sign = /^([#^/!>&]|else\b)?/.exec(inner)?.[0] ?? "";
  return { sign, content: inner.slice(sign.length).trim() };
}

/** Tags, and the texts around them without the white space that the tags ask to drop. */
function split(template: string): (string | Tag)[] {
  const pieces = template.split(TAG);
  const kept: (string | Tag)[] = [...pieces];
  for (let at = 1; at < pieces.length; at += 2) {
    const source = pieces[at];
    if (source.startsWith("\\")) {
      kept[at] = source.slice(1);
      continue;
    }
    const tag = readTag(source);
    let before = kept[at - 1] as string;
    let after = pieces[at + 1];
    const lineStart = pieces[at - 1].lastIndexOf("\n");
    const startsLine = (lineStart >= 0 || at === 1) && !pieces[at - 1].slice(lineStart + 1).trim();
    const lineEnd = (at + 2 === pieces.length ? /^[ \t]*(\r?\n|$)/ : /^[ \t]*\r?\n/).exec(after);
    if (STRUCTURAL.includes(tag.sign) && startsLine && lineEnd) {
      before = before.slice(0, before.lastIndexOf("\n") + 1);
      after = after.slice(lineEnd[0].length);
    }
    kept[at - 1] = source.startsWith("{{~") ? before.trimEnd() : before;
    kept[at] = tag;
    kept[at + 1] = source.endsWith("~}}") ? after.trimStart() : after;
  }
  const broken = pieces.find((text, at) => at % 2 === 0 && text.includes("{{"));
  if (broken) throw new Error(`A template's tag is not closed: ${broken.substr(broken.indexOf("{{"), 40)}`);
  return kept;
}

function readExpression(words: string[]): Expression {
  const word = words.shift() ?? "";
  if (word === "(") return readCall(words);
  if (/^["']/.test(word)) return { literal: word.slice(1, -1).replaceAll(`\\${word[0]}`, word[0]) };
  if (/^-?\d+(\.\d+)?$/.test(word)) return { literal: Number(word) };
  return Object.hasOwn(KEYWORDS, word) ? { literal: KEYWORDS[word] } : { path: word };
}

/** Takes `words` up to the bracket that closes the call. */
function readCall(words: string[]): Call {
  const call: Call = { name: words.shift() ?? "", args: [], hash: [] };
  while (words.length && words[0] !== ")") {
    if (words[1] === "=") call.hash.push([words.splice(0, 2)[0], readExpression(words)]);
    else call.args.push(readExpression(words));
  }
  words.shift();
  return call;
}

const callIn = (content: string): Call => readCall(content.match(WORD) ?? []);

function blockFor(content: string): Block {
  const [call, aliases = ""] = content.split(/\sas\s+\|(.*)\|$/);
  return { kind: "block", call: callIn(call), aliases: aliases.match(/\S+/g) ?? [], body: [], otherwise: [] };
}

export function parseTemplate(template: string): Node[] {
  const root: Node[] = [];
  /** `block` is the last of an `else if` chain, and `name` that of its first. */
  const open: { name: string; block: Block; nodes: Node[] }[] = [];
  for (const piece of split(template)) {
    const innermost = open.at(-1);
    const nodes = innermost?.nodes ?? root;
    if (typeof piece === "string") {
      nodes.push(piece);
      continue;
    }
    const { sign, content } = piece;
    if (sign === "#" || sign === "^") {
      const block = blockFor(content);
      nodes.push(block);
      open.push({ name: block.call.name, block, nodes: sign === "#" ? block.body : block.otherwise });
    } else if (sign === "/") {
      if (open.pop()?.name !== content) throw new Error(`A template's {{/${content}}} closes no such block`);
    } else if (sign === "else") {
      if (!innermost) throw new Error("A template has an {{else}} outside any block");
      const { block } = innermost;
      innermost.nodes = nodes === block.body ? block.otherwise : block.body;
      if (!content) continue;
      innermost.block = blockFor(content);
      innermost.nodes.push(innermost.block);
      innermost.nodes = innermost.block.body;
    } else if (sign !== "!") {
      const kind = sign === ">" ? "partial" : sign === "&" ? "raw" : "value";
      nodes.push({ kind, call: callIn(content) });
    }
  }
  if (open.length) throw new Error(`A template's {{#${open[0].name}}} is not closed`);
  return root;
}
