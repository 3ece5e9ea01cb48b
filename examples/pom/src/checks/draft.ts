// Signs that the chapters are there, and not yet written in full.

import { exists, readText } from "../files";
import { BRIEF, CHAPTERS } from "../layout";
import { countWords, fieldOf, proseOf, visibleLines } from "../markdown";
import { chapterFiles } from "../story";
import { type Examine, type Finding, fail, warn } from "./finding";

interface Draft {
  file: string;
  text: string;
  words: number;
}

/** What a model says to its user, and not to the reader. */
const ASIDE = /^[\s*_([]*(?:word count\b|approx(?:\.|imately) [\d,]+ words|let me know if you(?: would|['’]d) like)/i;
/** The first number of `60,000 words`, `60k words` or `60–80k words`. */
const LENGTH = /(\d+(?:[,. ]\d{3})*) ?(k)?(?: ?(?:[–-]|to) ?[\d,. ]+(k)?)?[ -]words?\b/i;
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
    if (/[\p{Ll},]$/u.test(prose.slice(-1))) yield warn(`${file} ends in mid-sentence`);
    if (words < median * STUB_SHARE) yield warn(`${file} has ${words} words, where a usual chapter has ${median}`);
  }
}

function* checkLength(root: string, drafts: Draft[]): Generator<Finding> {
  const asked = exists(root, BRIEF) ? fieldOf(visibleLines(readText(root, BRIEF)), "length") : undefined;
  const match = LENGTH.exec(asked ?? "");
  if (!match) return;
  const [, digits, firstK, secondK] = match;
  const number = Number(digits.replace(/\D/g, ""));
  const wanted = (firstK || secondK) && number < 1000 ? number * 1000 : number;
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
