// The vault in `content/`: linked notes for Obsidian or Quartz, made from the project's files.
//
// A note ends in a mark with its own hash. One whose hash no longer fits has the writer's edits, and is never touched.

import fs from "node:fs";
import path from "node:path";
import { type Entry, readBible } from "./bible";
import { exists, filesIn, inside, readText, sha256, writeText } from "./files";
import { CHAPTERS, VAULT } from "./layout";
import { readManifest } from "./manifest";
import { asCell, keyOf } from "./markdown";
import { type Chapter, chapterFiles, readOutline } from "./outline";
import { STAGES } from "./stages";
import type { Project, State } from "./state";

const MARK = /\n<!-- pom:generated ([0-9a-f]{16}) -->\s*$/;
const hashOf = (text: string): string => sha256(text).slice(0, 16);

export function ownership(note: string): "generated" | "writer" {
  const mark = MARK.exec(note);
  return mark && mark[1] === hashOf(note.slice(0, mark.index)) ? "generated" : "writer";
}

function note(properties: { title: string; aliases?: string[] }, ...blocks: string[]): string {
  const matter = Object.entries(properties).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  const text = `---\n${matter.join("\n")}\n---\n\n${blocks.filter(Boolean).join("\n\n")}\n`.normalize("NFC");
  return `${text}\n<!-- pom:generated ${hashOf(text)} -->\n`;
}

