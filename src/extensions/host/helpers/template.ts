// What extensions import as `pi-utils/template`: Handlebars, without decorators and inline partials.

import type { Loose } from "../types";
import { type Block, type Call, type Expression, type Node, parseTemplate } from "./template-syntax";

type Data = Record<string, unknown>;
type Section = (context?: unknown, options?: { data?: Data; blockParams?: unknown[] }) => string;
export type Helper = (this: Loose, ...args: Loose[]) => unknown;
export type Template = (context?: unknown, options?: Partial<Registry> & { data?: Data }) => string;

/** The last argument of every helper. */
export interface HelperOptions {
  name: string;
  hash: Record<string, Loose>;
  data: Data;
  fn: Section;
  inverse: Section;
  lookupProperty(parent: unknown, name: string): unknown;
}

interface Registry {
  helpers: Record<string, Helper>;
  partials: Record<string, string | Template>;
}

interface CompileOptions {
  noEscape?: boolean;
}

interface Scope extends Registry, CompileOptions {
  /** The innermost comes first, in both lists. */
  contexts: unknown[];
  frames: Data[];
  aliases: Data;
}

export class SafeString {
  constructor(readonly value: unknown) {}

  toString(): string {
    return String(this.value);
  }

  toHTML(): string {
    return this.toString();
  }
}

export function escapeExpression(value: unknown): string {
  if (value instanceof SafeString) return value.toString();
  return Bun.escapeHTML(String(value ?? ""))
    .replaceAll("`", "&#x60;")
    .replaceAll("=", "&#x3D;");
}

/** Inherited members stay out of a template's reach. */
const lookupProperty = (parent: Loose, name: string): Loose =>
  parent != null && Object.hasOwn(parent, name) ? parent[name] : undefined;

const isEmpty = (value: unknown): boolean => (Array.isArray(value) ? value.length === 0 : !value && value !== 0);

function holds(value: unknown, { hash }: HelperOptions): boolean {
  return value === 0 ? Boolean(hash.includeZero) : !isEmpty(value);
}

function each(this: unknown, collection: Loose, { fn, inverse }: HelperOptions): string {
  let entries: [unknown, unknown][] = [];
  if (collection instanceof Map) entries = [...collection];
  else if (collection instanceof Object)
    entries =
      Symbol.iterator in collection ? [...Array.from(collection as unknown[]).entries()] : Object.entries(collection);
  const texts = entries.map(([key, item], index) => {
    const data = { key, index, first: index === 0, last: index === entries.length - 1 };
    return fn(item, { data, blockParams: [item, key] });
  });
  return entries.length ? texts.join("") : inverse(this);
}

const BUILT_IN: Record<string, Helper> = {
  each,
  lookup: lookupProperty,
  if(value: unknown, options: HelperOptions): string {
    return holds(value, options) ? options.fn(this) : options.inverse(this);
  },
  unless(value: unknown, options: HelperOptions): string {
    return holds(value, options) ? options.inverse(this) : options.fn(this);
  },
  with(value: unknown, { fn, inverse }: HelperOptions): string {
    return isEmpty(value) ? inverse(this) : fn(value, { blockParams: [value] });
  },
};

function lookUp(path: string, scope: Scope): unknown {
  const [, at, ups, rest] = /^(@?)((?:\.\.(?:\/|$))*)(.*)$/s.exec(path) ?? [];
  const depth = Math.ceil(ups.length / 3);
  const written = rest.match(/\[[^\]]*\]|[^./]+/g) ?? [];
  const steps = written.filter((step) => step !== "this").map((step) => step.replace(/^\[(.*)\]$/s, "$1"));
  const isAlias = path.startsWith(steps[0]) && Object.hasOwn(scope.aliases, steps[0]);
  const start = isAlias ? scope.aliases : (at ? scope.frames : scope.contexts)[depth];
  const value = steps.reduce(lookupProperty, start);
  return typeof value === "function" ? value.call(scope.contexts[0]) : value;
}

