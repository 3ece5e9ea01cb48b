// What an archive is called, and which files belong in it.

import fs from "node:fs";
import path from "node:path";
import { filesIn, inside, isHidden, messageOf, nameOf } from "./files";
import { EXPORTS, PROMPTS, SUMS } from "./layout";
import { isSafeName } from "./manifest";
import type { State } from "./state";

export const KINDS = ["checkpoint", "final"] as const;
export type Kind = (typeof KINDS)[number];

export function archiveOf(
  { slug }: State,
  kind: Kind,
): Record<"zip" | "verification" | "report" | "manuscript", string> {
  const base = `${EXPORTS}/${slug}-${kind}`;
  return {
    zip: `${base}.zip`,
    verification: `${base}.verification.json`,
    report: `${base}-report.md`,
    manuscript: `${base}-manuscript.md`,
  };
}

function whyLeftOut(root: string, file: string): string | undefined {
  if (!isSafeName(file)) return `${JSON.stringify(file)} has a name that some systems cannot unpack`;
  try {
    const target = nameOf(root, file);
    if (target !== file && isHidden(target)) return `${file} is a link to a hidden file`;
    return fs.statSync(inside(root, file), { throwIfNoEntry: false })?.isFile() ? undefined : `${file} is not a file`;
  } catch (error) {
    return messageOf(error);
  }
}

/** Hidden files are left out, since they may hold keys. The project's own prompts are the exception. */
export function contentsOf(root: string): { files: string[]; leftOut: string[] } {
  const candidates = [...filesIn(root, "."), ...filesIn(root, PROMPTS)];
  const work = candidates.filter((file) => file !== SUMS && file.split(path.posix.sep)[0] !== EXPORTS);
  const reasons = work.map((file) => whyLeftOut(root, file));
  return { files: work.filter((_, index) => !reasons[index]), leftOut: reasons.filter((it) => it !== undefined) };
}
