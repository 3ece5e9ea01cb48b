// Lists to choose from.

import type { Component } from "./tui-boxes";
import { keybindings, matchesKey } from "./tui-keys";
import { type Paint, padding, truncateToWidth, visibleWidth, wrapTextWithAnsi } from "./tui-text";

/** A selection among items, of which a window is in view. */
class Cursor<Item> {
  index = 0;

  constructor(
    public items: readonly Item[],
    public rows: number,
  ) {}

  get item(): Item | undefined {
    return this.items[this.index];
  }

  place(index: number): void {
    this.index = Math.max(0, Math.min(index, this.items.length - 1));
  }

  /** Whether the key moves it. */
  follow(data: string): boolean {
    const is = (name: string): boolean => keybindings.matches(data, `tui.select.${name}`);
    if (is("up")) this.place((this.index || this.items.length) - 1);
    else if (is("down")) this.place(this.index + 1 < this.items.length ? this.index + 1 : 0);
    else if (is("pageUp")) this.place(this.index - this.rows);
    else if (is("pageDown")) this.place(this.index + this.rows);
    else return false;
    return true;
  }

  render(row: (item: Item, isSelected: boolean) => string, paintPlace: Paint): string[] {
    const top = Math.max(0, Math.min(this.index - (this.rows >> 1), this.items.length - this.rows));
    const rows = this.items.slice(top, top + this.rows).map((item, offset) => row(item, top + offset === this.index));
    return rows.length < this.items.length
      ? [...rows, paintPlace(`  ${this.index + 1} of ${this.items.length}`)]
      : rows;
  }
}

const labelColumn = (items: readonly { label: string }[], width: number): number =>
  Math.min(
    items.reduce((widest, { label }) => Math.max(widest, visibleWidth(label)), 0),
    width >> 1,
  );

export interface SelectItem {
  value: string;
  label: string;
  description?: string;
}
export type SelectListTheme = Record<
  "selectedPrefix" | "selectedText" | "description" | "scrollInfo" | "noMatch",
  Paint
>;

export class SelectList implements Component {
  onSelect?: (item: SelectItem) => void;
  onCancel?: () => void;
  onSelectionChange?: (item: SelectItem) => void;
  #all: readonly SelectItem[];
  #cursor: Cursor<SelectItem>;
  #theme: SelectListTheme;

  constructor(items: readonly SelectItem[], maxVisible: number, theme: SelectListTheme) {
    [this.#all, this.#cursor, this.#theme] = [items, new Cursor(items, maxVisible), theme];
  }

  setFilter(filter: string): void {
    const matches = ({ value, label }: SelectItem): boolean =>
      Bun.stripANSI(`${value} ${label}`).toLowerCase().includes(filter.toLowerCase());
    this.#cursor = new Cursor(this.#all.filter(matches), this.#cursor.rows);
  }

  setMaxVisible(rows: number): void {
    this.#cursor.rows = rows;
  }

  setSelectedIndex(index: number): void {
    this.#cursor.place(index);
  }

  getSelectedItem(): SelectItem | null {
    return this.#cursor.item ?? null;
  }

  handleInput(data: string): void {
    const moved = this.#cursor.follow(data);
    const item = this.#cursor.item;
    if (keybindings.matches(data, "tui.select.cancel")) this.onCancel?.();
    else if (item && moved) this.onSelectionChange?.(item);
    else if (item && keybindings.matches(data, "tui.select.confirm")) this.onSelect?.(item);
  }

  invalidate(): void {}

  render(width: number): string[] {
    const theme = this.#theme;
    if (!this.#cursor.item) return [theme.noMatch("  Nothing matches")];
    const column = labelColumn(this.#cursor.items, width);
    return this.#cursor.render(({ value, label, description }, isSelected) => {
      const name = description ? truncateToWidth(label || value, column, null, true) : label || value;
      const start = isSelected ? theme.selectedPrefix("› ") + theme.selectedText(name) : `  ${name}`;
      const rest = description ? theme.description(`  ${description.replace(/\s+/g, " ")}`) : "";
      return truncateToWidth(start + rest, width);
    }, theme.scrollInfo);
  }
}

export interface SettingItem {
  id: string;
  label: string;
  description?: string;
  warning?: string;
  currentValue: string;
  values?: string[];
  submenu?: (currentValue: string, done: (value?: string) => void) => Component;
  changed?: boolean;
}
export interface SettingsListTheme {
  label(text: string, isSelected: boolean, changed: boolean): string;
  value(text: string, isSelected: boolean, changed: boolean): string;
  description: Paint;
  hint: Paint;
  cursor: string;
}

export function getSettingItemFilterText(item: SettingItem): string {
  const parts = [item.label, item.id, item.currentValue, item.description, item.warning, ...(item.values ?? [])];
  return parts.join(" ").replace(/\s+/g, " ").trim();
}

export class SettingsList implements Component {
  #cursor: Cursor<SettingItem>;
  #theme: SettingsListTheme;
  #onChange: (id: string, value: string) => void;
  #onCancel: () => void;
  #submenu?: Component;

  constructor(
    items: SettingItem[],
    maxVisible: number,
    theme: SettingsListTheme,
    onChange: (id: string, value: string) => void,
    onCancel: () => void,
  ) {
    [this.#cursor, this.#theme, this.#onChange, this.#onCancel] = [
      new Cursor(items, maxVisible),
      theme,
      onChange,
      onCancel,
    ];
  }

  getSelectedItem(): SettingItem | undefined {
    return this.#cursor.item;
  }

  setItems(items: SettingItem[]): void {
    this.#cursor.items = items;
    this.#cursor.place(this.#cursor.index);
  }

  updateValue(id: string, value: string): void {
    for (const item of this.#cursor.items) if (item.id === id) item.currentValue = value;
  }

  handleInput(data: string): void {
    const item = this.#cursor.item;
    if (this.#submenu) this.#submenu.handleInput?.(data);
    else if (keybindings.matches(data, "tui.select.cancel")) this.#onCancel();
    else if (item && (keybindings.matches(data, "tui.select.confirm") || matchesKey(data, "space"))) this.#change(item);
    else this.#cursor.follow(data);
  }

  #change(item: SettingItem): void {
    const done = (value?: string): void => {
      this.#submenu = undefined;
      if (value === undefined) return;
      item.currentValue = value;
      this.#onChange(item.id, value);
    };
    if (item.submenu) this.#submenu = item.submenu(item.currentValue, done);
    else done(item.values?.[(item.values.indexOf(item.currentValue) + 1) % item.values.length]);
  }

  invalidate(): void {
    this.#submenu?.invalidate?.();
  }

  render(width: number): readonly string[] {
    if (this.#submenu) return this.#submenu.render(width);
    const [theme, column] = [this.#theme, labelColumn(this.#cursor.items, width)];
    const rows = this.#cursor.render(({ label, currentValue, changed = false }, isSelected) => {
      const mark = isSelected ? theme.cursor : padding(visibleWidth(theme.cursor));
      const name = theme.label(truncateToWidth(label, column, null, true), isSelected, changed);
      return `${mark}${name}  ${theme.value(currentValue, isSelected, changed)}`;
    }, theme.hint);
    const description = this.#cursor.item?.description;
    if (description)
      rows.push("", ...wrapTextWithAnsi(description, width - 2).map((row) => theme.description(`  ${row}`)));
    return [...rows, "", theme.hint("  Enter or Space changes · Esc closes")].map((row) => truncateToWidth(row, width));
  }
}
