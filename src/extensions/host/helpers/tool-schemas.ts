// A tool's parameters as the plain JSON Schema that models follow best.

import { type Json, toJsonSchema } from "../schema";
import type { Loose } from "../types";
import { upgradeJsonSchemaTo202012 } from "./schema-drafts";
import { copySchemaWithout, isJsonObjectEmpty } from "./schemas";
import { mapSubschemas } from "./subschemas";
import { isRecord } from "./values";

const SCALARS = ["string", "number", "integer", "boolean"];

export const isArkSchema = (value: Loose): boolean =>
  typeof value === "function" && typeof value.toJsonSchema === "function" && typeof value.assert === "function";

/** Writes `true` for each `{}` inside, in place. Some models take `{}` to ask for an empty object. */
export function normalizeEmptySchemas(schema: unknown): void {
  if (Array.isArray(schema)) schema.forEach(normalizeEmptySchemas);
  if (!isRecord(schema)) return;
  const normalize = (part: Json): unknown => {
    normalizeEmptySchemas(part);
    return isJsonObjectEmpty(part) ? true : part;
  };
  Object.assign(schema, mapSubschemas(schema, normalize));
}

/** The type of all the values, if they are scalars and have only one. */
function sharedType(values: unknown[]): string | undefined {
  const type = typeof values[0];
  return SCALARS.includes(type) && values.every((value) => typeof value === type) ? type : undefined;
}

const isPlainConstant = (option: Loose): boolean =>
  option?.const !== undefined && Object.keys(option).every((keyword) => keyword === "const" || keyword === "type");

/** A union of constants as an `enum`, and one of a scalar and null as a list of types. */
function flattenUnion(schema: Json): Json {
  const { anyOf: options, ...rest } = schema;
  if (!Array.isArray(options)) return schema;
  const constants = options.map((option) => option?.const);
  if (options.every(isPlainConstant) && sharedType(constants)) return { ...rest, enum: constants };
  const scalar = options.find((option) => SCALARS.includes(option?.type) && !("const" in option || "enum" in option));
  const hasNull = options.some((option) => Bun.deepEquals(option, { type: "null" }));
  return options.length === 2 && scalar && hasNull ? { ...scalar, ...rest, type: [scalar.type, "null"] } : schema;
}

function simplify(schema: Json): Json {
  const simple = flattenUnion(mapSubschemas(schema, simplify));
  const type = simple.type ?? (Array.isArray(simple.enum) ? sharedType(simple.enum) : undefined);
  return type ? { ...simple, type } : simple;
}

function forModels(schema: Json): Json {
  const simple = simplify(schema);
  normalizeEmptySchemas(simple);
  return simple;
}

/** Forbids undeclared properties, except in the parts of an intersection, which would forbid each other's. */
function closeObjects(schema: Json, keyword?: string): Json {
  const closed = mapSubschemas(schema, closeObjects);
  if (closed.properties && keyword !== "allOf") closed.additionalProperties ??= false;
  return closed;
}

export const arkToWireSchema = (schema: unknown): Json => forModels(closeObjects(toJsonSchema(schema)));

export function toolWireSchema({ parameters }: { parameters?: unknown }): Json {
  if (isArkSchema(parameters)) return arkToWireSchema(parameters);
  return forModels(upgradeJsonSchemaTo202012(toJsonSchema(parameters)) as Json);
}

export const stripSchemaDescriptions = (schema: Json): Json =>
  mapSubschemas(copySchemaWithout(schema, "description"), stripSchemaDescriptions);

export const stripToolDescriptions = (tools: Json[]): Json[] =>
  tools.map((tool) => ({ ...tool, description: "", parameters: stripSchemaDescriptions(toolWireSchema(tool)) }));
