// Parses JSON piece by piece, forgiving the slips that models make. Each piece is looked at once.

export type Kind = "null" | "boolean" | "number" | "string" | "array" | "object";

/** What has arrived of one value. */
export class Part {
  /** Unknown until enough has arrived to tell. */
  kind?: Kind;
  isComplete = false;
  value: unknown;
  /** By key or index. Of two with the same key, this has the first. */
  children = new Map<string | number, Part>();
  /** Of a string. A line feed is always the end of a piece. */
  pieces: string[] = [];
}

/** Work that pauses whenever it needs more text. */
type Reading<T = void> = Generator<void, T>;

const KEYWORDS = new Map(
  Object.entries({ true: true, True: true, false: false, False: false, null: null, None: null }),
);
const ESCAPES: Record<string, string> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" };
const SPACE = /[ \t\n\r]*/y;
const PLAIN_TEXT: Record<string, RegExp> = { '"': /[^"\\\n]*\n?/y, "'": /[^'\\\n]*\n?/y };
/** No sign at all is the end of the text. */
const endsValue = (sign: string): boolean => /^[,\]}]?$/.test(sign);

export class RelaxedJsonParser {
  readonly root = new Part();
  /** Why the text is not one value. Nothing after the flaw is read. */
  flaw: unknown;
  #text = "";
  #at = 0;
  #hasEnded = false;
  #reading = this.#document();

  push(fragment: string): void {
    if (this.flaw) return;
    this.#text = this.#text.slice(this.#at) + fragment;
    this.#at = 0;
    try {
      this.#reading.next();
    } catch (error) {
      this.flaw = error;
    }
  }

  end(): void {
    this.#hasEnded = true;
    this.push("");
  }

  /** The next `count` characters, or fewer at the end. */
  *#peek(count = 1): Reading<string> {
    while (this.#at + count > this.#text.length && !this.#hasEnded) yield;
    return this.#text.slice(this.#at, this.#at + count);
  }

  *#accept(sign: string): Reading<boolean> {
    const isNext = (yield* this.#peek()) === sign;
    if (isNext) this.#at++;
    return isNext;
  }

  #takeArrived(pattern: RegExp): string {
    pattern.lastIndex = this.#at;
    const taken = pattern.exec(this.#text)?.[0] ?? "";
    this.#at += taken.length;
    return taken;
  }

  /** A run of characters, over however many fragments. */
  *#take(pattern: RegExp): Reading<string> {
    let taken = this.#takeArrived(pattern);
    while (this.#at === this.#text.length && (yield* this.#peek())) taken += this.#takeArrived(pattern);
    return taken;
  }

