// Which of our files stands for each of omp's packages. The large ones are read only when a module asks for them.

import { type as arktype } from "./arktype";
import { chalk } from "./chalk";
import { StringEnum, Type } from "./typebox";
import { failingByName, reportingGaps } from "./unsupported";
import { zod } from "./zod";

type Exports = Record<string, unknown>;
type Log = (message: unknown, ...context: unknown[]) => void;

function logAt(level: string): Log {
  return (message, ...context) => console.log(new Date().toISOString(), level, message, ...context);
}

export const logger = failingByName("logger", {
  debug: logAt("debug"),
  info: logAt("info"),
  warn: logAt("warn"),
  error: logAt("error"),
  time: (_label: string, work?: (...args: unknown[]) => unknown, ...args: unknown[]): unknown => work?.(...args),
});

export const typebox = { Type, StringEnum };

const FILES: Record<string, string> = {
  "pi-agent-core": "./helpers/pi-agent-core",
  "pi-ai": "./helpers/pi-ai",
  "pi-catalog": "./helpers/pi-ai",
  "pi-coding-agent": "./helpers/pi-coding-agent",
  "pi-tui": "./tui",
  "pi-utils": "./helpers/pi-utils",
};

/** Subpaths of pi-utils with names that its root lacks. */
const UTILITIES: Record<string, string> = {
  dates: "./helpers/dates",
  ring: "./helpers/ring",
  template: "./helpers/template",
};

/** Subpaths whose exports the root has as one object. */
const NAMESPACES = ["logger", "postmortem", "procmgr", "prompt", "ptree"];

/** Any other subpath has all that its package has, so it does not matter where a release of omp 18 keeps a name. */
export function exportsOf(specifier: string): Exports {
  const [, name, subpath] = specifier.split("/");
  if (specifier.endsWith("typebox")) return { ...typebox, default: Type };
  if (subpath === "chalk") return { chalk, default: chalk };
  if (name === "omptype") return subpath === "zod" ? { ...zod, default: zod } : { type: arktype };
  if (name === "pi-utils" && subpath in UTILITIES) return { ...require(UTILITIES[subpath]) };
  const exports: Exports = FILES[name] ? require(FILES[name]) : {};
  return { ...(name === "pi-utils" && NAMESPACES.includes(subpath) ? (exports[subpath] as Exports) : exports) };
}

const ofCodingAgent = (): Exports => require(FILES["pi-coding-agent"]);

/** `pi.pi`. */
export const codingAgent: Exports = new Proxy(
  {},
  {
    has: (_, name) => name in ofCodingAgent(),
    ownKeys: () => Object.keys(ofCodingAgent()),
    getOwnPropertyDescriptor: (_, name) => Object.getOwnPropertyDescriptor({ ...ofCodingAgent() }, name),
    get: (_, name) => Reflect.get(reportingGaps("pi.pi", ofCodingAgent()), name),
  },
);
