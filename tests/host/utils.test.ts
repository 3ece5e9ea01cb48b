// The general helpers of pi-utils, beside those of omp 18.

import { Database } from "bun:sqlite";
import { afterAll, beforeAll, describe, expect, setSystemTime, test } from "bun:test";
import fs from "node:fs";
import type { Loose } from "../../src/extensions/host/types.ts";
import { onUnsupported } from "../../src/extensions/host/unsupported.ts";
import { across, comparing, file, ours, outcome, real, scratch } from "./comparing.ts";

const { calls, uses } = comparing("pi-utils");
const [mine, theirs] = [ours("pi-utils"), real["pi-utils"]];

let seed = 1;
function below(limit: number): number {
  seed = (seed * 48_271) % 2_147_483_647;
  return seed % limit;
}
const pick = <T>(choices: T[]): T => choices[below(choices.length)];
const some = <T>(most: number, make: () => T): T[] => Array.from({ length: below(most + 1) }, make);
const many = <T>(length: number, make: () => T): T[] => Array.from({ length }, make);
const jumble = (most: number, parts: string[]): string => some(most, () => pick(parts)).join("");

function cutUp(text: string): string[] {
  const fragments: string[] = [];
  for (let at = 0, size = 1; at < text.length; at += size, size = 1 + below(6))
    fragments.push(text.slice(at, at + size));
  return fragments;
}

const STRICT = ["0", "-1.5e3", "12", "true", "false", "null", '""', '"a\\nb\\nc"', '"é\\u00e9\\ud83d\\ude00\\"\\\\"'];
const SLOPPY = ["True", "None", "0x1F", "+.5", "'it's'", "'a\\'b'", '"x\\q\ny\\u1z"', "src/*.ts", "http://a/b c"];

function json(isSloppy: boolean, depth = 3): string {
  const comma = (): string => pick(isSloppy ? [",", ",,", " /* c */ ,", ", // c\n"] : [",", " ,\n"]);
  const key = (): string => pick(isSloppy ? ["a", "'b'", '"a"', "c"] : ['"a"', '"b"', '"c"']);
  const shape = depth ? below(4) : 0;
  if (shape === 0) return pick(isSloppy ? [...STRICT, ...SLOPPY] : STRICT);
  if (shape === 1) return `[${some(3, () => json(isSloppy, depth - 1)).join(comma())}]`;
  return `{${some(3, () => `${key()}: ${json(isSloppy, depth - 1)}`).join(comma())}}`;
}

function damage(text: string): string {
  const at = below(text.length);
  return text.slice(0, at) + pick([...'{}[],:"\\ 0e.-\n', ""]) + text.slice(at + below(2));
}

describe("small things", () => {
  uses("constants", (it) => [
    it.STREAMING_JSON_PARSE_MIN_GROWTH,
    it.IMAGE_METADATA_HEADER_BYTES,
    it.MIN_TAB_WIDTH,
    it.MAX_TAB_WIDTH,
    it.WhichCachePolicy,
  ]);
  const profiles = [undefined, "", " ", "default", " a ", "A", "a.b", "a.", "..", "-a", "con", "com1.x", "cone", "a/b"];
  calls("normalizeProfileName", [...profiles, "a".repeat(64), "a".repeat(65)]);
  calls("resolveProfileEnv", profiles, profiles);
  calls("$envExact", ["HOME", "home", "a", "toString"], [undefined, { a: "", HOME: "x" }]);
  calls(
    "$which",
    ["sh"],
    across([".", "bin:/bin", ""], [true]).map(([PATH, requireAbsolutePaths]) => ({ PATH, requireAbsolutePaths })),
  );
  calls(
    "isMacosMallocStackLoggingEnvName",
    ["", "NoCompact", "Directory"].map((end) => `MallocStackLogging${end}`),
  );
  uses("stripGitRepoLocationEnv", (it) =>
    ["linux", "win32"].map((platform) => {
      const env = { GIT_DIR: "a", git_dir: "b", GIT_WORK_TREE: "c", GIT_INDEX_FILE: "d", GIT_CONFIG: "e" };
      it.stripGitRepoLocationEnv(env, platform);
      return env;
    }),
  );
  calls("materializeString", ["", "é😀", "a\ud83d"]);
  calls(
    "splitBareSpecifier",
    many(100, () => jumble(6, ["@", "a", "/"])),
  );
  calls("selectConditionalTarget", [
    ...["a", "", null, 1, [null, { import: "i" }, "b"], { import: "i" }, { default: "d", require: "r" }],
    ...[{ node: { import: "i" }, bun: "b", require: ["r"] }],
  ]);
  const prefixes = ["\\\\?\\", "\\\\??\\", "\\\\.\\", "\\??\\", ""];
  const targets = ["C:\\a", "c:/a", "C:", "UNC\\s\\x\\y", "unc/s/x", "UNC\\s", "Volume{1}\\a"];
  const windowsPaths = across(prefixes, targets).map((parts) => parts.join(""));
  calls("stripWindowsExtendedLengthPathPrefix", [...windowsPaths, "//?/C:/a", "//?/UNC/s/x"], ["win32", "linux"]);

  // Theirs is an approximation, which is furthest off near blue.
  test("oklchCusp", () => {
    for (let hue = -30; hue < 400; hue += 0.5) {
      for (const key of ["l", "c"]) expect(mine.oklchCusp(hue)[key]).toBeCloseTo(theirs.oklchCusp(hue)[key], 2);
    }
  });

  uses("AsyncDrain", async ({ AsyncDrain }) => {
    const log: unknown[] = [];
    const note = (values: number[]): void => void log.push(values);
    for (const drain of [new AsyncDrain(), new AsyncDrain(5)]) {
      const first = drain.push(1, note);
      log.push(first === drain.push(2, () => log.push("unused")));
      await first;
      log.push(drain.push(3, note) === drain.flush(), "flushed");
      log.push(await outcome(() => drain.push(4, () => Promise.reject(new Error()))));
      log.push(await outcome(() => drain.flush()));
    }
    return log;
  });
});

