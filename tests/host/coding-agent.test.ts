// What pi-coding-agent has for prompts, messages, journals, todos and GitHub, beside the same of omp 18.

import { describe, expect, spyOn, test } from "bun:test";
import fs from "node:fs";
import type { Loose } from "../../src/extensions/host/types.ts";
import { onUnsupported } from "../../src/extensions/host/unsupported.ts";
import { across, comparing, file, ours, outcome, PACKAGES, real, scratch } from "./comparing.ts";

const MODULES = `config/prompt-templates config/keybindings extensibility/skill-tokens modes/components/countdown-timer
  plan-mode/plan-autosave registry/agent-registry session/messages session/session-context session/session-manager
  session/session-migrations session/session-loader session/session-listing session/streaming-output
  task/read-only-policy tools/file-write-fallback tools/gh-common tools/gh-pr-diff tools/gh-search tools/todo`;
const theirs: Loose = {};
for (const name of MODULES.split(/\s+/)) {
  Object.assign(theirs, await import(`${PACKAGES}/pi-coding-agent/src/${name}.ts`));
}
Object.assign(theirs, real["pi-coding-agent"]);
const mine = ours("pi-coding-agent");

function uses(name: string, use: (exports: Loose) => unknown): void {
  test(name, async () => {
    const [got, wanted] = await Promise.all([use(mine), use(theirs)]);
    expect(got).toEqual(wanted);
  });
}

/** Unlike those of `comparing`, these also reach what only a subpath exports. */
function calls(names: string, ...lists: unknown[][]): void {
  test.each(names.split(" "))("%s", async (name) => {
    const results = [];
    for (const args of across(...lists)) {
      const wanted = await outcome(() => theirs[name](...args));
      expect({ args, got: await outcome(() => mine[name](...args)) }).toEqual({ args, got: wanted });
      results.push(wanted);
    }
    expect(results.some((result) => result !== "thrown")).toBeTrue();
  });
}

let seed = 7;
function below(limit: number): number {
  seed = (seed * 48271) % 2147483647;
  return seed % limit;
}
const pick = <T>(values: T[]): T => values[below(values.length)];
const many = <T>(count: number, make: () => T): T[] => Array.from({ length: count }, make);
const texts = (pieces: string[], most = 8): string[] =>
  many(1500, () => many(below(most), () => pick(pieces)).join(""));

const TIME = "2020-01-01T00:00:00Z";
const IMAGE = { type: "image", data: "x" };
const said = (text: string) => ({ type: "text", text });
const entryOf = (role: string, content: unknown, more = {}) => ({
  type: "message",
  message: { role, content, ...more },
});

describe("prompts and labels", () => {
  const constants = "MAIN_AGENT_ID DEFAULT_CUSTOM_MESSAGE_TYPE SKILL_PROMPT_MESSAGE_TYPE USER_TODO_EDIT_CUSTOM_TYPE";
  for (const name of [...constants.split(" "), "READ_ONLY_TOOL_NAMES"]) uses(name, (it) => it[name]);
  const prompts = texts(["/skill:", "/", "a", " ", "\n", "!", "$", "{", "é"]);
  uses("SKILL_TOKEN_RE", (it) => prompts.map((text) => [...text.matchAll(it.SKILL_TOKEN_RE)].map((all) => [...all])));
  calls("allowsSkillTokens", prompts);
  const places = [
    "{{",
    "}}",
    "{{ ",
    " }}",
    "args",
    "arguments",
    "ARGUMENTS",
    "{{arg 1}}",
    "{{arg}}",
    "$",
    "1",
    "@",
    "x",
  ];
  calls("templateUsesInlineArgPlaceholders", texts(places, 5));
  calls("appendInlineArgsFallback", ["", "a\n"], ["", " ", "b"], [true, false]);
  calls("planSaveFileName", texts(["plan", " ", "_", "-", "ß", "e\u0301", "日本", "abcdefghijk", "3"], 12));
  calls("modifierLabel", ["ctrl", "shift", "alt", "super"], [undefined, "darwin", "linux", "win32"]);
  calls("keyHintPlatform");
  comparing("pi-coding-agent").calls("getExtensionUISelectOptionLabel", ["a", { label: "b" }]);
  test("thinkingLevelGlyph", async () => {
    await theirs.initTheme();
    const levels = "inherit off auto minimal low medium high xhigh max".split(" ");
    expect(levels.map(mine.thinkingLevelGlyph)).toEqual(levels.map((level) => theirs.thinkingLevelGlyph(level)));
  });
});

