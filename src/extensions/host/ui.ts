// `ctx.ui`.

import { whileAsking } from "./faults";
import { call, get, messageOf, tell } from "./link";
import { forgetLook } from "./ui-look";
import { getToolsExpanded, type KeyListener, onTerminalInput } from "./ui-offer";
import {
  mountWidget,
  type OverlayFactory,
  type OverlayOptions,
  openOverlay,
  requestRender,
  unmountWidget,
  type WidgetFactory,
} from "./ui-screen";
import { listThemes, readTheme, type Theme, theme } from "./ui-theme";
import { reportUnsupported } from "./unsupported";

export {
  noteProgress,
  registerMessageRenderer,
  registerShortcut,
  registerThinkingRenderer,
  registerToolRenderer,
} from "./ui-offer";

const WIDGET_LINES = 10;

type Choice = string | { label: string; description?: string };
interface DialogOptions {
  signal?: AbortSignal;
  timeout?: number;
  onTimeout?(): void;
  initialIndex?: number;
}

const plain = (text: unknown): string => Bun.stripANSI(String(text ?? ""));
const optional = (text: unknown): string | undefined => (text == null ? undefined : String(text));
const labelOf = (choice: Choice): string => (typeof choice === "object" ? choice.label : choice);

function capped(lines: unknown[]): string[] {
  const rows = lines.flatMap((line) => String(line).split("\n"));
  const more = rows.length - WIDGET_LINES;
  return more > 0 ? [...rows.slice(0, WIDGET_LINES), theme.fg("muted", `… ${more} more`)] : rows;
}

/** For what omp 18 promises and pi returns at once. */
function alsoPromised<T extends object>(value: T): T {
  const promise = Promise.resolve(structuredClone(value));
  for (const name of ["then", "catch", "finally"] as const) {
    Object.defineProperty(value, name, { value: promise[name].bind(promise) });
  }
  return value;
}

/** Without `hasUI`, dialogs decline at once, and only the main agent's warnings show. Components need the terminal. */
export function createUi(hasUI: boolean, mode: string, isMain: boolean) {
  const hasTerminal = hasUI && mode !== "rpc" && mode !== "acp";

  function show(method: string, params: object): void {
    if (hasUI) tell(method, params);
    if (hasTerminal) requestRender();
  }

  async function ask<T>(method: string, params: object, options: DialogOptions = {}): Promise<T | undefined> {
    if (!hasUI) return undefined;
    const expiry = options.timeout && options.timeout > 0 ? AbortSignal.timeout(options.timeout) : undefined;
    const signal = AbortSignal.any([options.signal, expiry].filter((signal) => signal !== undefined));
    const answer = await whileAsking(call<T | undefined>(method, params, signal));
    if (answer === undefined && expiry?.aborted) options.onTimeout?.();
    return answer;
  }

  async function choose(
    title: string,
    items: Choice[],
    confirms: boolean,
    options?: DialogOptions,
  ): Promise<string | undefined> {
    const describe = (item: Choice): string => (typeof item === "object" ? plain(item.description) : "");
    const choices = items.map((item) => ({ label: plain(labelOf(item)), description: describe(item) }));
    const cursor = items[options?.initialIndex ?? -1] === undefined ? undefined : options?.initialIndex;
    const chosen =
      items[(await ask<number>("ui.select", { title: plain(title), choices, cursor, confirms }, options)) ?? -1];
    return chosen === undefined ? undefined : labelOf(chosen);
  }

  function setWidget(key: string, content?: string[] | WidgetFactory, options?: { placement?: string }): void {
    const isBelow = options?.placement === "belowEditor";
    if (hasTerminal) unmountWidget(String(key));
    if (typeof content !== "function")
      show("ui.widget", { key: String(key), lines: content && capped([content].flat()), isBelow });
    else if (hasTerminal) mountWidget(String(key), content, isBelow);
  }

  function setTheme(wanted: string | Theme): { success: boolean; error?: string } {
    if (!hasTerminal) return { success: false, error: "Only the terminal interface has themes" };
    try {
      get("ui.useTheme", { name: String(typeof wanted === "object" ? wanted.name : wanted) });
      forgetLook();
      return { success: true };
    } catch (error) {
      return { success: false, error: messageOf(error) };
    }
  }

  /** Throwing would cost the extension the rest of its handler, for the sake of a nicety. */
  const unsupported =
    (name: string) =>
    (wanted?: unknown): void => {
      if (hasTerminal && wanted) reportUnsupported(`ctx.ui.${name}`);
    };

  return {
    select: (title: string, items: Choice[], options?: DialogOptions) => choose(title, items, false, options),
    confirm: async (title: string, message?: string, options?: DialogOptions): Promise<boolean> =>
      (await choose(message ? `${title}\n${message}` : title, ["Yes", "No"], true, options)) === "Yes",
    input(title: string, placeholder?: string, options?: DialogOptions): Promise<string | undefined> {
      const [first, ...rest] = plain(title).split("\n");
      return ask("ui.input", { title: first, help: [...rest, plain(placeholder)].join("\n").trim() }, options);
    },
    editor: (title: string, prefill?: string, options?: DialogOptions): Promise<string | undefined> =>
      ask("ui.editor", { title: plain(title), text: String(prefill ?? "") }, options),
    custom: async (factory: OverlayFactory, options?: OverlayOptions): Promise<unknown> =>
      hasTerminal ? openOverlay(factory, options) : undefined,

    notify(message: string, level?: string): void {
      const notice = { text: plain(message), level: String(level) };
      if (hasUI) show("ui.notify", notice);
      else if (isMain && /^(warn|error)/.test(notice.level)) tell("ui.notify", notice);
    },
    setStatus: (key: string, text?: string): void => show("ui.status", { key: String(key), text: optional(text) }),
    setWidget,
    setWorkingMessage: (text?: string): void => show("ui.working", { text: optional(text) }),
    setTitle: (text: string): void => show("ui.title", { text: plain(text) }),

    setEditorText: (text: string): void => show("ui.setDraft", { text: String(text ?? "") }),
    pasteToEditor: (text: string): void => show("ui.paste", { text: String(text ?? "") }),
    getEditorText: (): string => (hasTerminal ? get<string>("ui.draft") : ""),
    onTerminalInput: (listener: KeyListener): (() => void) => (hasTerminal ? onTerminalInput(listener) : () => {}),

    theme,
    setTheme: (wanted: string | Theme) => alsoPromised(setTheme(wanted)),
    getTheme: async (name: string) => (hasTerminal ? readTheme(name) : undefined),
    getAllThemes: () => alsoPromised(hasTerminal ? listThemes() : []),
    getToolsExpanded,

    // omp 18 ignores a header and a footer too.
    setHeader(): void {},
    setFooter(): void {},
    setToolsExpanded: unsupported("setToolsExpanded"),
    setWorkingIndicator: unsupported("setWorkingIndicator"),
    setEditorComponent: unsupported("setEditorComponent"),
    addAutocompleteProvider: unsupported("addAutocompleteProvider"),
  };
}
