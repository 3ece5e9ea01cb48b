// The little of Markdown that the bible, the outline and the ledgers use.

/** A place in a file, for messages. */
export interface Located {
  file: string;
  line: number;
}

export interface Section extends Located {
  level: number;
  title: string;
  /** The lines up to the next heading. */
  body: string[];
}

export interface Row extends Located {
  /** By the column's name, as `keyOf` gives it. */
  cells: Record<string, string>;
}

const FRONT_MATTER = /^---\n[\s\S]*?\n---[ \t]*(?=\n|$)/;
const YAML_LINE = /^([\w-]+:(\s|$)|\s|- |#|---|$)/;
/** Those of HTML and of Obsidian. */
export const COMMENT = /<!--[\s\S]*?-->|%%[\s\S]*?%%/g;
/** Three bare tildes are a writer's break between scenes. */
const CODE = /^ {0,3}(?:```[\s\S]*?\n {0,3}```|~~~+ ?\w[\s\S]*?\n {0,3}~~~)/gm;
const UNDERLINED = /(?<=^|\n\n)(\S[^\n|]{0,80}[\p{L}\p{N}])\n(=|-)\2{2,}[ \t]*(?=\n|$)/gu;
const blank = (text: string): string => text.replace(/[^\n]+/g, "");

export const at = ({ file, line }: Located): string => `${file}:${line}`;

/** Front matter that is YAML. Prose may also begin with a rule, and have another later. */
export function withoutFrontMatter(text: string): string {
  const isYaml = (matter: string): boolean =>
    matter.includes(":") && matter.split("\n").every((line) => YAML_LINE.test(line));
  return text.replace(FRONT_MATTER, (matter) => (isYaml(matter) ? blank(matter) : matter));
}

/**
 * The lines that a reader sees, with `#` for every heading. Front matter, code and comments become empty, so each line
 * keeps its number.
 */
export function visibleLines(text: string): string[] {
  const visible = withoutFrontMatter(text).replace(CODE, blank).replace(COMMENT, blank);
  return visible
    .replace(UNDERLINED, (_, title: string, mark: string) => `${mark === "=" ? "#" : "##"} ${title}\n`)
    .split("\n");
}

/** Without emphasis, and with a link's text in place of the link. */
export function plain(text: string): string {
  const unlinked = text.replace(/\[\[(?:[^[\]|]*\|)?([^[\]]*)\]\]|\[([^[\]]*)\]\([^()]*\)/g, "$1$2");
  return unlinked
    .replace(/\\?[*_`]|\\(?=[.!#()+-])/g, "")
    .replace(/\s+/g, " ")
    .trim();
}

/** "Set-up" and "set up" are one. */
export const keyOf = (name: string): string =>
  plain(name)
    .toLowerCase()
    .replace(/[^\p{L}\p{M}\p{N}]/gu, "");

export const isHeading = (line: string): boolean => /^ {0,3}#{1,6}\s/.test(line);

export function sectionsOf(file: string, text: string): Section[] {
  const sections: Section[] = [];
  for (const [index, line] of visibleLines(text).entries()) {
    if (!isHeading(line)) {
      sections.at(-1)?.body.push(line);
      continue;
    }
    const [marks, ...words] = line.trim().split(/\s+/);
    const title = plain(words.join(" ").replace(/ #+$/, ""));
    sections.push({ file, line: index + 1, level: marks.length, title, body: [] });
  }
  return sections;
}

/** The value in a line such as `- Born: 1871` or `**Born:** 1871`. */
export function fieldOf(lines: string[], ...names: string[]): string | undefined {
  const line = lines.find((it) => it.includes(":") && names.includes(keyOf(it.slice(0, it.indexOf(":")))));
  return line && plain(line.slice(line.indexOf(":") + 1).replace(/^:/, ""));
}

export const listIn = (cell = ""): string[] =>
  cell
    .replace(/\([^()]*\)/g, "")
    .split(/[,;]/)
    .map((item) => item.trim())
    .filter(Boolean);

function cellsOf(line: string): string[] {
  const inner = plain(line.replace(/(\[\[[^[\]|]*)\\\|/g, "$1|")).replace(/^\||(?<!\\)\|$/g, "");
  return inner.split(/(?<!\\)\|/).map((cell) =>
    cell
      .replaceAll("\\|", "|")
      .trim()
      .replace(/^[-–—]$/, ""),
  );
}

export const isRule = (line = ""): boolean => /^[\s|:–—-]+$/.test(line) && line.includes("|") && /[–—-]/.test(line);

/** The rows of every table in a file, each of which must have the columns `needed`. */
export function rowsOf(file: string, text: string, needed: string[]): Row[] {
  const lines = visibleLines(text);
  const rows: Row[] = [];
  let columns: string[] | undefined;
  for (const [index, line] of lines.entries()) {
    const place = { file, line: index + 1 };
    if (!line.includes("|")) {
      if (line.trim()) columns = undefined;
    } else if (isRule(lines[index + 1]) && !isRule(line) && (!columns || !lines[index - 1].includes("|"))) {
      columns = cellsOf(line).map(keyOf);
      const missing = needed.filter((name) => !columns?.includes(keyOf(name)));
      if (missing.length) throw new Error(`${at(place)}: the table needs a column named ${missing.join(", ")}`);
    } else if (!columns) {
      if (line.trimStart().startsWith("|")) throw new Error(`${at(place)}: the row has no header and |---| above it`);
    } else if (!isRule(line)) {
      const cells = cellsOf(line);
      if (cells.slice(columns.length).some(Boolean))
        throw new Error(`${at(place)}: the row has more cells than the header`);
      if (cells.some(Boolean))
        rows.push({ ...place, cells: Object.fromEntries(columns.map((name, i) => [name, cells[i] ?? ""])) });
    }
  }
  return rows;
}

export const proseOf = (text: string): string =>
  visibleLines(text)
    .filter((line) => !isHeading(line))
    .join("\n");

/** In Chinese and Japanese, which have no spaces, each character counts. */
export function countWords(text: string): number {
  const spaced = proseOf(text).replace(/[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}]/gu, " $& ");
  return spaced.split(/[\s—]+/).filter((word) => /[\p{L}\p{N}]/u.test(word)).length;
}

/** `Mara (the elder)` and `Mara — the elder` are both Mara. */
export const withoutRemark = (name: string): string => name.split(/ \(| [–—-] |: /)[0].trim() || name;

/** For a cell of a table that POM writes. */
export const asCell = (text: string): string => text.replace(/\s+/g, " ").replace(/[\\|[\]<>]/g, "\\$&");
