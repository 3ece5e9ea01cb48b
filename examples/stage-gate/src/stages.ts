// The stages, and the rules for passing one.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import path from "node:path";

export interface Stage {
  name: string;
  role: string;
  thinking: "medium" | "high";
  /** Left out, every tool is on. */
  tools?: string[];
  criteria: string[];
}

export interface State {
  title: string;
  passed: number;
  isRunning: boolean;
  evidence: Record<string, { path: string; hash: string }>;
}

export const STAGES: Stage[] = [
  { name: "plan", role: "@slow", thinking: "high", tools: ["read", "grep", "glob", "write"], criteria: ["outline"] },
  { name: "build", role: "@default", thinking: "medium", criteria: ["code", "test-log"] },
  { name: "review", role: "@slow", thinking: "high", tools: ["read", "write", "task", "irc"], criteria: ["findings"] },
];

export function hashOf(cwd: string, file: string): string {
  const bytes = readFileSync(path.resolve(cwd, file));
  if (!bytes.length) throw new Error(`${file} is empty`);
  return createHash("sha256").update(bytes).digest("hex");
}

/** Why the current stage cannot pass; nothing if it can. */
export function problems(state: State, cwd: string): string[] {
  return (STAGES[state.passed]?.criteria ?? []).flatMap((criterion) => {
    const evidence = state.evidence[criterion];
    if (!evidence) return [`${criterion} has no evidence`];
    try {
      return hashOf(cwd, evidence.path) === evidence.hash ? [] : [`${evidence.path} has changed since it was recorded`];
    } catch {
      return [`${evidence.path} cannot be read`];
    }
  });
}
