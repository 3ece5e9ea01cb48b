// The bible's own consistency.

import { bibleFiles, type Entry, readBible } from "../bible";
import { filesIn, isMarkdown, readText } from "../files";
import { BIBLE } from "../layout";
import { at, isRule, keyOf, visibleLines } from "../markdown";
import { type Examine, type Finding, fail, warn } from "./finding";

/** Of a table with a row for each person. */
const isHeader = (line: string): boolean =>
  !/\d/.test(line) && line.split("|").some((cell) => ["born", "died"].includes(keyOf(cell)));

function tablesOfLives(root: string, file: string): Finding[] {
  const lines = visibleLines(readText(root, file));
  const index = lines.findIndex((line, row) => isRule(lines[row + 1]) && isHeader(line));
  if (index < 0) return [];
  return [warn(`${at({ file, line: index + 1 })}: the table's dates are not checked. Give each person a heading`)];
}

export const checkBible: Examine = ({ root, isDue }) => {
  const files = filesIn(root, BIBLE);
  if (!isDue && !files.length) return undefined;
  const entries = readBible(root);
  const findings = files
    .filter((file) => !isMarkdown(file))
    .map((file) => warn(`${file} is not Markdown, so it is not read`));
  if (!entries.length)
    findings.push(fail(`${BIBLE} has no entries. Give each a heading such as "## Mara Voss", and a text`));
  findings.push(...bibleFiles(root).flatMap((file) => tablesOfLives(root, file)));
  const owners = new Map<string, Entry>();
  for (const entry of entries) {
    for (const name of [entry.name, ...entry.aliases]) {
      const owner = owners.get(keyOf(name)) ?? entry;
      if (owner !== entry) findings.push(fail(`${at(entry)}: ${name} already names the entry at ${at(owner)}`));
      owners.set(keyOf(name), owner);
    }
  }
  return findings;
};
