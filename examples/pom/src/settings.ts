// `pom.json`: the defaults, then the user's file, then the project's.

import fs from "node:fs";
import { asJson, decode, messageOf, realPath, replace } from "./files";
import { between, isObject, oneOf, type Shape } from "./shapes";

export const MODES = ["autopilot", "collaborator", "editor"] as const;
export const VIEWS = ["cinematic", "compact", "minimal"] as const;
export const TOOL_PROFILES = ["auto", "writing", "research", "production", "full"] as const;
/** From the strictest. */
const GUARDS = ["block", "ask", "allow"] as const;
const SWITCH = [true, false] as const;

export type Mode = (typeof MODES)[number];
export type ToolProfile = (typeof TOOL_PROFILES)[number];

/** The values of each setting. The first is its default. */
export const CHOICES = {
  autoToolProfiles: SWITCH,
  autoModelRouting: SWITCH,
  dashboardWidget: SWITCH,
  stopGuard: SWITCH,
  defaultMode: MODES,
  defaultView: VIEWS,
  defaultMotion: ["subtle", "full", "off"],
  defaultToolProfile: TOOL_PROFILES,
  projectRootMode: ["child", "cwd"],
  destructiveProjectCommands: GUARDS,
  gitMode: ["branch-per-stage", "checkpoint", "off"],
  hudPlacement: ["aboveEditor", "belowEditor"],
  showThinkingLane: SWITCH,
} as const;

export type Settings = { [Name in keyof typeof CHOICES]: (typeof CHOICES)[Name][number] } & { maxStudioAgents: number };

export const DEFAULTS = {
  ...Object.fromEntries(Object.entries(CHOICES).map(([name, values]) => [name, values[0]])),
  maxStudioAgents: 6,
} as Settings;

const SHAPES = new Map<string, Shape>([
  ...Object.entries(CHOICES).map(([name, values]) => [name, oneOf(values)] as const),
  ["maxStudioAgents", between(1, 32)],
]);

export interface SettingsFiles {
  user: string;
  project?: string;
  /** Only then may the project's file weaken the guard against destructive commands. */
  isTrusted: boolean;
}

function check(name: string, value: unknown): void {
  const shape = SHAPES.get(name);
  if (!shape) throw new Error(`there is no ${name}. /pom settings lists them`);
  shape(value, name);
}

const contentOf = (file: string): string => (fs.existsSync(file) ? decode(fs.readFileSync(file), file) : "");

function readObject(file: string): Record<string, unknown> {
  const content = contentOf(file);
  const values: unknown = content.trim() ? Bun.JSONC.parse(content) : {};
  if (!isObject(values)) throw new Error("it must hold an object");
  return values;
}

function naming<T>(file: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new Error(`Invalid POM setting in ${file}: ${messageOf(error)}`);
  }
}

function readLayer(file: string): Partial<Settings> {
  return naming(file, () => {
    const values = readObject(file);
    for (const [name, value] of Object.entries(values)) check(name, value);
    return values;
  });
}

export function loadSettings(files: SettingsFiles): { settings: Settings; warning?: string } {
  const own = { ...DEFAULTS, ...readLayer(files.user) };
  const settings = { ...own, ...(files.project ? readLayer(files.project) : {}) };
  const guard = own.destructiveProjectCommands;
  if (files.isTrusted || GUARDS.indexOf(settings.destructiveProjectCommands) <= GUARDS.indexOf(guard))
    return { settings };
  const warning = `destructiveProjectCommands stays ${guard}: the project is not trusted. Set it in ${files.user}`;
  return { settings: { ...settings, destructiveProjectCommands: guard }, warning };
}

/** The file's text with one value set. Its comments stay. */
function withSetting(file: string, name: string, value: unknown): string {
  const values = readObject(file);
  const wanted = { ...values, [name]: value };
  const content = contentOf(file);
  if (!/\/[/*]/.test(content)) return asJson(wanted);
  const pair = `"${name}": ${JSON.stringify(value)}`;
  const edited =
    name in values
      ? content.replace(new RegExp(`^([^/\\n]*)"${name}"\\s*:\\s*("[^"]*"|[^\\s,}/]+)`, "m"), `$1${pair}`)
      : content.replace(/^([^/\n]*)\{/m, `$1{\n  ${pair},`);
  if (!Bun.deepEquals(Bun.JSONC.parse(edited), wanted))
    throw new Error(`its comments would be lost. Set ${name} there`);
  return edited;
}

/** `typed` is the value as the user wrote it. The rest of the file may be invalid, so that this can mend it. */
export function saveSetting(file: string, name: string, typed: string): void {
  const value: unknown = /^(true|false|0|[1-9]\d*)$/.test(typed) ? JSON.parse(typed) : typed;
  naming(file, () => {
    check(name, value);
    replace(realPath(file), withSetting(file, name, value));
  });
}
