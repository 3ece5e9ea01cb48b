// The components that only show something.

import { keybindings } from "./tui-keys";
import { applyBackgroundToLine, type Paint, padding, padToWidth, truncateToWidth, wrapTextWithAnsi } from "./tui-text";

export interface Component {
  render(width: number): readonly string[];
  handleInput?(data: string): void;
  invalidate?(): void;
  dispose?(): void;
  focused?: boolean;
}

export const isFocusable = (component?: object | null): boolean => Boolean(component && "focused" in component);

export interface Screen {
  requestRender(): void;
}

/** Surrounds what `fill` makes of the room that is left. Nothing takes no room. */
export function padded(
  width: number,
  x: number,
  y: number,
  paint: Paint | undefined,
  fill: (room: number) => readonly string[],
): string[] {
  const rows = fill(Math.max(1, width - 2 * x)).map((row) => padding(x) + row);
  const air: string[] = Array(rows.length ? y : 0).fill("");
  return [...air, ...rows, ...air].map((row) =>
    paint ? applyBackgroundToLine(row, width, paint) : padToWidth(row, width),
  );
}

export class Container implements Component {
  children: Component[] = [];

  addChild(child: Component): void {
    this.children.push(child);
  }

  removeChild(child: Component): void {
    this.children = this.children.filter((other) => other !== child);
  }

  clear(): void {
    this.children = [];
  }

  invalidate(): void {
    for (const child of this.children) child.invalidate?.();
  }

  dispose(): void {
    for (const child of this.children) child.dispose?.();
  }

  render(width: number): string[] {
    return this.children.flatMap((child) => child.render(width));
  }
}

interface Border {
  chars: Record<"topLeft" | "topRight" | "bottomLeft" | "bottomRight" | "horizontal" | "vertical", string>;
  color?: Paint;
}

export class Box extends Container {
  #x: number;
  #y: number;
  #ground?: Paint;
  #border?: Border;

  constructor(paddingX = 1, paddingY = 1, ground?: Paint, border?: Border) {
    super();
    [this.#x, this.#y, this.#ground, this.#border] = [paddingX, paddingY, ground, border];
  }

  setPaddingX(cells: number): void {
    this.#x = cells;
  }

  setPaddingY(rows: number): void {
    this.#y = rows;
  }

  setBgFn(ground?: Paint): void {
    this.#ground = ground;
  }

  setBorder(border?: Border): void {
    this.#border = border;
  }

  override render(width: number): string[] {
    const inner = Math.max(1, this.#border ? width - 2 : width);
    const rows = padded(inner, this.#x, this.#y, this.#ground, (room) => super.render(room));
    if (!this.#border || !rows.length) return rows;
    const { chars, color = String } = this.#border;
    const [rule, side] = [chars.horizontal.repeat(inner), color(chars.vertical)];
    const [top, bottom] = [chars.topLeft + rule + chars.topRight, chars.bottomLeft + rule + chars.bottomRight];
    return [color(top), ...rows.map((row) => side + row + side), color(bottom)];
  }
}

export class Text implements Component {
  #text: string;
  #x: number;
  #y: number;
  #ground?: Paint;

  constructor(text = "", paddingX = 1, paddingY = 1, ground?: Paint) {
    [this.#text, this.#x, this.#y, this.#ground] = [text, paddingX, paddingY, ground];
  }

  getText(): string {
    return this.#text;
  }

  setText(text: string): boolean {
    const changed = text !== this.#text;
    this.#text = text;
    return changed;
  }

  setCustomBgFn(ground?: Paint): void {
    this.#ground = ground;
  }

  invalidate(): void {}

  protected layOut(text: string, room: number): string[] {
    return text.trim() ? wrapTextWithAnsi(text, room) : [];
  }

  render(width: number): string[] {
    return padded(width, this.#x, this.#y, this.#ground, (room) => this.layOut(this.#text, room));
  }
}

export class TruncatedText extends Text {
  constructor(text: string, paddingX = 0, paddingY = 0) {
    super(text, paddingX, paddingY);
  }

  protected override layOut(text: string, room: number): string[] {
    return [truncateToWidth(text.split("\n")[0] ?? "", room)];
  }
}

export class Spacer implements Component {
  #lines: number;

  constructor(lines = 1) {
    this.#lines = lines;
  }

  setLines(lines: number): void {
    this.#lines = lines;
  }

  invalidate(): void {}

  render(): string[] {
    return Array(this.#lines).fill("");
  }
}

export const SPINNER = [..."⠋⠙⠸⢰⣠⣄⡆⠇"];
const SPINNER_STEP_MS = 125;
/** The pace for a spinner that an extension turns itself. */
export const SPINNER_ADVANCE_MS = 80;

export class Loader extends Text {
  #message: string | (() => string);
  #timer?: ReturnType<typeof setInterval>;
  #show: () => void;

  constructor(
    screen: Screen,
    paintSpinner: Paint,
    paintMessage: Paint,
    message: string | (() => string) = "Working…",
    frames = SPINNER,
  ) {
    super("", 1, 0);
    this.#message = message;
    this.#show = () => {
      const frame = frames[Math.floor(performance.now() / SPINNER_STEP_MS) % frames.length] ?? "";
      const text = typeof this.#message === "string" ? this.#message : this.#message();
      this.setText(`${paintSpinner(frame)} ${paintMessage(text)}`);
      screen.requestRender();
    };
    this.start();
  }

  start(): void {
    this.#timer ??= setInterval(this.#show, SPINNER_STEP_MS);
    this.#show();
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  setMessage(message: string): void {
    this.#message = message;
    this.#show();
  }

  dispose(): void {
    this.stop();
  }
}

export class CancellableLoader extends Loader {
  onAbort?: () => void;
  #controller = new AbortController();

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  get aborted(): boolean {
    return this.signal.aborted;
  }

  handleInput(data: string): void {
    if (!keybindings.matches(data, "tui.select.cancel")) return;
    this.#controller.abort();
    this.onAbort?.();
  }
}
