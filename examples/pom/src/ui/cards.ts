// POM's messages in the conversation.

import type { ExtensionAPI, ThemeColor } from "@oh-my-pi/pi-coding-agent";
import { Box, Text } from "@oh-my-pi/pi-tui";

const LOOKS = {
  "pom:event": { mark: "◆", colour: "accent" },
  "pom:validation": { mark: "✓", colour: "success" },
  "pom:hive": { mark: "⬡", colour: "accent" },
  "pom:milestone": { mark: "★", colour: "success" },
} satisfies Record<string, { mark: string; colour: ThemeColor }>;

/** The model reads it too. */
export function showCard(
  pi: ExtensionAPI,
  customType: keyof typeof LOOKS,
  title: string,
  lines: string[],
  isFailure = false,
): void {
  const content = [title, ...lines].filter(Boolean).join("\n");
  pi.sendMessage({ customType, content, display: true, details: { isFailure } });
}

/** Starts a run of the idle model. The writer sees `request`. The long `guidance` goes before it, to the model alone. */
export function instruct(pi: ExtensionAPI, request: string, guidance: string): void {
  pi.sendMessage({ customType: "pom:event", content: guidance, display: false });
  pi.sendUserMessage(request);
}

/** `lane` gives the words to put under the model's reasoning, if any. */
export function registerRenderers(pi: ExtensionAPI, lane: () => string | undefined): void {
  for (const [customType, look] of Object.entries(LOOKS)) {
    pi.registerMessageRenderer<{ isFailure?: boolean }>(customType, ({ content, details }, _options, theme) => {
      const text =
        typeof content === "string" ? content : content.map((part) => ("text" in part ? part.text : "")).join("\n");
      const [title, ...lines] = text.split("\n").map((line) => line.replace(/\p{Cc}/gu, " "));
      const heading = details?.isFailure
        ? theme.fg("error", `✗ ${title}`)
        : theme.fg(look.colour, `${look.mark} ${title}`);
      const card = new Box(1, 0, (row) => theme.bg("customMessageBg", row));
      for (const row of [theme.bold(heading), ...lines]) card.addChild(new Text(row, 0, 0));
      return card;
    });
  }
  pi.registerAssistantThinkingRenderer((_thinking, theme) => {
    const words = lane();
    return words ? new Text(theme.fg("dim", `↳ ${words}`), 1, 0) : undefined;
  });
}
