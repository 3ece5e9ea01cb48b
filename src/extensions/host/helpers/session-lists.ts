// Listing saved sessions, newest first. Only a journal's two ends and its titles are parsed, and nothing is written.

import fs from "node:fs";
import path from "node:path";
import type { Block, Loose, Message } from "../types";
import { getSessionsDir } from "./folders";
import { formatAge, sanitizeText } from "./format";
import { parseSessionContent, refuseStorage } from "./journal-files";
import { parseJsonlLenient, parseStreamingJson } from "./json";
import { isFsError } from "./values";

interface Journal {
  path: string;
  size: number;
  modified: Date;
}

interface Session extends Journal {
  id: string;
  cwd: string;
  title?: string;
  parentSessionPath?: string;
  created: Date;
  /** Like `allMessagesText`, it covers only the start of a long journal. */
  messageCount: number;
  firstMessage: string;
  allMessagesText: string;
  status: string;
}

const WINDOW_BYTES = 32 * 1024;
const WEEK_SECONDS = 7 * 24 * 60 * 60;
const NO_MESSAGES = "(no messages)";

/** What cannot be read, or has just been deleted, is left out of a list. */
function skipUnreadable(error: unknown): undefined {
  if (!isFsError(error)) throw error;
}

async function journalsIn(folder: string, pattern = "*.jsonl"): Promise<Journal[]> {
  const scan = async (): Promise<string[]> => Array.fromAsync(new Bun.Glob(pattern).scan(folder));
  const journals: Journal[] = [];
  for (const name of (await scan().catch(skipUnreadable)) ?? []) {
    const file = path.join(folder, name);
    const stats = await fs.promises.stat(file).catch(skipUnreadable);
    if (stats) journals.push({ path: file, size: stats.size, modified: stats.mtime });
  }
  return journals.sort((a, b) => b.modified.getTime() - a.modified.getTime() || b.path.localeCompare(a.path));
}

async function readEnds({ path: file, size }: Journal): Promise<{ first: Loose[]; last: Loose[] }> {
  const readFrom = (start: number): Promise<string> =>
    Bun.file(file)
      .slice(start, start + WINDOW_BYTES)
      .text();
  const head = await readFrom(0);
  if (size <= WINDOW_BYTES) {
    const { entries } = parseSessionContent(head);
    return { first: entries, last: entries };
  }
  // The line that the window cuts may be a long first prompt.
  const cut = head.lastIndexOf("\n") + 1;
  const first = [...parseSessionContent(head.slice(0, cut)).entries, parseStreamingJson(head.slice(cut))];
  return { first, last: parseJsonlLenient(await readFrom(size - WINDOW_BYTES)) };
}

/** A session can be renamed at any point. */
async function titleChangesIn({ path: file }: Journal): Promise<Loose[]> {
  const bytes = await fs.promises.readFile(file);
  const changes: Loose[] = [];
  for (let at = bytes.indexOf('"title_change"'); at >= 0; ) {
    const lineEnd = bytes.indexOf("\n", at);
    const end = lineEnd < 0 ? bytes.length : lineEnd;
    changes.push(...parseJsonlLenient(bytes.toString("utf8", bytes.lastIndexOf("\n", at) + 1, end)));
    at = bytes.indexOf('"title_change"', end);
  }
  return changes;
}

const messagesIn = (entries: Loose[]): Message[] =>
  entries.filter((entry) => entry?.type === "message" && entry.message).map((entry) => entry.message);

const blocksOf = ({ content }: Message): Block[] => (Array.isArray(content) ? content.filter(Boolean) : []);

function textOf(message: Message): string {
  if (typeof message.content === "string") return message.content;
  return blocksOf(message)
    .flatMap((block) => (block.type === "text" ? [block.text] : []))
    .join(" ");
}

