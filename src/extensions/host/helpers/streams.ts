// Reading lines, JSON and server-sent events from a stream.

import { ConcatSink } from "./concat-sink";
import { untilAborted } from "./waiting";

type Bytes = ReadableStream<Uint8Array>;

interface ServerSentEvent {
  event: string | null;
  data: string;
  raw: string[];
  id?: string;
}

export async function* abortableSource<T>(stream: ReadableStream<T>, signal?: AbortSignal): AsyncGenerator<T> {
  const reader = stream.getReader();
  try {
    for (;;) {
      const { done, value } = await untilAborted(signal, () => reader.read());
      if (done) return;
      yield value;
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}

/** It ends quietly once `signal` fires. */
export async function* readLines(stream: Bytes, signal?: AbortSignal): AsyncGenerator<Uint8Array> {
  const sink = new ConcatSink();
  try {
    for await (const piece of abortableSource(stream, signal)) yield* sink.appendAndFlushLines(piece);
    const rest = sink.flush();
    if (rest) yield rest;
  } catch (error) {
    if (!signal?.aborted) throw error;
  }
}

async function* readText(stream: Bytes, signal?: AbortSignal): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  for await (const line of readLines(stream, signal)) yield decoder.decode(line).replace(/\r$/, "");
}

export async function* readJsonl(stream: Bytes, signal?: AbortSignal): AsyncGenerator<unknown> {
  for await (const line of readText(stream, signal)) if (line.trim()) yield JSON.parse(line);
}

function* eventOf(raw: string[]): Generator<ServerSentEvent> {
  const field = (name: string): string[] =>
    raw.filter((line) => line.startsWith(`${name}:`)).map((line) => line.slice(name.length + 1).replace(/^ /, ""));
  if (raw.every((line) => line.startsWith(":"))) return;
  yield { event: field("event").at(-1) ?? null, data: field("data").join("\n"), raw, id: field("id").at(-1) };
}

/** An event is closed by an empty line, which the last one may lack. */
async function* readFrames(stream: Bytes, signal?: AbortSignal): AsyncGenerator<{ raw: string[]; isClosed: boolean }> {
  const lines: string[] = [];
  for await (const line of readText(stream, signal)) {
    if (line) lines.push(line);
    else yield { raw: lines.splice(0), isClosed: true };
  }
  yield { raw: lines, isClosed: false };
}

export async function* readSseEvents(stream: Bytes, signal?: AbortSignal): AsyncGenerator<ServerSentEvent> {
  for await (const { raw } of readFrames(stream, signal)) yield* eventOf(raw);
}

type Observer = (event: ServerSentEvent) => void;

async function* readData(keepsText: boolean, stream: Bytes, signal?: AbortSignal, onEvent?: Observer): AsyncGenerator {
  for await (const { raw, isClosed } of readFrames(stream, signal)) {
    const [event] = eventOf(raw);
    if (event) onEvent?.(event);
    if (event?.data === "[DONE]") return;
    if (!event?.data) continue;
    let value: unknown = event.data;
    try {
      value = JSON.parse(event.data);
    } catch (error) {
      // The stream broke off within an object or array.
      if (!isClosed && /^\s*[{[]/.test(event.data)) return;
      if (!keepsText) throw error;
    }
    yield value;
  }
}

export const readSseJson = (stream: Bytes, signal?: AbortSignal, onEvent?: Observer): AsyncGenerator =>
  readData(false, stream, signal, onEvent);

/** Data that is not JSON comes as text. */
export const readSseJsonOrText = (stream: Bytes, signal?: AbortSignal, onEvent?: Observer): AsyncGenerator =>
  readData(true, stream, signal, onEvent);
