// Changing a todo list with the operations of omp 18's `todo` tool.

import { isClosedTodo, nextActionableTask, type Phase, startOnly, type Task } from "./todos";

interface Operation {
  op: string;
  task?: string;
  phase?: string;
  items?: string[];
  list?: { phase: string; items: string[] }[];
  reason?: string;
}

/** It changes the phases in place, and returns what was wrong. */
type Edit = (phases: Phase[], operation: Operation) => string[];

const tasksOf = (phases: Phase[]): Task[] => phases.flatMap((phase) => phase.tasks);
const newTask = (content: string): Task => ({ content, status: "pending" });

/** A complaint for each name that is taken, or that has come before. */
function repeats(kind: string, names: string[], taken: string[] = []): string[] {
  const seen = new Set(taken);
  const errors: string[] = [];
  for (const name of names) {
    if (seen.has(name)) errors.push(`There is already a ${kind} "${name}"`);
    seen.add(name);
  }
  return errors;
}

function init(phases: Phase[], { list, items, phase = "Tasks" }: Operation): string[] {
  phases.length = 0;
  const groups = list ?? (items?.length ? [{ phase, items }] : undefined);
  if (!groups) return ["init needs a list or items"];
  for (const group of groups) phases.push({ name: group.phase, tasks: group.items.map(newTask) });
  const names = groups.map((group) => group.phase);
  const contents = groups.flatMap((group) => group.items);
  return [...repeats("phase", names), ...repeats("task", contents)];
}

function append(phases: Phase[], { phase: name, items }: Operation): string[] {
  if (!name || !items?.length) return ["append needs a phase and items"];
  const taken = tasksOf(phases).map((task) => task.content);
  const errors = repeats("task", items, taken);
  if (errors.length) return errors;
  const phase = phases.find((it) => it.name === name);
  if (phase) phase.tasks = phase.tasks.concat(items.map(newTask));
  else phases.push({ name, tasks: items.map(newTask) });
  return [];
}

/** An edit of the task that is named, or else the phase, or else everything. */
function onTargets(change: (targets: Task[], phases: Phase[], operation: Operation) => void): Edit {
  return (phases, operation) => {
    const { task, phase } = operation;
    let targets: Task[] | undefined = tasksOf(phases);
    if (task) {
      const found = targets.find((it) => it.content === task);
      targets = found && [found];
    } else if (phase) targets = phases.find((it) => it.name === phase)?.tasks;
    if (!targets) return [task ? `There is no task "${task}"` : `There is no phase "${phase}"`];
    change(targets, phases, operation);
    return [];
  };
}

const closeAs = (status: string): Edit =>
  onTargets((targets) => {
    for (const task of targets) task.status = status;
  });

const EDITS: Record<string, Edit> = {
  init,
  append,
  view: () => [],
  start: onTargets(([task], phases) => startOnly(task, phases)),
  done: closeAs("completed"),
  drop: closeAs("abandoned"),
  rm: onTargets((targets, phases) => {
    const removed = new Set(targets);
    for (const phase of phases) phase.tasks = phase.tasks.filter((task) => !removed.has(task));
  }),
  block: onTargets((targets, _, { reason }) => {
    const blocker = reason?.replace(/\s+/g, " ").trim() || undefined;
    for (const task of targets) if (!isClosedTodo(task)) Object.assign(task, { status: "blocked", blocker });
  }),
  unblock: onTargets((targets) => {
    for (const task of targets) {
      if (task.status === "blocked") Object.assign(task, { status: "pending", blocker: undefined });
    }
  }),
};

function apply(phases: Phase[], operation: Operation): string[] {
  const { op, task, phase } = operation;
  if (!Object.hasOwn(EDITS, op)) throw new TypeError(`A todo list has no operation "${op}"`);
  if (op === "start" && !task) return ["start needs a task"];
  if ((op === "block" || op === "unblock") && !task && !phase) return [`${op} needs a task or a phase`];
  return EDITS[op](phases, operation);
}

/** Works on a copy. An operation that fails does not stop the later ones. */
export function applyOpsToPhases(current: Phase[], operations: Operation[]): { phases: Phase[]; errors: string[] } {
  const phases = structuredClone(current);
  const errors = operations.flatMap((operation) => apply(phases, operation));
  startOnly(nextActionableTask(phases), phases);
  return { phases, errors };
}
