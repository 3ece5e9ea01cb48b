// How long POM takes to validate a novel, and one ten times as long: `bun benches/pom.ts`.

import fs from "node:fs";
import os from "node:os";
import { filesIn, readBytes, sha256, writeText } from "../examples/pom/src/files";
import { register } from "../examples/pom/src/manifest";
import { scaffold } from "../examples/pom/src/scaffold";
import { STAGES } from "../examples/pom/src/stages";
import { newState, type Project } from "../examples/pom/src/state";
import { failuresOf, validate } from "../examples/pom/src/validation";
import { syncVault } from "../examples/pom/src/vault";

const WORDS_A_CHAPTER = 3000;
const RUNS = 11;

let seed = 1;
function random(below: number): number {
  seed = (seed * 48_271) % 2_147_483_647;
  return seed % below;
}

const SYLLABLES = "ka lo mi ren tu sa vel or ni dé pha wy".split(" ");
const word = (syllables: number): string => Array.from({ length: syllables }, () => SYLLABLES[random(12)]).join("");
const capital = (text: string): string => text[0].toUpperCase() + text.slice(1);
const times = <T>(count: number, make: (number: number) => T): T[] =>
  Array.from({ length: count }, (_, at) => make(at + 1));

/** Each chapter brings 4 entries of the bible, 10 events and 2 set-ups. */
function novel(root: string, chapters: number): Project {
  const state = newState("Benchmark");
  scaffold(root, state);
  const names = [...new Set(times(chapters * 4, () => `X${word(7)}`))];
  const name = (): string => names[random(names.length)];
  const words = (count: number): string => times(count, () => word(1 + random(4))).join(" ");
  const sentence = (): string => `${capital(words(5))}, ${name()} ${words(9)}.`;
  const prose = (count: number): string => times(count / 75, () => times(5, sentence).join(" ")).join("\n\n");
  const each = (make: (number: number) => string): string => times(chapters, make).join("\n");
  const write = (file: string, text: string): void => writeText(root, file, text);

  for (const file of STAGES.slice(0, 8).flatMap((stage) => stage.artifacts))
    if (!file.endsWith("/")) write(file, prose(75));
  write("02_story_bible/characters.md", names.map((it) => `## ${it}\n- Born: 1800\n\n${prose(75)}\n`).join("\n"));
  write(
    "01_planning/outline.md",
    each((number) => `## ${number}. ${word(3)}\n\n${prose(150)}\n`),
  );
  const setups = each((number) => times(2, () => `| ${words(3)} | ${number} | ${chapters} | lens |`).join("\n"));
  write("06_ledgers/setups.md", `| Set-up | Planted | Paid off | Cue |\n|-|-|-|-|\n${setups}`);
  const events = each((number) =>
    times(10, (hour) => `| ${1850 + number}-01-01 ${hour}:00 | ${words(6)} | ${name()} | ${name()} | ${number} |`).join(
      "\n",
    ),
  );
  write("06_ledgers/timeline.md", `| When | Event | Who | Where | Chapter |\n|-|-|-|-|-|\n${events}`);
  for (let number = 1; number <= chapters; number++) {
    write(`01_planning/chapters/${number}.md`, prose(300));
    write(`03_manuscript/chapters/${number}.md`, `${prose(WORDS_A_CHAPTER)} lens`);
  }
  register(
    root,
    filesIn(root, ".").filter((file) => /^0[1-6]/.test(file)),
    0,
  );
  for (const { id, acceptance } of STAGES.slice(0, 7)) {
    const evidence = Object.keys(acceptance).map((criterion) => ({ criterion, summary: "Read", files: [] }));
    state.stages[id] = { status: "complete", report: "report.json", evidence, blockers: [] };
  }
  syncVault({ root, state });
  return { root, state };
}

async function milliseconds(work: () => unknown): Promise<number[]> {
  const all: number[] = [];
  for (let run = 0; run < RUNS; run++) {
    const start = performance.now();
    await work();
    all.push(Math.round(performance.now() - start));
  }
  return all;
}

const median = (all: number[]): number => all.toSorted((a, b) => a - b)[RUNS >> 1];

console.log(`| Words | First run | Median of ${RUNS} | Reading and hashing the files |\n|---|---|---|---|`);
for (const chapters of [50, 500]) {
  const root = fs.realpathSync(fs.mkdtempSync(`${os.tmpdir()}/pom-`));
  const project = novel(root, chapters);
  const checking = await milliseconds(async () => {
    const failures = failuresOf(await validate(project, "all"));
    if (failures.length) throw new Error(failures.slice(0, 5).join("\n"));
  });
  const reading = await milliseconds(() => filesIn(root, ".").map((file) => sha256(readBytes(root, file))));
  console.log(
    `| ${(chapters * WORDS_A_CHAPTER).toLocaleString("en")} | ${checking[0]} ms | ${median(checking)} ms | ${median(reading)} ms |`,
  );
  fs.rmSync(root, { recursive: true });
}
