// The prompt stack: the law, the mode's personality, then the fragments for the work at hand.

import fs from "node:fs";
import path from "node:path";
import { appendEvent, filesIn, readText, sha256 } from "./files";
import { PROMPT_USES, PROMPTS } from "./layout";
import { withoutFrontMatter } from "./markdown";
import { bundled } from "./scaffold";
import type { Mode } from "./settings";

/** No project can replace it. */
export const LAW = "core-law";

export interface Fragment {
  id: string;
  source: "bundled" | "project";
  text: string;
  /** Of `text`, which is what the model reads. */
  sha256: string;
}

function fragmentsIn(root: string, folder: string, source: Fragment["source"]): Fragment[] {
  const files = filesIn(root, folder).filter((file) =>
    /^[\p{L}\p{N}_-]+\.md$/u.test(path.posix.relative(folder, file)),
  );
  return files.map((file) => {
    const text = withoutFrontMatter(readText(root, file)).trim();
    return { id: path.posix.basename(file, ".md"), source, text, sha256: sha256(text) };
  });
}

/** A project's fragment replaces the bundled one of its id. */
export function loadFragments(root: string): Map<string, Fragment> {
  const ours = fragmentsIn(fs.realpathSync(bundled(".")), "prompts", "bundled");
  const theirs = fragmentsIn(root, PROMPTS, "project").filter(({ id }) => id !== LAW);
  return new Map([...ours, ...theirs].map((fragment) => [fragment.id, fragment]));
}

export const baseStack = (mode: Mode): string[] => [LAW, `personality-${mode}`];

/** Stamps each fragment with where it came from, and logs the use under `purpose`. */
export function compose(root: string, ids: string[], purpose: string): string {
  const all = loadFragments(root);
  const stack = [...new Set(ids)].map((id) => {
    const fragment = all.get(id);
    if (!fragment) throw new Error(`There is no prompt fragment ${id}. There are ${[...all.keys()].join(", ")}`);
    return fragment;
  });
  const fragments = stack.map(({ id, source, sha256 }) => ({ id, source, sha256 }));
  appendEvent(root, PROMPT_USES, "prompt.composed", { purpose, fragments });
  return stack
    .map((it) => `<!-- pom:fragment id=${it.id} source=${it.source} sha256=${it.sha256} -->\n${it.text}`)
    .join("\n\n");
}

export function listFragments(root: string): string {
  const lines = [...loadFragments(root).values()].map(
    ({ id, source, sha256 }) => `${id.padEnd(26)}${source}  ${sha256.slice(0, 12)}`,
  );
  const hasOwnLaw = filesIn(root, PROMPTS).includes(`${PROMPTS}/${LAW}.md`);
  return [...lines, ...(hasOwnLaw ? [`${PROMPTS}/${LAW}.md is not used: the law cannot be replaced`] : [])].join("\n");
}
