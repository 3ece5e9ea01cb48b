// The outline's chapters, and the files that hold them.

import path from "node:path";
import { exists, filesIn, isMarkdown, readText } from "./files";
import { OUTLINE } from "./layout";
import { at, grouped, type Located, type Section, sectionsOf } from "./markdown";

export interface Chapter extends Located {
  number: number;
  title: string;
  body: string[];
}

const CHAPTER_HEADING = /^(?:(?:chapter|ch\.?)\s*\d+\b|\d+\s*(?:[.:)–—-]|$))[\s.:–—-]*/i;

const IN_WORDS =
  "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(thir|four|fif|six|seven|eigh|nine)teen|(twen|thir|for|fif|six|seven|eigh|nine)ty";
const UNNUMBERED = new RegExp(String.raw`^((prologue|epilogue)\s*([.:–—-]|$)|chapter ([ivxl]+|${IN_WORDS})\b)`, "i");
const ROMAN = /^[IVXL]+\. /;

const numberOf = ({ title }: Section): number => Number(/\d+/.exec(title)?.[0]);

/** A heading that would be the next chapter, but for its level or its form. A scene or a part follows one of its kind. */
function misplaced(sections: Section[], level: number): Section | undefined {
  const chapters = sections.filter((it) => it.level === level && CHAPTER_HEADING.test(it.title));
  const numbers = new Set(chapters.map(numberOf));
  const lastLine = chapters.at(-1)?.line ?? Number.POSITIVE_INFINITY;
  const latest = new Map<number, number>();
  return sections.find((section) => {
    const isAtLevel = section.level === level;
    if (isAtLevel && section.line > lastLine && ROMAN.test(section.title)) return true;
    const isNumbered = CHAPTER_HEADING.test(section.title);
    if (!isNumbered && !(isAtLevel && /^\d+ /.test(section.title))) return false;
    const number = numberOf(section);
    const isNext = number - 1 === latest.get(level) && !numbers.has(number);
    const followsItsKind = !isAtLevel && number - 1 === latest.get(section.level);
    if (isNumbered) latest.set(section.level, number);
    return isNext && !followsItsKind;
  });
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
  if (stray)
    throw new Error(`${at(stray)}: write "${stray.title}" like the other chapters, as "${"#".repeat(level)} 1. Title"`);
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
