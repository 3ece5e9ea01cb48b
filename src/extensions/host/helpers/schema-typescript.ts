// Showing a JSON Schema as a TypeScript type, which is shorter to read. Limits and formats are left out.

import type { Loose } from "../types";
import { isRecord } from "./values";

interface Options {
  indent?: string;
  comments?: boolean;
  /** OpenAI's Harmony format has line comments, commas and no indentation. */
  style?: "default" | "harmony";
}

const unionOf = (types: string[]): string => [...new Set(types)].join(" | ") || "never";
const propertyName = (name: string): string => (/^[A-Za-z_$][\w$]*$/.test(name) ? name : JSON.stringify(name));

function commentLines(text: string, isHarmony: boolean): string[] {
  if (isHarmony) return text.split("\n").map((line) => `// ${line}`.trimEnd());
  const lines = text.replaceAll("*/", "* /").split("\n");
  return lines.length === 1 ? [`/** ${lines[0]} */`] : ["/**", ...lines.map((line) => ` * ${line}`), " */"];
}

export function jsonSchemaToTypeScript(root: Loose, options: Options = {}): string {
  const isHarmony = options.style === "harmony";
  const { indent = isHarmony ? "" : "  ", comments = true } = options;
  const end = isHarmony ? "," : ";";
  const definitions = new Map(Object.entries({ ...root?.definitions, ...root?.$defs }));
  const open = new Set<string>();

  /** A definition that is unknown, or is inside itself, is shown by its name. */
  function showReference(reference: string, margin: string): string {
    const name = reference.slice(reference.lastIndexOf("/") + 1);
    const isKnown = /^#\/(\$defs|definitions)\/[^/]+$/.test(reference) && definitions.has(name);
    if (!isKnown || open.has(name)) return name;
    open.add(name);
    const shown = show(definitions.get(name), margin);
    open.delete(name);
    return shown;
  }

  function showArray({ prefixItems, items }: Loose, margin: string): string {
    if (Array.isArray(prefixItems)) return `[${prefixItems.map((item) => show(item, margin)).join(", ")}]`;
    const item = show(items, margin);
    return /\n| \| /.test(item) ? `Array<${item}>` : `${item}[]`;
  }

  function showObject({ properties, required, additionalProperties: others }: Loose, margin: string): string {
    const members = Object.entries<Loose>(properties ?? {});
    if (!members.length) return others ? `Record<string, ${show(others, margin)}>` : "{}";
    const needed = new Set(Array.isArray(required) ? required : []);
    const inner = margin + indent;
    const lines: string[] = [];
    for (const [name, member] of members) {
      const description = member?.description;
      if (comments && description && typeof description === "string")
        lines.push(...commentLines(description, isHarmony));
      lines.push(`${propertyName(name)}${needed.has(name) ? "" : "?"}: ${show(member, inner)}${end}`);
    }
    if (isRecord(others)) lines.push(`[key: string]: ${show(others, inner)}${end}`);
    return `{\n${lines.map((line) => `${inner}${line}\n`).join("")}${margin}}`;
  }

  function showType(type: Loose, schema: unknown, margin: string): string {
    if (type === "array") return showArray(schema, margin);
    if (type === "object") return showObject(schema, margin);
    if (type === "integer") return "number";
    return ["string", "number", "boolean", "null"].includes(type) ? type : "unknown";
  }

  function show(schema: unknown, margin: string): string {
    if (!isRecord(schema)) return schema === false ? "never" : "unknown";
    if (typeof schema.$ref === "string") return showReference(schema.$ref, margin);
    if ("const" in schema) return JSON.stringify(schema.const);
    if (Array.isArray(schema.enum)) return unionOf(schema.enum.map((value) => JSON.stringify(value)));
    const choices = schema.anyOf ?? schema.oneOf;
    if (Array.isArray(choices)) return unionOf(choices.map((choice) => show(choice, margin)));
    if (Array.isArray(schema.allOf)) return schema.allOf.map((part) => show(part, margin)).join(" & ");
    return unionOf([schema.type].flat().map((type) => showType(type, schema, margin)));
  }

  return show(root, "");
}
