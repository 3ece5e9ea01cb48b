// The outline, and the plans and chapters that must answer to it.

import { exists, filesIn, isMarkdown, readText } from "../files";
import { CHAPTERS, OUTLINE, PLANS } from "../layout";
import { at, countWords, visibleLines } from "../markdown";
import { chapterFiles, chapterNumberOf, readOutline } from "../outline";
import { type Examine, type Finding, fail } from "./finding";

const PLACEHOLDERS = [
  /\b(?:TODO|TBD|FIXME|TK(?:TK)*)\b|[Ll]orem ipsum/,
  /\[(?:insert|expand|to be written|continued?)\b[^\]]{0,80}\](?![([])/,
  /\[[^[\]]{0,80}\b(?:goes here|(?:insert|write|add) [^[\]]{1,80} here|to be written|placeholder|(?:scene|chapter|story) continues|rest of (?:the )?(?:scene|chapter))\b[^[\]]{0,80}\]/i,
];

export const checkOutline: Examine = ({ root, isDue }) => {
  if (!isDue && !exists(root, OUTLINE)) return undefined;
  const chapters = readOutline(root);
  if (!chapters.length) return [fail(`${OUTLINE} has no chapters. Give each a heading such as "## 1. The storm"`)];
  return chapters.flatMap((chapter, index) => {
    const findings: Finding[] = [];
    const expected = index ? chapters[index - 1].number + 1 : Math.min(chapter.number, 1);
    if (chapter.number !== expected)
      findings.push(fail(`${at(chapter)}: chapter ${chapter.number} stands where ${expected} should`));
    if (!chapter.body.join("").trim()) findings.push(fail(`${at(chapter)}: chapter ${chapter.number} has no summary`));
    return findings;
  });
};

function checkText(root: string, file: string): Finding[] {
  const text = readText(root, file);
  if (!countWords(text)) return [fail(`${file} has no text`)];
  return visibleLines(text).flatMap((line, index) => {
    const placeholder = PLACEHOLDERS.map((pattern) => pattern.exec(line)?.[0]).find(Boolean);
    return placeholder ? [fail(`${file}:${index + 1}: "${placeholder}" stands in for text that is not written`)] : [];
  });
}

/** `folder` must have one file for each chapter of the outline, and nothing else. */
function checkFolder(folder: string): Examine {
  return ({ root, isDue }) => {
    const all = filesIn(root, folder);
    if (!isDue && !all.length) return undefined;
    const strays = all.filter((file) => !isMarkdown(file) || chapterNumberOf(file) === undefined);
    const findings = strays.map((file) =>
      fail(`${file} is no chapter: those are Markdown files with a number, such as 01-storm.md`),
    );
    const unclaimed = Map.groupBy(chapterFiles(root, folder), ({ number }) => number);
    for (const { number, title } of readOutline(root)) {
      const files = unclaimed.get(number)?.map(({ file }) => file) ?? [];
      unclaimed.delete(number);
      if (!files.length)
        findings.push(fail(`Chapter ${number} of the outline${title && ` (${title})`} is missing from ${folder}`));
      if (files.length > 1) findings.push(fail(`Chapter ${number} has several files: ${files.join(", ")}`));
      findings.push(...files.flatMap((file) => checkText(root, file)));
    }
    const extras = [...unclaimed.values()].flat();
    return [
      ...findings,
      ...extras.map(({ file, number }) => fail(`${file} is chapter ${number}, which the outline lacks`)),
    ];
  };
}

export const checkPlans = checkFolder(PLANS);
export const checkManuscript = checkFolder(CHAPTERS);
