// The entries of the story bible, in the layouts that writers give them.

import path from "node:path";
import { filesIn, isMarkdown, readText } from "./files";
import { BIBLE } from "./layout";
import {
  fieldOf,
  frontMatterOf,
  grouped,
  type Located,
  listIn,
  type Section,
  sectionsOf,
  visibleLines,
  withoutRemark,
} from "./markdown";

/** A person, place, object or rule of the bible. */
export interface Entry extends Located {
  name: string;
  aliases: string[];
  born?: string;
  died?: string;
  body: string[];
}

export const bibleFiles = (root: string): string[] => filesIn(root, BIBLE).filter(isMarkdown);

/** Headings that any file may have, and that name nothing. */
const GENERAL =
  /^(notes?|overview|summary|history|rules|background|relationships|timeline|open questions|(key |quick |basic )?(facts|details|info)|basics|profile|appearance|description|biography|personality|dates)$/i;

const BORN = ["born", "birth", "date of birth"];
const DIED = ["died", "death", "date of death"];
const ALIASES = ["aliases", "alias", "also known as"];
const FIELDS = [BORN, DIED, ALIASES];
const LABEL = String.raw`\W{0,3}(?:${FIELDS.flat().join("|")})\W{0,3}:`;
const FIRST_FIELD = new RegExp(String.raw`^[\s>*+-]*${LABEL}`, "i");
const NEXT_FIELD = new RegExp(`[,;.] (?=${LABEL})`, "i");

/** "Born: 1810, Died: 1889" is two fields. In "Mother: Ilse, died: 1880" the death is another's. */
const fieldLines = (lines: string[]): string[] =>
  lines.flatMap((line) => (FIRST_FIELD.test(line) ? line.split(NEXT_FIELD) : line));

const has = (lines: string[], field: string[]): boolean => fieldOf(fieldLines(lines), ...field) !== undefined;
const hasFields = ({ body }: Section): boolean => FIELDS.some((field) => has(body, field));
const hasDates = (lines: string[]): boolean => [BORN, DIED].some((field) => /\d/.test(fieldOf(lines, ...field) ?? ""));

/** The sections under the one at `index`. */
function under(sections: Section[], index: number): Section[] {
  let end = index + 1;
  while (sections[end]?.level > sections[index].level) end++;
  return sections.slice(index + 1, end);
}

/** The `##` sections. One that has only `###` sections under it, such as "Main cast", stands for those. */
function entrySections(sections: Section[]): Section[] {
  const byTitle = Map.groupBy(sections, ({ title }) => title);
  const tops = sections.flatMap((section, index) => {
    if (section.level !== 2) return [];
    const inner = under(sections, index).filter(({ level }) => level === 3);
    const members = inner.filter(({ title }) => !GENERAL.test(title));
    // A person's subsections are "Facts", or "Habits" and the like, which others have too.
    const isPerson =
      inner.some((it) => GENERAL.test(it.title) && hasFields(it)) || byTitle.get(members[0]?.title)?.length !== 1;
    return isPerson || section.body.join("").trim() ? section : [section, ...inner];
  });
  const isTop = new Set(tops);
  const entries = grouped(sections, (section) => isTop.has(section));
  return entries.filter(({ title, body }) => !GENERAL.test(title) && body.join("").trim());
}

/** Whether a file in a subfolder, which is otherwise one entry, has a `##` section for each of several. */
function isAboutSeveral(seconds: Section[], hasTitle: boolean): boolean {
  if (!hasTitle) return seconds.filter(hasFields).length > 1;
  return FIELDS.some((field) => seconds.filter(({ body }) => has(body, field)).length > 1);
}

/** The parts of a file that are entries. A whole file is named by its `#` heading or its own name. */
function partsOf(file: string, text: string): Section[] {
  const sections = sectionsOf(file, text);
  const firsts = sections.filter(({ level }) => level === 1);
  const isInSubfolder = path.posix.dirname(file) !== BIBLE;
  // With dates, a `#` heading is a person's. Without, it may be a group's, such as "Places".
  const people = new Set(firsts.filter(({ body }) => hasDates(body)));
  if (people.size > 1 || (people.size && firsts.length > 1 && !isInSubfolder)) {
    const theirs = new Set(sections.flatMap((it, index) => (people.has(it) ? under(sections, index) : [])));
    return [...grouped(sections, (it) => people.has(it)), ...entrySections(sections.filter((it) => !theirs.has(it)))];
  }
  const seconds = entrySections(sections);
  const lines = visibleLines(text);
  const opening = [
    ...frontMatterOf(text).split("\n"),
    ...lines.slice(0, sections.find(({ level }) => level > 1)?.line),
  ];
  const isOne = isInSubfolder
    ? !isAboutSeveral(seconds, firsts.length > 0)
    : hasDates(opening) && !seconds.some(hasFields);
  if (!isOne) return seconds;
  const title = firsts[0]?.title ?? path.parse(file).name;
  return [{ file, line: 1, level: 1, title, body: lines.filter((line) => !line.startsWith("# ")) }];
}

function entriesIn(root: string, file: string): Entry[] {
  const text = readText(root, file);
  const parts = partsOf(file, text);
  // Obsidian's properties describe the whole file.
  const properties = parts.length === 1 ? frontMatterOf(text).split("\n") : [];
  return parts.map(({ line, title, body }) => {
    const lines = fieldLines([...body, ...properties]);
    return {
      file,
      line,
      name: withoutRemark(title),
      aliases: listIn(fieldOf(lines, ...ALIASES)).filter((alias) => !/^(none|n\/a|[–—-])\.?$/i.test(alias)),
      born: fieldOf(lines, ...BORN),
      died: fieldOf(lines, ...DIED),
      body,
    };
  });
}

export const readBible = (root: string): Entry[] => bibleFiles(root).flatMap((file) => entriesIn(root, file));
