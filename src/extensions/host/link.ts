// The sidecar's end of the lanes to omp. Extensions print, so none of them is a standard stream.

import fs from "node:fs";

// biome-ignore lint/suspicious/noExplicitAny: omp's end is typed in Rust, and each handler names what it takes.
type Handler = (params: any, signal: AbortSignal) => unknown;

interface Frame {
  id?: number | null;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: string;
  cancels?: boolean;
}

const lanes = { incoming: -1, outgoing: -1, answers: -1 };
const handlers = new Map<string, Handler>();
const waiting = new Map<number, (frame: Frame) => void>();
const serving = new Map<number, AbortController>();
const chunk = Buffer.allocUnsafe(1 << 16);
let lastId = 0;

export function serve(method: string, handler: Handler): void {
  handlers.set(method, handler);
}

/** Once `signal` fires, omp drops the work and the answer is `undefined`. */
export function call<T = unknown>(method: string, params: unknown = {}, signal?: AbortSignal): Promise<T> {
  return new Promise<T>((resolve, reject) => {
    if (signal?.aborted) return resolve(undefined as T);
    const id = ++lastId;
    const abort = (): void => {
      waiting.delete(id);
      send({ id, cancels: true });
      resolve(undefined as T);
    };
    send({ id, method, params: pack(params) });
    signal?.addEventListener("abort", abort, { once: true });
    waiting.set(id, ({ result, error }) => {
      signal?.removeEventListener("abort", abort);
      if (error === undefined) resolve((result ?? undefined) as T);
      else reject(new Error(error));
    });
  });
}

/** Blocks until omp answers. */
export function get<T = unknown>(method: string, params: unknown = {}): T {
  send({ id: ++lastId, method, params: pack(params), blocks: true });
  const parts: Buffer[] = [];
  while (parts.at(-1)?.at(-1) !== 10) {
    const length = fs.readSync(lanes.answers, chunk);
    if (length === 0) process.exit(0);
    parts.push(Buffer.from(chunk.subarray(0, length)));
  }
  const { result, error }: Frame = JSON.parse(Buffer.concat(parts).toString());
  if (error !== undefined) throw new Error(error);
  return (result ?? undefined) as T;
}

export function tell(method: string, params: unknown = {}): void {
  send({ method, params: pack(params) });
}

export function messageOf(error: unknown): string {
  const errors = error instanceof AggregateError ? error.errors : [error];
  return errors.map((each) => String(each?.message ?? each)).join("; ");
}

/** Each lane is a descriptor or, on Windows, the name of a pipe. `onRefusal` hears why omp refused a `tell`. */
export async function listen(names: string[], onRefusal: (reason: string) => void): Promise<void> {
  const open = (index: number, mode: string): number => Number(names[index]) || fs.openSync(names[index], mode);
  Object.assign(lanes, { incoming: open(0, "r"), outgoing: open(1, "w"), answers: open(2, "r") });
  for await (const line of linesOf(fs.createReadStream("", { fd: lanes.incoming, encoding: "utf8" }))) {
    const frame: Frame = JSON.parse(line);
    if (frame.method !== undefined) void answer(frame, frame.method, onRefusal);
    else if (typeof frame.id !== "number") onRefusal(frame.error ?? "");
    else if (frame.cancels) serving.get(frame.id)?.abort();
    else {
      waiting.get(frame.id)?.(frame);
      waiting.delete(frame.id);
    }
  }
}

/** Not `readline`, which also ends a line at U+2028. */
async function* linesOf(pieces: AsyncIterable<string>): AsyncIterable<string> {
  let begun = "";
  for await (const piece of pieces) {
    const lines = piece.split("\n");
    lines[0] = begun + lines[0];
    begun = lines.pop() ?? "";
    yield* lines;
  }
}

async function answer({ id, params }: Frame, method: string, onFault: (reason: string) => void): Promise<void> {
  const controller = new AbortController();
  if (id) serving.set(id, controller);
  try {
    const handler = handlers.get(method);
    if (!handler) throw new Error(`the extension host has no method ${method}`);
    const result = await handler(params, controller.signal);
    if (id) send({ id, result: pack(result) });
  } catch (error) {
    if (id) send({ id, error: messageOf(error).toWellFormed() });
    else onFault(messageOf(error));
  }
  if (id) serving.delete(id);
}

/** Half of a surrogate pair, as `slice` leaves them, is not text to omp. */
export function pack(value: unknown): string | undefined {
  return JSON.stringify(value, (_, item: unknown) => {
    if (typeof item === "string") return item.toWellFormed();
    return typeof item === "bigint" ? item.toString() : item;
  });
}

function send(frame: Frame & { blocks?: boolean }): void {
  fs.writeFileSync(lanes.outgoing, `${JSON.stringify(frame)}\n`);
}
