// Resolving, comparing and showing paths.

import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";

export { formatGroupedPaths, isUrlLikePath } from "./path-tree";

/** With links followed, if it exists. */
export function resolveEquivalentPath(file: string): string {
  try {
    return fs.realpathSync(file);
  } catch {
    return path.resolve(file);
  }
}

export function normalizePathForComparison(file: string): string {
  const real = resolveEquivalentPath(file);
  return process.platform === "win32" ? real.toLowerCase() : real;
}

/** Empty for the root itself, and `null` for what is outside. */
export function relativePathWithinNormalizedRoot(root: string, file: string): string | null {
  const relative = path.relative(root, file);
  return relative.split(path.sep)[0] === ".." || path.isAbsolute(relative) ? null : relative;
}

const within = (root: string, file: string): string | null =>
  relativePathWithinNormalizedRoot(normalizePathForComparison(root), normalizePathForComparison(file));

export const pathIsWithin = (root: string, file: string): boolean => within(root, file) !== null;
export const relativePathWithinRoot = (root: string, file: string): string | null => within(root, file) || null;
export const hashPath = (file: string): string => Bun.hash(path.resolve(file)).toString(16).slice(-7);
export const hasGlobPathChars = (file: string): boolean => /[*?[{]/.test(file);
export const stripOuterDoubleQuotes = (file: string): string => file.replace(/^"(.*)"$/s, "$1");
export const isMarkdownPath = (file: string): boolean => getLanguageFromPath(file) === "markdown";

export const isFullyQualifiedPath = (file: string, platform = process.platform): boolean =>
  platform === "win32" ? /^([a-z]:[\\/]|[\\/]{2}[^\\/]+[\\/][^\\/])/i.test(file) : file.startsWith("/");

export const expandTilde = (file: string, home = os.homedir()): string => file.replace(/^~(?=$|[\\/])/, () => home);

export function expandPath(file: string): string {
  const bare = file.replace(/^@(?=[/~])/, "");
  return bare.startsWith("file://") ? fileURLToPath(bare) : expandTilde(bare);
}

/** Models write `/` for the workspace. */
export const resolveToCwd = (file: string, cwd: string): string =>
  /^\/+$/.test(file) ? cwd : path.resolve(cwd, expandPath(file));

export function formatPathRelativeToCwd(file: string, cwd: string): string {
  const absolute = path.resolve(cwd, expandPath(file));
  return (relativePathWithinNormalizedRoot(cwd, absolute) ?? absolute).replaceAll(path.sep, "/") || ".";
}

const RANGE = String.raw`L?\d+(?:(?:[-+]|\.\.)(?:L?\d+)?)?`;
const LINES = `(?:${RANGE}(?:,${RANGE})*|-\\d+)`;
const SELECTOR = new RegExp(`^(.+?):(raw:${LINES}|${LINES}(?::raw)?|raw|conflicts|img)$`, "i");

/** A path as the `read` tool takes it, such as `a.ts:5-9`. */
export function splitPathAndSel(written: string): { path: string; sel?: string } {
  const [, file = written, sel] = SELECTOR.exec(written) ?? [];
  return { path: file, sel };
}

export function shortenPath(file: unknown, home = os.homedir()): string {
  if (typeof file !== "string") return "";
  return file === home || file.startsWith(home + path.sep) ? `~${file.slice(home.length)}` : file;
}

/** Each language with its endings, or whole names. */
const LANGUAGES: Record<string, string> = {
  bash: "sh bash zsh",
  c: "c h",
  cpp: "cpp cc cxx hpp hh",
  csharp: "cs",
  elixir: "ex exs",
  haskell: "hs",
  hcl: "hcl tf",
  html: "html htm",
  javascript: "js jsx mjs cjs",
  kotlin: "kt kts",
  make: "makefile mk",
  markdown: "md markdown mdx",
  ocaml: "ml mli",
  perl: "pl pm",
  powershell: "ps1",
  python: "py pyi",
  ruby: "rb",
  rust: "rs",
  text: "txt",
  typescript: "ts mts cts",
  yaml: "yaml yml",
};
const NAMED_AS_THEIR_ENDING =
  "css dart diff dockerfile env go graphql ini java json jsonc lua nix php r scala scss sql svelte swift toml tsx vue xml zig";

export function getLanguageFromPath(file: string): string | undefined {
  const ending = path.basename(file).toLowerCase().split(".").at(-1) ?? "";
  if (NAMED_AS_THEIR_ENDING.split(" ").includes(ending)) return ending;
  return Object.keys(LANGUAGES).find((language) => LANGUAGES[language].split(" ").includes(ending));
}

export function windowsPathToWslMount(file: string): string | undefined {
  const [, drive, rest] = /^([a-z]):[\\/](.*)/i.exec(file) ?? [];
  return drive && path.posix.join("/mnt", drive.toLowerCase(), rest.replaceAll("\\", "/"));
}

export function stripWindowsExtendedLengthPathPrefix(file: string, platform: string = process.platform): string {
  if (platform !== "win32") return file;
  const [, prefix = "", rest] = /^(\\\\\?\??\\|\/\/\?\/)(.*)/s.exec(file) ?? [];
  if (!prefix) return file;
  if (/^[a-z]:[\\/]/i.test(rest)) return rest;
  const [, server, share] = /^UNC[\\/]([^\\/]+)[\\/](.+)/is.exec(rest) ?? [];
  const slash = prefix[0];
  return server ? slash + slash + server + slash + share : file;
}
