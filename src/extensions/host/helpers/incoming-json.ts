// Waiting for the parts of a JSON document that is still arriving.

import { type Kind, type Part, RelaxedJsonParser } from "./relaxed-json";
import { Serial } from "./waiting";

type Path = readonly (string | number)[];

const PROBLEMS = {
  missing: "it is not there",
  incomplete: "the text ends before it does",
  aborted: "the text was given up",
  malformed: "it is not JSON",
  mismatch: "it has another type",
};

export class IncomingJsonError extends Error {
  override name = "IncomingJsonError";
  readonly found?: string;

  constructor(
    readonly path: Path,
    readonly expected: string,
    readonly kind: keyof typeof PROBLEMS,
    options: { found?: string; cause?: unknown } = {},
  ) {
    super(`Cannot read the ${expected} at ${["$", ...path].join(".")}: ${PROBLEMS[kind]}`, options);
    this.found = options.found;
  }
}

const isComplete = (part: Part): boolean => part.isComplete;
const hasBegun = (): boolean => true;

/** What a feed and its readers have in common. */
class Channel {
  readonly parser = new RelaxedJsonParser();
  text = "";
  state: "open" | "finished" | "aborted" = "open";
  change = Promise.withResolvers<void>();

  announce(): void {
    this.change.resolve();
    this.change = Promise.withResolvers();
  }

  #locate(path: Path): Part | "missing" | undefined {
    let part = this.parser.root;
    for (const step of path) {
      if (!part.kind) return undefined;
      const needed = typeof step === "number" ? "array" : "object";
      if (part.kind !== needed) throw new IncomingJsonError(path, needed, "mismatch", { found: part.kind });
      const child = part.children.get(step);
      if (!child) return part.isComplete ? "missing" : undefined;
      part = child;
    }
    return part.kind && part;
  }

  /** `undefined` if what should hold it has closed without it. */
  async find(path: Path, expected: Kind | "value", isReady: (part: Part) => boolean): Promise<Part | undefined> {
    for (;;) {
      const part = this.#locate(path);
      if (part === "missing") return undefined;
      if (part && isReady(part)) return part;
      if (this.state === "aborted") throw new IncomingJsonError(path, expected, "aborted");
      if (this.state === "finished") throw new IncomingJsonError(path, expected, "incomplete");
      await this.change.promise;
    }
  }

  async require(path: Path, expected: Kind | "value", isReady: (part: Part) => boolean): Promise<Part> {
    const part = await this.find(path, expected, isReady);
    if (!part) throw new IncomingJsonError(path, expected, "missing");
    if (expected === "value" || part.kind === expected) return part;
    throw new IncomingJsonError(path, expected, "mismatch", { found: part.kind });
  }

  async valueAt<T>(path: Path, expected: Kind | "value"): Promise<T> {
    const { value } = await this.require(path, expected, isComplete);
    // A copy, since the value is also part of those around it.
    return structuredClone(value) as T;
  }
}

async function* untilNone<T>(next: () => Promise<T | undefined>): AsyncGenerator<T> {
  for (let item = await next(); item !== undefined; item = await next()) yield item;
}

export class IncomingFeed {
  #channel: Channel;

  constructor(channel: Channel) {
    this.#channel = channel;
  }

  push(fragment: string): void {
    if (this.#channel.state !== "open") throw new Error("The feed is closed");
    this.#channel.text += fragment;
    this.#channel.parser.push(fragment);
    this.#channel.announce();
  }

  finish(): void {
    this.#close("finished");
  }

  abort(): void {
    this.#close("aborted");
  }

  #close(state: Channel["state"]): void {
    if (this.#channel.state !== "open") return;
    this.#channel.state = state;
    if (state === "finished") this.#channel.parser.end();
    this.#channel.announce();
  }
}

export class IncomingDoc {
  #channel: Channel;

  constructor(channel: Channel) {
    this.#channel = channel;
  }

