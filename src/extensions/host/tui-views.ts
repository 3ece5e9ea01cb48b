// Components that show one part of something larger.

import type { Component } from "./tui-boxes";
import { matchesKey, parseKey } from "./tui-keys";
import { type Paint, truncateToWidth, wrapTextWithAnsi } from "./tui-text";

interface ScrollOptions {
  height: number;
  scrollbar?: "auto" | "always" | "never" | boolean;
  /** Given if the lines are only those in view. */
  totalRows?: number;
  theme?: { track?: Paint; thumb?: Paint };
  ellipsis?: number;
}

export class ScrollView implements Component {
  #lines: readonly string[];
  #options: ScrollOptions;
  #offset = 0;

  constructor(lines: readonly string[], options: ScrollOptions) {
    this.#lines = lines;
    this.#options = { ...options };
  }

  setLines(lines: readonly string[]): void {
    this.#lines = lines;
  }

  setTotalRows(rows?: number): void {
    this.#options.totalRows = rows;
  }

  setHeight(height: number): void {
    this.#options.height = height;
  }

  setScrollbar(scrollbar: ScrollOptions["scrollbar"]): void {
    this.#options.scrollbar = scrollbar;
  }

  getMaxScrollOffset(): number {
    return Math.max(0, (this.#options.totalRows ?? this.#lines.length) - this.#options.height);
  }

  getScrollOffset(): number {
    return Math.min(this.#offset, this.getMaxScrollOffset());
  }

  setScrollOffset(offset: number): void {
    this.#offset = Math.max(0, Math.min(offset, this.getMaxScrollOffset()));
  }

  scroll(rows: number): void {
    this.setScrollOffset(this.getScrollOffset() + rows);
  }

  page(pages: number): void {
    this.scroll(pages * Math.max(1, this.#options.height - 1));
  }

  scrollToTop(): void {
    this.setScrollOffset(0);
  }

  scrollToBottom(): void {
    this.setScrollOffset(this.getMaxScrollOffset());
  }

  handleScrollKey(data: string): boolean {
    const moves: Record<string, () => void> = {
      up: () => this.scroll(-1),
      down: () => this.scroll(1),
      pageUp: () => this.page(-1),
      pageDown: () => this.page(1),
      home: () => this.scrollToTop(),
      end: () => this.scrollToBottom(),
    };
    const move = moves[parseKey(data) ?? ""];
    move?.();
    return move !== undefined;
  }

  invalidate(): void {}

  render(width: number): string[] {
    const { height, scrollbar = "auto", totalRows, theme: { track = String, thumb = String } = {} } = this.#options;
    const hidden = this.getMaxScrollOffset();
    const hasBar = scrollbar === "always" || (hidden > 0 && scrollbar && scrollbar !== "never");
    const thumbRows = Math.max(1, Math.floor((height * height) / (height + hidden)));
    const thumbTop = hidden && Math.round((this.getScrollOffset() / hidden) * (height - thumbRows));
    const top = totalRows === undefined ? this.getScrollOffset() : 0;
    return Array.from({ length: height }, (_, row) => {
      const line = this.#lines[top + row] ?? "";
      if (!hasBar) return truncateToWidth(line, width, this.#options.ellipsis);
      const bar = row >= thumbTop && row < thumbTop + thumbRows ? thumb("█") : track("│");
      return truncateToWidth(line, width - 1, this.#options.ellipsis, true) + bar;
    });
  }
}

interface Tab {
  id: string;
  label: string;
}

export class TabBar implements Component {
  onTabChange?: (tab: Tab, index: number) => void;
  showHint = true;

  constructor(
    private readonly label: string,
    private tabs: Tab[],
    private readonly theme: Record<"label" | "activeTab" | "inactiveTab" | "hint", Paint>,
    private index = 0,
  ) {}

  getActiveTab(): Tab {
    return this.tabs[this.index];
  }

  getActiveIndex(): number {
    return this.index;
  }

  setActiveIndex(index: number): void {
    const earlier = this.index;
    this.index = Math.max(0, Math.min(index, this.tabs.length - 1));
    if (this.index !== earlier) this.onTabChange?.(this.getActiveTab(), this.index);
  }

  /** Unlike `selectTab`, it does not call `onTabChange`. */
  setActiveById(id?: string): boolean {
    const index = this.tabs.findIndex((tab) => tab.id === id);
    if (index >= 0) this.index = index;
    return index >= 0;
  }

  selectTab(id: string): boolean {
    const index = this.tabs.findIndex((tab) => tab.id === id);
    if (index >= 0) this.setActiveIndex(index);
    return index >= 0;
  }

  setTabs(tabs: Tab[], activeId = this.getActiveTab()?.id): void {
    this.tabs = tabs;
    if (!this.setActiveById(activeId)) this.index = 0;
  }

  nextTab(): void {
    this.setActiveIndex((this.index + 1) % this.tabs.length);
  }

  prevTab(): void {
    this.setActiveIndex((this.index || this.tabs.length) - 1);
  }

  handleInput(data: string): boolean {
    if (matchesKey(data, "tab") || matchesKey(data, "right")) this.nextTab();
    else if (matchesKey(data, "shift+tab") || matchesKey(data, "left")) this.prevTab();
    else return false;
    return true;
  }

  invalidate(): void {}

  render(width: number): string[] {
    const { label, activeTab, inactiveTab, hint } = this.theme;
    const tabs = this.tabs.map((tab, index) => (index === this.index ? activeTab : inactiveTab)(` ${tab.label} `));
    const parts = [this.label && label(`${this.label}:`), ...tabs, this.showHint && hint("Tab switches")];
    return wrapTextWithAnsi(parts.filter(Boolean).join("  "), width);
  }
}

/** A component's rows keep only their colours and styles, so an extension can draw no image and no link. */
export const getCapabilities = (): object => ({ images: null, trueColor: true, hyperlinks: false });
export const hyperlink = (text: string): string => text;

type Size = { widthPx: number; heightPx: number };

/** With `only`, an image of another type has none. */
function sizeOf(base64: string, only?: string): Size | null {
  // Not at the top, since few modules that draw need it.
  const { parseImageMetadata } = require("./helpers/images") as typeof import("./helpers/images");
  const { width, height, mimeType } = parseImageMetadata(Buffer.from(base64, "base64")) ?? {};
  return width && height && mimeType === (only ?? mimeType) ? { widthPx: width, heightPx: height } : null;
}

export const getImageDimensions = (base64: string): Size | null => sizeOf(base64);
export const getPngDimensions = (base64: string): Size | null => sizeOf(base64, "image/png");
export const getJpegDimensions = (base64: string): Size | null => sizeOf(base64, "image/jpeg");
export const getGifDimensions = (base64: string): Size | null => sizeOf(base64, "image/gif");
export const getWebpDimensions = (base64: string): Size | null => sizeOf(base64, "image/webp");

/** How many rows an image takes when it is `columns` wide. */
export function calculateImageRows(image: Size, columns: number, cell: Size = { widthPx: 9, heightPx: 18 }): number {
  const scale = (columns * cell.widthPx) / image.widthPx;
  return Math.max(1, Math.ceil((image.heightPx * scale) / cell.heightPx));
}

export function imageFallback(mimeType: string, size?: Size, filename?: string): string {
  const facts = [filename, `[${mimeType}]`, size && `${size.widthPx}x${size.heightPx}`];
  return `[Image: ${facts.filter(Boolean).join(" ")}]`;
}

/** Named in place of being drawn, as in a terminal without images. */
export class Image implements Component {
  #text: string;

  constructor(
    _data: string,
    mimeType: string,
    theme: { fallbackColor: Paint },
    options?: { filename?: string },
    size?: Size,
  ) {
    this.#text = theme.fallbackColor(imageFallback(mimeType, size, options?.filename));
  }

  invalidate(): void {}

  render(width: number): string[] {
    return [truncateToWidth(this.#text, width)];
  }
}