function evaluate(expression: Expression, scope: Scope): unknown {
  if ("literal" in expression) return expression.literal;
  return "path" in expression ? lookUp(expression.path, scope) : invoke(expression, scope);
}

const hashOf = (call: Call, scope: Scope): Data =>
  Object.fromEntries(call.hash.map(([key, value]) => [key, evaluate(value, scope)]));

function section(nodes: Node[], aliases: string[], scope: Scope): Section {
  return (context = scope.contexts[0], { data, blockParams = [] } = {}) => {
    const named = Object.fromEntries(aliases.map((alias, at) => [alias, blockParams[at]]));
    return render(nodes, {
      ...scope,
      contexts: context === scope.contexts[0] ? scope.contexts : [context, ...scope.contexts],
      frames: data ? [{ ...scope.frames[0], ...data }, ...scope.frames] : scope.frames,
      aliases: { ...scope.aliases, ...named },
    });
  };
}

function invoke(call: Call, scope: Scope, block?: Block): unknown {
  const [context] = scope.contexts;
  const options: HelperOptions = {
    name: call.name,
    hash: hashOf(call, scope),
    data: scope.frames[0],
    fn: section(block?.body ?? [], block?.aliases ?? [], scope),
    inverse: section(block?.otherwise ?? [], [], scope),
    lookupProperty,
  };
  const helper: Helper | undefined = lookupProperty(scope.helpers, call.name);
  // So that a value may be named `list` or `table`.
  const isValue = !call.args.length && lookupProperty(context, call.name) !== undefined;
  if (helper && !isValue) return helper.call(context, ...call.args.map((arg) => evaluate(arg, scope)), options);
  if (call.args.length) throw new Error(`A template uses the helper ${call.name}, which is not registered`);
  const value = lookUp(call.name, scope);
  if (!block) return value;
  if (Array.isArray(value)) return each.call(context, value, options);
  return value == null || value === false ? options.inverse() : options.fn(value === true ? context : value);
}

function renderPartial(call: Call, scope: Scope): string {
  const partial: string | Template | undefined = lookupProperty(scope.partials, call.name);
  if (partial === undefined) throw new Error(`A template uses the partial ${call.name}, which is not registered`);
  const given = call.args.length ? evaluate(call.args[0], scope) : scope.contexts[0];
  const context = call.hash.length ? { ...(given as object), ...hashOf(call, scope) } : given;
  if (typeof partial === "string") return section(parseTemplate(partial), [], scope)(context);
  return partial(context, { ...scope, data: scope.frames[0] });
}

function renderNode(node: Node, scope: Scope): string {
  if (typeof node === "string") return node;
  if (node.kind === "partial") return renderPartial(node.call, scope);
  const value = invoke(node.call, scope, node.kind === "block" ? node : undefined);
  return node.kind === "value" && !scope.noEscape ? escapeExpression(value) : String(value ?? "");
}

const render = (nodes: Node[], scope: Scope): string => nodes.map((node) => renderNode(node, scope)).join("");

/** Compiles templates with helpers and partials of its own. */
export class TemplateEngine {
  #registry: Registry = { helpers: { ...BUILT_IN }, partials: {} };

  registerHelper = (name: string, helper: Helper): void => {
    this.#registry.helpers[name] = helper;
  };

  registerPartial = (name: string, partial: string | Template): void => {
    this.#registry.partials[name] = partial;
  };

  compile = (source: string, { noEscape }: CompileOptions = {}): Template => {
    const nodes = parseTemplate(source);
    return (context, options = {}) =>
      render(nodes, {
        helpers: { ...this.#registry.helpers, ...options.helpers },
        partials: { ...this.#registry.partials, ...options.partials },
        noEscape,
        contexts: [context],
        frames: [{ root: context, ...options.data }],
        aliases: {},
      });
  };
}

export const create = (): TemplateEngine => new TemplateEngine();
export const { compile, registerHelper, registerPartial } = create();
