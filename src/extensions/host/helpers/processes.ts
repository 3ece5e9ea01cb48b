// The environment, and other programs.

import fs from "node:fs";
import path from "node:path";
import { parseEnv } from "node:util";
import { failingByName } from "../unsupported";
import * as childProcess from "./child-process";
import { isPidRunning, onProcessExit } from "./process-tree";
import * as shells from "./shells";

export const $env = process.env;

/** Windows would also answer for a name in another case. */
export const $envExact = (name: string, env: NodeJS.ProcessEnv = $env): string | undefined =>
  Object.keys(env).includes(name) ? env[name] : undefined;

/** `$which` keeps no cache, so under every policy its answer is fresh. */
export enum WhichCachePolicy {
  Cached,
  Bypass,
  Fresh,
  ReadOnly,
}

export function $which(
  program: string,
  options?: Bun.WhichOptions & { requireAbsolutePaths?: boolean },
): string | null {
  if (!options?.requireAbsolutePaths) return Bun.which(program, options);
  const folders = (options.PATH ?? $env.PATH ?? "").split(path.delimiter).filter(path.isAbsolute);
  return folders.length ? Bun.which(program, { ...options, PATH: folders.join(path.delimiter) }) : null;
}

export const $pickenv = (...names: string[]): string | undefined =>
  names.map((name) => $env[name]?.trim()).find(Boolean);

export function $envpos(name: string, fallback: number): number {
  const number = Number.parseInt($env[name] ?? "", 10);
  return number > 0 ? number : fallback;
}

export const parseFlag = (value?: string, fallback = false): boolean =>
  value ? /^(1|y|yes|on|true)$/i.test(value) : fallback;
export const $flag = (name: string, fallback?: boolean): boolean => parseFlag($env[name], fallback);
export const isValidEnvName = (name: string): boolean => /^[a-z_]\w*$/i.test(name);
export const isSafeEnvName = (name: string): boolean => /^[^=\0]+$/.test(name);
export const isSafeEnvValue = (value: string): boolean => !value.includes("\0");
export const filterProcessEnv = (env: typeof $env): object =>
  Object.fromEntries(
    Object.entries(env).filter(([name, value]) => value !== undefined && isSafeEnvName(name) && isSafeEnvValue(value)),
  );
export const isWsl = (platform = process.platform, env = $env): boolean =>
  platform === "linux" && Boolean(env.WSL_DISTRO_NAME || env.WSL_INTEROP);
export const parseEnvFile = (file: string): object =>
  fs.existsSync(file) ? parseEnv(fs.readFileSync(file, "utf8")) : {};

export const isMacosMallocStackLoggingEnvName = (name: string): boolean =>
  /^MallocStackLogging(NoCompact)?$/.test(name);

const GIT_LOCATION = /^GIT_(DIR|COMMON_DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES)$/;

/** So that git finds its repository by the folder that it runs in. */
export function stripGitRepoLocationEnv(env: NodeJS.ProcessEnv, platform: string = process.platform): void {
  for (const name of Object.keys(env)) {
    if (GIT_LOCATION.test(platform === "win32" ? name.toUpperCase() : name)) delete env[name];
  }
}

export function isExecutable(file: string): boolean {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}

export const procmgr = failingByName("procmgr", { ...shells, isExecutable, isPidRunning, onProcessExit });
export const ptree = failingByName("ptree", { ...childProcess });

export const whichFresh = Bun.which;