  static channel(): { feed: IncomingFeed; doc: IncomingDoc } {
    const channel = new Channel();
    return { feed: new IncomingFeed(channel), doc: new IncomingDoc(channel) };
  }

  get text(): string {
    return this.#channel.text;
  }

  async finished(): Promise<void> {
    while (this.#channel.state === "open") await this.#channel.change.promise;
    if (this.#channel.state === "aborted") throw new IncomingJsonError([], "document", "aborted");
  }

  async whole(): Promise<unknown> {
    await this.finished();
    const { root, flaw } = this.#channel.parser;
    if (flaw) throw new IncomingJsonError([], "document", "malformed", { cause: flaw });
    return structuredClone(root.value);
  }

  root(): IncomingJson {
    return new IncomingJson(this.#channel, []);
  }
}

/** A place in the document. */
class Cursor {
  constructor(
    protected readonly channel: Channel,
    readonly path: Path,
  ) {}
}

export class IncomingJson extends Cursor {
  kind = async (): Promise<Kind | undefined> => (await this.channel.require(this.path, "value", hasBegun)).kind;
  value = (): Promise<unknown> => this.channel.valueAt(this.path, "value");
  number = (): Promise<number> => this.channel.valueAt(this.path, "number");
  boolean = (): Promise<boolean> => this.channel.valueAt(this.path, "boolean");
  null = (): Promise<null> => this.channel.valueAt(this.path, "null");
  string = (): IncomingString => new IncomingString(this.channel, this.path);
  array = (): IncomingArray => new IncomingArray(this.channel, this.path);
  object = (): IncomingObject => new IncomingObject(this.channel, this.path);
}

export class IncomingString extends Cursor {
  #turns = new Serial();
  #piecesRead = 0;

  /** `findEnd` says up to which piece to read, once it can tell. */
  #next(findEnd: (pieces: string[]) => number | undefined): Promise<string | undefined> {
    const isReady = (part: Part): boolean => part.kind !== "string" || part.isComplete || Boolean(findEnd(part.pieces));
    return this.#turns.run(async () => {
      const { pieces } = await this.channel.require(this.path, "string", isReady);
      const start = this.#piecesRead;
      this.#piecesRead = findEnd(pieces) ?? pieces.length;
      return pieces.slice(start, this.#piecesRead).join("") || undefined;
    });
  }

  nextChunk(): Promise<string | undefined> {
    return this.#next((pieces) => (pieces.length > this.#piecesRead ? pieces.length : undefined));
  }

  nextLine(): Promise<string | undefined> {
    let at = 0;
    return this.#next((pieces) => {
      at = Math.max(at, this.#piecesRead);
      while (at < pieces.length && !pieces[at].endsWith("\n")) at++;
      return at < pieces.length ? at + 1 : undefined;
    });
  }

  text = (): Promise<string> => this.channel.valueAt(this.path, "string");
  lines = (): AsyncGenerator<string> => untilNone(() => this.nextLine());
  [Symbol.asyncIterator] = (): AsyncGenerator<string> => untilNone(() => this.nextChunk());
}

export class IncomingArray extends Cursor {
  #turns = new Serial();
  #index = 0;

  next(): Promise<IncomingJson | undefined> {
    return this.#turns.run(async () => {
      await this.channel.require(this.path, "array", hasBegun);
      const path = [...this.path, this.#index];
      if (!(await this.channel.find(path, "value", hasBegun))) return undefined;
      this.#index++;
      return new IncomingJson(this.channel, path);
    });
  }

  collect = (): Promise<unknown[]> => this.channel.valueAt(this.path, "array");
  [Symbol.asyncIterator] = (): AsyncGenerator<IncomingJson> => untilNone(() => this.next());
}

export class IncomingObject extends Cursor {
  key = (name: string): IncomingJson => new IncomingJson(this.channel, [...this.path, name]);
  collect = (): Promise<object> => this.channel.valueAt(this.path, "object");
}