describe("tools and dialogs", () => {
  calls("isReadOnlyAgent", [{}, ...[[], ["read"], ["read", "bash"], ["Read"]].map((tools) => ({ tools }))]);
  const coded = ["EPERM", "EROFS", "ENOENT", 1].map((code) => Object.assign(new Error("EACCES"), { code }));
  calls("isPermissionDeniedError", [null, "EPERM", { code: "EPERM" }, Error("a EROFS"), Error("xEPERM"), ...coded]);
  uses("streamTailUpdates", (it) => {
    const updates: unknown[] = [];
    const tail = new it.TailBuffer(4);
    it.streamTailUpdates(tail, undefined)("a");
    ["b", "cdé", ""].forEach(it.streamTailUpdates(tail, (update: unknown) => updates.push(update)));
    return updates;
  });
  uses("CountdownTimer", async (it) => {
    const events: unknown[] = [];
    const note = (event: unknown) => events.push(event);
    const tui = { requestRender: () => note("render") };
    new it.CountdownTimer(50, undefined, note, () => note("never")).dispose();
    const { promise, resolve } = Promise.withResolvers();
    const timer = new it.CountdownTimer(1700, tui, note, resolve);
    await Bun.sleep(20);
    timer.reset();
    await promise;
    return events;
  });
});

describe("messages", () => {
  const contents = ["a", [], [IMAGE, IMAGE], [said("P"), IMAGE, said("t"), said("P"), said("P"), IMAGE, IMAGE]];
  const roles = "user developer assistant toolResult custom hookMessage bashExecution fileMention".split(" ");
  const extras = [{}, { images: [IMAGE], details: { images: [IMAGE, null] }, files: [{ image: IMAGE }, {}] }];
  const messages = across(roles, contents, extras).map(([role, content, extra]: Loose) => ({
    role,
    content,
    files: [],
    ...extra,
  }));
  uses("stripImagesFromMessage", (it) =>
    messages
      .map((message) => structuredClone(message))
      .map((copy) => [it.stripImagesFromMessage(copy), JSON.stringify(copy)]),
  );
  uses("replaceLlmImagesWithText", (it) =>
    messages.map((message) => {
      const list = [message];
      const replaced = it.replaceLlmImagesWithText(list, "P");
      return [replaced, replaced === list];
    }),
  );

  const customs = across(
    ["skill-prompt", "collab-prompt", "note", "", undefined],
    ["user", "agent", "odd", undefined],
    ["body", [said("a"), IMAGE, said("b")]],
    [undefined, { name: "n" }, { name: "n", args: " a " }, { name: "n", prompt: " do /skill:n " }, { name: 3 }],
  ).map(([customType, attribution, content, details]) => ({
    customType,
    attribution,
    content,
    details,
    display: pick([true, false, 1]),
  }));
  calls("isUserTurnInitiator isUserInvokedSkillPrompt", customs);
  calls("normalizeCustomMessagePayload", [...customs, "a", "", null, undefined, 3, false, [], { content: 3 }]);
  const notes = [...customs, { content: 3 }].map((custom) => ({ ...custom, type: "custom_message", timestamp: TIME }));
  calls("customMessageEntryMessage", notes);
  const entries = [
    ...notes,
    ...messages.map((message) => ({ type: "message", message })),
    ...customs.map((custom) => entryOf("custom", custom.content, custom)),
  ];
  calls("transcriptEntryMessage userTurnDraft", entries);
  calls("isUserRequestEntry", [...entries, { type: "compaction" }]);
  calls("hasConversationalHistory", [[], ...entries.map((entry) => [entry])]);
  uses("generateId", (it) =>
    [new Set(), { has: () => true }].map((taken) => it.generateId(taken).replace(/[\da-f]/g, "0")),
  );

  // The wording is our own, so only the facts are compared.
  const endings = [{ exitCode: 0 }, { exitCode: 42 }, { cancelled: true }, { excludeFromContext: true }];
  const truncation = { direction: "tail", totalLines: 9, outputLines: 2, artifactId: "3" };
  for (const [name, ran] of Object.entries({ bash: { command: "trim" }, python: { code: "trim" } })) {
    uses(`${name}ExecutionToText`, (it) =>
      [...endings, { meta: { truncation } }].map((ending) => {
        const text = it[`${name}ExecutionToText`]({ role: `${name}Execution`, output: "wick", ...ran, ...ending });
        return ["trim", "wick", "42", "cancelled", "artifact://3"].filter((fact) => text.includes(fact));
      }),
    );
  }
});

const SLOT = { type: "title", v: 1, title: "Wick", source: "user", updatedAt: TIME, pad: " " };
const HEADER = { type: "session", version: 3, id: "id", timestamp: TIME, cwd: "/work" };
const linesOf = (...records: unknown[]): string =>
  records.map((record) => `${typeof record === "string" ? record : JSON.stringify(record)}\n`).join("");

