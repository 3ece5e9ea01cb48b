// What extensions import for terminals, Markdown and pastes, beside omp 18's.

import { describe, expect, test } from "bun:test";
import * as markdown from "../../src/extensions/host/helpers/markdown.ts";
import * as pasting from "../../src/extensions/host/helpers/pasting.ts";
import type { Loose } from "../../src/extensions/host/types.ts";
import { across, ours, real } from "./comparing.ts";

/** Runs of up to `most` of the pieces, the same every time. */
function mixes(pieces: string[], most: number, count = 3000): string[] {
  let seed = 1;
  const below = (limit: number): number => {
    seed = (seed * 48271) % 2147483647;
    return seed % limit;
  };
  const mix = (): string => Array.from({ length: below(most + 1) }, () => pieces[below(pieces.length)]).join("");
  return Array.from({ length: count }, mix);
}

/** Neither side may throw, and the inputs must lead to more than one answer. */
function beside(mine: Loose, theirs: Loose) {
  return (names: string, rows: unknown[][], view = (result: Loose): unknown => result): void => {
    test.each(names.split(" "))("%s", (name) => {
      const results = rows.map((args) => ({
        args,
        got: view(mine[name](...args)),
        wanted: view(theirs[name](...args)),
      }));
      expect(results.filter(({ got, wanted }) => !Bun.deepEquals(got, wanted)).slice(0, 5)).toEqual([]);
      expect(results.some(({ got }) => !Bun.deepEquals(got, results[0].got))).toBeTrue();
    });
  };
}

const [tui, realTui] = [ours("pi-tui"), real["pi-tui"]];
const compare = beside(tui, realTui);
const same = (name: string, use: (exports: Loose) => unknown): void =>
  test(name, () => expect(use(tui)).toEqual(use(realTui)));

describe("completion", () => {
  const words = mixes(["a", "b", "c", "-", "skill:", "sk"], 4, 80);
  same("SKILL_NAMESPACE", (it) => it.SKILL_NAMESPACE);
  compare(
    "findLeadingSlashCommandStart findTrailingSlashCommandStart isDirectoryCompletionValue",
    across(mixes([..."a/\\ \n\"'"], 6)),
  );
  compare("scoreCommandTextMatch", across([...words, "a".repeat(12)], [...words, "ab".repeat(12)]));
  compare("midPromptSkillTokenMatches", across(words, [...words, "SKILL:A-b"], [undefined, "Skill: a b c"]));
  const item = { id: "i", label: " L\tx", currentValue: "c\nd" };
  compare("getSettingItemFilterText", [
    [item],
    [{ ...item, description: "d  e\r\n", warning: "w", values: ["a", ""] }],
  ]);
});

describe("keys", () => {
  const signs = Array.from({ length: 94 }, (_, at) => String.fromCharCode(33 + at));
  const ids = [...signs, "ctrl+A", "Ctrl+Esc", "ctrl++", "alt+?", "shift+?", "pageUp", "F1", "alt+shift+ctrl+x"];
  compare("canonicalKeyId", across(ids));
  compare("matchesKey", across(["\x03", "c"], ["ctrl+c", "Ctrl+C", "c"]));
  same("addKeyAliases", (it) =>
    ids.map((id) => {
      const aliases = new Set();
      it.addKeyAliases(aliases, id);
      return aliases;
    }),
  );
  same("TUI_KEYBINDINGS", (it) =>
    Object.entries<Loose>(it.TUI_KEYBINDINGS).map(([id, action]) => [id, action.defaultKeys]),
  );
  same("KeybindingsManager", (it) => {
    const actions = {
      a: { defaultKeys: ["x", "x", "Ctrl+X", "A", "?"], description: "First" },
      b: { defaultKeys: "pageUp" },
      c: { defaultKeys: [] },
      d: { defaultKeys: "x" },
    };
    const manager = new it.KeybindingsManager(actions);
    const choices = [{}, { b: ["x", "z", "esc"], c: ["Z", "escape"], d: undefined, other: "x" }, { a: [] }];
    return choices.map((chosen) => {
      manager.setUserBindings(chosen);
      const answers = ["a", "b", "c", "d", "other"].map((action) => [
        manager.getKeys(action),
        manager.getDefinition(action),
        ["x", "\x18", "a", "A", "?", "\x1b", "\x1b[5~", ""].map((data) => manager.matches(data, action)),
        [undefined, "shift+?", "pageup"].map((id) => manager.matchesCanonical(id, action)),
      ]);
      return [answers, manager.getConflicts(), manager.getUserBindings(), manager.getResolvedBindings()];
    });
  });

  const codes = [...Array(27).keys(), "", 97, "97:", "97:65", "97::99", "97:65:99", 57399, 99999999999];
  const held = ["", ";", ";0", ";1", ";5", ";133", ";5:", ";5:3", ";1:4", ";;97", ";1:1;97:98"];
  const reports = across(["\x1b["], codes, held, [..."uABCDEFHPQRSZ~", "ux"]).map((parts) => parts.join(""));
  compare("parseKittySequence", across(["", "a", ...reports]));
  const clicks = across(["\x1b[<"], [...Array(256).keys()], [";1;20", ";0;0", ";1"], ["M", "m", "Mx"]).map((parts) =>
    parts.join(""),
  );
  compare("parseSgrMouse", across(["a", ...clicks]));
  compare("routeSgrMouseInput", across(clicks, [() => {}, (report: Loose) => report.leftClick]));
});

