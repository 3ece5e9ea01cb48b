// Making, converting and measuring messages.

import type { Block, Loose, Message } from "../types";

const BYTES_PER_TOKEN = 4;
const IMAGE_TOKENS = 1200;

const millisecondsOf = (time: string): number => new Date(time).getTime();

export function createBranchSummaryMessage(summary: string, fromId: string, time: string): Message {
  return { role: "branchSummary", summary, fromId, timestamp: millisecondsOf(time) };
}

export function createCompactionSummaryMessage(summary: string, tokensBefore: number, time: string): Message {
  return { role: "compactionSummary", summary, tokensBefore, timestamp: millisecondsOf(time) };
}

export function createCustomMessage(
  customType: string,
  content: Message["content"],
  display: boolean,
  details: unknown,
  time: string,
): Message {
  return { role: "custom", customType, content, display, details, timestamp: millisecondsOf(time) };
}

/** Undefined for a role that only the coding agent knows, such as that of a command that the user ran. */
export function convertMessageToLlm(message: Message): Message | undefined {
  const { role, attribution, timestamp } = message;
  switch (role) {
    case "assistant":
      return message;
    case "user":
      return { ...message, attribution: attribution ?? "user" };
    case "developer":
    case "toolResult":
      return { ...message, attribution: attribution ?? "agent" };
    case "custom":
    case "hookMessage":
      return { role: "developer", content: blocksOf(message), attribution, timestamp };
    case "branchSummary":
    case "compactionSummary": {
      const pictures = (message.blocks ?? message.images ?? []) as Block[];
      const content = [{ type: "text", text: message.summary as string }, ...pictures];
      return { role: "user", content, attribution: "agent", historyRewriteAt: timestamp, timestamp };
    }
    default:
      return undefined;
  }
}

/** Only the three roles that a model knows. */
export function convertToLlm(messages: Message[]): Message[] {
  return messages.flatMap((original) => {
    const message = convertMessageToLlm(original) ?? original;
    if (["user", "assistant", "toolResult"].includes(message.role)) return [message];
    const ran = message.command ?? message.code;
    const content = message.content ?? (ran ? `$ ${ran}\n${message.output}` : "");
    const said = { role: "user", content, timestamp: message.timestamp };
    return content.length && !original.excludeFromContext ? [said] : [];
  });
}

export { convertToLlm as defaultConvertToLlm };

const blocksOf = ({ content = [] }: Message): Block[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : content;

const textOf = (block: Block): string =>
  block.type === "toolCall" ? `${block.name}(${JSON.stringify(block.arguments)})` : (block.text ?? "");

export function serializeConversation(messages: Message[]): string {
  const body = (message: Message): string => blocksOf(message).map(textOf).filter(Boolean).join("\n");
  return messages.map((message) => `[${message.role}] ${body(message)}`).join("\n\n");
}

export function estimateTokens(message: Message): number {
  const tokensOf = (block: Block): number =>
    block.type === "image" ? IMAGE_TOKENS : Buffer.byteLength(block.thinking ?? textOf(block)) / BYTES_PER_TOKEN;
  const blocks = convertToLlm([message]).flatMap(blocksOf);
  return Math.ceil(blocks.reduce((sum, block) => sum + tokensOf(block), 0));
}

const billedInput = (usage: Loose): number => usage.input + usage.cacheRead + usage.cacheWrite;

export function calculateContextTokens(usage: Loose): number {
  // What a provider spends on its own agents is billed, but is not in the conversation.
  const { input = 0, output = 0, cacheRead = 0 } = usage.orchestration ?? {};
  const billed = usage.totalTokens || billedInput(usage) + usage.output;
  return Math.max(0, usage.contextTokens ?? billed - input - output - cacheRead);
}

export const calculatePromptTokens = (usage: Loose): number =>
  usage.contextTokens === undefined && billedInput(usage) > 0 ? billedInput(usage) : calculateContextTokens(usage);

/** Some providers report only what they wrote, which says nothing of the size of the conversation. */
export const hasContextTokenUsage = (usage: Loose): boolean =>
  usage.contextTokens > 0 || billedInput(usage) > 0 || calculateContextTokens(usage) > usage.output;

/** Whether this is a reply whose usage tells how large the conversation was. */
export const isTranscriptUsageAnchor = (message: Message): boolean =>
  message.role === "assistant" && !hasFailed(message) && Boolean(message.usage) && hasContextTokenUsage(message.usage);

export function findTranscriptUsageAnchor(
  messages: Message[],
  fromIndex = 0,
): { index: number; message: Message; tokens: number } | undefined {
  const index = messages.findLastIndex(isTranscriptUsageAnchor);
  if (index < Math.max(0, fromIndex)) return undefined;
  return { index, message: messages[index], tokens: calculateContextTokens(messages[index].usage) };
}

export function getLastAssistantUsage(entries: { message?: Message }[]): unknown {
  const counts = (message?: Message): boolean => message?.role === "assistant" && !hasFailed(message);
  return entries.findLast(({ message }) => counts(message))?.message?.usage;
}

export const isCustomMessageContent = (content: unknown): boolean =>
  typeof content === "string" || Array.isArray(content);

const hasOutput = (message: Message): boolean => blocksOf(message).some((block) => textOf(block).trim());
const hasFailed = ({ stopReason }: Message): boolean => stopReason === "error" || stopReason === "aborted";

export const assistantTurnProducedOutput = (message: Message): boolean => !hasFailed(message) && hasOutput(message);
export const isEmptyErrorTurn = (message: Message): boolean => message.stopReason === "error" && !hasOutput(message);
export const isEmptyAssistantStop = (message: Message): boolean =>
  (message.stopReason === "stop" || message.stopReason === "toolUse") && !hasOutput(message);

/** The last message, if it is a whole reply whose calls are still to be run. */
export function unpairedToolCallTail(messages: Message[]): Message | undefined {
  const last = messages.at(-1);
  if (last?.role !== "assistant" || hasFailed(last) || last.stopReason === "length") return undefined;
  return blocksOf(last).some((block) => block.type === "toolCall") ? last : undefined;
}

/** omp 18 gives the provider's reason in `stopDetails`. We give it in the error, as `Fault::declined` words it. */
export function isProviderRefusalMessage({ stopReason, stopDetails, errorMessage }: Loose): boolean {
  const reason = stopDetails?.type ?? /The provider stopped the reply \((\w+)\)/.exec(errorMessage)?.[1];
  return stopReason === "error" && (reason === "refusal" || reason === "sensitive");
}

export const filterProviderReplayMessages = (messages: Message[]): Message[] =>
  messages.filter((message) => message.role !== "assistant" || !isProviderRefusalMessage(message));
