// `pi.exec`: runs a program without a shell.

import { messageOf } from "./link";

export interface ExecOptions {
  cwd?: string;
  signal?: AbortSignal;
  timeout?: number;
  env?: Record<string, string>;
}

interface ExecResult {
  stdout: string;
  stderr: string;
  code: number;
  killed: boolean;
}

const NOT_FOUND = 127;
const LAST_WORDS_MS = 100;

async function collect(stream: ReadableStream<Uint8Array>, pieces: Uint8Array[]): Promise<void> {
  for await (const piece of stream) pieces.push(piece);
}

export async function exec(command: string, args: string[] = [], options: ExecOptions = {}): Promise<ExecResult> {
  const { cwd, signal, timeout } = options;
  try {
    const env = { ...process.env, ...options.env };
    const child = Bun.spawn([command, ...args], { cwd, env, signal, timeout, stderr: "pipe", killSignal: "SIGKILL" });
    const [out, err]: Uint8Array[][] = [[], []];
    const read = Promise.all([collect(child.stdout, out), collect(child.stderr, err)]);
    const stop = AbortSignal.any([signal ?? [], timeout ? AbortSignal.timeout(timeout) : []].flat());
    const stopped = new Promise((resolve) => (stop.aborted ? resolve(null) : stop.addEventListener("abort", resolve)));
    const code = await child.exited;
    // A program that it started may hold the pipes long after it has gone.
    await Promise.race([read, stopped.then(() => Bun.sleep(LAST_WORDS_MS))]);
    const [stdout, stderr] = [out, err].map((pieces) => Buffer.concat(pieces).toString());
    return { stdout, stderr, code, killed: child.signalCode !== null };
  } catch (error) {
    return { stdout: "", stderr: messageOf(error), code: NOT_FOUND, killed: Boolean(signal?.aborted) };
  }
}
