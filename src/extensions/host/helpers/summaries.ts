// What goes into the summary of a conversation: which entries, which files, and how their text is made safe.

import type { Entry, Loose, Message } from "../types";
import { formatGroupedPaths } from "./path-tree";
import { splitPathAndSel } from "./paths";

const MAX_FILES = 20;
const MAX_RESULT_CHARACTERS = 2000;

interface FileOperations {
  read: Set<string>;
  written: Set<string>;
  edited: Set<string>;
}

export const createFileOps = (): FileOperations => ({ read: new Set(), written: new Set(), edited: new Set() });
export const stripReadSelector = (written: string): string => splitPathAndSel(written).path;
/** Anywhere in the text, since one path may list several targets. */
export const isUrlSchemePath = (written: string): boolean =>
  /(?<![a-z\d+.-])[\d+.-]*[a-z][a-z\d+.-]*:\/\//i.test(written);

/** The line that opens a file's part of a patch, by line number or by context. */
const PATCH_HEADER = /^\[(.+)#[\dA-F]{4}\]$|^\*\*\* (?:Add|Update|Delete) File: (.+)$/gim;

/** Most calls of `edit` have no `path`, and name their files in the patch. */
function filesOf({ name, arguments: args }: Loose): string[] {
  const patch = name === "edit" && typeof args?.input === "string" ? args.input : "";
  const patched = Array.from<string[], string>(patch.matchAll(PATCH_HEADER), (header) => header[1] ?? header[2]);
  return [args?.path, ...patched].filter((file) => file && typeof file === "string" && !isUrlSchemePath(file));
}

export function extractFileOpsFromMessage({ role, content }: Message, operations: FileOperations): void {
  if (role !== "assistant" || !Array.isArray(content)) return;
  for (const call of content.filter((block) => block.type === "toolCall")) {
    for (const file of filesOf(call)) {
      if (call.name === "read") operations.read.add(stripReadSelector(file));
      if (call.name === "write") operations.written.add(file);
      if (call.name === "edit") operations.edited.add(file);
    }
  }
}

export function computeFileLists({ read, written, edited }: FileOperations): Record<string, string[]> {
  const listed = (files: Set<string>): string[] => [...files].filter((file) => !isUrlSchemePath(file)).sort();
  const modified = written.union(edited);
  return { readFiles: listed(read.difference(modified)), modifiedFiles: listed(modified) };
}

/** `everRead` tells which of the modified files were also read. */
export function formatFileOperations(read: string[], modified: string[], everRead?: ReadonlySet<string>): string {
  const marks = new Map(read.map((file) => [file, "Read"]));
  for (const file of modified) marks.set(file, everRead?.has(file) ? "RW" : "Write");
  if (!marks.size) return "";
  const shown = [...marks.keys()].sort().slice(0, MAX_FILES);
  const tree = formatGroupedPaths(shown, (file) => ` (${marks.get(file)})`);
  const rest = marks.size > MAX_FILES ? `\n[${marks.size - MAX_FILES} more]` : "";
  return `<files>\n${tree}${rest}\n</files>`;
}

/** Also takes the space after each element. One that is never closed runs to the end, and is put back. */
function withoutElements(text: string, tag: string): string {
  const element = new RegExp(`<${tag}>.*?(?:(</${tag}>)\\s*|$)`, "gs");
  return text.replace(element, (whole: string, closing?: string) => (closing ? "" : whole));
}

/** The summary with this list of files in place of any earlier one. */
export function upsertFileOperations(
  summary: string,
  read: string[],
  modified: string[],
  everRead?: ReadonlySet<string>,
): string {
  const prose = ["files", "read-files", "modified-files"].reduce(withoutElements, summary).trimEnd();
  return [prose, formatFileOperations(read, modified, everRead)].filter(Boolean).join("\n\n");
}

export function truncateToolResultForSummary(text: string): string {
  const excess = text.length - MAX_RESULT_CHARACTERS;
  return excess > 0 ? `${text.slice(0, MAX_RESULT_CHARACTERS)}\n\n[${excess} more characters]` : text;
}

/** So that quoted text cannot end the element that a prompt has put it in. */
export const escapeSummaryBoundaryTags = (text: string): string =>
  text.replace(/<(?=\s*(?:\/\s*)?(?:conversation|previous-summary)\s*>)/gi, "&lt;");

export function isTurnStartEntry({ type, message }: Entry): boolean {
  if (type === "message") return message?.role === "user" || message?.role === "bashExecution";
  return type === "custom_message" || type === "branch_summary";
}

/** Looks back from `index` as far as `earliest`. */
export function findTurnStartIndex(entries: Entry[], index: number, earliest: number): number {
  for (let at = index; at >= earliest; at--) {
    if (isTurnStartEntry(entries[at])) return at;
  }
  return -1;
}

/** What is left behind by a move from one entry of the tree to another. */
export function collectEntriesForBranchSummary(
  session: { getBranch(leafId: string): Entry[] },
  oldLeafId: string | null,
  targetId: string,
): { entries: Entry[]; commonAncestorId: string | null } {
  if (!oldLeafId) return { entries: [], commonAncestorId: null };
  const kept = new Set(session.getBranch(targetId).map((entry) => entry.id));
  const branch = session.getBranch(oldLeafId);
  const fork = branch.findLastIndex((entry) => kept.has(entry.id));
  return { entries: branch.slice(fork + 1), commonAncestorId: branch[fork]?.id ?? null };
}