describe("files", () => {
  const path = (): string => pick(["", "", "/", "x://"]) + jumble(6, ["a", "b", "/", "/", "\\"]);
  const entries = many(300, () => some(6, () => ({ path: path(), isDir: !below(3), key: pick([undefined, "k"]) })));
  calls("buildPathTree", entries);
  uses("walkPathTree", (it) => entries.map((list) => [...it.walkPathTree(it.buildPathTree(list), 1)]));
  calls(
    "formatGroupedPaths",
    many(200, () => some(6, path)),
    [undefined, (name: string) => `<${name}>`],
  );

  const properties = ["indent_size = 2", "indent_size=tab", "indent_size=99", "tab_width=8", "INDENT_STYLE = Tab"];
  const section = (): string =>
    `[${pick(["*", "*.ts", "*.{js,md}", "in/*.ts", "in/**"])}]\r\n${some(2, () => pick([...properties, "indent_style=space", "# note"])).join("\n")}\n`;
  const projects = many(100, () => {
    const folder = fs.mkdtempSync(`${scratch}/project-`);
    fs.mkdirSync(`${folder}/in`);
    for (const place of [folder, `${folder}/in`]) {
      fs.writeFileSync(`${place}/.editorconfig`, pick(["", "root = true\n"]) + some(3, section).join(""));
    }
    return folder;
  });
  calls("getEditorConfigFormatting", ["a.ts", "in/a.ts", "in/deep/a.md", "", null], projects);

  uses("withFileLockSync and withFileLock exclude one another", async (it) => {
    const target = file("locked", "");
    const briefly = { retries: 2, retryDelayMs: 1 };
    const enter = (): Promise<unknown> => outcome(() => it.withFileLockSync(target, () => "in", briefly));
    return [
      await it.withFileLock(target, enter),
      await it.withFileLockSync(target, () => outcome(() => it.withFileLock(target, async () => "in", { retries: 1 }))),
      await outcome(() => it.withFileLockSync(target, () => JSON.parse(""))),
      await enter(),
    ];
  });

  const codes = ["BUSY", "BUSY_SNAPSHOT", "LOCKED", "CORRUPT_VTAB", "NOTADB", "NOTADB_X"];
  calls("isSqliteBusyError isSqliteCorruptionError", [null, "x", ...codes.map((code) => ({ code: `SQLITE_${code}` }))]);
  uses("annotateSqliteError", (it) => {
    const error = new Error("full");
    return [it.annotateSqliteError(error, "/a") === error, error.message, it.annotateSqliteError("x", "/b").message];
  });
  uses("checkpointWal", (it) => {
    using database = new Database(`${fs.mkdtempSync(`${scratch}/wal-`)}/a.db`);
    database.run("PRAGMA journal_mode = WAL; CREATE TABLE a (b)");
    const before = fs.statSync(database.filename).size;
    it.checkpointWal(database);
    return [before, fs.statSync(database.filename).size];
  });
});

