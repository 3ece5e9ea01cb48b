// The prompt stack: the law, the mode's personality, then the fragments for the work at hand.

import fs from "node:fs";
import path from "node:path";
import { appendEvent, filesIn, isMarkdown, readText, sha256 } from "./files";
import { PROMPT_USES, PROMPTS } from "./layout";
import { withoutFrontMatter } from "./markdown";
import { bundled } from "./scaffold";
import type { Mode } from "./settings";

/** No project can replace it. */
export const LAW = "core-law";

export interface Fragment {
  id: string;
  source: "bundled" | "project";
  root: string;
  file: string;
}

/** `My Style.md` is `my-style`. */
const idOf = (file: string): string =>
  path.posix
    .basename(file)
    .toLowerCase()
    .replace(/(\.(md|markdown|txt))+$/, "")
    .replace(/[^\p{L}\p{M}\p{N}_]+/gu, "-");

const fragmentsIn = (root: string, folder: string, source: Fragment["source"]): Fragment[] =>
  filesIn(root, folder)
    .filter(isMarkdown)
    .map((file) => ({ id: idOf(file), source, root, file }));

/** What the model reads. A fragment is read only when it is used, so a damaged one costs no other. */
const textOf = ({ root, file }: Fragment): string => withoutFrontMatter(readText(root, file)).trim();

/** A project's fragment replaces the bundled one of its id. */
export function loadFragments(root: string): Map<string, Fragment> {
  const ours = fragmentsIn(fs.realpathSync(bundled(".")), "prompts", "bundled");
  const theirs = fragmentsIn(root, PROMPTS, "project").filter(({ id }) => id !== LAW);
  return new Map([...ours, ...theirs].map((fragment) => [fragment.id, fragment]));
}

export const baseStack = (mode: Mode): string[] => [LAW, `personality-${mode}`];

/** Stamps each fragment with where it came from, and logs the use under `purpose`. */
export function stamped(root: string, ids: string[], purpose: string): string[] {
  const all = loadFragments(root);
  const stack = [...new Set(ids)].map((id) => {
    const fragment = all.get(id);
    if (!fragment) throw new Error(`There is no prompt fragment ${id}. There are ${[...all.keys()].join(", ")}`);
    const text = textOf(fragment);
    return { ...fragment, text, sha256: sha256(text) };
  });
  const fragments = stack.map(({ id, source, sha256 }) => ({ id, source, sha256 }));
  appendEvent(root, PROMPT_USES, "prompt.composed", { purpose, fragments });
  return stack.map((it) => `<!-- pom:fragment id=${it.id} source=${it.source} sha256=${it.sha256} -->\n${it.text}`);
}

export const compose = (root: string, ids: string[], purpose: string): string =>
  stamped(root, ids, purpose).join("\n\n");

export function listFragments(root: string): string {
  const all = [...loadFragments(root).values()];
  const lines = all.map((it) => `${it.id.padEnd(26)}${it.source}  ${sha256(textOf(it)).slice(0, 12)}`);
  const unused = filesIn(root, PROMPTS).filter((file) => !all.some((it) => it.file === file));
  const why = (file: string): string => {
    if (!isMarkdown(file)) return "it is not Markdown";
    return idOf(file) === LAW ? "the law cannot be replaced" : "another file has its name";
  };
  return [...lines, ...unused.map((file) => `${file} is not used: ${why(file)}`)].join("\n");
}
