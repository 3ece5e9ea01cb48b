// Every name that omp 18's packages export is either supplied or one of its internals.

import { describe, expect, test } from "bun:test";
import fs from "node:fs";
import { exportsOf } from "../../src/extensions/host/packages.ts";
import { ours, PACKAGES, real } from "./comparing.ts";
import { INTERNALS, LIBRARIES, PRIVATE_UTILITIES } from "./internals.ts";

const scanner = new Bun.Transpiler({ loader: "ts" });
const exportsIn = (file: string): string[] => scanner.scan(fs.readFileSync(file, "utf8")).exports;

function namesOf(entry: string, specifier: string): string[] {
  if (!/[./]/.test(entry)) return [entry];
  const files = new Bun.Glob(entry.endsWith("/") ? `${entry}**/*.ts` : entry);
  return [...files.scanSync({ cwd: `${PACKAGES}/${specifier}/src`, absolute: true })].flatMap(exportsIn);
}

describe.each(["pi-utils", "pi-tui", "pi-ai", "pi-agent-core", "pi-coding-agent"] as const)("%s", (specifier) => {
  const absent = Object.keys(real[specifier]).filter((name) => !(name in ours(specifier)));
  const entries = Object.values(INTERNALS).flatMap((lists) => lists[specifier]?.split(/\s+/) ?? []);
  const internals = new Map(entries.map((entry) => [entry, namesOf(entry, specifier)]));

  test("lacks only internals", () => {
    const names = new Set([...internals.values()].flat());
    expect(absent.filter((name) => !names.has(name))).toEqual([]);
  });

  test("calls nothing internal that it supplies", () => {
    expect(entries.filter((entry) => !internals.get(entry)?.some((name) => absent.includes(name)))).toEqual([]);
  });
});

test("each subpath of pi-utils that the root leaves out is supplied, a library or private", () => {
  const source = `${PACKAGES}/pi-utils/src`;
  const inRoot = scanner.scan(fs.readFileSync(`${source}/index.ts`, "utf8")).imports.map(({ path }) => path.slice(2));
  const subpaths = fs.readdirSync(source).flatMap((file) => /^(.*)\.ts$/.exec(file)?.[1] ?? []);
  const isSupplied = (subpath: string): boolean =>
    exportsIn(`${source}/${subpath}.ts`).some((name) => name in exportsOf(`@oh-my-pi/pi-utils/${subpath}`));
  const absent = subpaths.filter((it) => it !== "index" && !inRoot.includes(it) && !isSupplied(it));
  expect(absent.sort()).toEqual(`${LIBRARIES} ${PRIVATE_UTILITIES}`.split(" ").sort());
});
