// Our look-alikes of pi-tui and chalk.

import { expect, test } from "bun:test";
import { chalk } from "../../src/extensions/host/chalk";
import * as tui from "../../src/extensions/host/tui";

const same = (text: string): string => text;
const unstyled = <Theme>(): Theme =>
  new Proxy({}, { get: (_, name) => (name === "highlightCode" ? undefined : same) }) as Theme;
const plain = (rows: readonly string[]): string[] =>
  rows.map((row) => Bun.stripANSI(row.replace(tui.CURSOR_MARKER, "|")).trimEnd());

function press(component: { handleInput(data: string): void }, ...keys: string[]): void {
  for (const key of keys) component.handleInput(key);
}

test("keys are named in both of the forms that omp sends", () => {
  const named = {
    "\x1b": "escape",
    "\r": "enter",
    "\x03": "ctrl+c",
    "\x1bp": "alt+p",
    P: "shift+p",
    "\x1b[112;6u": "shift+ctrl+p",
    "\x1b[13;2u": "shift+return",
    "\x1b[1;5A": "ctrl+up",
    "\x1b[6~": "pageDown",
    "\x1bOP": "f1",
    "+": "+",
  };
  for (const data of Object.keys(named)) {
    const matching = Object.entries(named).filter(([, id]) => tui.matchesKey(data, id));
    expect(matching.map(([own]) => own)).toEqual([data]);
  }
  expect(tui.Key.ctrlShift("p")).toBe("ctrl+shift+p");
});

test("no component is wider than its room", () => {
  const text = `${chalk.red("界面 👩‍👩‍👧 wide\ttext")} ${"long".repeat(9)}\n\n- item`;
  const [box, input, editor] = [new tui.Box(), new tui.Input(), new tui.Editor()];
  box.addChild(new tui.Text(text));
  input.pasteText(Bun.stripANSI(text));
  editor.pasteText(Bun.stripANSI(text));
  const list = new tui.SelectList([{ value: "a", label: "界".repeat(30), description: text }], 5, unstyled());
  for (const component of [
    box,
    input,
    editor,
    list,
    new tui.TruncatedText(text),
    new tui.Markdown(text, 1, 0, unstyled()),
  ]) {
    for (let width = 8; width < 50; width++) {
      expect(Math.max(...component.render(width).map(tui.visibleWidth))).toBeLessThanOrEqual(width);
    }
  }
});

test("a style carries over to the next row, and past a nested one", () => {
  expect(tui.wrapTextWithAnsi("\x1b[31mone\ntwo\x1b[39m", 9)[1]).toStartWith("\x1b[31mtwo");
  expect(chalk.red(`a${chalk.blue("b")}c`)).toEndWith("\x1b[31mc\x1b[39m");
  expect(chalk.bold.hex("#ff8000")("a")).toBe("\x1b[1m\x1b[38;2;255;128;0ma\x1b[39m\x1b[22m");
});

test("the caret follows what is typed and pasted", () => {
  const [input, editor] = [new tui.Input(), new tui.Editor()];
  for (const field of [input, editor]) press(field, "a", "\x1b[200~b\r\nc\x1b[201~", " ");
  expect([plain(input.render(20)), plain(editor.render(20))]).toEqual([["> ab c |"], ["> ab", "  c |"]]);
});

test("Markdown keeps its margins as it wraps", () => {
  const markdown = new tui.Markdown("# Title\n\n1. one two three\n   - four\n\n> five six seven", 0, 0, unstyled());
  expect(plain(markdown.render(12))).toEqual([
    "Title",
    "",
    "1. one two",
    "   three",
    "   • four",
    "",
    "│ five six",
    "│ seven",
  ]);
});

test("lists wrap around, choose and change", () => {
  const seen: string[] = [];
  const list = new tui.SelectList(
    [..."abc"].map((value) => ({ value, label: value })),
    2,
    unstyled(),
  );
  list.onSelect = ({ value }) => seen.push(value);
  press(list, "\x1b[A", "\r");
  expect(plain(list.render(20))).toEqual(["  b", "› c", "  3 of 3"]);
  const item = { id: "lamp", label: "Lamp", currentValue: "off", values: ["on", "off"] };
  press(
    new tui.SettingsList(
      [item],
      5,
      unstyled(),
      (id, value) => seen.push(id, value),
      () => seen.push("closed"),
    ),
    " ",
    "\x1b",
  );
  expect(seen).toEqual(["c", "lamp", "on", "closed"]);
});
