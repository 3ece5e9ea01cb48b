// Names in the story that the bible does not have.
//
// A capital in mid-sentence marks a name. At the start of a sentence it says nothing, so there a word counts only by
// what follows it. A word that the story also has in lower case may be no name, and gets a warning.

import { bibleFiles, readBible } from "../bible";
import { exists, readText } from "../files";
import { BRIEF, CHAPTERS, GLOSSARY, OUTLINE, PLANS } from "../layout";
import { at, fieldOf, isHeading, isRule, type Located, plain, visibleLines } from "../markdown";
import { chapterFiles } from "../outline";
import { ABBREVIATIONS, COMMON, PAST, SPEECH, THINGS } from "./english";
import { type Examine, type Finding, fail, warn } from "./finding";

const WORD = /\p{L}[\p{L}\p{M}]*(?:['’]\p{L}[\p{L}\p{M}]*)*/gu;
const CAPITALISED = /^\p{Lu}.*\p{Ll}/u;
const PAIR = /(?<!\p{L})(\p{Lu}\p{L}+) (?=(\p{Lu}\p{L}+))/gu;
const ENDING = /'(s|d|ll|ve|re|m|t)$/;
/** "Gulls", and not "Jonas". */
const PLURAL = /([^aious]|ie)s$/;
/** French and Italian join these to a name, as in d'Anna. */
const ELISION = /^(?:[dl]|qu)['’](?=\p{Lu})/iu;

const TITLE_CASE = /(^|[:|] |- )\p{Lu}\p{Ll}+(,? (of|the|and|in|to|is|\p{Lu}\p{Ll}+))+\.? ?($|[|:(–—])/u;
/** Marks that may stand before a name in mid-sentence, but also before a new sentence or a title. */
const DOUBTFUL_GAP = /^( ?[–—] ?|-| [("“‘'])$/;
/** A shorter line is verse or a note, after which the next may begin with a capital. */
const WRAPPED_LINE = 55;

interface Sighting extends Located {
  word: string;
  /** Whether it has stood where only a name can. */
  isSure: boolean;
  /** Whether it has stood where a name might. */
  isLikely: boolean;
  count: number;
}

export const stemOf = (word: string): string => word.toLowerCase().replaceAll("’", "'").replace(ENDING, "");

/** Whether one letter was added, dropped or changed. */
function isOneLetterOff(first: string, second: string): boolean {
  if (Math.abs(first.length - second.length) > 1) return false;
  let same = 0;
  while (same < first.length && first[same] === second[same]) same++;
  const rest = Math.max(first.length, second.length) - same - 1;
  return first.slice(first.length - rest) === second.slice(second.length - rest);
}

/** The capitalised words of the bible, by their stems. */
export function knownNames(root: string): Map<string, string> {
  const text = bibleFiles(root)
    .map((file) => `${file} ${readText(root, file)}`)
    .join("\n");
  const words = (text.match(WORD) ?? []).map((word) => word.replace(ELISION, ""));
  return new Map(
    words.filter((word) => /^\p{Lu}/u.test(word)).map((word) => [stemOf(word), word.replace(/['’]s$/, "")]),
  );
}

/** What a story's texts say of each capitalised word. */
class Census {
  readonly sightings = new Map<string, Sighting>();
  readonly lowerCase = new Set<string>();

  readFile(file: string, text: string): void {
    const lines = visibleLines(text);
    let isContinued = false;
    for (const [index, line] of lines.entries()) {
      // The capitals of a heading, a line or label in bold and a table's header mark no names.
      const isTitle = isHeading(line) || /^\*\*[^*]+\*\*\s*$/.test(line) || isRule(lines[index + 1]);
      const prose = isTitle ? "" : plain(line.replace(/\*\*[^*]+(:\*\*|\*\*:)/g, ":").replace(/^\s*\* /, "- "));
      this.#readLine(prose, { file, line: index + 1 }, isContinued && !/^\p{L}+:/u.test(prose));
      isContinued = prose.length > WRAPPED_LINE && /[\p{Ll},]$/u.test(prose);
    }
  }

  /** `isContinued` says that the line before stopped in mid-sentence, as in text that is wrapped by hand. */
  #readLine(line: string, place: Located, isContinued: boolean): void {
    // Outlines and plans name their beats in Title Case.
    const hasTitleCase = !place.file.startsWith(CHAPTERS) && TITLE_CASE.test(line);
    const matches = [...line.matchAll(WORD)];
    for (const [index, match] of matches.entries()) {
      const word = match[0].replace(ELISION, "");
      const stem = stemOf(word);
      if (/^\p{Ll}/u.test(word)) this.lowerCase.add(stem);
      if (!CAPITALISED.test(word)) continue;
      const before = matches[index - 1];
      const gap = before ? line.slice(before.index + before[0].length, match.index) : "";
      const isAfterTitle = gap === ". " && ABBREVIATIONS.has(before[0].toLowerCase());
      const isInSentence = /^[,;]? $/.test(gap) || isAfterTitle || (isContinued && match.index === 0);
      const after = matches[index + 1];
      const next = after?.index === match.index + match[0].length + 1 ? after[0] : "";

      const sighting = this.sightings.get(stem) ?? { ...place, word, isSure: false, isLikely: false, count: 0 };
      if (!sighting.isSure && !hasTitleCase && (isInSentence || SPEECH.has(next)))
        Object.assign(sighting, place, { word, isSure: true });
      const isSubject = next.endsWith("ed") || PAST.has(next) || /['’]s$/.test(word);
      sighting.isLikely ||= isSubject || isInSentence || DOUBTFUL_GAP.test(gap);
      sighting.count++;
      this.sightings.set(stem, sighting);
    }
  }
}

function judge(stem: string, sighting: Sighting, isAlsoLowerCase: boolean, known: Map<string, string>): Finding[] {
  if (isAlsoLowerCase && !sighting.isSure) return [];
  const near =
    stem.length > 3 ? [...known.keys()].find((name) => !COMMON.has(name) && isOneLetterOff(stem, name)) : undefined;
  const word = sighting.word.replace(/['’]s$/, "");
  const times = sighting.count > 1 ? ` (${sighting.count} times)` : "";
  const remedy = near ? `Is it ${known.get(near)}?` : `Give it an entry, list it in ${GLOSSARY}, or change it`;
  if (sighting.isSure && !isAlsoLowerCase)
    return [fail(`${at(sighting)}: ${word}${times} is not in the story bible. ${remedy}`)];
  const isSlip = near?.[0] === stem[0] && sighting.count > 1;
  const isThing = THINGS.has(stem) || PLURAL.test(stem);
  if (!sighting.isSure && !isSlip && (!sighting.isLikely || isThing)) return [];
  return [warn(`${at(sighting)}: ${word}${times} may be a name that is not in the story bible. ${remedy}`)];
}

/** One person's first name with another's surname, which the bible never joins. */
function mixedNames(root: string, texts: [string, string][]): Finding[] {
  const names = readBible(root).map(({ name }) => name.split(" ").filter((word) => !COMMON.has(word.toLowerCase())));
  const firsts = new Set(names.filter((name) => name.length > 1).map((name) => name[0]));
  const lasts = new Set(names.filter((name) => name.length > 1).map((name) => name.at(-1)));
  const pairsIn = (text: string): RegExpExecArray[] =>
    [...text.matchAll(PAIR)].filter(([, first, last]) => firsts.has(first) && lasts.has(last));
  const nameOf = ([, first, last]: RegExpExecArray): string => `${first} ${last}`;
  const seen = new Set(bibleFiles(root).flatMap((file) => pairsIn(readText(root, file)).map(nameOf)));
  for (const name of names) seen.add(`${name[0]} ${name.at(-1)}`);
  const findings: Finding[] = [];
  for (const [file, text] of texts) {
    for (const [index, line] of visibleLines(text).entries()) {
      for (const name of pairsIn(line).map(nameOf)) {
        if (!seen.has(name)) findings.push(warn(`${file}:${index + 1}: ${name} joins the names of two entries`));
        seen.add(name);
      }
    }
  }
  return findings;
}

export const checkNames: Examine = ({ root }) => {
  const chapters = [...chapterFiles(root, PLANS), ...chapterFiles(root, CHAPTERS)].map(({ file }) => file);
  const files = [OUTLINE, ...chapters].filter((file) => exists(root, file));
  if (!files.length) return undefined;
  const language = exists(root, BRIEF) ? fieldOf(visibleLines(readText(root, BRIEF)), "language") : undefined;
  if (/^(german|deutsch|de)\b/i.test(language ?? ""))
    return [warn("Names are not checked: German gives every noun a capital")];

  const census = new Census();
  const texts = files.map((file): [string, string] => [file, readText(root, file)]);
  for (const [file, text] of texts) census.readFile(file, text);
  if (!census.lowerCase.size)
    return [warn("Names are not checked: the text has no capitals and small letters to tell them by")];
  const known = knownNames(root);
  const isKnown = (stem: string): boolean =>
    [stem, stem.replace(/s$/, ""), stem.replace(/es$/, "")].some((it) => known.has(it) || COMMON.has(it));
  const unknown = [...census.sightings].filter(([stem]) => !isKnown(stem));
  const findings = unknown.flatMap(([stem, sighting]) => judge(stem, sighting, census.lowerCase.has(stem), known));
  return [...findings, ...mixedNames(root, texts)];
};
