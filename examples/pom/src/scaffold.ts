// Making a project's folder, and finding it again.

import fs from "node:fs";
import path from "node:path";
import { asJson, exists, inside, isLitter, writeText } from "./files";
import { ARTIFACT_EVENTS, FOLDERS, MANIFEST, SETUPS, STATE, TIMELINE } from "./layout";
import { writeManifest } from "./manifest";
import type { State } from "./state";

/** The files that a project begins with, and their templates. */
const TEMPLATES = {
  "AGENTS.md": "guide.md",
  ".omp/config.yml": "config.yml",
  ".gitignore": "gitignore",
  ".gitattributes": "gitattributes",
  [TIMELINE]: "timeline.md",
  [SETUPS]: "setups.md",
};

/** A file or folder of POM's own package. */
export const bundled = (name: string): string => path.resolve(import.meta.dirname, "..", name);

export const isProject = (folder: string): boolean => fs.existsSync(path.join(folder, STATE));

/** The project that `folder` is, or lies in. */
export function projectAround(folder: string): string | undefined {
  if (isProject(folder)) return folder;
  return folder === path.dirname(folder) ? undefined : projectAround(path.dirname(folder));
}

/** The projects that `/pom new` has begun in `folder`. */
export const projectsUnder = (folder: string): string[] =>
  fs
    .readdirSync(folder)
    .filter((name) => isProject(path.join(folder, name)))
    .sort();

/** Begins a project in `root` unless it is one, and adds whatever is missing. No file is replaced. */
export function scaffold(root: string, state: State): void {
  if (!isProject(root)) {
    const present = fs.existsSync(root) ? fs.readdirSync(root).filter((name) => !isLitter(name)) : [];
    if (present.length)
      throw new Error(`${root} is not empty, and is no POM project. Choose another title or an empty folder`);
    // This comes first, so that a folder that a crash leaves half made is known to be ours.
    writeText(root, STATE, asJson(state));
  }
  for (const folder of FOLDERS) fs.mkdirSync(inside(root, folder), { recursive: true });
  // An empty manifest in place of a lost one would vouch for any change.
  if (!exists(root, MANIFEST) && !exists(root, ARTIFACT_EVENTS)) writeManifest(root, []);
  for (const [file, template] of Object.entries(TEMPLATES)) {
    if (!exists(root, file)) writeText(root, file, fs.readFileSync(bundled(`templates/${template}`), "utf8"));
  }
}