/** Without the characters that a link or some system's file names cannot have. */
const noteName = (name: string): string =>
  [...name.replace(/[\\/:*?"<>|#^[\]\p{Cc}\s]+/gu, " ")]
    .slice(0, 60)
    .join("")
    .replace(/^[. ]+|[. ]+$/g, "") || "Entry";

const entryNote = (entry: Entry): string => `bible/${noteName(entry.name)}`;
const chapterNote = ({ number }: Chapter): string => `chapters/Chapter ${number}`;
const link = (target: string, text: string): string => `[[${target}|${text.replace(/[[\]|]/g, "")}]]`;
const entryLink = (entry: Entry): string => link(entryNote(entry), entry.name);
const chapterTitle = ({ number, title }: Chapter): string => `Chapter ${number}${title && `: ${title}`}`;
const chapterLink = (chapter: Chapter): string => link(chapterNote(chapter), chapterTitle(chapter));
const section = (title: string, items: string[]): string =>
  items.length ? `## ${title}\n\n- ${items.join("\n- ")}` : "";
const row = (cells: string[]): string => `| ${cells.join(" | ")} |`;

function table(header: string[], rows: string[][]): string {
  return [header, header.map(() => "---"), ...rows.map((cells) => cells.map(asCell))].map(row).join("\n");
}

/** Makes a wiki link of the bible or the outline one that the vault can follow, if it means an entry or a project's file. */
function relinker(root: string, entries: Entry[]): (text: string) => string {
  const byName = new Map(entries.flatMap((entry) => [entry.name, ...entry.aliases].map((it) => [keyOf(it), entry])));
  const files = filesIn(root, ".").filter((file) => !file.startsWith(`${VAULT}/`));
  const endings = files.flatMap((file) =>
    [file, path.posix.basename(file)].map((it) => [it.toLowerCase(), file] as const),
  );
  const byEnding = new Map(endings);
  return (text) =>
    text.replace(
      /\[\[([^[\]|#]+)(?:#([^[\]|]*?))?\\?(?:\|([^[\]]*))?\]\]/g,
      (whole, target: string, heading?: string, label?: string) => {
        const file = byEnding.get(target.toLowerCase()) ?? byEnding.get(`${target.toLowerCase()}.md`);
        const entry = byName.get(keyOf(target)) ?? (file && heading ? byName.get(keyOf(heading)) : undefined);
        if (entry) return link(entryNote(entry), label ?? heading ?? target);
        return file ? `[${label ?? target}](<../../${file}${heading ? `#${heading}` : ""}>)` : whole;
      },
    );
}

/** A text of the file `source`, with its links leading to the same places from a note. */
function excerpt({ body, file: source }: Entry | Chapter, relink: (text: string) => string): string {
  const folder = `../../${encodeURI(path.posix.dirname(source))}/`;
  const moved = body.join("\n").replace(/\]\((<?)(?![a-z][\w+.-]*:|\/|<)(#?)/gi, (_, angle: string, anchor: string) => {
    return `](${angle}${folder}${anchor && `${encodeURI(path.posix.basename(source))}#`}`;
  });
  return `${relink(moved).trim()}\n\nFrom \`${source}\`. Make changes there.`;
}

/** The file that a generated note was made from. */
export const sourceOf = (note: string): string | undefined =>
  ownership(note) === "generated" ? /^From `(.*)`\. Make changes there\.$/m.exec(note)?.[1] : undefined;

function productionBoard({ stages, missions }: State): string {
  const rows = STAGES.map(({ id, name, acceptance }) => {
    const run = stages[id];
    return [String(id), name, run.status, `${run.evidence.length}/${Object.keys(acceptance).length}`];
  });
  const evidence = stages.flatMap((run) => run.evidence).map((it) => `${it.criterion}: ${asCell(it.summary)}`);
  const blockers = stages
    .flatMap((run) => run.blockers)
    .map((it) => asCell(`${it.reason} (${it.resolution ?? "open"})`));
  return note(
    { title: "Production board" },
    table(["Stage", "Name", "Status", "Evidence"], rows),
    section("Blockers", blockers),
    section("Evidence", evidence),
    section(
      "Missions",
      missions.map(({ id, status }) => asCell(`${id}: ${status}`)),
    ),
  );
}

function storyNotes(root: string, entries: Entry[], chapters: Chapter[]): [string, string][] {
  const spaced = (text: string): string => ` ${text.replace(/[^\p{L}\p{M}\p{N}]+/gu, " ").trim()} `;
  const names = entries.map((entry) => ({ entry, spellings: [entry.name, ...entry.aliases].map(spaced) }));
  const casts = chapters.map((chapter) => {
    const summary = spaced(chapter.body.join(" "));
    return new Set(names.filter(({ spellings }) => spellings.some((it) => summary.includes(it))).map((it) => it.entry));
  });
  const relink = relinker(root, entries);
  const drafts = new Map(chapterFiles(root, CHAPTERS).map(({ number, file }) => [number, file]));
  const ofEntries = entries.map((entry): [string, string] => {
    const appearances = chapters.filter((_, index) => casts[index].has(entry)).map(chapterLink);
    const properties = { title: entry.name, aliases: entry.aliases };
    return [entryNote(entry), note(properties, excerpt(entry, relink), section("Chapters", appearances))];
  });
  const ofChapters = chapters.map((chapter, index): [string, string] => {
    const draft = drafts.has(chapter.number) ? `The text is in \`${drafts.get(chapter.number)}\`.` : "";
    const cast = section("In it", [...casts[index]].map(entryLink));
    return [chapterNote(chapter), note({ title: chapterTitle(chapter) }, excerpt(chapter, relink), draft, cast)];
  });
  return [...ofEntries, ...ofChapters];
}

/** Each note as it should be now, by its path. */
export function notesOf({ root, state }: Project): Map<string, string> {
  const entries = readBible(root);
  const chapters = readOutline(root);
  const artifacts = readManifest(root).map((it) => [it.path, it.version, it.status, it.rights, it.sha256.slice(0, 12)]);
  const index = note(
    { title: state.title },
    "[[production-board|Production board]] · [[artifacts|Artifacts]]",
    section("Chapters", chapters.map(chapterLink)),
    section("Story bible", entries.map(entryLink)),
  );
  const notes: [string, string][] = [
    ["index", index],
    ["production-board", productionBoard(state)],
    ["artifacts", note({ title: "Artifacts" }, table(["File", "Version", "Status", "Rights", "SHA-256"], artifacts))],
    ...storyNotes(root, entries, chapters),
  ];
  return new Map(notes.map(([name, text]) => [`${VAULT}/${name}.md`, text]));
}

/** Returns how many notes there are, and those that were left because they have the writer's edits. */
export function syncVault(project: Project): { count: number; edited: string[] } {
  const { root } = project;
  const notes = notesOf(project);
  const edited: string[] = [];
  // First, since a note that only changes its letter case is the same file on some disks.
  for (const file of [...filesIn(root, `${VAULT}/bible`), ...filesIn(root, `${VAULT}/chapters`)]) {
    if (!notes.has(file) && file.endsWith(".md") && ownership(readText(root, file)) === "generated")
      fs.rmSync(inside(root, file));
  }
  for (const [file, text] of notes) {
    const old = exists(root, file) ? readText(root, file) : undefined;
    if (old !== undefined && ownership(old) === "writer") edited.push(file);
    else if (old !== text) writeText(root, file, text);
  }
  return { count: notes.size, edited };
}
