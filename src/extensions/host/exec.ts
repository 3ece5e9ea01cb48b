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

export async function exec(command: string, args: string[] = [], options: ExecOptions = {}): Promise<ExecResult> {
  const { cwd, signal, timeout } = options;
  try {
    const env = { ...process.env, ...options.env };
    const child = Bun.spawn([command, ...args], { cwd, env, signal, timeout, stderr: "pipe", killSignal: "SIGKILL" });
    const [stdout, stderr, code] = await Promise.all([
      new Response(child.stdout).text(),
      new Response(child.stderr).text(),
      child.exited,
    ]);
    return { stdout, stderr, code, killed: child.signalCode !== null };
  } catch (error) {
    return { stdout: "", stderr: messageOf(error), code: NOT_FOUND, killed: Boolean(signal?.aborted) };
  }
}
