// Questions about a JSON Schema itself: whether it is well formed, and which properties it speaks of.

import { type Issue, readAs } from "../schema";
import type { Loose } from "../types";
import { fingerprint } from "./canonical-json";
import { COMBINATOR_KEYS, isJsonObjectEmpty } from "./schemas";
import { isRecord } from "./values";

type Check = (value: Loose) => boolean;

const TYPES = ["string", "number", "integer", "boolean", "object", "array", "null"];

const isString: Check = (value) => typeof value === "string";
const isNumber: Check = (value) => typeof value === "number";
const isBoolean: Check = (value) => typeof value === "boolean";
const isType: Check = (value) => TYPES.includes(value);
const isListOf = (value: unknown, check: Check): value is unknown[] => Array.isArray(value) && value.every(check);
const isMapOf = (value: unknown, check: Check): boolean => isRecord(value) && Object.values(value).every(check);
const isDistinct = (values: unknown[]): boolean => new Set(values.map(fingerprint)).size === values.length;
const isChoices: Check = (value) => Array.isArray(value) && value.length > 0 && isDistinct(value);

function compile(pattern: string): RegExp | undefined {
  try {
    return new RegExp(pattern);
  } catch {
    return undefined;
  }
}

/** Keywords, and what their values must be. Any other keyword may have any value. */
const RULES: [string, Check][] = [
  ["type", (value) => isType(value) || (isListOf(value, isType) && isChoices(value))],
  ["enum", isChoices],
  ["required", (value) => isListOf(value, isString) && isDistinct(value)],
  ["dependentRequired", (value) => isMapOf(value, (names) => isListOf(names, isString))],
  ["$defs definitions properties patternProperties dependentSchemas", (value) => isMapOf(value, isValidJsonSchema)],
  ["prefixItems anyOf oneOf allOf", (value) => isListOf(value, isValidJsonSchema)],
  ["additionalProperties unevaluatedProperties propertyNames", isValidJsonSchema],
  ["items unevaluatedItems contains not if then else", isValidJsonSchema],
  [
    "minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties",
    (value) => Number.isInteger(value) && value >= 0,
  ],
  ["minimum maximum", isNumber],
  ["exclusiveMinimum exclusiveMaximum", (value) => isNumber(value) || isBoolean(value)],
  ["multipleOf", (value) => isNumber(value) && value > 0],
  ["uniqueItems nullable deprecated readOnly writeOnly", isBoolean],
  ["pattern", (value) => isString(value) && compile(value) !== undefined],
  ["format", isString],
  // Draft 2020-12 has replaced these.
  ["additionalItems dependencies", () => false],
];
const CHECKS = new Map(RULES.flatMap(([keywords, check]) => keywords.split(" ").map((keyword) => [keyword, check])));

export function isValidJsonSchema(schema: unknown): boolean {
  if (!isRecord(schema)) return isBoolean(schema);
  return Object.entries(schema).every(([keyword, value]) => CHECKS.get(keyword)?.(value) ?? true);
}

const listAt = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const mapAt = (value: unknown): Record<string, unknown> => (isRecord(value) ? value : {});

/** What a reference such as `#/$defs/name` points to. */
function resolve(reference: unknown, root: unknown): unknown {
  if (typeof reference !== "string" || !/^#(\/|$)/.test(reference)) return undefined;
  const steps = reference.split("/").slice(1);
  return steps.reduce((part: Loose, step) => part?.[step.replaceAll("~1", "/").replaceAll("~0", "~")], root);
}

function takesName(names: unknown, name: string, root: Loose): boolean {
  const issues: Issue[] = [];
  readAs({ $defs: root.$defs, definitions: root.definitions, allOf: [names] }, name, [], issues);
  return issues.length === 0;
}

/** Whether one of the schema's own keywords, other than `properties`, has something to say of the property. */
function mentions(schema: Loose, name: string, root: unknown): boolean {
  const patterns = Object.entries(mapAt(schema.patternProperties));
  const dependencies = [schema.dependencies, schema.dependentRequired, schema.dependentSchemas].map(mapAt);
  return (
    listAt(schema.required).includes(name) ||
    isRecord(schema.additionalProperties) ||
    isRecord(schema.unevaluatedProperties) ||
    patterns.some(([pattern, part]) => part !== false && compile(pattern)?.test(name)) ||
    dependencies.flatMap(Object.entries).some(([key, needs]) => key === name || listAt(needs).includes(name)) ||
    [schema.const, ...listAt(schema.enum)].some((value) => Object.hasOwn(mapAt(value), name)) ||
    (schema.propertyNames !== undefined && takesName(schema.propertyNames, name, root))
  );
}

/** Under `not`, such a schema only forbids properties. */
function onlyRequires(schema: unknown): boolean {
  const { required: _required, title: _title, description: _description, type = "object", ...rest } = mapAt(schema);
  return type === "object" && isJsonObjectEmpty(rest);
}

/** Whether the schema gives the property a meaning. Merely to forbid it does not count. */
export function schemaDefinesProperty(root: unknown, name: string): boolean {
  const seenAsRule = new Set<unknown>();
  const seenAsCondition = new Set<unknown>();
  /** In a condition, the property's absence decides something, so to forbid it does count. */
  function defines(schema: Loose, isCondition: boolean): boolean {
    const seen = isCondition ? seenAsCondition : seenAsRule;
    if (!isRecord(schema) || seen.has(schema)) return false;
    seen.add(schema);
    const properties = mapAt(schema.properties);
    if (Object.hasOwn(properties, name)) return isCondition || properties[name] !== false;
    if (mentions(schema, name, root)) return true;
    const parts = [
      resolve(schema.$ref, root),
      schema.then,
      schema.else,
      ...COMBINATOR_KEYS.flatMap((keyword) => listAt(schema[keyword])),
      ...[schema.dependencies, schema.dependentSchemas].map(mapAt).flatMap(Object.values),
    ];
    if (parts.some((part) => defines(part, isCondition)) || defines(schema.if, true)) return true;
    return (isCondition || !onlyRequires(schema.not)) && defines(schema.not, true);
  }
  return defines(root, false);
}
