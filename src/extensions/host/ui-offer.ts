// What extensions register with the interface: shortcuts, listeners to keys, and renderers for the transcript.

import { guarded } from "./faults";
import { serve, tell } from "./link";
import type { Component } from "./tui-boxes";
import { extractPrintableText, parseKey } from "./tui-keys";
import { dispose, requestRender, rowsOf } from "./ui-screen";
import { type Theme, theme } from "./ui-theme";

type Drawn = Component | undefined;
type Options = { expanded: boolean; isPartial: boolean };
export type MessageRenderer = (message: unknown, options: Options, theme: Theme) => Drawn;
export type ThinkingRenderer = (thought: Thought & { requestRender(): void }, theme: Theme) => Drawn;
export type KeyListener = (data: string) => { consume?: boolean; data?: string } | undefined;
export interface ToolRenderer {
  renderCall?(args: unknown, options: Options & Theme, theme: Theme): Drawn;
  renderResult?(result: unknown, options: Options, theme: Theme, args: unknown): Drawn;
}

interface Thought {
  text: string;
  contentIndex: number;
  thinkingIndex: number;
}
interface Note {
  message: { customType: string; content: { text?: string }[] };
}
interface ToolRun {
  call: { id: string; name: string; arguments: unknown };
  result: unknown;
}
type Order = { width: number; expanded: boolean } & (
  | ({ kind: "note" } & Note)
  | ({ kind: "tool" } & ToolRun)
  | ({ kind: "thinking" } & Thought)
);

/** A title follows the mark of the call's state. */
const MARK_CELLS = 2;

const shortcuts = new Map<string, { description: string; run: () => unknown }>();
const listeners = new Set<KeyListener>();
const notes = new Map<string, MessageRenderer>();
const tools = new Map<string, ToolRenderer>();
const thinking: ThinkingRenderer[] = [];
const progress = new Map<string, unknown>();
let isExpanded = false;

function offer(): void {
  tell("ui.offer", {
    shortcuts: [...shortcuts].map(([key, { description }]) => [key, description]),
    notes: [...notes.keys()],
    tools: [...tools.keys()],
    drawsThinking: thinking.length > 0,
    filtersKeys: listeners.size > 0,
  });
}

export function registerShortcut(key: string, description: string | undefined, run: () => unknown): void {
  shortcuts.set(String(key), { description: String(description ?? "An extension's shortcut"), run });
  offer();
}

export function registerMessageRenderer(customType: string, renderer: MessageRenderer): void {
  notes.set(String(customType), renderer);
  offer();
}

export function registerThinkingRenderer(renderer: ThinkingRenderer): void {
  thinking.push(renderer);
  offer();
}

export function registerToolRenderer(name: string, renderer: ToolRenderer): void {
  const wasDrawn = tools.delete(name);
  if (renderer.renderCall || renderer.renderResult) tools.set(name, renderer);
  if (wasDrawn || tools.has(name)) offer();
}

/** The latest partial result of a running call, or `undefined` once it has ended. */
export function noteProgress(callId: string, partial: unknown): void {
  if (partial === undefined) progress.delete(callId);
  else progress.set(callId, partial);
}

export function onTerminalInput(listener: KeyListener): () => void {
  listeners.add(listener);
  offer();
  return () => {
    if (listeners.delete(listener)) offer();
  };
}

/** Only the view under Ctrl+O is expanded. */
export const getToolsExpanded = (): boolean => isExpanded;

/** The rows are printed once, so the component's life ends here. */
function draw(what: string, width: number, create: () => Drawn): string[] | undefined {
  return guarded(what, () => {
    const component = create();
    try {
      return component ? rowsOf(component, width) : undefined;
    } finally {
      dispose(component);
    }
  });
}

function drawNote({ message }: Note, width: number, options: Options): string[] | undefined {
  const { customType, content: parts } = message;
  // The journal has parts where the extension sent a string.
  const content = parts.length <= 1 && parts.every((part) => "text" in part) ? (parts[0]?.text ?? "") : parts;
  return draw(`The renderer of ${customType}`, width, () =>
    notes.get(customType)?.({ ...message, content }, options, theme),
  );
}

function drawTool({ call, result }: ToolRun, width: number, expanded: boolean): object {
  const [renderer, what] = [tools.get(call.name), `The renderer of ${call.name}`];
  const [options, latest] = [{ expanded, isPartial: !result }, result ?? progress.get(call.id)];
  // In pi's dialect the theme comes second.
  const title = draw(what, width - MARK_CELLS, () =>
    renderer?.renderCall?.(call.arguments, { ...theme, ...options }, theme),
  );
  const body = latest
    ? draw(what, width, () => renderer?.renderResult?.(latest, options, theme, call.arguments))
    : undefined;
  return { title, body };
}

function drawThinking({ text, contentIndex, thinkingIndex }: Thought, width: number): string[] {
  const thought = { text, contentIndex, thinkingIndex, requestRender };
  return thinking.flatMap((renderer) => draw("A thinking renderer", width, () => renderer(thought, theme)) ?? []);
}

serve("ui.draw", (order: Order) => {
  const { width, expanded } = order;
  isExpanded = expanded;
  try {
    if (order.kind === "tool") return drawTool(order, width, expanded);
    if (order.kind === "note") return { body: drawNote(order, width, { expanded, isPartial: false }) };
    return { body: drawThinking(order, width) };
  } finally {
    isExpanded = false;
  }
});

serve("ui.shortcut", async (key: string) => {
  await guarded(`The shortcut ${key}`, () => shortcuts.get(key)?.run());
  requestRender();
});

serve("ui.filter", (typed: string) => {
  let data = typed;
  requestRender();
  for (const listener of [...listeners]) {
    const verdict = guarded("A listener to keys", () => listener(data));
    if (typeof verdict?.data === "string") data = verdict.data;
    if (verdict?.consume || !data) return { kind: "consume" };
  }
  if (data === typed) return { kind: "pass" };
  return { kind: "replace", data, text: extractPrintableText(data), key: parseKey(data) };
});