describe("retrying", () => {
  beforeAll(() => setSystemTime(new Date("2030-01-01Z")));
  afterAll(() => setSystemTime());
  const names = [
    "retry-after-ms",
    "retry-after",
    "x-ratelimit-reset-ms",
    "x-ratelimit-reset",
    "x-ratelimit-reset-after",
  ];
  const values = ["0", "-1", "1.5", "500", "1893456005", "1893456005000", "soon", "Tue, 01 Jan 2030 00:00:09 GMT"];
  const headers = many(300, () => new Headers(some(2, () => [pick(names), pick(values)])));
  calls("extractRetryHint", [...headers, new Response("", { headers: { "retry-after": "2" } })]);
  const phrases = [
    ...["reset after 18h31m10s", "reset after 0s", "Please retry in 250ms", '"retryDelay": "34.07s"', "no hint"],
    ...["try again in ~158 min", "Try again in 12sec", "try again in 2 days", "resets in 2 days", "Resets in 2hr 5min"],
    ...["retry-after-ms = 7200", "retry-after-ms=0", "retry-after: 5", "将在 2030-01-02 09:44:51 重置"],
    ...["reset at 2030-01-01 09:44:51", "reset at 2030-01-01T09:44:51+08:00", "reset at 2020-01-01 09:44:51Z"],
  ];
  const bodies = across(phrases, ["", ...phrases]).map((pair) => pair.join(". "));
  calls("extractRetryHint", [null], bodies, [undefined, { naiveResetTimezoneOffset: "+02:00" }]);
  const messages = [
    ...["", "Overloaded", "rate_limit", "internal error", "fetch failed", "timed out", "invalid", "not found"],
    ...["status 400", "status 503", "The socket connection was closed unexpectedly", "Socket is closed", "hang up"],
  ];
  const pairs = across(messages, messages).map((pair) => pair.join(" "));
  calls("isUnexpectedSocketCloseMessage", pairs);
  calls("isRetryableError", [null, "timeout", { name: "AbortError" }, ...pairs.map((message) => new Error(message))]);
});

describe("streams", () => {
  const frames = [
    'data: {"a":1}\n\n',
    "data: oops\n\n",
    'data: {"b":\n\n',
    ": hi\n\n",
    "data:\n\n",
    "data: [DONE]\n\n",
  ];
  const texts = many(200, () => jumble(3, frames) + pick(["", 'data: {"b":', "data: 1", "data: oops", "data: [1\n"]));
  for (const name of ["readSseJson", "readSseJsonOrText"]) {
    uses(name, (it) => Promise.all(texts.map((text) => outcome(() => it[name](new Response(text).body)))));
  }

  const show = (bytes?: Uint8Array): string | undefined => bytes && Buffer.from(bytes).toString();
  const moves: ((sink: Loose, chunk: Buffer) => unknown)[] = [
    (sink, chunk) => sink.append(chunk),
    (sink, chunk) => sink.reset(chunk),
    (sink, chunk) => sink.consume(chunk.length - 1),
    (sink) => sink.clear(),
    (sink, chunk) => [...sink.appendAndFlushLines(chunk)].map(show),
  ];
  const script = many(2000, () => ({ move: pick(moves), chunk: Buffer.from(jumble(6, ["a", "é", "bc", "\n", "\r"])) }));
  uses("ConcatSink", ({ ConcatSink }) => {
    const sink = new ConcatSink();
    return script.map(({ move, chunk }) => [move(sink, chunk), show(sink.flush()), sink.isEmpty]);
  });
  uses("ConcatSink.appendAndFlushText", ({ ConcatSink }) => {
    const sink = new ConcatSink();
    return script.map(({ chunk }) => [sink.appendAndFlushText(chunk, new TextDecoder()), show(sink.flush())]);
  });
  const records = cutUp(many(100, () => `${JSON.stringify({ a: JSON.parse(json(false)) })}\n`).join(""));
  uses("ConcatSink.pullJSONL", async ({ ConcatSink }) => {
    const sink = new ConcatSink();
    const pull = (text: string): unknown[] => [
      ...sink.pullJSONL(Buffer.from(`#${text}#`), 1, Buffer.byteLength(text) + 1),
    ];
    return [records.map((text) => pull(text.toWellFormed())), await outcome(() => pull("x\n")), pull("1\n")];
  });
});

