// Watching a process, and ending it with all that it has started.

import fs from "node:fs";
import { hasFsCode } from "./values";
import { sleepLong } from "./waiting";

const POLL_MS = 20;

export function isPidRunning(target: number | Bun.Subprocess): boolean {
  if (typeof target !== "number") return target.exitCode === null && target.signalCode === null;
  try {
    return process.kill(target, 0);
  } catch (error) {
    return hasFsCode(error, "EPERM");
  }
}

export async function onProcessExit(target: number | Bun.Subprocess, signal?: AbortSignal): Promise<boolean> {
  if (typeof target !== "number") await target.exited;
  while (isPidRunning(target)) await sleepLong(POLL_MS, signal);
  return true;
}

function childrenOf(pid: number): number[] {
  try {
    // Small Linux images have no `pgrep`.
    const lists =
      process.platform === "linux"
        ? fs.readdirSync(`/proc/${pid}/task`).map((task) => fs.readFileSync(`/proc/${pid}/task/${task}/children`))
        : [Bun.spawnSync(["pgrep", "-P", `${pid}`]).stdout];
    return lists.join(" ").match(/\d+/g)?.map(Number) ?? [];
  } catch {
    // It has just ended.
    return [];
  }
}

const familyOf = (pid: number): number[] => [pid, ...childrenOf(pid).flatMap(familyOf)];

function send(pids: number[], signal: NodeJS.Signals): void {
  for (const pid of pids) {
    try {
      process.kill(pid, signal);
    } catch {
      // It has ended already.
    }
  }
}

/** They have `graceMs` to end by themselves. A group also holds those whose parent is gone. */
export async function killTree(child: Bun.Subprocess, leadsGroup: boolean, graceMs: number): Promise<void> {
  if (process.platform === "win32") {
    if (isPidRunning(child)) Bun.spawnSync(["taskkill", "/T", "/F", "/PID", `${child.pid}`]);
    return;
  }
  let pids = isPidRunning(child) ? familyOf(child.pid) : [];
  if (leadsGroup) pids.push(-child.pid);
  if (graceMs > 0) send(pids, "SIGTERM");
  for (let waited = 0; waited < graceMs && pids.length; waited += POLL_MS) {
    await Bun.sleep(POLL_MS);
    pids = pids.filter(isPidRunning);
  }
  send(pids.flatMap(familyOf), "SIGKILL");
}
