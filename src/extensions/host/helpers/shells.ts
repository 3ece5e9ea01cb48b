// Telling shells apart, and how to hand one a command.

import path from "node:path";

/** Windows' rules take both kinds of slash. */
const nameOf = (shell: string): string =>
  path.win32
    .basename(shell)
    .toLowerCase()
    .replace(/\.exe$/, "");

export const isCmdShell = (shell: string): boolean => nameOf(shell) === "cmd";
export const isPowerShell = (shell: string): boolean => ["powershell", "pwsh"].includes(nameOf(shell));
export const isPosixShell = (shell: string): boolean =>
  ["sh", "ash", "bash", "dash", "ksh", "zsh"].includes(nameOf(shell));
export const resolveBasicShell = (): string | undefined => Bun.which("bash") ?? Bun.which("sh") ?? undefined;

export function getShellArgs(shell: string, env: NodeJS.ProcessEnv = process.env): string[] {
  const skipsProfile = env.PI_BASH_NO_LOGIN || env.CLAUDE_BASH_NO_LOGIN;
  if (isCmdShell(shell)) return ["/c"];
  if (isPowerShell(shell)) return skipsProfile ? ["-NoLogo", "-NoProfile", "-Command"] : ["-NoLogo", "-Command"];
  return skipsProfile ? ["-c"] : ["-l", "-c"];
}
