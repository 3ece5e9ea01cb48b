// Which terminal and which multiplexer the environment tells of.

type Env = Record<string, string | undefined>;

/** Each terminal's id, its `TERM_PROGRAM`, and a variable that only it sets. */
const TERMINALS: [id: string, program: string, variable?: string][] = [
  ["kitty", "kitty", "KITTY_WINDOW_ID"],
  ["ghostty", "ghostty", "GHOSTTY_RESOURCES_DIR"],
  ["wezterm", "wezterm", "WEZTERM_PANE"],
  ["iterm2", "iterm.app", "ITERM_SESSION_ID"],
  ["vscode", "vscode", "VSCODE_PID"],
  ["alacritty", "alacritty", "ALACRITTY_WINDOW_ID"],
  ["warp", "warpterminal"],
  ["orca", "orca"],
];

export function detectTerminalId(env: Env = process.env): string {
  const known =
    TERMINALS.find(([, , variable]) => variable && env[variable]) ??
    TERMINALS.find(([, program]) => program === env.TERM_PROGRAM?.toLowerCase());
  if (known) return known[0];
  if (/ghostty/i.test(env.TERM ?? "")) return "ghostty";
  return /^(truecolor|24bit)$/i.test(env.COLORTERM ?? "") ? "trueColor" : "base";
}

export const TERMINAL_ID = detectTerminalId();

export const isInsideTmux = (env: Env = process.env): boolean => Boolean(env.TMUX);
export const isInsideZellij = (env: Env = process.env): boolean => Boolean(env.ZELLIJ);
export const isInsideHerdr = (env: Env = process.env): boolean =>
  env.HERDR_ENV === "1" || Boolean(env.HERDR_PANE_ID || env.HERDR_TAB_ID || env.HERDR_WORKSPACE_ID);

export function classifyTerminalMultiplexer(env: Env = process.env): string | null {
  if (isInsideHerdr(env)) return "herdr";
  if (isInsideTmux(env)) return "tmux";
  if (env.STY) return "screen";
  if (isInsideZellij(env)) return "zellij";
  if (env.CMUX_WORKSPACE_ID || env.CMUX_SURFACE_ID || env.CMUX_REMOTE_TRANSPORT) return "cmux";
  if (env.WMUX === "1" || env.WMUX_SURFACE_ID) return "wmux";
  // `sudo` and `ssh` pass on only this.
  return /^(tmux|screen)/.exec(env.TERM?.toLowerCase() ?? "")?.[0] ?? null;
}

export const isInsideTerminalMultiplexer = (env: Env = process.env): boolean =>
  classifyTerminalMultiplexer(env) !== null;

export const wrapTmuxPassthrough = (sequence: string): string =>
  `\x1bPtmux;${sequence.replaceAll("\x1b", "\x1b\x1b")}\x1b\\`;

export function isWindowsTerminalSession(): boolean {
  const { WT_SESSION, SSH_CONNECTION, SSH_CLIENT, SSH_TTY } = process.env;
  return Boolean(WT_SESSION) && !(SSH_CONNECTION || SSH_CLIENT || SSH_TTY);
}

const CTRL = 4;

/** The byte 8 is Ctrl+Backspace in Windows Terminal, and Backspace elsewhere. */
export function matchesRawBackspace(data: string, modifiers: number): boolean {
  if (data !== "\b") return data === "\x7f" && modifiers === 0;
  const isDirect = isWindowsTerminalSession() && !isInsideTerminalMultiplexer();
  return modifiers === (isDirect || process.env.PI_TUI_RAW_BACKSPACE_IS_CTRL === "1" ? CTRL : 0);
}
