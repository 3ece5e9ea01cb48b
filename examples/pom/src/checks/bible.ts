// The bible's own consistency.

import { filesIn, isMarkdown } from "../files";
import { BIBLE } from "../layout";
import { at, keyOf } from "../markdown";
import { type Entry, readBible } from "../story";
import { type Examine, fail, warn } from "./finding";

export const checkBible: Examine = ({ root, isDue }) => {
  const files = filesIn(root, BIBLE);
  if (!isDue && !files.length) return undefined;
  const entries = readBible(root);
  const findings = files
    .filter((file) => !isMarkdown(file))
    .map((file) => warn(`${file} is not Markdown, so it is not read`));
  if (!entries.length) findings.push(fail(`${BIBLE} has no entries. Give each a heading such as "## Mara Voss"`));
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
