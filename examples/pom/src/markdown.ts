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
  /** By the column's name, as `columnKey` gives it. */
  cells: Record<string, string>;
}

const FRONT_MATTER = /^---[ \t]*\n[\s\S]*?\n---[ \t]*(?=\n|$)/;
const YAML_LINE = /^(["']?[\p{L}\p{N}_./-]+( [\p{L}\p{N}_-]+){0,3}["']?:(\s|$)|\s|- |#|---|$)/u;
/** Those of HTML and of Obsidian. */
export const COMMENT = /<!--[\s\S]*?-->|(?<!%)%%(?!%)[\s\S]*?(?<!%)%%(?!%)/g;
/** Three bare tildes are a writer's break between scenes. */
const CODE = /^ {0,3}(?:```[\s\S]*?\n {0,3}```|~~~+ ?\w[\s\S]*?\n {0,3}~~~)/gm;
const UNDERLINED = /(?<=^|\n\n)(\S[^\n|]{0,80}[\p{L}\p{N}])\n(=|-)\2{2,}[ \t]*(?=\n|$)/gu;
const blank = (text: string): string => text.replace(/[^\n]+/g, "");

export const at = ({ file, line }: Located): string => `${file}:${line}`;

/** Front matter that is YAML, or nothing. Prose may also begin with a rule, and have another later. */
export function frontMatterOf(text: string): string {
  const matter = FRONT_MATTER.exec(text)?.[0] ?? "";
  return matter.includes(":") && matter.split("\n").every((line) => YAML_LINE.test(line)) ? matter : "";
}

export function withoutFrontMatter(text: string): string {
  const matter = frontMatterOf(text);
  return blank(matter) + text.slice(matter.length);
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

/** Joins each section that `isTop` refuses to the one before it, unless it is at a higher level. */
export function grouped(sections: Section[], isTop: (section: Section) => boolean): Section[] {
  const tops: Section[] = [];
  let open: Section | undefined;
  for (const section of sections) {
    if (isTop(section)) {
      open = { ...section, body: [...section.body] };
      tops.push(open);
    } else if (open && section.level > open.level) {
      open.body = open.body.concat(`${"#".repeat(section.level)} ${section.title}`, section.body);
    } else {
      open = undefined;
    }
  }
  return tops;
}

/** The items of the list under the line `index`, joined with commas. */
function itemsUnder(lines: string[], index: number): string {
  const depth = lines[index].search(/\S/) + (/^\s*[-*+]\s/.test(lines[index]) ? 1 : 0);
  const rest = lines.slice(index + 1);
  const end = rest.findIndex((line) => !/^\s*[-*+]\s[^:]*$/.test(line) || line.search(/\S/) < depth);
  return rest
    .slice(0, end < 0 ? undefined : end)
    .map((line) => plain(line.replace(/^\s*[-*+]/, "")))
    .join(", ");
}

/** The value of `- Born: 1871`, `**Born** – 1871` or `| Born | 1871 |`, for the first of `names` that is there. */
export function fieldOf(lines: string[], ...names: string[]): string | undefined {
  for (const name of names) {
    const label = new RegExp(String.raw`(?:^\P{L}*${name} ?(?::+|[|–—]|- )|[·|] ${name}:+)([^·|]*)`, "iu");
    const mention = new RegExp(name, "i");
    const index = lines.findIndex((line) => mention.test(line) && label.test(plain(line)));
    if (index < 0) continue;
    const value = label.exec(plain(lines[index]))?.[1].trim() || itemsUnder(lines, index);
    return value.replace(/["[\]]/g, "");
  }
  return undefined;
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

/** "Cues" and "Cue (a word)" are one. */
export const columnKey = (name: string): string => keyOf(withoutRemark(name)).replace(/s$/, "");

/** With bars or tabs between its cells. A line of prose may have bars too, but no bare number between them. */
const isLikeRow = (line: string): boolean => /^\s*\||\| *(\d+ *)?\||\S\t[^\t]*\t/.test(line);

/** The rows of every table in a file, each of which must have the columns `needed`. */
export function rowsOf(file: string, text: string, needed: string[]): Row[] {
  // A table may stand in a quotation or a callout.
  const lines = visibleLines(text).map((line) => line.replace(/^(\s*>)+/, ""));
  const rows: Row[] = [];
  let columns: string[] | undefined;
  for (const [index, line] of lines.entries()) {
    const place = { file, line: index + 1 };
    if (!line.includes("|")) {
      if (isLikeRow(line)) throw new Error(`${at(place)}: the row has tabs between its cells. Write | there`);
      if (line.trim()) columns = undefined;
    } else if (isRule(lines[index + 1]) && !isRule(line) && (!columns || !lines[index - 1].includes("|"))) {
      columns = cellsOf(line).map(columnKey);
      const missing = needed.filter((name) => !columns?.includes(columnKey(name)));
      if (missing.length) throw new Error(`${at(place)}: the table needs a column named ${missing.join(", ")}`);
    } else if (!columns || (!lines[index - 1].trim() && !isLikeRow(line))) {
      if (isLikeRow(line)) throw new Error(`${at(place)}: the row has no header and |---| above it`);
      columns = undefined;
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