describe("loading a journal", () => {
  const starts = [
    [],
    [HEADER],
    [SLOT, HEADER],
    [
      { ...SLOT, title: "" },
      { ...HEADER, title: "Old" },
    ],
    [SLOT],
  ];
  const lines = [entryOf("user", "é"), entryOf("assistant", [said("日本".repeat(20))]), "{torn", "", { type: "odd" }];
  const journals = many(150, () => linesOf(...pick(starts), ...many(below(5), () => pick(lines))));
  journals.push(`${linesOf(HEADER)}{"torn":`, JSON.stringify(HEADER), linesOf(HEADER, ...many(3000, () => lines[1])));
  const files = [...journals.map((text, at) => file(`${at}.jsonl`, text)), `${scratch}/missing`];
  calls("parseSessionContent", journals);
  calls("loadSessionFile", files, [undefined], [undefined, { throwIfMissing: true }]);
  calls("loadEntriesFromFileStream", files, [undefined, { throwIfMissing: true }]);

  async function visits(visitor: Loose, path: string, most: number, options?: object): Promise<unknown> {
    const seen: unknown[] = [];
    return [await visitor(path, (entry: unknown) => seen.push(entry) < most, options), seen];
  }
  for (const name of ["visitEntriesFromFile", "visitEntriesFromFileStream"]) {
    uses(name, (it) =>
      Promise.all(files.flatMap((path) => [2, 9].map((most) => outcome(() => visits(it[name], path, most))))),
    );
  }
  const whole = linesOf(SLOT, HEADER, lines[0], lines[1]);
  const limits = [
    ...[0, 1, 2].map((maxRecords) => ({ maxRecords })),
    ...[0, whole.length - 30, 9999].map((maxBytes) => ({ maxBytes })),
    { shouldContinue: () => false },
    { yieldEveryBytes: 1, yieldEveryEntries: 1 },
  ];
  const path = file("whole.jsonl", whole);
  uses("limits", (it) => Promise.all(limits.map((limit) => visits(it.visitEntriesFromFileStream, path, 9, limit))));
  test("a visit that stops early closes the file", async () => {
    const long = file("long.jsonl", linesOf(HEADER, ...many(50_000, () => lines[1])));
    const openFiles = () => fs.readdirSync("/dev/fd").length;
    const before = openFiles();
    for (let round = 0; round < 20; round++) await mine.visitEntriesFromFile(long, () => false);
    await Bun.sleep(200);
    expect(openFiles()).toBeLessThan(before + 10);
  });
  test("a storage is refused by name", async () => {
    const reported: string[] = [];
    onUnsupported((name) => reported.push(name));
    await expect(mine.loadSessionFile(path, {})).rejects.toThrow("SessionStorage");
    expect(reported).toEqual(["SessionStorage"]);
  });
});

describe("listing sessions", () => {
  function journal(name: string, text: string, age = 0): void {
    fs.mkdirSync(`${scratch}/${name.replace(/[^/]*$/, "")}`, { recursive: true });
    const time = Date.now() / 1000 - age;
    fs.utimesSync(file(name, text), time, time);
  }
  const replies = ["stop", "length", "error", "aborted"].map((stopReason) =>
    entryOf("assistant", [said("Done")], { stopReason }),
  );
  const records = [
    ...replies,
    entryOf("user", [said(" Trim\tthe\nwick"), IMAGE, said("now")]),
    entryOf("user", "Again"),
    entryOf("assistant", [said("Look"), { type: "toolCall" }]),
    entryOf("toolResult", [said("Seen")]),
    { type: "compaction", shortSummary: "So far" },
    "{torn",
  ];
  const starts = [
    [HEADER],
    [SLOT, { ...HEADER, parentSession: "/parent" }],
    [{ ...HEADER, title: "Old" }],
    [{ type: "odd" }],
  ];
  for (let at = 0; at < 80; at++) {
    const text = linesOf(...pick(starts), ...many(below(5), () => pick(records)));
    journal(`all/${pick(["a", "b"])}/${at}.jsonl`, text, 80 + at ** 3 * 3600 + at * 60);
  }
  journal("all/a/1/Subagent.jsonl", linesOf(HEADER));
  const folders = [`${scratch}/all/a`, `${scratch}/all/b`, `${scratch}/none`];
  for (const name of ["listSessions", "listSessionsReadOnly"]) {
    uses(name, (it) =>
      Promise.all(folders.map((folder) => it[name](folder, it === theirs && new it.FileSessionStorage()))),
    );
  }
  calls("listAllSessions", [undefined], [`${scratch}/all`, `${scratch}/none`]);
  calls("findMostRecentSession", folders);
  calls("getRecentSessions", folders, [undefined, 0, 50]);

  test("only the ends of a long journal are parsed, and a title in its middle", async () => {
    const renames = ["user", "auto"].map((source) => ({ type: "title_change", title: `By ${source}`, source }));
    const long = entryOf("user", "é\n".repeat(1e6));
    journal("long/a.jsonl", linesOf(SLOT, HEADER, long, ...renames, long, replies[0]));
    const reads = spyOn(Blob.prototype, "text");
    const [session] = await mine.listSessions(`${scratch}/long`);
    const read = await Promise.all(reads.mock.results.map((result) => result.value));
    reads.mockRestore();
    expect(read.join("").length).toBeWithin(1, 70_000);
    expect(session).toMatchObject({ title: "By user", status: "complete", messageCount: 1 });
    expect(session.firstMessage).toStartWith("é\né\n");
    expect(fs.readdirSync(`${scratch}/long`)).toEqual(["a.jsonl"]);
  });
});

