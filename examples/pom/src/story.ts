// What the writer's files say: the bible's entries, the outline's chapters and the files that hold them.

import path from "node:path";
import { exists, filesIn, isMarkdown, readText } from "./files";
import { BIBLE, OUTLINE } from "./layout";
import { at, fieldOf, type Located, listIn, type Section, sectionsOf, visibleLines } from "./markdown";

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

/** An entry is a `##` section. A file in a subfolder is one entry, named by its `#` heading or its own name. */
function entriesIn(root: string, file: string): Entry[] {
  const text = readText(root, file);
  const sections = sectionsOf(file, text);
  const title = sections.find(({ level }) => level === 1)?.title ?? path.parse(file).name;
  const whole = { file, line: 1, level: 1, title, body: visibleLines(text).filter((line) => !line.startsWith("# ")) };
  const tops = path.posix.dirname(file) === BIBLE ? grouped(sections, ({ level }) => level === 2) : [whole];
  return tops.map(({ line, title, body }) => ({
    file,
    line,
    name: title,
    aliases: listIn(fieldOf(body, "aliases", "alias")),
    born: fieldOf(body, "born"),
    died: fieldOf(body, "died"),
    body,
  }));
}

export const readBible = (root: string): Entry[] => bibleFiles(root).flatMap((file) => entriesIn(root, file));

const CHAPTER_HEADING = /^(?:(?:chapter|ch\.?)\s*(\d+)\b|(\d+)\s*(?:[.:)]|[–—-]|$))[\s.:–—-]*(.*)$/i;

export function readOutline(root: string): Chapter[] {
  if (!exists(root, OUTLINE)) return [];
  const sections = sectionsOf(OUTLINE, readText(root, OUTLINE));
  const isChapter = ({ title }: Section): boolean => CHAPTER_HEADING.test(title);
  const unnumbered = sections.find(
    (it) => !isChapter(it) && /^(chapter\s+\S+\s*([.:–—-]|$)|prologue|epilogue)/i.test(it.title) && it.level > 1,
  );
  if (unnumbered)
    throw new Error(`${at(unnumbered)}: give "${unnumbered.title}" a number in digits, as in "## 0. Prologue"`);
  // Numbered headings below a chapter are its scenes, and those above it are parts.
  const named = sections.find((it) => isChapter(it) && /^ch/i.test(it.title));
  const level = (named ?? sections.find(isChapter))?.level;
  return grouped(sections, (it) => it.level === level && isChapter(it)).map(({ file, line, title, body }) => {
    const [, afterWord, bare, rest] = CHAPTER_HEADING.exec(title) ?? [];
    return { file, line, number: Number(afterWord ?? bare), title: rest, body };
  });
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
