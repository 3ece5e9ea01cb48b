// Reading the entries of a journal.

import { randomBytes } from "node:crypto";
import type { Entry, Loose, Message } from "../types";
import { isUserInvokedSkillPrompt, isUserTurnInitiator, normalizeCustomMessagePayload } from "./custom-messages";
import { parseJsonlLenient } from "./json";
import {
  createBranchSummaryMessage,
  createCompactionSummaryMessage,
  createCustomMessage,
  isCustomMessageContent,
} from "./messages";
import { isEnoent } from "./values";

export const CURRENT_SESSION_VERSION = 3;

const ID_ATTEMPTS = 100;

/** The header comes first. The slot for a title, which may be before it in the file, is no entry. */
export const parseSessionEntries = (text: string): Entry[] =>
  (parseJsonlLenient(text) as Entry[]).filter((entry) => entry.type !== "title");

export async function loadEntriesFromFile(file: string): Promise<Entry[]> {
  try {
    return parseSessionEntries(await Bun.file(file).text());
  } catch (error) {
    if (isEnoent(error)) return [];
    throw error;
  }
}

export const isTranscriptEntry = ({ type }: Entry): boolean => type === "message" || type === "custom_message";

export function customMessageEntryMessage(entry: Loose): Message | undefined {
  if (!isCustomMessageContent(entry.content)) return undefined;
  const { customType, content, display, details, attribution } = normalizeCustomMessagePayload(entry);
  const message = createCustomMessage(customType, content, display, details, entry.timestamp);
  return entry.attribution === undefined ? message : { ...message, attribution };
}

export const transcriptEntryMessage = (entry: Entry): Message | undefined =>
  entry.type === "message" ? entry.message : customMessageEntryMessage(entry);

function requestIn(entry: Entry): Message | undefined {
  const message = isTranscriptEntry(entry) ? transcriptEntryMessage(entry) : undefined;
  return message?.role === "user" || (message?.role === "custom" && isUserTurnInitiator(message)) ? message : undefined;
}

export const isUserRequestEntry = (entry: Entry): boolean => requestIn(entry) !== undefined;

function typedForSkill(details: Loose): string {
  const field = (key: string): string => (typeof details?.[key] === "string" ? details[key].trim() : "");
  return field("prompt") || `${field("name") && `/skill:${field("name")}`} ${field("args")}`.trim();
}

/** What the user typed to make this request: for a skill, the command and not the skill's text. */
export function userTurnDraft(entry: Entry): string | undefined {
  const request = requestIn(entry);
  if (!request) return undefined;
  const { content = [], details } = request;
  const text = typeof content === "string" ? content : content.map((block) => block.text ?? "").join("");
  return (isUserInvokedSkillPrompt(request) && typedForSkill(details)) || text;
}

export const hasConversationalHistory = (entries: Entry[]): boolean =>
  entries.some(({ type, message }) => type === "message" && ["user", "assistant"].includes(message?.role ?? ""));

/** An id for an entry. A long one stands in if short ones keep being taken. */
export function generateId(taken: { has(id: string): boolean }): string {
  const hexOf = (bytes: number): string => randomBytes(bytes).toString("hex");
  for (let attempt = 0; attempt < ID_ATTEMPTS; attempt++) {
    const id = hexOf(4);
    if (!taken.has(id)) return id;
  }
  return hexOf(8);
}

export const getLatestCompactionEntry = (entries: Entry[]): Entry | null =>
  entries.findLast((entry) => entry.type === "compaction") ?? null;

export function sessionEntryToContextMessages(entry: Loose): Message[] {
  switch (entry.type) {
    case "message":
      return [entry.message];
    case "custom_message":
      return [createCustomMessage(entry.customType, entry.content, entry.display, entry.details, entry.timestamp)];
    case "branch_summary":
      return [createBranchSummaryMessage(entry.summary, entry.fromId, entry.timestamp)];
    case "compaction":
      return [createCompactionSummaryMessage(entry.summary, entry.tokensBefore, entry.timestamp)];
    default:
      return [];
  }
}

function branchTo(leafId: string | null | undefined, entries: Entry[]): Entry[] {
  const byId = new Map(entries.map((entry) => [entry.id, entry]));
  const branch = new Set<Entry>();
  let entry = leafId === null ? undefined : (byId.get(leafId ?? "") ?? entries.at(-1));
  for (; entry && !branch.has(entry); entry = byId.get(entry.parentId ?? "")) branch.add(entry);
  return [...branch].reverse();
}

/** The latest compaction, then what it kept and what came after it. */
function inContext(branch: Entry[]): Entry[] {
  const compaction = getLatestCompactionEntry(branch);
  if (!compaction) return branch;
  const start = branch.findIndex((entry) => entry.id === compaction.firstKeptEntryId || entry === compaction);
  return [compaction, ...branch.slice(start).filter((entry) => entry.type !== "compaction")];
}

export function buildSessionContext(entries: Entry[], leafId?: string | null) {
  const branch = branchTo(leafId, entries);
  const ofType = (type: string): Loose[] => branch.filter((entry) => entry.type === type);
  return {
    messages: inContext(branch).flatMap(sessionEntryToContextMessages),
    thinkingLevel: ofType("thinking_level_change").at(-1)?.thinkingLevel ?? "off",
    models: Object.fromEntries(ofType("model_change").map(({ role, model }) => [role ?? "default", model])),
    injectedTtsrRules: [...new Set(ofType("ttsr_injection").flatMap((entry) => entry.injectedRules))],
    mode: ofType("mode_change").at(-1)?.mode ?? "none",
  };
}

export const loadSessionMessagesReadOnly = async (file: string): Promise<Message[]> =>
  buildSessionContext(await loadEntriesFromFile(file)).messages;
