// Rewriting a JSON Schema of draft 7, or of OpenAPI 3.0, as one of draft 2020-12.

import type { Json } from "../schema";
import type { Loose } from "../types";
import { areJsonValuesEqual } from "./schemas";
import { mapValues } from "./subschemas";
import { isRecord } from "./values";

export const JSON_SCHEMA_DRAFT_2020_12_URI = "https://json-schema.org/draft/2020-12/schema";

const DRAFT_7 = /^https?:\/\/json-schema\.org\/draft-07\/schema#?$/;
/** Keywords whose values only look like schemas. */
const DATA = ["type", "enum", "const", "required", "dependentRequired", "default", "example", "examples"];
/** Keywords whose values have names for keys, which are not to be taken for keywords. */
const NAMED = ["$defs", "definitions", "properties", "patternProperties", "dependencies", "dependentSchemas"];

function bothOf(one: unknown, other: unknown): unknown {
  if (one === undefined || other === undefined) return one ?? other;
  if (one === true || other === false) return other;
  if (other === true || one === false) return one;
  return areJsonValuesEqual(one, other) ? one : { allOf: [one, other] };
}

function moveTuple(schema: Loose, additionalItems: unknown): void {
  const earlier: unknown[] = Array.isArray(schema.prefixItems) ? schema.prefixItems : [];
  const length = Math.max(earlier.length, schema.items.length);
  schema.prefixItems = Array.from({ length }, (_, at) => bothOf(earlier[at], schema.items[at]));
  if (additionalItems === undefined || additionalItems === true) delete schema.items;
  else schema.items = additionalItems;
}

function moveDependencies(schema: Loose, dependencies: Json): void {
  const names = new Map<string, Loose>(Object.entries(schema.dependentRequired ?? {}));
  const schemas = new Map(Object.entries(schema.dependentSchemas ?? {}));
  for (const [name, needs] of Object.entries(dependencies)) {
    if (Array.isArray(needs)) names.set(name, names.has(name) ? [...new Set([names.get(name), needs].flat())] : needs);
    else schemas.set(name, bothOf(schemas.get(name), needs));
  }
  if (names.size) schema.dependentRequired = Object.fromEntries(names);
  if (schemas.size) schema.dependentSchemas = Object.fromEntries(schemas);
}

const hasNullType = (schema: Loose): boolean => [schema?.type].flat().includes("null");

function orNull(schema: Json): Json {
  if (hasNullType(schema)) return schema;
  if (schema.type) return { ...schema, type: [schema.type, "null"].flat() };
  if (!Array.isArray(schema.anyOf)) return { anyOf: [schema, { type: "null" }] };
  return schema.anyOf.some(hasNullType) ? schema : { ...schema, anyOf: [...schema.anyOf, { type: "null" }] };
}

function upgradeKeyword(value: unknown, keyword: string): unknown {
  if (DATA.includes(keyword)) return value;
  if (keyword === "$schema") return DRAFT_7.test(String(value)) ? JSON_SCHEMA_DRAFT_2020_12_URI : value;
  if (keyword === "$ref") return typeof value === "string" ? value.replace(/^#\/definitions\//, "#/$defs/") : value;
  return NAMED.includes(keyword) && isRecord(value) ? mapValues(value, upgrade) : upgrade(value);
}

function upgrade(old: unknown): unknown {
  if (Array.isArray(old)) return old.map(upgrade);
  if (!isRecord(old)) return old;
  const { definitions, additionalItems, dependencies, nullable, ...schema } = mapValues(old, upgradeKeyword);
  if (isRecord(definitions)) schema.$defs = { ...definitions, ...(schema.$defs as Json) };
  if (Array.isArray(schema.items)) moveTuple(schema, additionalItems);
  if (isRecord(dependencies)) moveDependencies(schema, dependencies);
  return nullable === true ? orNull(schema) : schema;
}

/** The same object if nothing in it is out of date. */
export function upgradeJsonSchemaTo202012(schema: unknown): unknown {
  const upgraded = upgrade(schema);
  return Bun.deepEquals(upgraded, schema) ? schema : upgraded;
}

export const schemaNeedsDraft202012Upgrade = (schema: unknown): boolean => upgradeJsonSchemaTo202012(schema) !== schema;
