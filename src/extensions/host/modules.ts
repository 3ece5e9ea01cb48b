// Serves imports of omp's packages, under each scope that they have had, from look-alikes of our own.

import fs from "node:fs";
import { chalk } from "./chalk";
import { ai, codingAgent, typebox, utils } from "./packages";
import * as tui from "./tui";

const SERVED = /^(@(oh-my-pi|mariozechner|earendil-works)\/(pi-|omptype)|(@sinclair\/)?typebox$)/;
const NAMED_IMPORTS = /\b(?:import|export)\s*(?:[\w$]+\s*,\s*)?\{([^}]*)\}\s*from\s*["']([^"']+)["']/g;

/** Fails by name when it is called, constructed or read from. */
export function unsupported(name: string): () => never {
  function fail(): never {
    throw new Error(`${name} is not supported by this omp. omp://extensions lists what is`);
  }
  return new Proxy(fail, {
    get: (target, key) =>
      typeof key === "symbol" || key in target || key === "then" ? Reflect.get(target, key) : fail(),
  });
}

function exportsOf(specifier: string): object {
  if (specifier.endsWith("typebox")) return { ...typebox, default: typebox.Type };
  if (specifier.endsWith("/chalk")) return { chalk, default: chalk };
  const packages: Record<string, object> = {
    "pi-tui": tui,
    "pi-ai": ai,
    "pi-utils": utils,
    "pi-coding-agent": codingAgent,
  };
  return packages[specifier.split("/")[1]] ?? {};
}

/** A missing named export would fail the whole importer as it is linked. */
function namesImported(specifier: string, importer: string): string[] {
  const source = fs.existsSync(importer) ? fs.readFileSync(importer, "utf8") : "";
  const lists = [...source.matchAll(NAMED_IMPORTS)].filter((match) => match[2] === specifier);
  const items = lists.flatMap((match) => match[1].replace(/\/\/.*|\/\*[\s\S]*?\*\//g, "").split(","));
  return items.map((item) => item.trim().split(/\s+/)[0]).filter(Boolean);
}

export function providePackages(): void {
  Bun.plugin({
    name: "omp",
    setup(build) {
      // Each importer gets a module of its own, with the names that it asks for.
      build.onResolve({ filter: SERVED }, ({ path, importer }) => ({
        namespace: "omp",
        path: JSON.stringify([path, importer]),
      }));
      build.onLoad({ filter: /./, namespace: "omp" }, ({ path }) => {
        const [specifier, importer]: string[] = JSON.parse(path);
        const stubs = namesImported(specifier, importer).map((name) => [
          name,
          unsupported(`${name} from ${specifier}`),
        ]);
        const real = exportsOf(specifier);
        return { loader: "object", exports: { default: real, ...Object.fromEntries(stubs), ...real } };
      });
    },
  });
}
