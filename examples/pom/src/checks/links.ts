// The vault's links, resolved as Obsidian does.

import path from "node:path";
import { exists, filesIn, readText } from "../files";
import { VAULT } from "../layout";
import { frontMatterOf, keyOf, sectionsOf, visibleLines } from "../markdown";
import { notesOf, ownership, sourceOf } from "../vault";
import { type Examine, type Finding, fail, warn } from "./finding";

const WIKI_LINK = /(?<!\\)\[\[([^[\]|]*?)\\?(?:\|[^[\]]*)?\]\]/g;
const MARKDOWN_LINK = /(?<!\\)\]\((?:<([^<>]*)>|((?:[^\s()]|\([^\s()]*\))+))(?:\s+"[^"]*")?\)/g;
const REFERENCE = /^ {0,3}\[(?!\^)[^[\]]+\]: +(?:<([^<>]*)>|(\S+))(?: +"[^"]*")? *$/g;
const isNote = (file: string): boolean => /\.md$/i.test(file);

/** Finds the files of a vault by any end of their paths, in any letter case. */
class Vault {
  readonly files: string[];
  #byEnding = new Map<string, string>();
  #anchors = new Map<string, Set<string>>();

  constructor(readonly root: string) {
    this.files = filesIn(root, VAULT);
    for (const file of this.files) {
      const parts = file.toLowerCase().split("/");
      for (const start of parts.keys()) {
        const ending = parts.slice(start).join("/");
        // The shortest path wins.
        const rival = this.#byEnding.get(ending);
        if (!rival || file.length < rival.length) this.#byEnding.set(ending, file);
      }
    }
  }

  #find(target: string, from: string): string | undefined {
    const nearby = path.posix.join(path.posix.dirname(from), target);
    const spellings = [nearby, target.replace(/^\//, "")].flatMap((it) => [it, `${it}.md`]);
    const inVault = spellings.map((it) => this.#byEnding.get(it.toLowerCase())).find(Boolean);
    return inVault ?? (!nearby.startsWith("..") && exists(this.root, nearby) ? nearby : undefined);
  }

  #anchorsOf(file: string): Set<string> {
    if (!this.#anchors.has(file)) {
      const text = readText(this.root, file);
      const names = [...sectionsOf(file, text).map(({ title }) => title), ...(text.match(/\^[\w-]+$/gm) ?? [])];
      this.#anchors.set(file, new Set(names.map(keyOf)));
    }
    return this.#anchors.get(file) ?? new Set();
  }

  /** What is wrong with a link in the note `from`, if anything. */
  faultOf(link: string, from: string): string | undefined {
    const [target, ...anchors] = link
      .normalize("NFC")
      .replaceAll("\u00a0", " ")
      .split("#")
      .map((part) => part.trim());
    const file = target ? this.#find(target, from) : from;
    if (!file) return "leads to no file of the project";
    const missing = isNote(file) && anchors.find((anchor) => anchor && !this.#anchorsOf(file).has(keyOf(anchor)));
    return missing ? `leads to no heading "${missing}" in ${file}` : undefined;
  }
}

function linksIn(line: string): string[] {
  const prose = line.replace(/`[^`]*`/g, "");
  const addresses = [...prose.matchAll(MARKDOWN_LINK), ...prose.matchAll(REFERENCE)].map(
    (match) => match[1] ?? match[2],
  );
  const local = addresses.filter((address) => !/^([a-z][\w+.-]*:|\/\/)/i.test(address));
  const decoded = local.map((address) =>
    address.replace(/(%[\da-f]{2})+/gi, (run) => Buffer.from(run.replaceAll("%", ""), "hex").toString()),
  );
  return [...[...prose.matchAll(WIKI_LINK)].map((match) => match[1]), ...decoded];
}

export const checkLinks: Examine = ({ root }) => {
  const vault = new Vault(root);
  if (!vault.files.length) return [fail("The vault is empty. Run /pom vault")];
  const findings: Finding[] = [];
  for (const file of vault.files.filter(isNote)) {
    const text = readText(root, file);
    const source = sourceOf(text);
    const remedy = source ? `. Mend it in ${source}` : "";
    // The properties of a writer's note may have links too.
    const properties = ownership(text) === "writer" ? frontMatterOf(text).split("\n") : [];
    for (const [index, line] of visibleLines(text).entries()) {
      for (const link of linksIn(line || (properties[index] ?? ""))) {
        const fault = vault.faultOf(link, file);
        if (fault) findings.push(fail(`${file}:${index + 1}: the link to ${link} ${fault}${remedy}`));
      }
    }
  }
  return findings;
};

export const checkNotes: Examine = (project) =>
  [...notesOf(project)].flatMap(([file, note]) => {
    const text = exists(project.root, file) ? readText(project.root, file) : undefined;
    if (text === note) return [];
    if (text === undefined || ownership(text) === "generated") return [warn(`${file} is out of date. Run /pom vault`)];
    return [warn(`${file} has your edits, so POM no longer updates it. Move them, and delete it`)];
  });
