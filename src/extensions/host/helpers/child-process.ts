// Running another program: what extensions know as `ptree`.

import { unsupported } from "../unsupported";
import { isPidRunning, killTree } from "./process-tree";
import { abortableSource } from "./streams";

type Piped = Bun.Subprocess<Bun.Spawn.Writable, "pipe", "pipe">;
type Bytes = ReadableStream<Uint8Array>;

const GRACE_MS = 1000;
/** How long the last output may take once a process has ended. What it started can keep its pipes open for good. */
const LAST_OUTPUT_MS = 100;

export abstract class Exception extends Error {
  abstract readonly aborted: boolean;

  constructor(
    message: string,
    readonly exitCode: number,
    readonly stderr: string,
  ) {
    super(message);
    this.name = new.target.name;
  }
}

export class NonZeroExitError extends Exception {
  static readonly MAX_TRACE = 32 * 1024;
  readonly aborted = false;

  constructor(exitCode: number, stderr: string) {
    super(`The process ended with code ${exitCode}:\n${stderr}`, exitCode, stderr);
  }
}

export class AbortError extends Exception {
  readonly aborted = true;

  constructor(
    readonly reason: unknown,
    stderr: string,
  ) {
    super(`Cancelled: ${reason instanceof Error ? reason.message : (reason ?? "aborted")}`, -1, stderr);
  }
}

export class TimeoutError extends AbortError {
  constructor(ms: number, stderr: string) {
    super(new Error(`timed out after ${ms} ms`), stderr);
  }
}

interface WaitOptions {
  allowNonZero?: boolean;
  allowAbort?: boolean;
  stderr?: "full" | "buffer";
}

type Result = { stdout: string; stderr: string; exitCode: number | null; ok: boolean; exitError?: Exception };

export class ChildProcess {
  /** Rejects only if the process was cancelled. */
  readonly exited: Promise<number>;
  readonly stderr?: Bytes;
  exitReason?: Exception;
  #killReason?: Exception;
  #throws = true;
  #stderrText = "";
  #stderrRead: Promise<void>;
  #stdoutRead?: Promise<void>;
  #stopReading = new AbortController();
  /** Fires when there is nothing left for a signal or a time limit to end. */
  #over = new AbortController();

