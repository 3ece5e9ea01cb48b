// The todo list as data, and as a Markdown checklist.

import type { Loose } from "../types";
import { formatMoreItems } from "./format";
import { isUrlLikePath, resolveToCwd, stripOuterDoubleQuotes } from "./paths";

export interface Task {
  content: string;
  status: string;
  blocker?: string;
}

export interface Phase {
  name: string;
  tasks: Task[];
}

export const USER_TODO_EDIT_CUSTOM_TYPE = "user_todo_edit";

/** Less than this is found in too many texts. */
const SHORTEST_MATCH = 6;

/** The first mark of each is the one that is written. */
const MARKS: Record<string, string[]> = {
  pending: [" ", ""],
  in_progress: ["/", ">"],
  completed: ["x", "X"],
  abandoned: ["-", "~"],
  blocked: ["!"],
};

export const isClosedTodo = ({ status }: Task): boolean => ["completed", "abandoned"].includes(status);

export function isTodoPhase(value: Loose): boolean {
  const isTask = (task: Loose): boolean => typeof task?.content === "string" && Object.hasOwn(MARKS, task.status);
  return typeof value?.name === "string" && Array.isArray(value.tasks) && value.tasks.every(isTask);
}

export function nextActionableTask(phases: Phase[]): Task | undefined {
  const tasks = phases.flatMap((phase) => phase.tasks);
  return tasks.find((task) => task.status === "in_progress") ?? tasks.find((task) => task.status === "pending");
}

/** At most one task is under way. */
export function startOnly(next: Task | undefined, phases: Phase[]): void {
  for (const task of phases.flatMap((phase) => phase.tasks)) {
    if (task === next) task.status = "in_progress";
    else if (task.status === "in_progress") task.status = "pending";
  }
}

/** Case and punctuation do not count, and either text may be a part of the other. */
export function todoMatchesAnyDescription(content: string, descriptions: readonly string[]): boolean {
  const wordsOf = (text: string): string => (text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).join(" ");
  const holds = (whole: string, part: string): boolean => part.length >= SHORTEST_MATCH && whole.includes(part);
  const task = wordsOf(content);
  return (
    !!task && descriptions.map(wordsOf).some((other) => other === task || holds(other, task) || holds(task, other))
  );
}

/** The rows of a short preview: the last closed task, then up to `cap` open ones, the active first. */
export function selectCollapsedTodos<T extends Task>(
  tasks: T[],
  isMatched: (task: T) => boolean,
  cap: number,
): { items: T[]; summary: string } {
  const open = tasks.filter((task) => !isClosedTodo(task));
  const lead = open.length ? tasks.filter(isClosedTodo).slice(-1) : [];
  const rows = open.length ? open : tasks;
  if (rows.length <= cap) return { items: [...lead, ...rows], summary: "" };

  const isActive = (task: T): boolean =>
    task.status === "in_progress" || (task.status === "pending" && isMatched(task));
  const active = rows.filter(isActive);
  const following = rows.slice(Math.max(0, rows.indexOf(active[0]))).filter((task) => !isActive(task));
  const shown = [...active, ...following].slice(0, cap);
  const summary =
    active.length > cap
      ? formatMoreItems(active.length - cap, "active todo")
      : formatMoreItems(rows.length - shown.length, "todo");
  return { items: [...lead, ...shown], summary };
}

/** The list is in the last result of `todo` that worked, or in a later edit by the user. */
export function getLatestTodoPhasesFromEntries(entries: Loose[]): Phase[] {
  const listIn = ({ customType, data, message }: Loose): unknown => {
    if (customType === USER_TODO_EDIT_CUSTOM_TYPE) return data?.phases;
    return message?.toolName === "todo" && !message.isError ? message.details?.phases : undefined;
  };
  return structuredClone(entries.map(listIn).findLast(Array.isArray) ?? []);
}

export function phasesToMarkdown(phases: Phase[]): string {
  const row = ({ status, content, blocker }: Task): string =>
    `- [${MARKS[status][0]}] ${content}${status === "blocked" && blocker ? ` <!-- blocker: ${blocker} -->` : ""}\n`;
  return phases.map(({ name, tasks }) => `# ${name}\n${tasks.map(row).join("")}`).join("\n") || "# Todos\n";
}

/** With no task under way, the first that waits is. */
export function markdownToPhases(markdown: string): { phases: Phase[]; errors: string[] } {
  const phases: Phase[] = [];
  const errors: string[] = [];
  for (const [index, line] of markdown
    .split("\n")
    .map((it) => it.trim())
    .entries()) {
    const name = /^#{1,6}\s+(.+)/.exec(line)?.[1];
    const [, mark, text] = /^[-*+]\s*\\?\[(.?)\\?\]\s+(.+)/.exec(line) ?? [];
    const status = Object.keys(MARKS).find((it) => MARKS[it].includes(mark));
    if (name) phases.push({ name, tasks: [] });
    else if (status) {
      if (!phases.length) phases.push({ name: "Todos", tasks: [] });
      const [, content, blocker] = (status === "blocked" && /(.*?)\s*<!--\s*blocker:\s*(.*?)\s*-->$/.exec(text)) || [];
      phases.at(-1)?.tasks.push(blocker ? { content, status, blocker } : { content: text, status });
    } else if (line) errors.push(`Line ${index + 1} is no heading, and no task such as "- [ ] Trim the wick"`);
  }
  startOnly(nextActionableTask(phases), phases);
  return { phases, errors };
}

export function resolveTodoMarkdownPath(written: string, cwd: string): string {
  const file = stripOuterDoubleQuotes(written.trim()) || "TODO.md";
  if (isUrlLikePath(file) && !file.startsWith("file://")) throw new Error(`${file} is not the path of a file`);
  return resolveToCwd(file, cwd);
}
