// pi's tools, which extensions register again to draw them differently or to adjust a command.
// Each hands its call to our tool for that job, so it runs only within a tool that is registered under its name.

import { runningTool } from "../tools";
import { Type } from "../typebox";
import type { Loose, ToolDefinition } from "../types";
import { unsupported } from "../unsupported";
import { resolveEquivalentPath } from "./paths";

interface Spawn {
  command: string;
  cwd: string;
  env: Record<string, string | undefined>;
}

interface Options {
  operations?: unknown;
  commandPrefix?: string;
  spawnHook?(spawn: Spawn): Spawn;
}

type Translation = (args: Loose, options: Options) => object;

function factory(declared: Omit<ToolDefinition, "execute">, translate: Translation = (args) => args) {
  const { name } = declared;
  return (cwd = process.cwd(), options: Options = {}): ToolDefinition => ({
    ...declared,
    label: name,
    async execute(_id, args, signal) {
      const running = runningTool.getStore();
      // Running here what was meant for a sandbox or another machine would be worse than failing.
      if (options.operations) unsupported(`\`operations\` of the ${name} tool`)();
      if (resolveEquivalentPath(cwd) !== process.cwd()) unsupported(`A ${name} tool for another folder`)();
      if (running?.name !== name || !running.invoke) return unsupported(`A ${name} tool that does not replace ours`)();
      return running.invoke(translate(args, options), { signal });
    },
  });
}

function toBash({ command, timeout }: Loose, { commandPrefix, spawnHook = (spawn) => spawn }: Options): object {
  const prefixed = commandPrefix ? `${commandPrefix}\n${command}` : command;
  const { env, ...spawn } = spawnHook({ command: prefixed, cwd: process.cwd(), env: { ...process.env } });
  if (Object.keys(process.env).some((name) => env[name] === undefined))
    unsupported("Removing a variable in `spawnHook`")();
  const changed = Object.entries(env).filter(([name, value]) => value !== process.env[name]);
  return { command: spawn.command, cwd: spawn.cwd, timeout, env: Object.fromEntries(changed) };
}

const path = Type.String();
const count = (description: string) => Type.Optional(Type.Number({ description }));

export const createBashTool = factory(
  {
    name: "bash",
    description: "Runs a shell command.",
    parameters: Type.Object({ command: Type.String(), timeout: count("Seconds") }),
  },
  toBash,
);

export const createReadTool = factory({
  name: "read",
  description: "Reads a file.",
  approval: "read",
  parameters: Type.Object({ path, offset: count("The first line, from 1"), limit: count("How many lines") }),
});

export const createWriteTool = factory({
  name: "write",
  description: "Creates or replaces a file.",
  approval: "write",
  parameters: Type.Object({ path, content: Type.String() }),
});

export const createEditTool = factory(
  {
    name: "edit",
    description: "Replaces exact text in a file. Each oldText must occur once.",
    approval: "write",
    parameters: Type.Object({
      path,
      edits: Type.Array(Type.Object({ oldText: Type.String(), newText: Type.String() })),
    }),
  },
  ({ path, edits }) => ({
    path,
    edits: edits.map((it: Loose) => ({ old_string: it.oldText, new_string: it.newText })),
  }),
);

export const createGrepTool = factory(
  {
    name: "grep",
    description: "Searches the text of files.",
    approval: "read",
    parameters: Type.Object({
      pattern: Type.String(),
      path: Type.Optional(path),
      glob: Type.Optional(Type.String()),
      ignoreCase: Type.Optional(Type.Boolean()),
      literal: Type.Optional(Type.Boolean()),
      context: count("Lines on each side"),
      limit: count("Most matches"),
    }),
  },
  ({ pattern, literal, ignoreCase, ...rest }) => ({
    ...rest,
    pattern: literal ? pattern.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&") : pattern,
    case: !ignoreCase,
  }),
);

function toGlob({ pattern, path = ".", limit }: Loose): object {
  // The user's rules have judged `path` alone.
  if (/;|\.\./.test(pattern)) throw new Error("A pattern cannot hold `..` or `;`. Give the folder as `path`");
  return { path: `${path}/${pattern.includes("/") ? "" : "**/"}${pattern}`, limit };
}

export const createFindTool = factory(
  {
    name: "find",
    description: "Finds files by a glob.",
    approval: "read",
    parameters: Type.Object({ pattern: Type.String(), path: Type.Optional(path), limit: count("Most files") }),
  },
  toGlob,
);

export const createLsTool = factory(
  {
    name: "ls",
    description: "Lists a folder.",
    approval: "read",
    parameters: Type.Object({ path: Type.Optional(path), limit: count("Most entries") }),
  },
  ({ path = ".", limit }) => ({ path, limit }),
);

export const createCodingTools = (cwd?: string): ToolDefinition[] =>
  [createReadTool, createBashTool, createEditTool, createWriteTool].map((create) => create(cwd));

export const createReadOnlyTools = (cwd?: string): ToolDefinition[] =>
  [createReadTool, createGrepTool, createFindTool, createLsTool].map((create) => create(cwd));

export {
  createBashTool as createBashToolDefinition,
  createEditTool as createEditToolDefinition,
  createFindTool as createFindToolDefinition,
  createGrepTool as createGrepToolDefinition,
  createLsTool as createLsToolDefinition,
  createReadTool as createReadToolDefinition,
  createWriteTool as createWriteToolDefinition,
};