  constructor(
    readonly proc: Piped,
    readonly exposeStderr: boolean,
    private readonly keepsAllStderr: boolean = exposeStderr,
    private readonly leadsGroup: boolean = false,
    private readonly killsAtOnce: boolean = false,
  ) {
    const [own, exposed] = exposeStderr ? proc.stderr.tee() : [proc.stderr];
    this.stderr = exposed;
    this.#stderrRead = this.#readStderr(own);
    this.exited = this.#awaitExit();
    void Promise.allSettled([this.exited, this.#stderrRead])
      .then(() => Promise.allSettled([this.#stdoutRead]))
      .then(() => this.#over.abort());
  }

  async #read(stream: Bytes, take: (chunk: Uint8Array) => void): Promise<void> {
    const { signal } = this.#stopReading;
    try {
      for await (const chunk of abortableSource(stream, signal)) take(chunk);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  async #readStderr(stream: Bytes): Promise<void> {
    const decoder = new TextDecoder();
    await this.#read(stream, (chunk) => {
      this.#stderrText += decoder.decode(chunk, { stream: true });
      if (!this.keepsAllStderr) this.#stderrText = this.peekStderr();
    });
    this.#stderrText += decoder.decode();
  }

  async #awaitExit(): Promise<number> {
    const code = await this.proc.exited;
    this.exitReason = this.#killReason;
    if (this.exitReason) throw this.exitReason;
    if (code !== 0) {
      await Promise.race([this.#stderrRead, Bun.sleep(LAST_OUTPUT_MS)]);
      this.exitReason = new NonZeroExitError(code, this.peekStderr());
    }
    return code;
  }

  get pid(): number {
    return this.proc.pid;
  }

  get exitCode(): number | null {
    return this.proc.exitCode;
  }

  get killed(): boolean {
    return this.proc.killed;
  }

  get stdin(): Piped["stdin"] {
    return this.proc.stdin;
  }

  get stdout(): Bytes {
    return this.proc.stdout;
  }

  get exitedCleanly(): Promise<number> {
    return this.exited.then((code) => (code !== 0 && this.#throws ? Promise.reject(this.exitReason) : code));
  }

  peekStderr(): string {
    return this.#stderrText.slice(-NonZeroExitError.MAX_TRACE);
  }

  nothrow(): this {
    this.#throws = false;
    return this;
  }

  kill(reason?: Exception, graceMs: number = GRACE_MS): void {
    if (this.#over.signal.aborted) return;
    if (isPidRunning(this.proc) || this.leadsGroup) this.#killReason ??= reason;
    void killTree(this.proc, this.leadsGroup, this.killsAtOnce ? 0 : graceMs)
      .then(() => Bun.sleep(LAST_OUTPUT_MS))
      .then(() => this.#stopReading.abort());
  }

  /** Unlike `text` and `blob`, this and what builds on it do not mind how the process ends. */
  async bytes(): Promise<Uint8Array<ArrayBuffer>> {
    const chunks: Uint8Array[] = [];
    this.#stdoutRead = this.#read(this.stdout, (chunk) => chunks.push(chunk));
    await this.#stdoutRead;
    return new Uint8Array(Bun.concatArrayBuffers(chunks));
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return (await this.bytes()).buffer;
  }

  async json(): Promise<unknown> {
    return new Response(await this.bytes()).json();
  }

  async blob(): Promise<Blob> {
    const bytes = await this.bytes();
    if (this.#throws) await this.exitedCleanly;
    return new Blob([bytes]);
  }

  async text(): Promise<string> {
    return (await this.blob()).text();
  }

  async wait({ allowNonZero, allowAbort, stderr: kept }: WaitOptions = {}): Promise<Result> {
    if (kept === "full" && !this.keepsAllStderr)
      throw new Error('To wait for all of stderr, spawn with stderr: "full"');
    const stdout = new TextDecoder().decode(await this.bytes());
    await Promise.allSettled([this.exited, this.#stderrRead]);
    const exitError = this.#killReason ?? this.exitReason;
    if (exitError && !(exitError.aborted ? allowAbort : allowNonZero)) throw exitError;
    const exitCode = this.exitReason?.aborted ? null : (this.exitReason?.exitCode ?? 0);
    const stderr = kept === "full" ? this.#stderrText : this.peekStderr();
    return { stdout, stderr, exitCode, ok: exitCode === 0, exitError };
  }

  attachSignal(signal: AbortSignal): void {
    const cancel = (): void => this.kill(new AbortError(signal.reason, this.peekStderr()));
    if (signal.aborted) cancel();
    else signal.addEventListener("abort", cancel, { signal: this.#over.signal });
  }

  attachTimeout(ms: number): void {
    if (ms <= 0 || this.#over.signal.aborted) return;
    const timer = setTimeout(() => this.kill(new TimeoutError(ms, this.peekStderr()), 0), ms);
    this.#over.signal.addEventListener("abort", () => clearTimeout(timer));
  }

  [Symbol.dispose](): void {
    if (isPidRunning(this.proc)) this.kill(new AbortError("the process is no longer needed", this.peekStderr()));
  }
}

interface SpawnOptions extends Omit<Bun.Spawn.SpawnOptions<Bun.Spawn.Writable, "pipe", "pipe">, "stderr"> {
  stderr?: "full" | null;
  subreaper?: boolean;
}

function start(command: string[], options: SpawnOptions, keepsAllStderr: boolean): ChildProcess {
  const { signal, timeout, stderr, subreaper, ...rest } = options;
  if (subreaper && process.platform === "linux") unsupported("The option subreaper of ptree")();
  const proc = Bun.spawn(command, { stdin: "ignore", windowsHide: true, ...rest, stdout: "pipe", stderr: "pipe" });
  const child = new ChildProcess(proc, stderr === "full", keepsAllStderr, rest.detached);
  if (signal) child.attachSignal(signal);
  if (timeout) child.attachTimeout(timeout);
  return child;
}

export const spawn = (command: string[], options: SpawnOptions = {}): ChildProcess =>
  start(command, options, options.stderr === "full");

type ExecOptions = Omit<SpawnOptions, "stderr" | "stdin"> & WaitOptions & { input?: string | Uint8Array };

export async function exec(command: string[], options: ExecOptions = {}): Promise<Result> {
  const { input, allowNonZero, allowAbort, stderr, ...rest } = options;
  const stdin = input?.length ? Buffer.from(input) : "ignore";
  return start(command, { ...rest, stdin }, stderr === "full").wait({ allowNonZero, allowAbort, stderr });
}

export function combineSignals(...limits: (AbortSignal | number | null | undefined)[]): AbortSignal | undefined {
  const signals = limits
    .flatMap((limit) => limit || [])
    .map((limit) => (typeof limit === "number" ? AbortSignal.timeout(limit) : limit));
  return signals.length ? AbortSignal.any(signals) : undefined;
}
