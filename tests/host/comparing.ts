// Runs what extensions import from us beside the same export of the omp 18 that `tests/real` installs.

import { expect, test } from "bun:test";
import fs from "node:fs";
import os from "node:os";
import { settings } from "../../src/extensions/host/agent.ts";
import { exportsOf } from "../../src/extensions/host/packages.ts";
import type { Loose } from "../../src/extensions/host/types.ts";

export const PACKAGES = `${process.env.OMP_COMPONENTS}/reference/node_modules/@oh-my-pi`;
const SHIM = "pi-coding-agent/src/extensibility/legacy";
/** In an order in which their circular imports resolve. */
export const SOURCES = {
  "pi-utils": "pi-utils/src/index.ts",
  "pi-utils/lru": "pi-utils/src/lru.ts",
  "pi-utils/dates": "pi-utils/src/dates.ts",
  "pi-utils/ring": "pi-utils/src/ring.ts",
  "pi-utils/template": "pi-utils/src/template.ts",
  "pi-tui": `${SHIM}-pi-tui-shim.ts`,
  "pi-ai": `${SHIM}-pi-ai-shim.ts`,
  "pi-agent-core": "pi-agent-core/src/index.ts",
  "pi-coding-agent": `${SHIM}-pi-coding-agent-shim.ts`,
  "pi-coding-agent/tools/render-utils": "pi-coding-agent/src/tools/render-utils.ts",
  "pi-coding-agent/tools/path-utils": "pi-coding-agent/src/tools/path-utils.ts",
  "pi-coding-agent/utils/command-args": "pi-coding-agent/src/utils/command-args.ts",
};
export const real: Record<string, Loose> = {};
for (const [name, file] of Object.entries(SOURCES)) {
  real[name] = await import(`${PACKAGES}/${file}`);
}

export const home = os.homedir();
Object.assign(settings, { rootDir: `${home}/.omp`, agentDir: `${home}/.omp/agent` });
/** The home is a temporary one, and takes this with it. */
export const scratch = fs.mkdtempSync(`${home}/helpers-`);

export function file(name: string, content: string | Uint8Array): string {
  fs.writeFileSync(`${scratch}/${name}`, content);
  return `${scratch}/${name}`;
}

/** Every way to take one value from each list. */
export const across = (...lists: unknown[][]): unknown[][] =>
  lists.reduce<unknown[][]>((rows, list) => rows.flatMap((row) => list.map((value) => [...row, value])), [[]]);

export async function outcome(work: () => unknown): Promise<unknown> {
  try {
    const result: Loose = await work();
    return result?.[Symbol.asyncIterator] ? await Array.fromAsync(result) : result;
  } catch {
    return "thrown";
  }
}

export const ours = (specifier: keyof typeof SOURCES): Loose => exportsOf(`@oh-my-pi/${specifier}`);

export function comparing(specifier: keyof typeof SOURCES) {
  return {
    /** Calls each of `names` with every combination of the arguments. */
    calls(names: string, ...lists: unknown[][]): void {
      test.each(names.split(" "))("%s", async (name) => {
        expect([real[specifier][name], ours(specifier)[name]].map((it) => typeof it)).toEqual(["function", "function"]);
        for (const args of across(...lists)) {
          const wanted = await outcome(() => real[specifier][name](...args));
          const got = await outcome(() => ours(specifier)[name](...args));
          // Our results also have the fields that pi's have.
          if (/^truncate(Head|Tail|Middle)$/.test(name)) expect({ args, got }).toMatchObject({ args, got: wanted });
          else expect({ args, got }).toEqual({ args, got: wanted });
        }
      });
    },
    uses(name: string, use: (exports: Loose) => unknown): void {
      test(name, async () => expect(await use(ours(specifier))).toEqual(await use(real[specifier])));
    },
  };
}
