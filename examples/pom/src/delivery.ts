// Exporting a project as a ZIP archive with its checksums, its report and the manuscript in one file.

import fs from "node:fs";
import { archiveOf, contentsOf, type Kind } from "./archive";
import { appendEvent, asJson, inside, readBytes, readText, scratchBeside, sha256, writeText } from "./files";
import { bullets } from "./gate";
import { CHAPTERS, EVENTS, SUMS } from "./layout";
import { COMMENT, countWords, isHeading, visibleLines, withoutFrontMatter } from "./markdown";
import { chapterFiles, readOutline } from "./outline";
import { label, STAGES } from "./stages";
import { currentRun, openBlockers, type Project } from "./state";
import { failuresOf, type Report, validate } from "./validation";
import { verifyZip, writeZip } from "./zip";

export interface Delivery {
  zip: string;
  manuscript: string;
  sha256: string;
  members: number;
  words: number;
  leftOut: string[];
}

/** The chapters in order, without their front matter and comments. One that has no heading gets the outline's. */
function manuscriptOf({ root, state }: Project): string {
  const titles = new Map(readOutline(root).map(({ number, title }) => [number, title]));
  const chapters = chapterFiles(root, CHAPTERS).map(({ number, file }) => {
    const text = withoutFrontMatter(readText(root, file))
      .replace(COMMENT, "")
      .replace(/^\s*\n/, "")
      .trimEnd();
    // The first level is the book's title.
    return isHeading(visibleLines(text)[0])
      ? text.replace(/^#(?=\s)/, "##")
      : `## ${titles.get(number) || number}\n\n${text}`;
  });
  return `${[`# ${state.title}`, ...chapters].join("\n\n")}\n`;
}

function reportOf({ state }: Project, kind: Kind, validation: Report, words: number, leftOut: string[]): string {
  const findings = validation.checks
    .flatMap((check) => check.findings)
    .map(({ level, message }) => `${level}: ${message}`);
  const blockers = openBlockers(currentRun(state)).map(({ reason }) => `BLOCKED: ${reason}`);
  const blocks = [
    `# ${state.title}: ${kind === "final" ? "final delivery" : "checkpoint (PARTIAL)"}`,
    `Made ${validation.checkedAt}. The manuscript has ${words} words.`,
    `To check the files, run \`sha256sum -c ${SUMS}\` in the unpacked folder.`,
    "## Stages",
    bullets([...STAGES.map((stage) => `${label(stage)}: ${state.stages[stage.id].status}`), ...blockers]),
    "## Findings",
    bullets(findings) || "None.",
    "## Left out",
    bullets(["Hidden files and earlier exports", ...leftOut]),
  ];
  return `${blocks.join("\n\n")}\n`;
}

/** Packs `files` and the `made` texts under `folder`, and adds their checksums to `made`. */
async function pack(
  root: string,
  target: string,
  folder: string,
  files: string[],
  made: Map<string, string>,
): Promise<Map<string, string>> {
  const sums = new Map<string, string>();
  function member(file: string, content: Uint8Array): [string, Uint8Array] {
    sums.set(file, sha256(content));
    return [`${folder}/${file}`, content];
  }
  function* members(): Generator<[string, Uint8Array]> {
    for (const file of files) yield member(file, readBytes(root, file));
    for (const [file, text] of made) yield member(file, Buffer.from(text));
    const list = [...sums].map(([file, digest]) => `${digest}  ${file}\n`).join("");
    made.set(SUMS, list);
    yield member(SUMS, Buffer.from(list));
  }
  await writeZip(target, members());
  return sums;
}

/** An earlier export is replaced only once the new one has been read back. */
export async function exportProject(project: Project, kind: Kind): Promise<Delivery> {
  const { root, state } = project;
  const validation = await validate(project, "all", "archive");
  if (kind === "final") {
    const blockers = openBlockers(currentRun(state)).map(({ id, reason }) => `The blocker ${id} is open: ${reason}`);
    const unready = failuresOf(await validate(project, "delivery", "archive"));
    const unmet = [...new Set([...unready, ...blockers, ...failuresOf(validation)])];
    if (unmet.length) throw new Error(`The final archive was not made:\n${bullets(unmet)}`);
  }
  appendEvent(root, EVENTS, "export.started", { kind });

  const names = archiveOf(state, kind);
  const { files, leftOut } = contentsOf(root);
  const manuscript = manuscriptOf(project);
  const words = countWords(manuscript);
  const report = reportOf(project, kind, validation, words, leftOut);
  const made = new Map([
    [names.manuscript, manuscript],
    [names.report, report],
  ]);
  const scratch = scratchBeside(inside(root, names.zip));
  try {
    const sums = await pack(root, scratch, state.slug, files, made);
    const verified = await verifyZip(scratch);
    const isAsPacked = verified.members.every(
      ({ name, sha256 }) => sums.get(name.slice(state.slug.length + 1)) === sha256,
    );
    if (!isAsPacked || verified.members.length !== sums.size)
      throw new Error("The archive does not hold what was packed");
    for (const [file, text] of made) writeText(root, file, text);
    fs.renameSync(scratch, inside(root, names.zip));
    writeText(
      root,
      names.verification,
      asJson({ archive: names.zip, verifiedAt: new Date().toISOString(), ...verified }),
    );
    return {
      zip: names.zip,
      manuscript: names.manuscript,
      sha256: verified.sha256,
      members: sums.size,
      words,
      leftOut,
    };
  } finally {
    fs.rmSync(scratch, { force: true });
  }
}

export function describeDelivery(delivery: Delivery, place: (file: string) => string): string {
  const { zip, manuscript, sha256, members, words, leftOut } = delivery;
  return [
    `${place(zip)} was read back and is sound: ${members} files.`,
    `SHA-256 ${sha256}`,
    `The manuscript, of ${words} words, is also at ${place(manuscript)}`,
    ...leftOut.map((reason) => `Left out: ${reason}`),
  ].join("\n");
}
