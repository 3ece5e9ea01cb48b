// Markdown as styled rows, on Bun's parser.

import { Text } from "./tui-boxes";
import { type Paint, padding, padToWidth, visibleWidth, wrapTextWithAnsi } from "./tui-text";

export type MarkdownTheme = Record<
  | "heading"
  | "link"
  | "linkUrl"
  | "code"
  | "codeBlock"
  | "quote"
  | "quoteBorder"
  | "hr"
  | "listBullet"
  | "bold"
  | "italic"
  | "strikethrough",
  Paint
> & { highlightCode?(code: string, language?: string): string[] };

/** The parser hands over only strings, so these mark the end of a table's cell and the margin of a row. */
const [CELL, MARGIN] = ["\x1f", "\x1e"];

function hang(first: string, rest: string, text: string): string {
  const rows = text.trimEnd().split("\n");
  return `${rows.map((row, index) => (index ? rest : first) + (row.includes(MARGIN) ? row : MARGIN + row)).join("\n")}\n`;
}

function table(text: string, theme: MarkdownTheme): string {
  const rows = text
    .trimEnd()
    .split("\n")
    .map((row) => row.split(CELL).slice(0, -1));
  const widthOf = (column: number): number => Math.max(...rows.map((row) => visibleWidth(row[column] ?? "")));
  const widths = rows[0]?.map((_, column) => widthOf(column)) ?? [];
  const line = (row: string[]): string =>
    row.map((cell, column) => padToWidth(cell, widths[column] ?? 0)).join(theme.hr(" │ "));
  return `${rows.map(line).join("\n")}\n\n`;
}

function draw(source: string, width: number, theme: MarkdownTheme, colour: Paint): string[] {
  const text = Bun.markdown.render(source, {
    heading: (text) => `${theme.heading(theme.bold(text))}\n\n`,
    paragraph: (text) => `${colour(text)}\n\n`,
    strong: (text) => theme.bold(text),
    emphasis: (text) => theme.italic(text),
    strikethrough: (text) => theme.strikethrough(text),
    codespan: (text) => theme.code(text),
    link: (text, { href }) => theme.link(text) + (text === href ? "" : theme.linkUrl(` (${href})`)),
    hr: () => `${theme.hr("─".repeat(width))}\n\n`,
    blockquote: (text) => `${hang(theme.quoteBorder("│ "), theme.quoteBorder("│ "), text)}\n`,
    code: (text, meta) => {
      const code = text.trimEnd();
      const rows = theme.highlightCode?.(code, meta?.language) ?? code.split("\n").map((row) => theme.codeBlock(row));
      return `${hang("  ", "  ", rows.join("\n"))}\n`;
    },
    list: (text, { depth }) => (depth ? `\n${text}` : `${text}\n`),
    listItem: (text, { ordered, index, start = 1, checked }) => {
      const mark = ordered ? `${start + index}. ` : checked === undefined ? "• " : checked ? "☑ " : "☐ ";
      return hang(theme.listBullet(mark), padding(mark.length), text.replace(/\n{3,}/g, "\n"));
    },
    th: (text) => theme.bold(text) + CELL,
    td: (text) => text + CELL,
    tr: (text) => `${text}\n`,
    table: (text) => table(text, theme),
  });
  return text
    .trimEnd()
    .split("\n")
    .flatMap((line) => {
      const at = line.indexOf(MARGIN);
      const margin = line.slice(0, Math.max(0, at));
      const under = margin.includes("│") ? margin : padding(visibleWidth(margin));
      return wrapTextWithAnsi(line.slice(at + 1), width - visibleWidth(margin)).map(
        (row, index) => (index ? under : margin) + row,
      );
    });
}

export class Markdown extends Text {
  #theme: MarkdownTheme;
  #colour: Paint;

  constructor(
    text: string,
    paddingX: number,
    paddingY: number,
    theme: MarkdownTheme,
    style: { color?: Paint; bgColor?: Paint } = {},
  ) {
    super(text, paddingX, paddingY, style.bgColor);
    [this.#theme, this.#colour] = [theme, style.color ?? String];
  }

  protected override layOut(text: string, room: number): string[] {
    return text.trim() ? draw(text, room, this.#theme, this.#colour) : [];
  }
}
