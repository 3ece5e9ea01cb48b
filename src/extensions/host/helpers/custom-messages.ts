// The messages that a model has no role for: those of extensions and skills, and commands that the user ran.

import type { Loose, Message } from "../types";
import { convertToLlm, isCustomMessageContent } from "./messages";

export const DEFAULT_CUSTOM_MESSAGE_TYPE = "custom-message";
export const SKILL_PROMPT_MESSAGE_TYPE = "skill-prompt";

interface Payload {
  customType: string;
  content: Message["content"];
  display: boolean;
  details: unknown;
  attribution: "user" | "agent";
}

/** Plain text is shown. An object is shown only if it says so. */
export function normalizeCustomMessagePayload(payload: Loose): Payload {
  const fields =
    typeof payload === "object" || payload === undefined ? payload : { content: `${payload}`, display: true };
  const { customType, content, display, details, attribution } = fields ?? {};
  return {
    customType: (typeof customType === "string" && customType) || DEFAULT_CUSTOM_MESSAGE_TYPE,
    content: isCustomMessageContent(content) ? content : "",
    display: display === true,
    details,
    attribution: attribution === "user" ? "user" : "agent",
  };
}

export const isUserInvokedSkillPrompt = ({ customType, attribution }: Message): boolean =>
  customType === SKILL_PROMPT_MESSAGE_TYPE && attribution === "user";

/** A journal of omp 18 may also hold the prompts of a guest. */
export const isUserTurnInitiator = (message: Message): boolean =>
  isUserInvokedSkillPrompt(message) || (message.customType === "collab-prompt" && message.attribution === "user");

/** What `convertToLlm` makes of it, then what went wrong and what is missing. */
function executionToText(message: Loose): string {
  const { cancelled, exitCode, truncated, meta } = message;
  const lines = convertToLlm([{ ...message, excludeFromContext: false }]).map(({ content }) => content);
  if (cancelled) lines.push("[cancelled]");
  else if (exitCode) lines.push(`[exit code ${exitCode}]`);
  if (truncated || meta?.truncation) lines.push("[output truncated]");
  if (meta?.truncation?.artifactId) lines.push(`[raw output: artifact://${meta.truncation.artifactId}]`);
  return lines.join("\n");
}

export { executionToText as bashExecutionToText, executionToText as pythonExecutionToText };
