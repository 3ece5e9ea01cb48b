// Which shell commands would destroy a project's files or history.
//
// It reads the command's text, so it catches a model's slip and not a script that does the same.

import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { isWithin, realPath } from "./files";
import { isRecord } from "./layout";

const TOKEN =
  /\$\(|[;&|(){}`\n](?<!\$\{)|>+|(?:\\[\s\S]|'[^']*'|"(?:[^"\\]|\\[\s\S])*"|\{[^\s{}]*\}|[^\s;&|(){}`>'"\\$]|\$(?!\())+/g;
const SEPARATOR = /^(\$\(|[;&|(){}`\n])$/;
const WRAPPERS = "sudo doas env command exec nice nohup time timeout xargs busybox if then else do while !".split(" ");
const SHELLS = ["sh", "bash", "zsh", "dash", "eval"];
const REMOVERS = ["rm", "rmdir", "unlink", "shred", "truncate", "trash"];
const PROGRAMS = [...REMOVERS, ...SHELLS, "cd", "pushd", "git", "find", "mv", "cp", "tee", "sed", "rsync", "dd"];
/** The arguments of git that discard changes or commits. */
const DISCARDING =
  /^(reset .*--hard|clean(?!.* (-\w*n|--dry-run))|restore|checkout (?!-b )|switch .*(-f\b|-C|--force|--discard)|rm |stash(?! (list|show))|branch .*(-[DdfM]\b|--delete|--force)|push .*(-f\b|--force|--delete| \+)|reflog (expire|delete)|update-ref|filter-)/;

interface Place {
  root: string;
  /** Unknown after a `cd` that cannot be followed. */
  cwd?: string;
}

const unquoted = (word: string): string => word.replace(/\\([\s\S])|'([^']*)'|"((?:[^"\\]|\\[\s\S])*)"/g, "$1$2$3");

/** Nothing if a variable or a substitution decides it. A glob stands for the folder that it searches. */
function resolve(word: string, cwd?: string): string | undefined {
  const expanded = word.replace(/^(~|\$HOME|\$\{HOME\})(?=\/|$)/, os.homedir());
  if (/[$`]|^\{\}$/.test(expanded) || (!cwd && !path.isAbsolute(expanded))) return undefined;
  return realPath(path.resolve(cwd ?? "/", expanded.replace(/[^/]*[*?[{].*$/s, "")));
}

/** Whether it is in the project or holds it, or may. */
function reaches(word: string, { root, cwd }: Place): boolean {
  const target = resolve(word, cwd);
  return !target || isWithin(root, target) || isWithin(target, root);
}

/** Whether a path is one of the files that only POM writes. */
export function namesRecord(word: string, { root, cwd }: Place): boolean {
  const target = resolve(word, cwd);
  return target !== undefined && isRecord(path.relative(root, target).replaceAll(path.sep, "/"));
}

/** Whether writing to a path would replace a record, or any file of the project. */
function overwrites(word: string, place: Place): boolean {
  const target = resolve(word, place.cwd);
  const isFile = target !== undefined && fs.statSync(target, { throwIfNoEntry: false })?.isFile() === true;
  return namesRecord(word, place) || (isFile && isWithin(place.root, target));
}

function isDestructiveGit(args: string[], place: Place): boolean {
  let folder = ".";
  const rest = [...args];
  while (rest[0]?.startsWith("-")) {
    const option = rest.shift();
    if (option === "-C") folder = rest.shift() ?? folder;
    else if (option === "-c") rest.shift();
  }
  if (!DISCARDING.test(`${rest.join(" ")} `)) return false;
  // A repository above the project sees it as files to clean, and otherwise leaves it alone.
  const target = resolve(folder, place.cwd);
  return rest[0] === "clean" ? reaches(folder, place) : !target || isWithin(place.root, target);
}

function isDestructive(words: string[], place: Place): boolean {
  const redirects = (mark: string, harms: typeof overwrites): boolean =>
    words.some((word, index) => word === mark && harms(words[index + 1] ?? "", place));
  if (redirects(">", overwrites) || redirects(">>", namesRecord)) return true;
  const own = words.filter((word, index) => !word.startsWith(">") && !words[index - 1]?.startsWith(">"));
  const isWrapped = WRAPPERS.includes(own[0]) || /^\w+=/.test(own[0] ?? "");
  const start = isWrapped ? own.findIndex((word) => PROGRAMS.includes(path.basename(word))) : 0;
  const [program = "", ...args] = start < 0 ? [] : own.slice(start);
  const operands = args.filter((arg) => !arg.startsWith("-"));
  const reachesProject = (paths: string[]): boolean => paths.some((it) => reaches(it, place));
  const name = path.basename(program);
  if (REMOVERS.includes(name)) return !operands.length || own.includes("xargs") || reachesProject(operands);
  if (SHELLS.includes(name)) return operands.some((script) => destroys(script, { ...place }));
  switch (name) {
    case "cd":
    case "pushd":
      place.cwd = operands.length ? resolve(operands[0], place.cwd) : undefined;
      return false;
    case "git":
      return isDestructiveGit(args, place);
    case "find": {
      const folders = args.slice(
        0,
        args.findIndex((arg) => arg.startsWith("-")),
      );
      const removes = args.some((arg) => arg === "-delete" || REMOVERS.includes(path.basename(arg)));
      return removes && reachesProject(folders.length ? folders : ["."]);
    }
    case "mv": {
      const destination = resolve(operands.at(-1) ?? "", place.cwd);
      const staysInside = destination !== undefined && isWithin(place.root, destination);
      if (overwrites(operands.at(-1) ?? "", place)) return true;
      return operands.some((it) => namesRecord(it, place)) || (!staysInside && reachesProject(operands.slice(0, -1)));
    }
    case "cp":
      return overwrites(operands.at(-1) ?? "", place);
    case "sed":
    case "tee":
      return (
        (name === "tee" || args.some((arg) => /^-\w*i|^--in-place/.test(arg))) &&
        operands.some((it) => namesRecord(it, place))
      );
    case "rsync":
      return args.some((arg) => /^--(del|remove-source)/.test(arg)) && reachesProject(operands);
    case "dd":
      return reachesProject(args.filter((arg) => arg.startsWith("of=")).map((arg) => arg.slice("of=".length)));
    default:
      return false;
  }
}

/** `place.cwd` follows each `cd` of the line. */
export function destroys(line: string, place: Place): boolean {
  const commands: string[][] = [[]];
  // A document that is fed to a program is text, and the 2 of `2>` is no operand.
  const code = line.replace(/(<<-?\s*['"]?(\w+)['"]?[^\n]*)\n[\s\S]*?\n\s*\2(?=\n|$)/g, "$1").replace(/\s\d>&?/g, " >");
  for (const token of code.replaceAll("\\\n", "").match(TOKEN) ?? []) {
    if (SEPARATOR.test(token)) commands.push([]);
    else commands.at(-1)?.push(unquoted(token));
  }
  const start = place.cwd;
  // A `cd` in brackets ends with them, so a line that has any is also judged from where it began.
  const hasSubshell = /\(\s*(cd|pushd)\s/.test(code);
  return commands.some(
    (words) => isDestructive(words, place) || (hasSubshell && isDestructive(words, { ...place, cwd: start })),
  );
}