describe("processes", () => {
  const sh = (script: string): string[] => ["sh", "-c", script];
  const facts = (error: Loose): unknown => error && [error.name, error.exitCode, error.aborted];
  const summary = (result: Loose): unknown => ({ ...result, exitError: facts(result.exitError) });
  const FAILING = sh("echo 1; echo e >&2; exit 3");

  uses("errors", ({ ptree, Exception, NonZeroExitError, AbortError }) =>
    [new NonZeroExitError(2, "e"), new AbortError("why", "e"), new ptree.TimeoutError(5, "e")].map((error) => [
      facts(error),
      error.stderr,
      error instanceof Exception,
      error instanceof AbortError,
    ]),
  );
  uses("reading a ChildProcess", async ({ ptree }) => {
    const results = [];
    for (const method of ["text", "json", "bytes", "arrayBuffer", "blob"]) {
      for (const child of [ptree.spawn(FAILING), ptree.spawn(FAILING).nothrow()]) {
        results.push(await child[method]().then((value: Loose) => value.size ?? value.byteLength ?? value, facts));
      }
    }
    return results;
  });
  uses("how a ChildProcess ends", async ({ ChildProcess }) => {
    const child = new ChildProcess(Bun.spawn(FAILING, { stderr: "pipe" }), true);
    const ends = [await child.exited, await child.exitedCleanly.catch(facts), facts(child.exitReason), child.exitCode];
    return [ends, child.peekStderr(), await new Response(child.stderr).text()];
  });
  uses("ending a ChildProcess", async ({ ptree }) => {
    const limits = [{}, {}, { timeout: 20 }, { signal: AbortSignal.abort() }, { signal: AbortSignal.timeout(20) }];
    const children = limits.map((options) => ptree.spawn(["sleep", "30"], options));
    children[0].kill();
    children[1][Symbol.dispose]();
    return Promise.all(children.map((child) => child.wait({ allowAbort: true, allowNonZero: true }).then(summary)));
  });
  uses("long stderr", async ({ ptree }) => {
    const run = (stderr?: string): Promise<Loose> => ptree.exec(sh("seq 20000 >&2"), { stderr });
    return [await run(), await run("full"), await outcome(() => ptree.spawn(["true"]).wait({ stderr: "full" }))];
  });
  uses("a time limit ends the wait for pipes that are left open", ({ ptree }) =>
    Promise.all(
      [true, false].map((detached) =>
        ptree.exec(sh("echo a; sleep 6 &"), { timeout: 300, detached, allowAbort: true }).then(summary),
      ),
    ),
  );
  test("kill reaches descendants that ignore the first signal", async () => {
    const child = mine.ptree.spawn(sh("trap '' TERM; sleep 30 & echo started; wait"));
    const reader = child.stdout.getReader();
    await reader.read();
    child.kill(undefined, 40);
    // The pipe closes only once `sleep` is gone too.
    expect((await reader.read()).done).toBe(true);
    expect(await child.exited).toBe(137);
  });
  test.if(process.platform === "linux")("subreaper fails by name", () => {
    onUnsupported(() => {});
    expect(() => mine.ptree.spawn(["true"], { subreaper: true })).toThrow("subreaper");
  });
  uses("procmgr", async ({ procmgr }) => {
    const shells = ["/bin/sh", "zsh", "fish", "C:\\x\\BASH.EXE", "cmd.exe", "/x/pwsh"].map((shell) => [
      ...["isPosixShell", "isCmdShell", "isPowerShell"].map((name) => procmgr[name](shell)),
      ...[{}, { PI_BASH_NO_LOGIN: "1" }, { CLAUDE_BASH_NO_LOGIN: "1" }].map((env) => procmgr.getShellArgs(shell, env)),
    ]);
    const child = Bun.spawn(["sleep", "0.3"]);
    const early = [
      procmgr.isPidRunning(child),
      await outcome(() => procmgr.onProcessExit(child.pid, AbortSignal.timeout(5))),
    ];
    const late = await Promise.all([child.pid, child].map((target) => procmgr.onProcessExit(target)));
    return [shells, procmgr.resolveBasicShell(), early, late, procmgr.isPidRunning(child)];
  });
});

