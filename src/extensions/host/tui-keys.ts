// Naming the byte strings that a terminal sends for keys.

import { type Action, TUI_KEYBINDINGS } from "./tui-actions";

const MODIFIERS = ["shift", "alt", "ctrl", "super"] as const;
const SYMBOLS: Record<string, string> = {
  backtick: "`",
  hyphen: "-",
  equals: "=",
  leftbracket: "[",
  rightbracket: "]",
  backslash: "\\",
  semicolon: ";",
  quote: "'",
  comma: ",",
  period: ".",
  slash: "/",
  exclamation: "!",
  at: "@",
  hash: "#",
  dollar: "$",
  percent: "%",
  caret: "^",
  ampersand: "&",
  asterisk: "*",
  leftparen: "(",
  rightparen: ")",
  underscore: "_",
  plus: "+",
  pipe: "|",
  tilde: "~",
  leftbrace: "{",
  rightbrace: "}",
  colon: ":",
  lessthan: "<",
  greaterthan: ">",
  question: "?",
};
const BY_CODE: Record<string, string> = { 9: "tab", 13: "enter", 27: "escape", 32: "space", 127: "backspace" };
const BY_LETTER: Record<string, string> = {
  A: "up",
  B: "down",
  C: "right",
  D: "left",
  E: "clear",
  H: "home",
  F: "end",
  P: "f1",
  Q: "f2",
  R: "f3",
  S: "f4",
};
const BY_NUMBER: Record<string, string> = {
  2: "insert",
  3: "delete",
  5: "pageUp",
  6: "pageDown",
  15: "f5",
  17: "f6",
  18: "f7",
  19: "f8",
  20: "f9",
  21: "f10",
  23: "f11",
  24: "f12",
};
const ALIASES: Record<string, string> = { esc: "escape", return: "enter" };

/** `Key.escape`, `Key.slash`, and any run of modifiers as a function, as in `Key.ctrlShift("p")`. */
export const Key: Record<string, string & ((key: string) => string)> = new Proxy(Object.create(null), {
  get(_, name): unknown {
    if (typeof name !== "string") return undefined;
    const held = name.split(/(?=[A-Z])/).map((part) => part.toLowerCase());
    const isModifiers = held.every((part) => MODIFIERS.some((modifier) => modifier === part));
    return isModifiers ? (key: string) => [...held, key].join("+") : (SYMBOLS[name] ?? name);
  },
});

/** `held` has a bit for each of `MODIFIERS`. */
const spell = (held: number, key: string): string =>
  [2, 0, 1, 3].flatMap((bit) => (held & (1 << bit) ? [`${MODIFIERS[bit]}+`] : [])).join("") + key;

function ofCharacter(code: number, held: number): string {
  const character = String.fromCodePoint(code);
  if (BY_CODE[code]) return spell(held, BY_CODE[code]);
  if (code < 32) return ofCharacter(code === 0 ? 32 : code + (code < 27 ? 96 : 64), held | 4);
  return spell(character === character.toLowerCase() ? held : held | 1, character.toLowerCase());
}

