// Bytes that have arrived and are not used yet.

const LINE_FEED = 10;
const CARRIAGE_RETURN = 13;

export class ConcatSink {
  #store = Buffer.alloc(0);
  #start = 0;
  #end = 0;
  #endedOnReturn = false;

  get #bytes(): Buffer {
    return this.#store.subarray(this.#start, this.#end);
  }

  get isEmpty(): boolean {
    return this.#start === this.#end;
  }

  append(chunk: Uint8Array): void {
    if (this.#end + chunk.length > this.#store.length) {
      const kept = this.#bytes;
      // Twice the room keeps the copying linear.
      this.#store = Buffer.alloc(2 * (kept.length + chunk.length));
      this.#start = 0;
      this.#end = kept.copy(this.#store);
    }
    this.#store.set(chunk, this.#end);
    this.#end += chunk.length;
  }

  reset(chunk: Uint8Array): void {
    this.clear();
    this.append(chunk);
  }

  /** Despite its name, this leaves the bytes in place. */
  flush(): Uint8Array | undefined {
    return this.isEmpty ? undefined : this.#bytes;
  }

  consume(count: number): void {
    this.#start = Math.min(this.#end, this.#start + Math.max(0, count));
  }

  clear(): void {
    this.#start = this.#end;
  }

  *appendAndFlushLines(chunk: Uint8Array): Generator<Uint8Array> {
    let start = 0;
    for (let end = chunk.indexOf(LINE_FEED); end >= 0; end = chunk.indexOf(LINE_FEED, start)) {
      const line = Buffer.concat([this.#bytes, chunk.subarray(start, end)]);
      this.clear();
      start = end + 1;
      yield line;
    }
    this.append(chunk.subarray(start));
  }

  /** All the whole lines as one text, with their endings. */
  appendAndFlushText(bytes: Uint8Array, decoder: TextDecoder): string | undefined {
    if (!bytes.length) return undefined;
    // A CRLF that is split between two chunks is still one ending.
    const chunk = this.#endedOnReturn && bytes[0] === LINE_FEED ? bytes.subarray(1) : bytes;
    this.#endedOnReturn = bytes.at(-1) === CARRIAGE_RETURN;
    const end = Math.max(chunk.lastIndexOf(LINE_FEED), chunk.lastIndexOf(CARRIAGE_RETURN)) + 1;
    this.append(chunk.subarray(0, end));
    const text = end ? decoder.decode(this.#bytes) : undefined;
    if (end) this.clear();
    this.append(chunk.subarray(end));
    return text;
  }

  *pullJSONL(chunk: Uint8Array, start: number, end: number): Generator<unknown> {
    const part = chunk.subarray(start, end);
    this.append(part);
    if (!part.includes(LINE_FEED)) return;
    const { values, read, done, error } = Bun.JSONL.parseChunk(this.#bytes);
    if (done || error) this.clear();
    else this.consume(read);
    yield* values;
    if (error) throw error;
  }
}
