// Comparing JSON, and simplifying and merging JSON Schemas.

import type { Json } from "../schema";
import type { Loose } from "../types";
import { fingerprint } from "./canonical-json";
import { isRecord } from "./values";

export const areJsonValuesEqual = (one: unknown, other: unknown): boolean => Bun.deepEquals(one, other, true);
export const isJsonObjectEmpty = (value: object): boolean => Object.keys(value).length === 0;

export const COMBINATOR_KEYS = ["anyOf", "allOf", "oneOf"];

/** Puts each definition where it is referred to. One that refers to itself takes anything from there on. */
export function dereferenceJsonSchema(schema: Loose): unknown {
  if (!schema?.$defs && !schema?.definitions) return schema;
  function expand(node: Loose, open: string[]): Loose {
    if (Array.isArray(node)) return node.map((item) => expand(item, open));
    if (!isRecord(node)) return node;
    const { $ref, $defs: _defs, definitions: _definitions, ...rest }: Loose = node;
    const own = Object.fromEntries(Object.entries(rest).map(([key, value]) => [key, expand(value, open)]));
    if (open.includes($ref)) return {};
    const [, group, name] = /^#\/(\$defs|definitions)\/(.+)/.exec($ref) ?? [];
    const target = schema[group]?.[name];
    if (target) return { ...expand(target, [...open, $ref]), ...own };
    return $ref === undefined ? own : { $ref, ...own };
  }
  return expand(schema, []);
}

export function copySchemaWithout(schema: Json, keyword: string): Json {
  const { [keyword]: _, ...rest } = schema;
  return rest;
}

/** `first`, then whatever else `second` has. */
function unionOf(first: unknown[], second: unknown[]): unknown[] {
  const seen = new Set(first.map(fingerprint));
  const union = [...first];
  for (const value of second) {
    if (!seen.has(fingerprint(value))) union.push(value);
    seen.add(fingerprint(value));
  }
  return union;
}

/** Null unless the two differ in nothing but their choices. */
export function mergeCompatibleEnumSchemas(one: Loose, other: Loose): Json | null {
  if (!Array.isArray(one?.enum) || !Array.isArray(other?.enum)) return null;
  if (!areJsonValuesEqual(copySchemaWithout(one, "enum"), copySchemaWithout(other, "enum"))) return null;
  return { ...one, enum: unionOf(one.enum, other.enum) };
}

const optionsOf = (schema: Loose): unknown[] => (Array.isArray(schema?.anyOf) ? schema.anyOf : [schema]);

/** A schema that takes what either of the two takes. */
export function mergePropertySchemas(one: unknown, other: unknown): unknown {
  if (areJsonValuesEqual(one, other)) return one;
  const options = unionOf(optionsOf(one), optionsOf(other));
  return mergeCompatibleEnumSchemas(one, other) ?? (options.length === 1 ? options[0] : { anyOf: options });
}

/** Says in the description what keywords had said, for a provider that refuses them. */
export function spillToDescription(schema: Json, keywords: [string, unknown][], format = "spill"): void {
  const given = keywords.filter(([, value]) => value !== undefined);
  if (!given.length) return;
  const before = typeof schema.description === "string" ? schema.description : "";
  if (format === "paren") {
    const plain = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));
    schema.description = before + given.map(([key, value]) => ` (${key}: ${plain(value)})`).join("");
  } else {
    const listed = given.map(([key, value]) => `${key}: ${JSON.stringify(value)}`).join(", ");
    schema.description = before ? `${before}\n\n{${listed}}` : `{${listed}}`;
  }
}