describe("terminals", () => {
  const settings = `KITTY_WINDOW_ID=1 GHOSTTY_RESOURCES_DIR=1 WEZTERM_PANE=0 ITERM_SESSION_ID=1 VSCODE_PID=1
    ALACRITTY_WINDOW_ID=1 TERM_PROGRAM=kitty TERM_PROGRAM=Ghostty TERM_PROGRAM=WezTerm TERM_PROGRAM=iTerm.app
    TERM_PROGRAM=vscode TERM_PROGRAM=alacritty TERM_PROGRAM=WarpTerminal TERM_PROGRAM=Orca TERM_PROGRAM=other
    TERM=xterm-ghostty TERM=xterm-kitty TERM=tmux-256color TERM=Screen COLORTERM=truecolor COLORTERM=24BIT COLORTERM=1
    HERDR_ENV=1 HERDR_ENV=0 HERDR_PANE_ID=1 HERDR_TAB_ID=1 HERDR_WORKSPACE_ID=1 TMUX=1 TMUX= STY=1 ZELLIJ=0
    CMUX_WORKSPACE_ID=1 CMUX_SURFACE_ID=1 CMUX_REMOTE_TRANSPORT=1 WMUX=1 WMUX=0 WMUX_SURFACE_ID=1 WT_SESSION=1
    SSH_CONNECTION=1 SSH_CLIENT=1 SSH_TTY=1 PI_TUI_RAW_BACKSPACE_IS_CTRL=1 PI_TUI_RAW_BACKSPACE_IS_CTRL=0`
    .split(/\s+/)
    .map((setting) => setting.split("="));
  const envs = across(settings, settings).map((pairs) => Object.fromEntries(pairs as string[][]));
  compare(
    "detectTerminalId classifyTerminalMultiplexer isInsideHerdr isInsideTerminalMultiplexer",
    across([undefined, ...envs]),
  );
  same("TERMINAL_ID and SPINNER_ADVANCE_MS", (it) => [it.TERMINAL_ID, it.SPINNER_ADVANCE_MS]);
  same("isWindowsTerminalSession and matchesRawBackspace", (it) =>
    envs.map((env) => {
      const earlier = { ...process.env };
      Object.assign(process.env, env);
      const matches = across(["\b", "\x7f", "a"], [0, 1, 4]).map((args) => it.matchesRawBackspace(...args));
      const answers = [env, it.isWindowsTerminalSession(), matches];
      for (const name of Object.keys(env)) delete process.env[name];
      Object.assign(process.env, earlier);
      return answers;
    }),
  );
  const sizes = [0, 1, 7, 100, 1080].flatMap((widthPx) => [1, 18, 333].map((heightPx) => ({ widthPx, heightPx })));
  compare("calculateImageRows", across(sizes, [0, 1, 10, 77], [undefined, { widthPx: 7, heightPx: 15 }]));
});

