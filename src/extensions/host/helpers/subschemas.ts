// Reaching the schemas inside a JSON Schema, without taking a property's name or a default for one.

import type { Json } from "../schema";
import { COMBINATOR_KEYS } from "./schemas";
import { isRecord } from "./values";

const HOLD_BY_NAME = ["$defs", "definitions", "properties", "patternProperties", "dependentSchemas"];
const HOLD_ONE_OR_A_LIST = [
  ...COMBINATOR_KEYS,
  ...["not", "if", "then", "else", "contentSchema"],
  ...["additionalProperties", "unevaluatedProperties", "propertyNames"],
  ...["items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"],
];

export const mapValues = (object: Json, change: (value: unknown, key: string) => unknown): Json =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));

/** A copy in which each schema directly inside this one is changed. `true` and `false` stay as they are. */
export function mapSubschemas(schema: Json, change: (part: Json, keyword: string) => unknown): Json {
  return mapValues(schema, (value, keyword) => {
    const visit = (part: unknown): unknown => (isRecord(part) ? change(part, keyword) : part);
    if (HOLD_BY_NAME.includes(keyword)) return isRecord(value) ? mapValues(value, visit) : value;
    if (!HOLD_ONE_OR_A_LIST.includes(keyword)) return value;
    return Array.isArray(value) ? value.map(visit) : visit(value);
  });
}