describe("todos", () => {
  const statuses = ["pending", "pending", "in_progress", "completed", "abandoned", "blocked"];
  const content = () => pick([..."abcdefgh"]);
  const tasks = (most: number) => many(below(most), () => ({ content: content(), status: pick(statuses) }));
  const phase = () => pick(["A", "B", "C"]);
  const items = () => many(below(3), content);
  const operation = () => ({
    op: pick("init start done rm drop block unblock append view".split(" ")),
    task: pick([undefined, content()]),
    phase: pick([undefined, phase()]),
    items: pick([undefined, items()]),
    list: pick([undefined, many(below(3), () => ({ phase: phase(), items: items() }))]),
    reason: pick([undefined, " ", " no\n oil "]),
  });
  const edits = many(3000, () => [
    many(below(3), () => ({ name: phase(), tasks: tasks(4) })),
    many(below(4), operation),
  ]);
  test("applyOpsToPhases", () => {
    for (const edit of edits) {
      const before = structuredClone(edit);
      const [got, wanted] = [mine, theirs].map((it) => it.applyOpsToPhases(...edit));
      expect([edit, got.phases, got.errors.length]).toEqual([before, wanted.phases, wanted.errors.length]);
    }
  });
  calls(
    "selectCollapsedTodos",
    many(300, () => tasks(9)),
    [(task: Loose) => task.content < "c"],
    [0, 1, 3, 5],
  );
  calls("phaseRomanNumeral", [-1, 0, 2.5, ...many(300, () => below(5000))]);
  calls("formatPhaseDisplayName", ["", "a\tb\nc\x1b[1m\r"], [0, 4]);
  const wordings = ["", "!", "Trim", "trim!", "trim a", "Trim: a wick", "rim a", "É_日本", "é 日本"];
  calls("todoMatchesAnyDescription", wordings, [[], ...wordings.map((wording) => ["other", wording])]);
  calls("resolveTodoMarkdownPath", ["", ' "a b" ', '""', "~/x", "/", "../a", "file:///a", "local://x"], ["/work/a"]);
});

describe("GitHub", () => {
  calls("formatRepoRef", [undefined, "", "host"], ["a/b"]);
  calls("parsePositiveDecimalInt", [undefined, "9007199254740993", ...texts([..."0017e.- x\n"], 4)]);
  const now = new Date("2024-03-31T12:00:00Z");
  const dates = ["2024-13-45", "2024-01-02T03:04:05.678+01:00", "Jan 5 2020", "99999999999d"];
  calls("parseSearchDateBound", [...dates, ...texts(["1", "13", " ", "mo", ..."mhDwy"], 4)], [now]);
  const bounds = [undefined, "", "2w", "2020-01-01", "soon"];
  calls("buildSearchDateQualifier", ["created"], bounds, bounds, [now]);

  const headings = [
    "a/x b/x\n--- a/x\n+++ b/x",
    "a/é y b/é y\nnew file mode 100644",
    "a/x b/x\ndeleted file mode 100644",
    "a/x b/y\nrename from x\nrename to y",
    "a/x b/y\ncopy from x\ncopy to y",
    '"a/\\t\\"" "b/\\t\\""',
    "x y",
  ];
  const hunk = () =>
    `@@ -1 +1 @@\n${many(below(6), () => pick(["+a\n", "-é\n", " b\n", "--- c\n", "+++ d\n"])).join("")}`;
  const part = () => `diff --git ${pick(headings)}\n${pick(["", hunk(), hunk(), "Binary files a and b differ\n"])}`;
  calls(
    "parsePrUnifiedDiff",
    many(500, () => pick(["", "Before\n"]) + many(below(4), part).join("")),
  );
  test("paths that omp 18 garbles", () => {
    const diff = 'diff --git "a/\\303\\251" "b/\\303\\251"\ndiff --git a/x b/y b/x b/y\n';
    expect(mine.parsePrUnifiedDiff(diff).files.map((it: Loose) => it.path)).toEqual(["é", "x b/y"]);
  });
});