describe("styled text", () => {
  const styles = ["", "0", "1", "1;", "4:3", "38", "38;5", "38;5;38", "48;2;1", "38;2;1;2;3", "58;7"].map(
    (it) => `\x1b[${it}m`,
  );
  compare(
    "coalesceAdjacentSgr wrapTmuxPassthrough normalizeTerminalOutput",
    across(mixes([...styles, "กำລຳ", "\x1b[2K"], 14)),
  );
  const lines = mixes(["a", "bc", " ", "日", "e\u0301", "\x1b[31m", "\x1b[0m"], 9, 150);
  compare("extractSegments", across(lines, [0, 1, 3], [0, 2, 3, 20], [0, 1, 4], [true, false]), (parts) => ({
    ...parts,
    before: Bun.stripANSI(parts.before),
    after: Bun.stripANSI(parts.after),
  }));
  test("a style that starts under the overlay goes on after it", () => {
    expect(tui.extractSegments("ab\x1b[31mcdef", 1, 4, 2, true).after).toStartWith("\x1b[31mef");
  });
});

describe("Markdown", () => {
  const pieces =
    `word|**b *i* c**|~~gone~~|\`[a](b)\`|[a **b** \`c\`](u 't')|[](u)|[r]|![i](p)|[![alt](p)](v)|[x](<y z>)
|[a](b\\_c)|<http://x.y>|<m@x.y>|www.a.com,|(http://b.c/d).|me@x.com.|http://localhost:3000/a|ftp://a.b
|https://a.b/c_(d)?x=1&y=2#z|**https://a.b/c**`.split(/\n?\|/);
  const lines = mixes(
    pieces.map((piece) => `${piece} `),
    5,
    500,
  ).map((line) => line.trim());
  const frames = ["@", "- @\n- b", "3. @\n4. b", "> @", "# @", "|a|\n|-|\n|@|", "```\n@\n```"];
  const framed = (frame: string): string[] => lines.map((line) => `${frame.replace("@", line || "a")}\n\n[r]: /z`);
  compare("extractMarkdownLinks getMarkdownLinkUrls", across(["", ...frames.flatMap(framed)]));
  const theme = new Proxy({}, { get: (_, name: string) => (text: string) => `<${name}>${text}</>` });
  const texts = ["", "a &amp; b", "```js\nx\n```", "---", ...frames.slice(0, 3).flatMap(framed)];
  compare("renderInlineMarkdown", across(texts, [theme], [undefined, (text: string) => `{${text}}`]));

  const inUtils = beside(markdown, real["pi-utils"]);
  const formulas = mixes(["$", "$", "$$", "\\", "\\(", "\\)", "\\[", "\\]", "a", "a", "1", " ", "\t", "\n"], 9, 6000);
  inUtils("mathStartIndex mathOpenerAt", across(formulas, [-1, 0, 2, 20]));
  inUtils("mathSpanAt", across(formulas, [0, 1, 2], [undefined, 1]));
  const blocks = mixes(["$$\n", "\n$$", "\\[\n", "\n\\]", "a", " ", "   ", "\n", "\r\n"], 8, 20000);
  inUtils("mathBlockAt", across(blocks));
  inUtils("extractMermaidBlocks", across(mixes(["```mermaid", "```", "\n", "\r\n", " ", "a"], 10)));
});

describe("pastes", () => {
  const inAgent = beside(pasting, real["pi-coding-agent"]);
  const pieces = [
    "/a",
    "/a",
    "~/b",
    "./c",
    "../",
    "C:\\d",
    "file:///e%20f",
    "http://g",
    "h",
    " ",
    " ",
    "\\ ",
    "\\",
    "\\(",
    "'",
    '"',
    "\n",
    "\u202f",
  ];
  const texts = across(mixes(pieces, 5), ["", "x.png", "x.JPEG\n", "x.mov", "x.gif'", "x.txt"]).map((parts) =>
    parts.join(""),
  );
  inAgent("extractPastePathsFromText extractImagePastePathsFromText extractImagePathFromText", across(texts));
  const pastes = across(["\x1b[200~", "x\x1b[200~"], texts.slice(0, 2000), ["\x1b[201~", "", "\x1b[201~\x1b[201~"]);
  inAgent(
    "extractBracketedPastePaths extractBracketedImagePastePaths extractBracketedImagePastePath",
    pastes.map((parts) => [parts.join("")]),
  );
});
