// What a check is given, and what it finds.

import type { Project } from "../state";

export interface Finding {
  /** Only `fail` keeps a report from passing. */
  level: "fail" | "warn";
  message: string;
}

export interface Subject extends Project {
  /** Whether the project has reached the stage that makes what is checked, so that its absence is a fault. */
  isDue: boolean;
}

/** It returns nothing if there is nothing to look at yet. If it throws, it has failed. */
export type Examine = (subject: Subject) => Finding[] | undefined | Promise<Finding[] | undefined>;

export const fail = (message: string): Finding => ({ level: "fail", message });
export const warn = (message: string): Finding => ({ level: "warn", message });