function statusAfter(message?: Message): string {
  if (message?.role === "user") return "pending";
  if (message?.role === "toolResult") return "interrupted";
  if (message?.role !== "assistant") return "unknown";
  const { stopReason } = message;
  if (stopReason === "error" || stopReason === "aborted") return stopReason;
  const hasCalls = blocksOf(message).some((block) => block.type === "toolCall");
  return hasCalls || stopReason === "length" ? "interrupted" : "complete";
}

/** We append a new title and leave the first line as it is. An automatic title never replaces the user's. */
function titleIn(header: Loose, entries: Loose[]): string | undefined {
  const changes = entries.filter((entry) => entry?.type === "title_change");
  const titles = [{ title: header.title, source: header.titleSource }, ...changes].filter(
    ({ title }) => typeof title === "string" && title,
  );
  const latest = titles.findLast(({ source }) => source === "user") ?? titles.at(-1);
  return latest?.title ?? entries.findLast((entry) => entry?.type === "compaction")?.shortSummary;
}

async function describe(journal: Journal): Promise<Session | undefined> {
  const { first, last } = await readEnds(journal);
  const [header] = first;
  if (header?.type !== "session" || typeof header.id !== "string") return undefined;
  const messages = messagesIn(first);
  const saidBy = (...roles: string[]): string[] =>
    messages
      .filter(({ role }) => roles.includes(role))
      .map(textOf)
      .filter(Boolean);
  return {
    ...journal,
    id: header.id,
    cwd: header.cwd ?? "",
    title: titleIn(header, [...first, ...last, ...(await titleChangesIn(journal))]),
    parentSessionPath: header.parentSession,
    created: new Date(header.timestamp),
    messageCount: messages.length,
    firstMessage: saidBy("user")[0] ?? saidBy("developer", "assistant")[0] ?? NO_MESSAGES,
    allMessagesText: saidBy("user", "assistant").join(" "),
    status: statusAfter(messagesIn(last).at(-1)),
  };
}

async function sessionsAmong(journals: Journal[], limit = journals.length): Promise<Session[]> {
  const sessions: Session[] = [];
  for (const journal of journals) {
    if (sessions.length >= limit) break;
    const session = await describe(journal).catch(skipUnreadable);
    if (session) sessions.push(session);
  }
  return sessions;
}

export async function listSessions(folder: string, storage?: unknown): Promise<Session[]> {
  refuseStorage(storage);
  return sessionsAmong(await journalsIn(folder));
}

export { listSessions as listSessionsReadOnly };

export async function listAllSessions(storage?: unknown, root = getSessionsDir()): Promise<Session[]> {
  refuseStorage(storage);
  return sessionsAmong(await journalsIn(root, "*/*.jsonl"));
}

export async function findMostRecentSession(folder: string, storage?: unknown): Promise<string | null> {
  refuseStorage(storage);
  const [latest] = await sessionsAmong(await journalsIn(folder), 1);
  return latest?.path ?? null;
}

function nameOf({ title, firstMessage, created, modified }: Session): string {
  const text = title ?? (firstMessage === NO_MESSAGES ? "" : firstMessage);
  const firstLine = sanitizeText(text.split("\n", 1)[0]).replaceAll("\t", "").trim();
  const start = created.getTime() ? created : modified;
  return firstLine || `Untitled · ${start.toLocaleTimeString(undefined, { hour: "2-digit", minute: "2-digit" })}`;
}

function ageOf({ modified }: Session): string {
  const seconds = Math.max(1, (Date.now() - modified.getTime()) / 1000);
  return seconds < WEEK_SECONDS ? formatAge(seconds) : modified.toLocaleDateString();
}

export async function getRecentSessions(folder: string, limit = 4, storage?: unknown): Promise<object[]> {
  refuseStorage(storage);
  const sessions = await sessionsAmong(await journalsIn(folder), limit);
  return sessions.map((session) => ({ path: session.path, name: nameOf(session), timeAgo: ageOf(session) }));
}
