// Small pieces of styled text for renderers.

import { Text } from "../tui-boxes";
import { replaceTabs, truncateToWidth } from "../tui-text";
import { type Theme, theme } from "../ui-theme";
import { editorKey } from "../widgets";
import { sanitizeText } from "./format";

export const PREVIEW_LIMITS = {
  COLLAPSED_LINES: 3,
  EXPANDED_LINES: 12,
  COLLAPSED_ITEMS: 8,
  OUTPUT_COLLAPSED: 3,
  OUTPUT_EXPANDED: 10,
};
export const TRUNCATE_LENGTHS = { SHORT: 40, TITLE: 60, CONTENT: 80, LONG: 100, LINE: 110 };

const KEY_LABELS: Record<string, string> = { escape: "Esc", pageup: "PgUp", pagedown: "PgDn" };
const MAC_MODIFIERS: Record<string, string> = { alt: "Option", super: "Cmd" };
const THINKING_GLYPHS: Record<string, string> = {
  off: "⦸",
  auto: "⟳",
  minimal: "○",
  low: "◔",
  medium: "◑",
  high: "◒",
  xhigh: "◕",
  max: "◉",
};
const NUMERALS = { M: 1000, CM: 900, D: 500, CD: 400, C: 100, XC: 90, L: 50, XL: 40, X: 10, IX: 9, V: 5, IV: 4, I: 1 };
const STATUS_TOKENS: Record<string, string> = {
  success: "success",
  done: "success",
  error: "error",
  aborted: "error",
  warning: "warning",
  pending: "muted",
};

export function formatKeyHint(key: string): string {
  return key.replace(/\w+/g, (word) => KEY_LABELS[word.toLowerCase()] ?? word[0].toUpperCase() + word.slice(1));
}

export const formatKeyHints = (keys: string | string[]): string => [keys].flat().map(formatKeyHint).join("/");
export const expandKeyHint = (): string => formatKeyHint(editorKey("app.tools.expand"));

export const keyHintPlatform = (): string => process.platform;
export const modifierLabel = (modifier: string, platform = keyHintPlatform()): string =>
  (platform === "darwin" && MAC_MODIFIERS[modifier]) || formatKeyHint(modifier);

/** Takes no theme, since all of ours have the same symbols. */
export const thinkingLevelGlyph = (level: string): string => THINKING_GLYPHS[level] ?? "";

export const getExtensionUISelectOptionLabel = (option: string | { label: string }): string =>
  typeof option === "string" ? option : option.label;

export function phaseRomanNumeral(number: number): string {
  let rest = Math.max(0, number);
  let numeral = "";
  for (const [letters, value] of Object.entries(NUMERALS)) {
    numeral += letters.repeat(Math.floor(rest / value));
    rest %= value;
  }
  return numeral;
}

export const formatPhaseDisplayName = (name: string, number: number): string =>
  `${phaseRomanNumeral(number)}. ${replaceTabs(sanitizeText(name))}`;

export const wrapBrackets = (text: string): string => `[${text}]`;
export const formatBadge = (label: string, token: string, look: Theme): string => look.fg(token, wrapBrackets(label));
export const formatTitle = (label: string, look: Theme): string => look.fg("toolTitle", look.bold(label));
export const formatMeta = (parts: string[], look: Theme): string =>
  parts.length ? ` ${look.fg("muted", parts.join(look.sep.dot))}` : "";
export const formatStatusIcon = (status: string, look: Theme): string =>
  look.styledSymbol(`status.${status}`, STATUS_TOKENS[status] ?? "accent");
export const formatErrorMessage = (text: string | undefined, look: Theme): string =>
  `${formatStatusIcon("error", look)} ${look.fg("error", text ?? "Failed")}`;
export const formatEmptyMessage = (text: string, look: Theme): string =>
  `${formatStatusIcon("warning", look)} ${look.fg("muted", text)}`;
export const formatExpandHint = (look: Theme, isExpanded = false, hasMore = true): string =>
  hasMore && !isExpanded ? look.fg("dim", `${expandKeyHint()} shows more`) : "";

interface StatusLine {
  icon?: string;
  title: string;
  titleColor?: string;
  description?: string;
  badge?: { label: string; color: string };
  meta?: string[];
}

export function renderStatusLine(line: StatusLine, look: Theme): string {
  const { icon, title, titleColor = "accent", description, badge, meta = [] } = line;
  const parts = [
    icon && formatStatusIcon(icon, look),
    look.fg(titleColor, title) + (description ? `: ${look.fg("muted", description)}` : ""),
    badge && formatBadge(badge.label, badge.color, look),
  ];
  return parts.filter(Boolean).join(" ") + formatMeta(meta, look);
}

export const previewLine = (text: string, width: number, ellipsis?: number): string =>
  truncateToWidth(text.replace(/\s+/g, " ").trim(), width, ellipsis);

export function getPreviewLines(text: string, count: number, width: number, ellipsis?: number): string[] {
  const lines = text.split("\n").filter((line) => line.trim());
  return lines.slice(0, count).map((line) => truncateToWidth(line.trim(), width, ellipsis));
}

/** The last rows of the text, once it is wrapped. */
export function truncateToVisualLines(text: string, count: number, width: number, paddingX = 0): object {
  const rows = new Text(text, paddingX, 0).render(width);
  const skippedCount = Math.max(0, rows.length - count);
  return { visualLines: rows.slice(skippedCount), skippedCount };
}

const DIFF_TOKENS: Record<string, string> = { "+": "toolDiffAdded", "-": "toolDiffRemoved" };

export const renderDiff = (diff: string): string =>
  diff.replace(/.+/g, (line) => theme.fg(DIFF_TOKENS[line[0]] ?? "toolDiffContext", line));

export function getDiffStats(diff: string): object {
  const count = (pattern: RegExp): number => diff.match(pattern)?.length ?? 0;
  const lines = diff ? diff.split("\n").length : 0;
  return { added: count(/^\+/gm), removed: count(/^-/gm), hunks: count(/(?:^[+-].*\n?)+/gm), lines };
}

/** In one colour, as in `Markdown`. */
export const highlightCode = (code: string): string[] => code.split("\n").map((line) => theme.fg("mdCodeBlock", line));
