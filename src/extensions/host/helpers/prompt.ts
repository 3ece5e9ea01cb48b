// `prompt`: templates for a model to read, and the tidying of their text.

import type { Loose } from "../types";
import { failingByName } from "../unsupported";
import { create, type Helper, type HelperOptions, type Template } from "./template";

interface FormatOptions {
  renderPhase?: "pre-render" | "post-render";
  replaceAsciiSymbols?: boolean;
  normalizeRfc2119?: boolean;
}

const SYMBOLS: Record<string, string> = {
  "<->": "↔",
  "->": "→",
  "<-": "←",
  "...": "…",
  "!=": "≠",
  "<=": "≤",
  ">=": "≥",
};
const COMMENT_OR_SYMBOL = /<!--.*?(?:-->|$)|<->|->|<-|\.\.\.|!=|<=|>=/gs;
const BOLD_KEYWORD = /\*\*(MUST(?: NOT)?|SHOULD(?: NOT)?|MAY|REQUIRED|OPTIONAL|RECOMMENDED|NEVER|AVOID)\*\*/g;
const CODE_OR_PROHIBITION = /`[^`\n]*`|\b(?:MUST|SHOULD) NOT\b/g;
const PROHIBITIONS: Record<string, string> = { "MUST NOT": "NEVER", "SHOULD NOT": "AVOID" };

function compactRow(line: string): string {
  const cells = line.trim().split("|");
  const isRule = /^[\s|:-]+$/.test(line);
  const compact = cells.map((cell) => (isRule ? cell.trim().replace(/-+/, "---") : cell.trim()));
  return line.slice(0, line.indexOf("|")) + compact.join("|");
}

function formatProse(prose: string, options: FormatOptions): string {
  let text = prose.replace(/^[ \t]*\|.*\|$/gm, compactRow).replace(/\n{3,}/g, "\n");
  text = text.replace(/\n(\n[ \t]*<\/[a-z_-]+>)$/gm, "$1");
  if (options.renderPhase === "pre-render") text = text.replace(/\n(\n[ \t]*\{\{\/)/g, "$1");
  if (options.replaceAsciiSymbols) text = text.replace(COMMENT_OR_SYMBOL, (found) => SYMBOLS[found] ?? found);
  if (!options.normalizeRfc2119) return text;
  return text.replace(BOLD_KEYWORD, "$1").replace(CODE_OR_PROHIBITION, (found) => PROHIBITIONS[found] ?? found);
}

/** Drops the white space that costs tokens and says nothing. Blocks of code keep their blank lines. */
function format(content: string, options: FormatOptions = {}): string {
  const lines = content.split("\n").map((line) => line.trimEnd());
  const parts = lines.join("\n").split(/^([ \t]*(?:```|~~~)[\s\S]*?(?:\n[ \t]*(?:```|~~~).*|$(?![\s\S])))/m);
  const formatted = parts.map((part, at) => (at % 2 ? part : formatProse(part, options)));
  return formatted.join("").replace(/^\n+/, "").trimEnd();
}

const COMPARISONS: Record<string, (left: Loose, right: Loose) => boolean> = {
  "==": (left, right) => left === right,
  "===": (left, right) => left === right,
  "!=": (left, right) => left !== right,
  "!==": (left, right) => left !== right,
  ">": (left, right) => left > right,
  "<": (left, right) => left < right,
  ">=": (left, right) => left >= right,
  "<=": (left, right) => left <= right,
};

/** A template's strings have no escapes of their own. */
const unescaped = (text: string): string => text.replaceAll("\\n", "\n").replaceAll("\\t", "\t");
const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const row = (cells: string[]): string => `| ${cells.join(" | ")} |`;

function has(collection: unknown, item: Loose): boolean {
  if (Array.isArray(collection)) return collection.includes(item);
  if (collection instanceof Set || collection instanceof Map) return collection.has(item);
  return collection instanceof Object && item in collection;
}

/** A block helper that shows its body if `holds` accepts its arguments. */
function conditional(holds: (...args: Loose[]) => unknown): Helper {
  return function (...args) {
    const { fn, inverse }: HelperOptions = args.pop();
    return holds(...args) ? fn(this) : inverse(this);
  };
}

const HELPERS: Record<string, Helper> = {
  when: conditional((left, operator: string, right) => COMPARISONS[operator]?.(left, right)),
  ifAny: conditional((...values) => values.some(Boolean)),
  ifAll: conditional((...values) => values.every(Boolean)),
  has: conditional(has),
  includes: (collection: unknown, item: unknown) => collection?.constructor !== Object && has(collection, item),
  not: (value: unknown) => !value,
  default: (value: unknown, fallback: unknown) => value || fallback,
  add: (left?: number, right?: number) => (left ?? 0) + (right ?? 0),
  sub: (left?: number, right?: number) => (left ?? 0) - (right ?? 0),
  len: (value: unknown) => (typeof value === "string" ? value : listOf(value)).length,
  pluralize: (count: number, one: string, many: string) => `${count} ${count === 1 ? one : many}`,
  jsonStringify: (value: unknown) => JSON.stringify(value),
  escapeXml: (value: unknown) => Bun.escapeHTML(String(value ?? "")).replaceAll("&#x27;", "'"),
  join: (items: unknown, separator: unknown) =>
    listOf(items).join(typeof separator === "string" ? unescaped(separator) : ", "),
  arg(position: number | string) {
    return this?.args?.[Number(position) - 1];
  },
  list(items: unknown, { fn, hash: { prefix = "", suffix = "", join = "\n" } }: HelperOptions) {
    const texts = listOf(items).map((item) => prefix + fn(item) + suffix);
    return texts.join(unescaped(join));
  },
  table(items: unknown, { fn, hash }: HelperOptions) {
    const rows = listOf(items).map((item) => row([fn(item).trim()]));
    const headers: string[] | undefined = hash.headers?.split("|");
    if (headers && rows.length) rows.unshift(row(headers), row(headers.map(() => "---")));
    return rows.join("\n");
  },
  codeblock({ fn, hash }: HelperOptions) {
    return `\`\`\`${hash.lang ?? ""}\n${fn(this).trim()}\n\`\`\``;
  },
  xml(tag: string, { fn }: HelperOptions) {
    const body = fn(this).trim();
    return body && `<${tag}>\n${body}\n</${tag}>`;
  },
};

const engine = create();
for (const [name, helper] of Object.entries(HELPERS)) engine.registerHelper(name, helper);
const compile = (template: string): Template => engine.compile(template, { noEscape: true });

export const prompt = failingByName("prompt", {
  compile,
  format,
  registerHelper: engine.registerHelper,
  registerPartial: engine.registerPartial,
  render: (template: string, context: object = {}): string => format(compile(template)(context)),
});
