// What the writer's files say: the bible's entries, the outline's chapters and the files that hold them.

import path from "node:path";
import { exists, filesIn, isMarkdown, readText } from "./files";
import { BIBLE, OUTLINE } from "./layout";
import {
  at,
  fieldOf,
  frontMatterOf,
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

export interface Chapter extends Located {
  number: number;
  title: string;
  body: string[];
}

export const bibleFiles = (root: string): string[] => filesIn(root, BIBLE).filter(isMarkdown);

/** Joins each section that `isTop` refuses to the one before it, unless it is at a higher level. */
function grouped(sections: Section[], isTop: (section: Section) => boolean): Section[] {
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

/** Headings that any file may have, and that name nothing. */
const GENERAL =
  /^(notes?|overview|summary|history|rules|background|relationships|timeline|open questions|(key |quick |basic )?(facts|details|info)|basics|profile|appearance|description|biography|personality|dates)$/i;

const BORN = ["born", "birth", "date of birth"];
const DIED = ["died", "death", "date of death"];
const ALIASES = ["aliases", "alias", "also known as"];
const hasFields = (lines: string[]): boolean => fieldOf(lines, ...BORN, ...DIED, ...ALIASES) !== undefined;

/** The `##` sections. One that has only `###` sections under it, such as "Main cast", stands for those. */
function entrySections(sections: Section[]): Section[] {
  const tops = new Set<Section>();
  const byTitle = Map.groupBy(sections, ({ title }) => title);
  let isInGroup = false;
  for (const [index, section] of sections.entries()) {
    const first = sections[index + 1];
    // A person's first subsection is "Appearance" or the like, which others have too.
    const hasMembers = first?.level === 3 && !GENERAL.test(first.title) && byTitle.get(first.title)?.length === 1;
    if (section.level <= 2) isInGroup = hasMembers && !section.body.join("").trim();
    if (section.level === 2 || (section.level === 3 && isInGroup)) tops.add(section);
  }
  const entries = grouped(sections, (section) => tops.has(section));
  return entries.filter(({ title, body }) => !GENERAL.test(title) && body.join("").trim());
}

/** The parts of a file that are entries. A file in a subfolder is one, named by its `#` heading or its own name. */
function partsOf(file: string, text: string): Section[] {
  const sections = sectionsOf(file, text);
  const firsts = sections.filter(({ level }) => level === 1);
  const seconds = entrySections(sections);
  const isInSubfolder = path.posix.dirname(file) !== BIBLE;
  if (firsts.length > 1) {
    // A `#` heading is a person's or a group's, as in "# Mara Voss" or "# Places".
    const people = grouped(sections, (it) => it.level === 1 && (!seconds.length || hasFields(it.body)));
    const isOfPerson = ({ line }: Section): boolean =>
      people.some((it) => it.line < line && line <= it.line + it.body.length);
    return [...people, ...seconds.filter((section) => !isOfPerson(section))];
  }
  const lines = visibleLines(text);
  const opening = lines.slice(0, sections.find(({ level }) => level > 1)?.line);
  const isAboutOne = hasFields([...frontMatterOf(text).split("\n"), ...opening]);
  const isAboutSeveral = seconds.filter(({ body }) => hasFields(body)).length > 1;
  if (isAboutSeveral || !(isInSubfolder || isAboutOne)) return seconds;
  const title = firsts[0]?.title ?? path.parse(file).name;
  return [{ file, line: 1, level: 1, title, body: lines.filter((line) => !line.startsWith("# ")) }];
}

function entriesIn(root: string, file: string): Entry[] {
  const text = readText(root, file);
  const parts = partsOf(file, text);
  // Obsidian's properties describe the whole file.
  const properties = parts.length === 1 ? frontMatterOf(text).split("\n") : [];
  return parts.map(({ line, title, body }) => {
    const lines = [...body, ...properties];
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

const CHAPTER_HEADING = /^(?:(?:chapter|ch\.?)\s*\d+\b|\d+\s*(?:[.:)–—-]|$)|\d{1,3}\s)[\s.:–—-]*/i;

const IN_WORDS =
  "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(thir|four|fif|six|seven|eigh|nine)teen|(twen|thir|for|fif|six|seven|eigh|nine)ty";
const UNNUMBERED = new RegExp(String.raw`^((prologue|epilogue|chapter ([ivxl]+|${IN_WORDS}))\b|[ivxl]+\. )`, "i");

const numberOf = ({ title }: Section): number => (CHAPTER_HEADING.test(title) ? Number(/\d+/.exec(title)?.[0]) : NaN);

/** A heading with the number of the next chapter, at the wrong level. A scene or a part would follow one of its kind. */
function misplaced(sections: Section[], level: number): Section | undefined {
  const numbers = new Set(sections.filter((it) => it.level === level).map(numberOf));
  const latest = new Map<number, number>();
  for (const section of sections.filter(({ title }) => CHAPTER_HEADING.test(title))) {
    const number = numberOf(section);
    const isNext = number - 1 === latest.get(level) && !numbers.has(number);
    if (isNext && number - 1 !== latest.get(section.level)) return section;
    latest.set(section.level, number);
  }
  return undefined;
}

/** Numbered headings at other levels are parts, scenes or notes. */
function chapterLevel(sections: Section[]): number {
  const numbered = sections.filter(({ title }) => CHAPTER_HEADING.test(title));
  const called = numbered.filter(({ title }) => /^(chapter|ch\.?)\s*1\b/i.test(title));
  const isDocumented = numbered.some(({ level }) => level === 2);
  const hasSecond = (level: number): boolean =>
    numbered.some((it) => it.level === level && /^(chapter|ch\.?)\s*2\b/i.test(it.title));
  return called.find(({ level }) => hasSecond(level))?.level ?? (isDocumented ? 2 : (numbered[0]?.level ?? 2));
}

export function readOutline(root: string): Chapter[] {
  if (!exists(root, OUTLINE)) return [];
  const sections = sectionsOf(OUTLINE, readText(root, OUTLINE));
  const level = chapterLevel(sections);
  const unnumbered = sections.find((it) => it.level === level && UNNUMBERED.test(it.title));
  if (unnumbered)
    throw new Error(`${at(unnumbered)}: give "${unnumbered.title}" a number in digits, as in "## 0. Prologue"`);
  const stray = misplaced(sections, level);
  if (stray) throw new Error(`${at(stray)}: begin "${stray.title}" with ${"#".repeat(level)}, like the other chapters`);
  const chapters = grouped(sections, (it) => it.level === level && CHAPTER_HEADING.test(it.title));
  return chapters.map((it) => ({ ...it, number: numberOf(it), title: it.title.replace(CHAPTER_HEADING, "") }));
}

/** The first number in a file's name is its chapter's. */
export function chapterNumberOf(file: string): number | undefined {
  const digits = /\d+/.exec(path.posix.basename(file));
  return digits ? Number(digits[0]) : undefined;
}

/** The chapters' files in `folder`, in the order of their numbers. */
export function chapterFiles(root: string, folder: string): { number: number; file: string }[] {
  const files = filesIn(root, folder).filter(isMarkdown);
  const numbered = files.map((file) => ({ number: chapterNumberOf(file) ?? -1, file }));
  return numbered.filter(({ number }) => number >= 0).sort((a, b) => a.number - b.number);
}