/** The id of a key, as in `ctrl+shift+p`. */
export function parseKey(data: string): string | undefined {
  const isEscaped = data.length > 1 && data.startsWith("\x1b");
  const rest = isEscaped ? data.slice(1) : data;
  if (/^.$/su.test(rest)) return ofCharacter(rest.codePointAt(0) ?? 0, isEscaped ? 2 : 0);
  const [, number = "", modifiers = "1", last] = (isEscaped && /^[[O](\d{0,6})(?:;(\d+))?([A-Zu~])$/.exec(rest)) || [];
  const held = Number(modifiers) - 1;
  if (last === "u") return ofCharacter(Number(number), held);
  if (last === "Z") return "shift+tab";
  const name = last === "~" ? BY_NUMBER[number] : BY_LETTER[last ?? ""];
  return name && spell(held, name);
}

export function canonicalKeyId(id: string): string {
  const parts = id.toLowerCase().split(/\+(?=.)/);
  const key = parts.pop() ?? "";
  const held = MODIFIERS.reduce((bits, name, bit) => bits | (parts.includes(name) ? 1 << bit : 0), 0);
  return spell(/(^|\+)[A-Z]$/.test(id) ? held | 1 : held, ALIASES[key] ?? key);
}

/** A capital implies Shift only by itself, so `Ctrl+C` is `ctrl+c`. */
export const matchesKey = (data: string, id: string): boolean =>
  parseKey(data)?.toLowerCase() === canonicalKeyId(id.length > 1 ? id.toLowerCase() : id);

/** The character of a key that came as an escape sequence. */
export function decodePrintableKey(data: string): string | undefined {
  const code = data.startsWith("\x1b") && /^\[(\d{2,6})(?:;[12])?u$/.exec(data.slice(1))?.[1];
  return code ? extractPrintableText(String.fromCodePoint(Number(code))) : undefined;
}

/** What a key or a paste types, if anything. */
export function extractPrintableText(data: string): string | undefined {
  if (data.startsWith("\x1b[200~")) return data.slice(6).replace("\x1b[201~", "");
  return /^\P{Cc}+$/u.test(data) ? data : undefined;
}

// The terminal is never asked to report these.
export const isKeyRelease = (): boolean => false;
export const isKeyRepeat = (): boolean => false;
export const isKittyProtocolActive = (): boolean => false;

/** Terminals differ on whether they report Shift with these. */
const SHIFTED_SIGN = /^[!#$%&()*+:<>?@^_{|}~]$/;

export function addKeyAliases(ids: Set<string>, id: string): void {
  ids.add(canonicalKeyId(id));
  if (SHIFTED_SIGN.test(id)) ids.add(`shift+${id}`);
}

type Bindings = Record<string, string | string[] | undefined>;

const keyList = (keys: string | string[] = []): string[] => [...new Set([keys].flat().map((id) => id.toLowerCase()))];

/** The keys of some actions, where those that the user chose replace the defaults. */
export class KeybindingsManager {
  #actions: Record<string, Action>;
  #chosen: Bindings;

  constructor(actions: Record<string, Action>, chosen: Bindings = {}) {
    this.#actions = actions;
    this.#chosen = chosen;
  }

  getDefinition(action: string): Action {
    return this.#actions[action];
  }

  getKeys(action: string): string[] {
    const definition = this.getDefinition(action);
    return definition ? keyList(this.#chosen[action] ?? definition.defaultKeys) : [];
  }

  matches(data: string, action: string): boolean {
    const id = parseKey(data);
    return this.matchesCanonical(id && canonicalKeyId(id), action);
  }

  matchesCanonical(id: string | undefined, action: string): boolean {
    const ids = new Set<string>();
    for (const key of this.getKeys(action)) addKeyAliases(ids, key);
    return id !== undefined && ids.has(id);
  }

  /** Only among the user's choices, since defaults share keys by design. */
  getConflicts(): { key: string; keybindings: string[] }[] {
    const known = Object.entries(this.#chosen).filter(([action]) => action in this.#actions);
    const uses = known.flatMap(([action, keys]) => keyList(keys).map((key) => ({ key, action })));
    return [...Map.groupBy(uses, ({ key }) => key)]
      .filter(([, rivals]) => rivals.length > 1)
      .map(([key, rivals]) => ({ key, keybindings: rivals.map(({ action }) => action) }));
  }

  setUserBindings(chosen: Bindings): void {
    this.#chosen = chosen;
  }

  getUserBindings(): Bindings {
    return { ...this.#chosen };
  }

  getResolvedBindings(): Bindings {
    const all = Object.keys(this.#actions).map((action) => [action, this.getKeys(action)] as const);
    return Object.fromEntries(all.map(([action, keys]) => [action, keys.length === 1 ? keys[0] : keys]));
  }
}

let inForce = new KeybindingsManager(TUI_KEYBINDINGS);

/** Takes the interface's keys, by the ids of `keybindings.yml`. */
export function adoptKeybindings(keys: Record<string, string[]>): void {
  const actions = Object.entries(keys).map(([action, defaultKeys]) => [action, { defaultKeys }]);
  inForce = new KeybindingsManager({ ...TUI_KEYBINDINGS, ...Object.fromEntries(actions) });
}

export const keybindings = {
  getKeys: (action: string): string[] => inForce.getKeys(action),
  matches: (data: string, action: string): boolean => inForce.matches(data, action),
  getDisplayString: (action: string): string => keybindings.getKeys(action).join("/"),
};
export const getKeybindings = (): typeof keybindings => keybindings;
