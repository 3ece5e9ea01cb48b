// How `.editorconfig` files want a file indented.

import fs from "node:fs";
import path from "node:path";

export const MIN_TAB_WIDTH = 1;
export const MAX_TAB_WIDTH = 16;

type Properties = Record<string, string | undefined>;
type Config = { isRoot: boolean; sections: { pattern: string; properties: Properties }[] };
type Formatting = { tabSize?: number; insertSpaces?: boolean };

function readLines(file: string): string[] {
  try {
    return fs.readFileSync(file, "utf8").split("\n");
  } catch {
    return [];
  }
}

function readConfig(folder: string): Config {
  const preamble: Properties = {};
  const sections: Config["sections"] = [];
  for (const written of readLines(path.join(folder, ".editorconfig"))) {
    const line = written.trim();
    const [, key, value] = /^(\w+)\s*=(.*)/.exec(line.toLowerCase()) ?? [];
    const properties = sections.at(-1)?.properties ?? preamble;
    if (key) properties[key] = value.trim();
    else if (/^\[.+\]$/.test(line)) sections.push({ pattern: line.slice(1, -1), properties: {} });
  }
  return { isRoot: preamble.root === "true", sections };
}

/** A pattern without a slash applies at any depth. */
function matches(pattern: string, file: string): boolean {
  const glob = pattern.includes("/") ? pattern.replace(/^\//, "") : `**/${pattern}`;
  return new Bun.Glob(glob).match(file.replaceAll(path.sep, "/"));
}

/** Nearer files and later sections win. */
function propertiesOf(file: string, folder: string): Properties {
  const { isRoot, sections } = readConfig(folder);
  const parent = path.dirname(folder);
  const result = isRoot || parent === folder ? {} : propertiesOf(file, parent);
  for (const { pattern, properties } of sections) {
    if (matches(pattern, path.relative(folder, file))) Object.assign(result, properties);
  }
  return result;
}

const widthOf = (value = ""): number | undefined =>
  /^0*[1-9]\d*$/.test(value) ? Math.min(Number(value), MAX_TAB_WIDTH) : undefined;

export function getEditorConfigFormatting(file?: string | null, projectDir?: string | null): Formatting {
  if (!file) return {};
  const absolute = path.resolve(projectDir ?? "", file);
  const {
    indent_style: style,
    indent_size: size,
    tab_width: tabWidth,
  } = propertiesOf(absolute, path.dirname(absolute));
  const formatting: Formatting = {};
  const tabSize = widthOf(size) ?? widthOf(tabWidth);
  if (tabSize) formatting.tabSize = tabSize;
  if (style === "space" || style === "tab") formatting.insertSpaces = style === "space";
  else if (size === "tab" || widthOf(size)) formatting.insertSpaces = size !== "tab";
  return formatting;
}
