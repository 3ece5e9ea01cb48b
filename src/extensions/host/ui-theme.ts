// The user's theme, as extensions paint with it. Without a terminal it leaves text as it is.

import { styled } from "./chalk";
import { call, get } from "./link";
import { SPINNER } from "./tui-boxes";
import type { Paint } from "./tui-text";
import { type Colours, look } from "./ui-look";

/** What stands in for the tokens that a theme leaves out. */
const STAND_INS: [RegExp, string][] = [
  [/^(borderAccent|customMessageLabel|mdListBullet|statusLineModel|thinking(Medium|High|Xhigh|Max))$/, "accent"],
  [/border|^mdHr$|Sep$/i, "dim"],
  [/^(mdQuote|thinking|statusLine(?!Bg))/, "muted"],
  [/Mode$/, "warning"],
];

/** SGR parameters for text in this colour; empty for the terminal's own. */
function codeIn(colours: Colours, token: string): string {
  return colours[token] ?? colours[STAND_INS.find(([tokens]) => tokens.test(token))?.[1] ?? ""] ?? "";
}

const ground = (code: string): string => (code.startsWith("38;") ? `4${code.slice(1)}` : "");
const paint = (text: string, open: string, close: string): string =>
  open && look() ? styled(text, [open, close]) : text;
const attribute =
  (open: string, close: string): Paint =>
  (text) =>
    paint(text, open, close);

const joints = { horizontal: "─", vertical: "│", cross: "┼", teeDown: "┬", teeUp: "┴", teeRight: "├", teeLeft: "┤" };
const SYMBOLS = {
  status: {
    success: "✓",
    done: "✓",
    error: "✗",
    aborted: "✗",
    warning: "!",
    info: "·",
    pending: "○",
    running: "○",
    enabled: "●",
    disabled: "○",
  },
  nav: { cursor: "›", selected: "›", expand: "▸", collapse: "▾", back: "←" },
  tree: { branch: "├─", last: "└─", vertical: "│", horizontal: "─", hook: "└" },
  boxRound: { ...joints, topLeft: "╭", topRight: "╮", bottomLeft: "╰", bottomRight: "╯" },
  boxSharp: { ...joints, topLeft: "┌", topRight: "┐", bottomLeft: "└", bottomRight: "┘" },
  progress: { filled: "█", empty: "░" },
  sep: { dot: " · ", slash: " / ", pipe: " │ ", space: " " },
  checkbox: { checked: "☑", unchecked: "☐" },
  radio: { selected: "●", unselected: "○" },
  format: { bullet: "•", dash: "–", bracketLeft: "[", bracketRight: "]" },
  icon: new Proxy<Record<string, string>>({}, { get: () => "•" }),
};

/** Without `own`, it follows the theme that is in force. */
export function createTheme(own?: { theme: string; colours: Colours }) {
  const code = (token: string): string => codeIn((own ?? look())?.colours ?? {}, token);
  // The terminal's own palette has faintness where a theme has a grey.
  const fg = (token: string, text: string): string => paint(text, code(token), code(token) === "2" ? "22" : "39");
  const symbol = (key: string): string => {
    const [group = "", name = ""] = key.split(".");
    return (SYMBOLS as Record<string, Record<string, string>>)[group]?.[name] ?? "";
  };
  return {
    ...SYMBOLS,
    spinnerFrames: SPINNER,
    get name(): string | undefined {
      return (own ?? look())?.theme;
    },
    get isLight(): boolean {
      return look()?.isLight ?? false;
    },
    fg,
    bg: (token: string, text: string): string => paint(text, ground(code(token)), "49"),
    bold: attribute("1", "22"),
    italic: attribute("3", "23"),
    underline: attribute("4", "24"),
    inverse: attribute("7", "27"),
    strikethrough: attribute("9", "29"),
    getFgAnsi: (token: string): string => `\x1b[${code(token) || 39}m`,
    getBgAnsi: (token: string): string => `\x1b[${ground(code(token)) || 49}m`,
    getColorMode: (): string => (code("accent").startsWith("38;2") ? "truecolor" : "256color"),
    getSymbolPreset: (): string => "unicode",
    getThinkingBorderColor:
      (level: string): Paint =>
      (text) =>
        fg(`thinking${level.charAt(0).toUpperCase()}${level.slice(1)}`, text),
    symbol,
    styledSymbol: (key: string, token: string): string => fg(token, symbol(key)),
  };
}

export const theme = createTheme();
export type Theme = typeof theme;

export async function readTheme(name: string): Promise<Theme | undefined> {
  const colours = await call<Colours>("ui.readTheme", { name }).catch(() => undefined);
  return colours ? createTheme({ theme: name, colours }) : undefined;
}

export function listThemes(): { name: string; path?: string }[] {
  try {
    const paths = get<Record<string, string | null>>("ui.themes");
    return Object.entries(paths).map(([name, path]) => ({ name, path: path ?? undefined }));
  } catch {
    // There is no terminal, or it is detached or busy.
    return [];
  }
}
