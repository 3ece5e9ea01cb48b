// Signs that the chapters are there, and not yet written in full.

import { exists, readText } from "../files";
import { BRIEF, CHAPTERS } from "../layout";
import { countWords, fieldOf, proseOf, visibleLines } from "../markdown";
import { chapterFiles } from "../outline";
import { type Examine, type Finding, fail, warn } from "./finding";

interface Draft {
  file: string;
  text: string;
  words: number;
}

/** What a model says to its user, and not to the reader. */
const ASIDE =
  /^[\s*_([]*(?:word count\W+\d|approx(?:\.|imately) [\d,]+ words\W*$|let me know if you(?: would|['’]d) like (?:me to|(?:any )?(?:changes|revisions|adjustments)))/i;
const NUMBER = String.raw`(\d+(?:[,. ]\d{3})+|\d+(?:\.\d+)?) ?(k)?\+?`;
/** The first number of `60,000 words`, `2.5k words` or `60–80k words`. */
const LENGTH = new RegExp(`${NUMBER}(?: ?(?:[–-]|to|and) ?${NUMBER})?[ -]words?\\b`, "i");
const CEILING = /\b(up to|under|below|at most|max(imum)?|(less|fewer|no more) than)\b/i;
const LONGEST_LENGTH = 200;
/** Of the brief's length, below which the draft fails. */
const LEAST_SHARE = 3 / 4;
/** Of the median chapter, below which one may be a stub. */
const STUB_SHARE = 1 / 5;

function* checkEach(drafts: Draft[]): Generator<Finding> {
  const median = drafts.map(({ words }) => words).sort((a, b) => a - b)[drafts.length >> 1];
  const owners = new Map<string, string>();
  for (const { file, text, words } of drafts) {
    const aside = visibleLines(text).findIndex((line) => ASIDE.test(line));
    if (aside >= 0) yield fail(`${file}:${aside + 1}: the line is no part of the story. Take it out`);
    const prose = proseOf(text).trim();
    if (owners.has(prose)) yield fail(`${file} has the same text as ${owners.get(prose)}`);
    owners.set(prose, file);
    if (/(\s\p{Ll}+|,)$/u.test(prose.slice(-40))) yield warn(`${file} ends in mid-sentence`);
    if (words < median * STUB_SHARE) yield warn(`${file} has ${words} words, where a usual chapter has ${median}`);
  }
}

/** The fewest words that the brief asks for. */
function wantedWords(root: string): number {
  const lines = exists(root, BRIEF) ? visibleLines(readText(root, BRIEF)) : [];
  const asked = fieldOf(lines, "length", "target length", "word count")?.slice(0, LONGEST_LENGTH) ?? "";
  const match = LENGTH.exec(asked);
  if (!match || CEILING.test(asked.slice(0, match.index))) return 0;
  const [, digits, firstK, , secondK] = match;
  const number = Number(digits.replace(/[,. ](?=\d{3})/g, ""));
  return (firstK || secondK) && number < 1000 ? number * 1000 : number;
}

function* checkLength(root: string, drafts: Draft[]): Generator<Finding> {
  const wanted = wantedWords(root);
  const written = drafts.reduce((sum, { words }) => sum + words, 0);
  if (written < wanted * LEAST_SHARE)
    yield fail(
      `The chapters have ${written} words, and ${BRIEF} asks for ${wanted}. Write them in full, unless the writer changes that`,
    );
}

export const checkDraft: Examine = ({ root, isDue }) => {
  const all = chapterFiles(root, CHAPTERS).map(({ file }) => {
    const text = readText(root, file);
    return { file, text, words: countWords(text) };
  });
  const drafts = all.filter(({ words }) => words);
  if (!drafts.length) return undefined;
  return [...checkEach(drafts), ...(isDue ? checkLength(root, drafts) : [])];
};
