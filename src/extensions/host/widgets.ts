// The parts of pi-coding-agent that draw.

import { call } from "./link";
import { CancellableLoader, type Component, Container, type Screen, Text } from "./tui-boxes";
import { keybindings } from "./tui-keys";
import type { SelectListTheme, SettingsListTheme } from "./tui-lists";
import type { MarkdownTheme } from "./tui-markdown";
import type { Paint } from "./tui-text";
import { look } from "./ui-look";
import { listThemes, readTheme, type Theme, theme } from "./ui-theme";

export { readTheme as getThemeByName, theme };

const ink =
  (token: string): Paint =>
  (text) =>
    theme.fg(token, text);

export class DynamicBorder implements Component {
  #paint: Paint;

  constructor(paint: Paint = ink("border")) {
    this.#paint = paint;
  }

  invalidate(): void {}

  render(width: number): string[] {
    return [this.#paint("─".repeat(Math.max(1, width)))];
  }
}

export class BorderedLoader extends Container {
  #loader: CancellableLoader;

  constructor(screen: Screen, _theme: Theme, message: string) {
    super();
    this.#loader = new CancellableLoader(screen, ink("accent"), ink("muted"), message);
    this.children = [
      new DynamicBorder(),
      this.#loader,
      new Text(rawKeyHint("esc", "cancels"), 1, 0),
      new DynamicBorder(),
    ];
  }

  get signal(): AbortSignal {
    return this.#loader.signal;
  }

  set onAbort(handler: (() => void) | undefined) {
    this.#loader.onAbort = handler;
  }

  handleInput(data: string): void {
    this.#loader.handleInput(data);
  }
}

export function editorKey(action: string): string {
  look();
  return keybindings.getKeys(action === "expandTools" ? "app.tools.expand" : action)[0] ?? "";
}

export { editorKey as keyText };
export const appKey = (_keys: unknown, action: string): string => editorKey(action);
export const appKeyHint = (_keys: unknown, action: string, what: string): string => keyHint(action, what);
export const getCurrentThemeName = (): string | undefined => theme.name;
export const isLightTheme = (): boolean => theme.isLight;
export const getAvailableThemesWithPaths = async (): Promise<object[]> => listThemes();
export const getAvailableThemes = async (): Promise<string[]> => listThemes().map(({ name }) => name);
export const getAvailableSymbolPresets = (): string[] => ["unicode", "nerd", "ascii"];
export const isValidSymbolPreset = (name: string): boolean => getAvailableSymbolPresets().includes(name);
export const fgOrPlain = (token: string, text: string, styled = text): string =>
  look() ? theme.fg(token, styled) : text;
/** The theme needs no setting up here. */
export const initTheme = async (): Promise<void> => {};
export const copyToClipboard = (text: string): Promise<void> => call("ui.copy", { text });

export const rawKeyHint = (key: string, what: string): string => `${theme.fg("dim", key)} ${theme.fg("muted", what)}`;
export const keyHint = (action: string, what: string): string => rawKeyHint(editorKey(action), what);

export const getMarkdownTheme = (): MarkdownTheme & Record<"codeBlockBorder" | "underline", Paint> => ({
  heading: ink("mdHeading"),
  link: ink("mdLink"),
  linkUrl: ink("mdLinkUrl"),
  code: ink("mdCode"),
  codeBlock: ink("mdCodeBlock"),
  codeBlockBorder: ink("mdCodeBlockBorder"),
  quote: ink("mdQuote"),
  quoteBorder: ink("mdQuoteBorder"),
  hr: ink("mdHr"),
  listBullet: ink("mdListBullet"),
  bold: theme.bold,
  italic: theme.italic,
  underline: theme.underline,
  strikethrough: theme.strikethrough,
});

export const getSelectListTheme = (): SelectListTheme => ({
  selectedPrefix: ink("accent"),
  selectedText: ink("accent"),
  description: ink("muted"),
  scrollInfo: ink("muted"),
  noMatch: ink("muted"),
});

export const getSettingsListTheme = (): SettingsListTheme => ({
  label: (text, isSelected) => theme.fg(isSelected ? "accent" : "text", text),
  value: (text, isSelected) => theme.fg(isSelected ? "accent" : "muted", text),
  description: ink("muted"),
  hint: ink("dim"),
  cursor: theme.fg("accent", "› "),
});

export const getEditorTheme = (): object => ({ borderColor: ink("borderMuted"), selectList: getSelectListTheme() });

export const getSymbolTheme = (): object => ({
  cursor: theme.nav.cursor,
  inputCursor: "▏",
  boxRound: theme.boxRound,
  boxSharp: theme.boxSharp,
  table: theme.boxSharp,
  quoteBorder: theme.boxSharp.vertical,
  hrChar: theme.boxSharp.horizontal,
  colorSwatch: "■",
  spinnerFrames: theme.spinnerFrames,
});