describe("JSON", () => {
  const strict = many(300, () => json(false));
  const sloppy = many(300, () => json(true));
  const cut = (text: string): string => text.slice(0, below(text.length));
  const damaged = many(10, () => strict.map(damage)).flat();
  calls("classifyJsonPrefix", [...strict, ...strict.map(cut), ...damaged, ...damaged.map(cut), ...sloppy]);
  calls("parseJsonWithRepair", [...sloppy, ...sloppy.map(cut), ...damaged]);
  const long = `["${"x".repeat(9996)}"]`;
  const relaxed = `{"a": [1, 23.5, {"b": "c d"}], e: 'f', /* note */ "g": True, "h": null}`;
  calls(
    "parseStreamingJson",
    Array.from(relaxed, (_, at) => relaxed.slice(0, at + 1)),
  );
  calls("parseStreamingJsonThrottled", [undefined, "", '{"a":1', long], [0, 1, 9688, 9689], [undefined, 5, 400]);

  const problem = (error: Loose): unknown => [error.name, error.kind, error.path, error.expected, error.found];
  async function explore(cursor: Loose): Promise<unknown> {
    const kind = await cursor.kind();
    const inner: unknown[] = [];
    if (kind === "array") {
      for await (const item of cursor.array()) inner.push(await explore(item).catch(problem));
      inner.push(await cursor.array().collect().catch(problem));
    } else if (kind === "object") {
      for (const key of "abc") inner.push(await explore(cursor.object().key(key)).catch(problem));
      inner.push(await cursor.object().collect().catch(problem));
    } else if (kind === "string") {
      inner.push(await Array.fromAsync(cursor.string().lines()), (await Array.fromAsync(cursor.string())).join(""));
    }
    const pulls = [cursor.value(), cursor.number(), cursor.boolean(), cursor.null(), cursor.string().text()];
    return [kind, inner, await Promise.all(pulls.map((pull) => pull.catch(problem)))];
  }
  /** `read` starts before the first fragment. */
  async function feeding(it: Loose, fragments: string[], end: string, read: (doc: Loose) => Promise<unknown>) {
    const { feed, doc } = it.IncomingDoc.channel();
    const result = read(doc).catch(problem);
    for (const fragment of fragments) await feed.push(fragment);
    feed[end]();
    return [await result, await doc.whole().catch(problem), doc.text, await outcome(() => feed.push("x"))];
  }
  async function agree(texts: string[], end: string, read: (doc: Loose) => Promise<unknown>): Promise<void> {
    for (const text of texts) {
      const fragments = cutUp(text);
      expect(await feeding(mine, fragments, end, read)).toEqual(await feeding(theirs, fragments, end, read));
    }
  }
  test("IncomingDoc reads whole documents", () =>
    agree([...strict, ...sloppy], "finish", (doc) => explore(doc.root())));
  test.each(["finish", "abort"])("IncomingDoc reads cut and damaged documents that %s", (end) => {
    const objects = [...strict, ...sloppy].filter((text) => text.startsWith("{"));
    return agree([...objects.map(cut), ...objects.map((text) => `{${damage(text.slice(1))}`)], end, (doc) =>
      doc.root().object().key("a").value(),
    );
  });
  uses("IncomingString hands over what is certain, in the order asked", async (it) => {
    const { feed, doc } = it.IncomingDoc.channel();
    const string = doc.root().object().key("a").string();
    const log: unknown[] = [feed instanceof it.IncomingFeed, string instanceof it.IncomingString];
    for (const pull of many(6, () => string.nextChunk())) pull.then((chunk: unknown) => log.push(chunk));
    for (const fragment of ['{"a":"x\\', "n\\u00", "e9\\ud83d", "\\ude00", 'y"', "}"]) {
      feed.push(fragment);
      await Bun.sleep(1);
      log.push("|");
    }
    return log;
  });
  test("long input takes linear time", async () => {
    const { feed, doc } = mine.IncomingDoc.channel();
    const lines = Array.fromAsync(doc.root().string().lines());
    for (const fragment of ['"', ...many(100_000, () => "some text\\t"), '"']) await feed.push(fragment);
    feed.finish();
    expect(await lines).toEqual(["some text\t".repeat(100_000)]);
    expect(mine.classifyJsonPrefix(`[${doc.text},`.repeat(10))).toBe("prefix");
  });
});
