// The links and inline styles of Markdown, on Bun's parser.

import type { MarkdownTheme } from "./tui-markdown";
import type { Paint } from "./tui-text";

interface Element {
  type: string;
  props: { children?: Node[]; href?: string; alt?: string; start?: number };
}
type Node = Element | string;
type Link = { text: string; href: string };

/** Bun's own search misses addresses such as `http://localhost:3000`. */
const BARE_LINK = /\b(?:(?:https?|ftp):\/\/|www\.)[a-z\d][^\s<]*|(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+/gi;

/** Less the punctuation of the sentence around it. */
function trimAddress(address: string): string {
  let unopened = address.split(")").length - address.split("(").length;
  let end = address.length;
  while (/[?!.,:;*_'"~]/.test(address[end - 1]) || (address[end - 1] === ")" && unopened-- > 0)) end--;
  return address.slice(0, end);
}

function linkAddresses(text: string): Node[] {
  const nodes: Node[] = [];
  let done = 0;
  for (const match of text.matchAll(BARE_LINK)) {
    const href = trimAddress(match[0]);
    nodes.push(text.slice(done, match.index), { type: "a", props: { href, children: [href] } });
    done = match.index + href.length;
  }
  return [...nodes, text.slice(done)];
}

/** The parser cuts text at every sign that might have been markup, so the pieces are joined first. */
function childrenOf({ props }: Element): Node[] {
  const nodes: Node[] = [];
  for (const node of props.children ?? []) {
    if (typeof node === "string" && typeof nodes.at(-1) === "string") nodes[nodes.length - 1] += node;
    else nodes.push(node);
  }
  return nodes;
}

function withBareLinks(node: Node): Node[] {
  if (typeof node === "string") return linkAddresses(node);
  if (["a", "code", "pre", "html"].includes(node.type)) return [node];
  return [{ type: node.type, props: { ...node.props, children: childrenOf(node).flatMap(withBareLinks) } }];
}

/** Bun's React elements are plain objects, and the only tree that it gives. */
const parse = (source: string): Node => withBareLinks(Bun.markdown.react(source) as Element)[0];

function plainText(node: Node): string {
  if (typeof node === "string") return node;
  return node.type === "br" ? "\n" : (node.props.alt ?? childrenOf(node).map(plainText).join(""));
}

/** An address that stands for itself may lack its scheme. */
function destination(href: string, text: string): string {
  if (href !== text) return href.replace(/\\([!-/:-@[-`{-~])/g, "$1");
  if (/^www\./i.test(href)) return `http://${href}`;
  return /^[^:/@]+@/.test(href) ? `mailto:${href}` : href;
}

function linksIn(node: Node): Link[] {
  if (typeof node === "string") return [];
  if (node.type !== "a" || !node.props.href) return childrenOf(node).flatMap(linksIn);
  const text = plainText(node).replace(/\s+/g, " ").trim();
  const href = destination(node.props.href, text);
  return [{ text: text || href, href }];
}

export const extractMarkdownLinks = (source: string): Link[] => linksIn(parse(source));
export const getMarkdownLinkUrls = (source: string): string[] => [
  ...new Set(extractMarkdownLinks(source).map(({ href }) => href)),
];

/** Blocks lose their layout and run on, for a label or a title. */
export function renderInlineMarkdown(
  source: string,
  theme: MarkdownTheme & { underline: Paint },
  colour: Paint = String,
): string {
  const inside = (element: Element): string => childrenOf(element).map(draw).join("");
  // A style ends with a reset, so the colour is opened again after it.
  const styled = (text: string): string => text + colour("");

  function draw(node: Node): string {
    if (typeof node === "string") return node && colour(node);
    switch (node.type) {
      case "strong":
        return styled(theme.bold(inside(node)));
      case "em":
        return styled(theme.italic(inside(node)));
      case "del":
        return styled(theme.strikethrough(inside(node)));
      case "code":
        return styled(theme.code(plainText(node)));
      case "a":
        return styled(theme.link(theme.underline(inside(node))));
      case "br":
        return colour(" ");
      case "img":
      case "pre":
      case "html":
        return colour(plainText(node).trimEnd());
      case "ul":
      case "ol": {
        const mark = (index: number): string => (node.type === "ul" ? "• " : `${(node.props.start ?? 1) + index}. `);
        const items = childrenOf(node).map((item, index) => colour(mark(index)) + draw(item));
        return items.join(colour(" "));
      }
      default:
        return inside(node);
    }
  }

  return draw(parse(source ?? ""));
}