  *#fail(wanted: string): Reading<never> {
    throw new SyntaxError(`Expected ${wanted} in the JSON, but found ${(yield* this.#peek()) || "its end"}`);
  }

  /** Passes over space and comments, and returns them. */
  *#skip(): Reading<string> {
    let skipped = yield* this.#take(SPACE);
    while ((yield* this.#peek()) === "/") {
      const opener = yield* this.#peek(2);
      if (opener === "//") skipped += yield* this.#take(/[^\n]*/y);
      else if (opener === "/*") skipped += yield* this.#blockComment();
      else break;
      skipped += yield* this.#take(SPACE);
    }
    return skipped;
  }

  *#blockComment(): Reading<string> {
    let comment = this.#takeArrived(/../y);
    while (yield* this.#peek()) {
      comment += yield* this.#take(/[^*]*/y);
      comment += yield* this.#take(/\**/y);
      if (yield* this.#accept("/")) return `${comment}/`;
    }
    return comment;
  }

  *#document(): Reading {
    yield* this.#skip();
    yield* this.#value(this.root);
    yield* this.#skip();
    if (yield* this.#peek()) yield* this.#fail("nothing more");
  }

  *#value(part: Part): Reading {
    const sign = yield* this.#peek();
    if (sign === "{" || sign === "[") {
      yield* this.#container(part, sign === "{");
    } else {
      if (sign === '"' || sign === "'") yield* this.#string(part, sign);
      else if (/[\d.+-]/.test(sign)) yield* this.#number(part);
      else yield* this.#word(part);
      // Only what follows shows that a quote within a string was not taken for its end.
      yield* this.#skip();
      if (!endsValue(yield* this.#peek())) yield* this.#fail("the end of a value");
    }
    part.isComplete = true;
  }

  *#container(part: Part, isObject: boolean): Reading {
    part.kind = isObject ? "object" : "array";
    this.#at++;
    const closer = isObject ? "}" : "]";
    const entries: [string | number, unknown][] = [];
    for (;;) {
      yield* this.#skip();
      if (yield* this.#accept(closer)) break;
      if (yield* this.#accept(",")) continue;
      const key = isObject ? yield* this.#key() : entries.length;
      const child = new Part();
      if (!part.children.has(key)) part.children.set(key, child);
      yield* this.#value(child);
      entries.push([key, child.value]);
      yield* this.#skip();
      if (![",", closer].includes(yield* this.#peek())) yield* this.#fail(`a comma or ${closer}`);
    }
    part.value = isObject ? Object.fromEntries(entries) : entries.map(([, value]) => value);
  }

  /** With its colon. */
  *#key(): Reading<string> {
    const sign = yield* this.#peek();
    const isQuoted = sign === '"' || sign === "'";
    const key = isQuoted ? yield* this.#string(new Part(), sign) : yield* this.#take(/[^:,} \t\n\r]*/y);
    if (!isQuoted && !key) yield* this.#fail("a key");
    yield* this.#skip();
    if (!(yield* this.#accept(":"))) yield* this.#fail("a colon");
    yield* this.#skip();
    return key;
  }

  *#string(part: Part, quote: string): Reading<string> {
    part.kind = "string";
    this.#at++;
    for (;;) {
      const sign = yield* this.#peek();
      if (!sign) yield* this.#fail("a closing quote");
      if (yield* this.#accept(quote)) {
        if (quote === '"') break;
        // A single quote may be an apostrophe.
        const skipped = yield* this.#skip();
        const next = yield* this.#peek();
        if (next === ":" || endsValue(next)) break;
        for (const line of (quote + skipped).split(/(?<=\n)/)) part.pieces.push(line);
      } else {
        part.pieces.push(sign === "\\" ? yield* this.#character() : this.#takeArrived(PLAIN_TEXT[quote]));
      }
    }
    const text = part.pieces.join("");
    part.value = text;
    return text;
  }

  /** The two escapes of a surrogate pair stay together. */
  *#character(): Reading<string> {
    const first = yield* this.#escape();
    if (!/[\ud800-\udbff]/.test(first) || (yield* this.#peek()) !== "\\") return first;
    return first + (yield* this.#escape());
  }

  /** A backslash that starts no escape stands for itself. */
  *#escape(): Reading<string> {
    this.#at++;
    const sign = yield* this.#peek();
    if (!sign) yield* this.#fail("an escape");
    if (/["'\\/bfnrt]/.test(sign)) {
      this.#at++;
      return ESCAPES[sign] ?? sign;
    }
    for (let length = 1; length <= 5; length++) {
      if (!/^u[\da-fA-F]*$/.test(yield* this.#peek(length))) return "\\";
    }
    const code = this.#takeArrived(/u..../y) || (yield* this.#fail("four digits"));
    return String.fromCharCode(Number.parseInt(code.slice(1), 16));
  }

  *#number(part: Part): Reading {
    part.kind = "number";
    part.value = Number(yield* this.#take(/[\da-fA-FxX.+-]*/y));
    if (!Number.isFinite(part.value)) yield* this.#fail("a number");
  }

  /** A keyword, or else a string without quotes. */
  *#word(part: Part): Reading {
    const word = yield* this.#take(/[\w$]*/y);
    if (KEYWORDS.has(word)) {
      part.value = KEYWORDS.get(word);
      part.kind = part.value === null ? "null" : "boolean";
      return;
    }
    const text = (word + (yield* this.#take(/[^,\]}\n\r]*/y))).trimEnd();
    // These are signs of a lost comma or quote. A colon is fine in a URL or after a drive.
    const isGarbled = /["{[]|:(?![/\\])|^(NaN|Infinity|undefined)$/.test(text);
    if (isGarbled || part === this.root || !(yield* this.#peek())) yield* this.#fail("a value");
    part.kind = "string";
    part.value = text;
    if (text) part.pieces.push(text);
  }
}

export function parseRelaxedJson(text: string): unknown {
  const parser = new RelaxedJsonParser();
  parser.push(text);
  parser.end();
  if (parser.flaw) throw parser.flaw;
  return parser.root.value;
}
