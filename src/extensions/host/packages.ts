// What extensions import from omp's packages, apart from the widgets.

import path from "node:path";
import { settings } from "./agent";
import { chalk } from "./chalk";
import { call, get } from "./link";
import { StringEnum, Type } from "./typebox";
import type { Block, Loose, Message, Model } from "./types";
import * as widgets from "./widgets";
import { zod } from "./zod";

type Log = (message: unknown, ...context: unknown[]) => void;

const DEFAULT_MAX_LINES = 2000;
const DEFAULT_MAX_BYTES = 50 * 1024;

function logAt(level: string): Log {
  return (message, ...context) => console.log(new Date().toISOString(), level, message, ...context);
}

export const logger = { debug: logAt("debug"), info: logAt("info"), warn: logAt("warn"), error: logAt("error") };
export const typebox = { Type, StringEnum };

const folders = {
  getAgentDir: (): string => settings.agentDir,
  getCustomThemesDir: (): string => path.join(settings.agentDir, "themes"),
  getSessionsDir: (): string => path.join(settings.agentDir, "sessions"),
  getProjectDir: (): string => process.cwd(),
  CONFIG_DIR_NAME: ".omp",
};

function formatSize(bytes: number): string {
  if (bytes < 1024) return `${bytes}B`;
  return bytes < 1024 ** 2 ? `${(bytes / 1024).toFixed(1)}KB` : `${(bytes / 1024 ** 2).toFixed(1)}MB`;
}

function truncate(
  text: string,
  fromEnd: boolean,
  { maxLines = DEFAULT_MAX_LINES, maxBytes = DEFAULT_MAX_BYTES } = {},
): object {
  const lines = text.split("\n");
  const kept: string[] = [];
  let bytes = -1;
  for (const line of fromEnd ? lines.toReversed() : lines) {
    bytes += Buffer.byteLength(line) + 1;
    if (kept.length >= maxLines || bytes > maxBytes) break;
    kept.push(line);
  }
  const [content, truncated] = [(fromEnd ? kept.reverse() : kept).join("\n"), kept.length < lines.length];
  return {
    content,
    truncated,
    truncatedBy: truncated ? (kept.length >= maxLines ? "lines" : "bytes") : null,
    totalLines: lines.length,
    totalBytes: Buffer.byteLength(text),
    outputLines: kept.length,
    outputBytes: Buffer.byteLength(content),
  };
}

/** Only the three roles that a model knows. */
function convertToLlm(messages: Message[]): Message[] {
  return messages.flatMap((message) => {
    if (["user", "assistant", "toolResult"].includes(message.role)) return [message];
    const ran = message.command ?? message.code;
    const content = message.content ?? message.summary ?? (ran && `$ ${ran}\n${message.output}`);
    const said = { role: "user", content: content as string, timestamp: message.timestamp };
    return content && !message.excludeFromContext ? [said] : [];
  });
}

function serializeConversation(messages: Message[]): string {
  const said = (block: Block): string =>
    block.type === "toolCall" ? `${block.name}(${JSON.stringify(block.arguments)})` : (block.text ?? "");
  const body = ({ content = "" }: Message): string =>
    typeof content === "string" ? content : content.map(said).filter(Boolean).join("\n");
  return messages.map((message) => `[${message.role}] ${body(message)}`).join("\n\n");
}

async function complete({ provider, id }: Model, context: Loose, options: Loose = {}): Promise<Message> {
  const request = {
    agent: 0,
    name: `${provider}/${id}`,
    system: [context.systemPrompt ?? []].flat().join("\n\n"),
    messages: context.messages,
    maxTokens: options.maxTokens,
    thinking: options.reasoning,
  };
  if (context.tools?.length) throw new Error("`tools` of complete() is not supported by this omp");
  const reply = await call<Message | undefined>("complete", request, options.signal);
  return reply ?? { role: "assistant", content: [], stopReason: "aborted" };
}

const getModel = (provider: string, id: string): Model | undefined =>
  get("findModel", { agent: 0, name: `${provider}/${id}` });

export const ai = { ...typebox, z: zod, complete, completeSimple: complete, getModel, getBundledModel: getModel };
export const utils = { ...folders, chalk, logger, formatBytes: formatSize };

export const codingAgent = {
  ...widgets,
  ...folders,
  ...typebox,
  z: zod,
  logger,
  formatSize,
  convertToLlm,
  serializeConversation,
  DEFAULT_MAX_LINES,
  DEFAULT_MAX_BYTES,
  truncateHead: (text: string, limits?: object) => truncate(text, false, limits),
  truncateTail: (text: string, limits?: object) => truncate(text, true, limits),
  defineTool: <T>(tool: T): T => tool,
  isToolCallEventType: (name: string, event: { toolName: string }) => event.toolName === name,
};
