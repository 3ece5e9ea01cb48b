// A project on disk that holds the story in `story/`.

import fs from "node:fs";
import os from "node:os";
import { filesIn, writeText } from "../../examples/pom/src/files.ts";
import { register } from "../../examples/pom/src/manifest.ts";
import { scaffold } from "../../examples/pom/src/scaffold.ts";
import { STAGES } from "../../examples/pom/src/stages.ts";
import { newState, type Project } from "../../examples/pom/src/state.ts";
import { type Scope, validate } from "../../examples/pom/src/validation.ts";
import { syncVault } from "../../examples/pom/src/vault.ts";

export const STORY_FILES = filesIn(fs.realpathSync(`${import.meta.dir}/story`), ".");

/** The home is a temporary one, and takes it along. */
export const scratch = () => fs.realpathSync(fs.mkdtempSync(`${os.homedir()}/pom-`));

export function emptyProject(): Project {
  const project = { root: `${scratch()}/lamp`, state: newState("The Lamp") };
  scaffold(project.root, project.state);
  return project;
}

/** With every stage before the last passed. `saved` gives each file as an editor would store it. */
export function story(saved = (file: string, text: string) => [file, text]): Project {
  const project = emptyProject();
  const { root, state } = project;
  const files = STORY_FILES.map((original) => {
    const [file, text] = saved(original, fs.readFileSync(`${import.meta.dir}/story/${original}`, "utf8"));
    writeText(root, file, text);
    return file;
  });
  register(root, files, 0);
  for (const { id, acceptance } of STAGES.slice(0, -1)) {
    const evidence = Object.keys(acceptance).map((criterion) => ({ criterion, summary: "Read", files: [] }));
    state.stages[id] = { status: "complete", report: "report.json", evidence, blockers: [] };
  }
  syncVault(project);
  return project;
}

export const read = ({ root }: Project, file: string) => fs.readFileSync(`${root}/${file}`, "utf8");

export function edit(project: Project, file: string, old: string | RegExp, replacement: string) {
  const text = read(project, file);
  if (text === text.replace(old, replacement)) throw new Error(`${file} does not have ${old}`);
  writeText(project.root, file, text.replace(old, replacement));
}

/** Each as `level: message`. */
export async function findings(project: Project, scope: Scope) {
  const report = await validate(project, scope, "archive");
  return report.checks.flatMap((check) => check.findings.map(({ level, message }) => `${level}: ${message}`));
}
