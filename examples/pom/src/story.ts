// What the writer's files say: the bible's entries, the outline's chapters and the files that hold them.

import path from "node:path";
import { exists, filesIn, isMarkdown, readText } from "./files";
import { BIBLE, OUTLINE } from "./layout";
import { at, fieldOf, type Located, listIn, type Section, sectionsOf, visibleLines, withoutRemark } from "./markdown";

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
const GENERAL = /^(notes?|overview|summary|history|rules|background|relationships|timeline|open questions)$/i;

/** The `##` sections. One that has only `###` sections under it, such as "Main cast", stands for those. */
function entrySections(sections: Section[]): Section[] {
  const tops = new Set<Section>();
  const byTitle = Map.groupBy(sections, ({ title }) => title);
  let isInGroup = false;
  for (const [index, section] of sections.entries()) {
    const first = sections[index + 1];
    // A person's first subsection is "Appearance" or the like, which others have too.
    const hasMembers = first?.level === 3 && byTitle.get(first.title)?.length === 1;
    if (section.level <= 2) isInGroup = hasMembers && !section.body.join("").trim();
    if (section.level === 2 || (section.level === 3 && isInGroup)) tops.add(section);
  }
  return grouped(sections, (section) => tops.has(section)).filter(({ title }) => !GENERAL.test(title));
}

/** A file in a subfolder is one entry, named by its `#` heading or its own name. */
function entriesIn(root: string, file: string): Entry[] {
  const text = readText(root, file);
  const sections = sectionsOf(file, text);
  const title = sections.find(({ level }) => level === 1)?.title ?? path.parse(file).name;
  const whole = { file, line: 1, level: 1, title, body: visibleLines(text).filter((line) => !line.startsWith("# ")) };
  const tops = path.posix.dirname(file) === BIBLE ? entrySections(sections) : [whole];
  return tops.map(({ line, title, body }) => ({
    file,
    line,
    name: withoutRemark(title),
    aliases: listIn(fieldOf(body, "aliases", "alias")).filter((alias) => !/^(none|n\/a|[–—-])\.?$/i.test(alias)),
    born: fieldOf(body, "born"),
    died: fieldOf(body, "died"),
    body,
  }));
}

export const readBible = (root: string): Entry[] => bibleFiles(root).flatMap((file) => entriesIn(root, file));

const CHAPTER_HEADING = /^(?:(?:chapter|ch\.?)\s*(\d+)\b|(\d+)\s*(?:[.:)]|[–—-]|$))[\s.:–—-]*(.*)$/i;

const UNNUMBERED =
  /^(prologue|epilogue|chapter ([ivxlc]+|(one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|\w+ty)(-\w+)?))\s*([.:–—-]|$)/i;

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
  return grouped(sections, (it) => it.level === level && CHAPTER_HEADING.test(it.title)).map(
    ({ file, line, title, body }) => {
      const [, afterWord, bare, rest] = CHAPTER_HEADING.exec(title) ?? [];
      return { file, line, number: Number(afterWord ?? bare), title: rest, body };
    },
  );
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
