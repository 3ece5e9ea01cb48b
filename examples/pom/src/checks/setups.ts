// The ledger of set-ups: each is planted in one chapter, and paid off in that or a later one.

import { exists, readText } from "../files";
import { CHAPTERS, SETUPS } from "../layout";
import { at, listIn, plain, proseOf, type Row, rowsOf } from "../markdown";
import { chapterFiles, readOutline } from "../outline";
import { checkColumns } from "./columns";
import { type Examine, type Finding, fail, warn } from "./finding";

const LONGEST_RANGE = 1000;

/** The numbers of a cell such as `3`, `Ch. 3`, `1–3` or `3, 7 (she finds it)`. */
export function chaptersIn(cell: string): number[] {
  const list = /^(?:(?:chapters?|ch\.?)?\s*\d+\b\s*(?:,|;|&|and|[–-])?\s*)+/i.exec(cell)?.[0] ?? "";
  return [...list.matchAll(/(\d+)(?:\s*[–-]\s*(\d+))?/g)].flatMap(([, first, last = first]) => {
    const length = Math.max(1, Math.min(Number(last) - Number(first) + 1, LONGEST_RANGE));
    return Array.from({ length }, (_, step) => Number(first) + step);
  });
}

const comparable = (text: string): string => plain(text).toLowerCase().replaceAll("’", "'");

/** Each part of the cue must be a word: "bell" is in "bells", and not in "belly". A hyphen makes no difference. */
function hasCue(text: string, cue: string): boolean {
  return listIn(comparable(cue).replace(/["“”]/g, "")).every((part) => {
    const letters = [...part.replaceAll("-", " ")].map((it) =>
      it === " " ? " ?" : it.replace(/[\\^$.*+?()[\]{}|/]/, "\\$&"),
    );
    // A script without letter case may have no spaces either.
    const start = /^\p{Ll}/u.test(part) ? String.raw`(?<!\p{Ll})` : "";
    const end = /[a-z]$/.test(part) ? String.raw`(?:e?[sdn]|\p{Ll}?(?:ed|ing))?(?!\p{Ll})` : "";
    return new RegExp(start + letters.join("-?") + end, "u").test(text);
  });
}

function checkRow(row: Row, outlined: Set<number>, texts: Map<number, string>): Finding[] {
  const { setup, planted, paidoff, cue = "" } = row.cells;
  const about = `${at(row)}: "${setup}"`;
  const plantings = chaptersIn(planted);
  const payoffs = chaptersIn(paidoff);
  const findings: Finding[] = [];
  if (!plantings.length) findings.push(fail(`${about} is planted in no chapter. Give the chapter's number`));
  if (/^open\b\W*\w/i.test(paidoff)) findings.push(warn(`${about} is left ${paidoff}`));
  else if (!payoffs.length) findings.push(fail(`${about} has no pay-off. Give its chapter, or "open:" and the reason`));
  else if (plantings.length && Math.min(...payoffs) < Math.min(...plantings))
    findings.push(fail(`${about} is paid off in chapter ${Math.min(...payoffs)}, before it is planted`));
  for (const number of new Set([...plantings, ...payoffs])) {
    if (!outlined.has(number)) findings.push(fail(`${about} names chapter ${number}, which the outline lacks`));
    else if (texts.has(number) && !hasCue(texts.get(number) ?? "", cue))
      findings.push(fail(`${about} is not in chapter ${number}: its cue "${cue}" does not occur there as a word`));
  }
  return findings;
}

export const checkSetups: Examine = ({ root, isDue }) => {
  const rows = exists(root, SETUPS) ? rowsOf(SETUPS, readText(root, SETUPS), ["Set-up", "Planted", "Paid off"]) : [];
  if (!rows.length) return isDue ? [fail(`${SETUPS} has no table row with Set-up, Planted and Paid off`)] : undefined;
  const outlined = new Set(readOutline(root).map(({ number }) => number));
  const drafted = chapterFiles(root, CHAPTERS);
  const texts = new Map(drafted.map(({ number, file }) => [number, comparable(proseOf(readText(root, file)))]));
  const findings = rows.flatMap((row) => checkRow(row, outlined, texts));
  return [...checkColumns(rows, ["Set-up", "Planted", "Paid off", "Cue"]), ...findings];
};
