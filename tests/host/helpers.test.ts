// The helpers that extensions import from us, beside those of the omp 18 that `tests/real` installs.

import { describe, expect, test } from "bun:test";
import fs from "node:fs";
import * as folders from "../../src/extensions/host/helpers/folders.ts";
import type { Loose } from "../../src/extensions/host/types.ts";
import { across, comparing, file, home, ours, outcome, real, scratch } from "./comparing.ts";

const AMOUNTS = [-5, 0, 1, 12.5, 59, 999, 1000, 1049, 1550, 9999, 25_500, 61_500, 999_999, 3_660_000, 9e7, 5e9, 5e12];
const TEXTS = [
  "",
  "a",
  "one\ntwo\n",
  "1\n2\n3\n4\n5\n6\n7\n8",
  "aaaa\nbbbb\ncccc\ndddd\neeee",
  "é".repeat(30),
  "a\nb\nccccccccccccccccc",
];
const PATHS = [
  "/a",
  "/a/b",
  "/ab",
  "/a/..b",
  "b",
  "../b",
  "/",
  "~",
  "~/x",
  "@~/x",
  `${home}/x`,
  "file:///a%20b",
  "*.ts",
];
const MATTER = [
  "---\na-b: 1\nn: {c-d: [x]}\n---\n\nBody\n\n",
  "---\r\na: 1\r\n---\r\nOne\r\nTwo <!-- hidden -->",
  "---\nd: Use: when x\ne: [1]\n---\nBody",
  "---\na: [1\nb: x\nc: 2\n---\nBody",
  "---\n---\nBody",
  "---\n- a\n---\nBody",
  "---\na: 1",
  "Plain\r\n",
];
const USAGE = { input: 1e6, output: 2000, cacheRead: 30, cacheWrite: 4, totalTokens: 0 };
const TIME = "2020-01-01T00:00:00Z";
const ENTRIES = [
  { type: "model_change", model: "a/b" },
  { type: "message", message: { role: "user", content: "one" } },
  { type: "message", message: { role: "user", content: "two" } },
  { type: "compaction", summary: "So far", firstKeptEntryId: "2", tokensBefore: 5 },
  { type: "custom_message", customType: "note", content: "Noted", display: true },
  { type: "branch_summary", summary: "Elsewhere", fromId: "1" },
].map((entry, at) => ({ ...entry, id: `${at}`, parentId: at ? `${at - 1}` : null, timestamp: TIME }));
const GIF = Buffer.from("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7", "base64");
const wide = () => new Bun.Image(GIF).resize(300, 20);
const encodings = [wide().png(), wide().jpeg(), wide().webp(), wide().webp({ lossless: true })];
const IMAGES = [...(await Promise.all(encodings.map((image) => image.bytes()))), GIF, Buffer.from("text")];
const streamOf = (text: string) => ReadableStream.from([...Buffer.from(text)].map((byte) => Uint8Array.of(byte)));

describe.each(["pi-utils", "pi-tui", "pi-ai", "pi-agent-core", "pi-coding-agent"] as const)("%s", (specifier) => {
  test("has the same constants", () => {
    const constants = Object.entries(ours(specifier)).filter(([name]) =>
      /^[A-Z_]+$|^(Effort|ThinkingLevel)$/.test(name),
    );
    // The mark of the cursor is between a component and its host. The keys, described in our words, are compared apart.
    const own = ["CURSOR_MARKER", "TUI_KEYBINDINGS"];
    const shared = constants.filter(([name]) => name in real[specifier] && !own.includes(name));
    expect(shared).not.toBeEmpty();
    expect(shared).toEqual(shared.map(([name]) => [name, real[specifier][name]]));
  });
});

describe("pi-utils", () => {
  const { calls, uses } = comparing("pi-utils");
  calls("formatDuration formatNumber formatBytes formatAge formatPercent", AMOUNTS);
  calls("pluralize formatCount", ["file", "match", "entry", "day", "box", "bus"], [0, 1, 2]);
  calls("truncate", ["abcdef"], [0, 2, 4, 6], [undefined, "..."]);
  calls("sanitizeText escapeXmlText escapeXmlAttribute", ["a\r\nb\tc\x1b[1md\x07\x85\ud83d", `<a b="c">&'`]);
  calls("parseFrontmatter", MATTER, [undefined, { rawKeys: true }, { level: "fatal" }, { fallback: { z: 1 } }]);
  calls("isRecord asRecord stringifyJson stableStringifyJson structuredCloneJSON", [
    null,
    1,
    [{ b: 1, a: 2 }],
    { b: "x", a: {} },
  ]);
  const errors = [null, new Error(), ...["ENOENT", "EACCES"].map((code) => Object.assign(new Error(), { code }))];
  calls("isFsError isEnoent isEacces isEexist isEisdir isEnotdir isEnotempty", errors);
  const versions = ["1.2", "v1.2.0", "1.10.0+b", "1.2.0-beta", "1.2.0-beta.2", "1.2.0-beta.11", "1.2.x", "1.2.0.1"];
  calls("compareVersions", versions, versions);
  calls("tryParseJson repairJson parseJsonWithRepair", ['{"a":"x\ny\\q\\u00e9"}', "{a:'b',c:[1,],}", "[1]"]);
  const whole = '{"a": "x\\ny", "b": [1, {"c": true}], "d": null}';
  calls(
    "parseStreamingJson",
    [...whole].map((_, at) => whole.slice(0, at + 1)).filter((text) => !text.endsWith("\\")),
  );
  calls("parseJsonlLenient", ['1\nx\n\n{"a":1}\r\n']);
  calls(
    Object.keys(folders)
      .filter((name) => /^get(?!MCP|SSH|Profile|WorktreeDir)/.test(name))
      .join(" "),
    [undefined, "/x"],
  );
  calls("getMCPConfigPath getSSHConfigPath", ["user", "project"], [undefined, "/x"]);
  calls("getProfileRootDir getWorktreeDir", ["work"]);
  calls("pathIsWithin relativePathWithinRoot", ["/a"], ["/a", "/a/b", "/ab", "/", "b"]);
  calls("hashPath isUrlLikePath resolveEquivalentPath directoryExists isFullyQualifiedPath", PATHS);
  const files = [file("text", "aé"), file("nul", "a\0"), file("latin", Uint8Array.of(97, 233, 97))];
  calls("isProbablyBinary isProbablyBinarySync isExecutable", files);
  calls("peekFile peekFileSync peekFileTail", files, [2, 9], [(bytes: Uint8Array) => [...bytes]]);
  calls("parseEnvFile", [file("env", "# note\nA=1\nexport B='x y'\n"), `${scratch}/none`]);
  calls("parseFlag", [undefined, "", "1", "yes", "ON", "no", "0"], [undefined, true]);
  calls("$which $pickenv isValidEnvName", ["sh", "HOME", "1-none"]);
  const colours = ["#f80", "#123456", "#808080", "#00ff7f", "#000000"];
  calls("hexToRgb", colours);
  calls("shiftHue", colours, [-80, 0, 200]);
  calls("adjustHsv", colours, [{ h: 10, s: 0.5, v: 0.6 }, { v: 9 }]);
  calls("hslToHex", [0, 120, 275], [0, 0.45, 1], [0, 0.25, 0.8]);
  uses("colorLuma and relativeLuminance", (it) =>
    colours.map((hex) => [it.colorLuma(hex), it.relativeLuminance(hex)].map((share) => share.toFixed(9))),
  );
  calls("isRetryableStatus", [200, 404, 408, 429, 500, 529]);
  calls("windowsPathToWslMount isSafeEnvName isSafeEnvValue directoryIsMissing", ["C:\\a\\b", "/tmp", "a=b"]);
  calls("formatGroupedPaths", [[], ["a/b/c.ts", "a/b/d.ts", "a/e.ts", "f.ts", "g/h/i.ts"]], [undefined, () => "!"]);
  uses("Snowflake", ({ Snowflake }) => [
    Snowflake.getTimestamp(Snowflake.next(15e11)),
    Snowflake.valid(Snowflake.next()),
  ]);
  const template =
    "{{a.b}} {{#if no}}x{{else}}y{{/if}}{{! note }}\n{{#each l}}\n- {{this}} {{@index}}{{#unless @last}},{{/unless}} {{../a.b}}\n{{/each}}\n";
  uses("prompt", ({ prompt }) => prompt.render(template, { a: { b: "<b>" }, no: [], l: [1, 2] }));
  uses("ptree.exec", async ({ ptree }) => {
    const script = ["sh", "-c", "cat; echo e >&2; exit 3"];
    const { stdout, stderr, exitCode, ok } = await ptree.exec(script, { input: "in", allowNonZero: true });
    const failures = [() => ptree.exec(script, { input: "" }), () => ptree.exec(["sleep", "60"], { timeout: 5 })];
    return [stdout, stderr, exitCode, ok, await Promise.all(failures.map(outcome))];
  });
  const failures = [{ statusCode: 500 }, { response: { status: 404 } }, new Error("x", { cause: { status: 401 } })];
  calls("extractHttpStatusFromError", [...failures, new Error("HTTP 503 x"), new Error("line 404"), null]);
  calls("filterProcessEnv", [{ a: "1", b: undefined, "c=": "1", d: "\0" }]);
  uses("parseImageMetadata", (it) =>
    IMAGES.map(it.parseImageMetadata).map((facts: Loose) => facts && [facts.mimeType, facts.width, facts.height]),
  );
  const never = new Promise(() => {});
  calls("withTimeout", [never, Promise.resolve(1)], [5], ["late"], [undefined, AbortSignal.abort()]);
  calls("untilAborted", [undefined, AbortSignal.abort()], [async () => 1]);
  uses("readJsonl", (it) => Array.fromAsync(it.readJsonl(streamOf('{"a":"é"}\n\n2\n[3]'))));
  const events = ': hello\n\nevent: a\nid: 1\ndata: {"b":\r\ndata: 1}\r\n\r\ndata: [DONE]\n\ndata: 2\n\n';
  uses("readSseEvents", (it) => Array.fromAsync(it.readSseEvents(streamOf(events))));
  uses("readSseJson", (it) => Array.fromAsync(it.readSseJson(streamOf(events))));
  uses("TempDir", async (it) => {
    const folder = await it.TempDir.create("@lamp-");
    fs.writeFileSync(folder.join("a"), "");
    await folder.remove();
    return [folder.path().slice(0, -6), fs.existsSync(folder.path())];
  });
  uses("withFileLock", async (it) => {
    const locked = `${scratch}/${crypto.randomUUID()}`;
    const attempt = () => outcome(() => it.withFileLock(locked, async () => "held", { retries: 2, retryDelayMs: 1 }));
    return [await it.withFileLock(locked, attempt), await attempt()];
  });
});

describe("pi-tui", () => {
  const { calls, uses } = comparing("pi-tui");
  const lines = ["", "a\tb", "a日本語", "plain words here"];
  calls("visibleWidth replaceTabs", lines);
  calls("truncateToWidth", ["a日本語", "plain words here"], [1, 4, 30], [undefined, 1, 2], [false, true]);
  calls("sliceWithWidth", ["a日本語"], [0, 1], [2, 3], [false, true]);
  calls("isWhitespaceChar isPunctuationChar", [..."a _.-/\t"]);
  calls("canonicalKeyId", ["Shift+Ctrl+Esc", "A", "alt+return", "ctrl+pageUp"]);
  calls("decodeKittyPrintable parseKey", ["a", "\x1b[97u", "\x1b[97;5u", "\x1b[A", "\r"]);
  calls("getImageDimensions", [GIF.toString("base64"), "AAAA"], ["image/gif"]);
  calls("isFocusable", [null, {}, { focused: false }]);
  const items = ["src/index.ts", "Image provider", "An important page", "provider", "lamp"];
  calls("fuzzyFilter", [items], ["", "prov", "image provider", "lmp", "zzz"], [String]);
  uses("ScrollView", (it) => {
    const view = new it.ScrollView([..."abcdefgh"], { height: 4 });
    return ["", "\x1b[B", "\x1b[F", "\x1b[5~"].map((key) => [view.handleScrollKey(key), view.render(5)]);
  });
  uses("TabBar", (it) => {
    const seen: string[] = [];
    const bar = new it.TabBar(
      "",
      [..."abc"].map((id) => ({ id, label: id })),
      {},
    );
    bar.onTabChange = ({ id }: { id: string }) => seen.push(id);
    for (const key of ["\x1b[Z", "\t", "\x1b[C", "x"]) bar.handleInput(key);
    return seen;
  });
});

describe("pi-ai", () => {
  const { calls, uses } = comparing("pi-ai");
  const models = [{ reasoning: false }, { reasoning: true, thinking: { efforts: ["low", "high"] } }];
  calls("getSupportedThinkingLevels clampThinkingLevel", models, ["off", "minimal", "medium", "max"]);
  calls("modelsAreEqual", [{ provider: "a", id: "m" }], [null, { provider: "a", id: "m" }, { provider: "b", id: "m" }]);
  const errors = ["prompt is too long: 9 tokens > 8 maximum", "503 Service Unavailable", "429 quota exceeded", "401"];
  const failures = errors.map((errorMessage) => ({ stopReason: "error", errorMessage, usage: USAGE }));
  calls("isContextOverflow isRetryableAssistantError", failures);
  const tools = [{ name: "t", parameters: { type: "object", properties: { a: { type: "number" } }, required: ["a"] } }];
  calls(
    "validateToolCall",
    [tools],
    [{ a: 1 }, { a: "x" }, {}].map((args) => ({ name: "t", arguments: args })),
  );
  calls("isJsonSchemaValueValid", [tools[0].parameters], [{ a: 1 }, { a: "x" }, null]);
  uses("calculateCost", (it) => {
    const model = { provider: "p", id: "m", cost: { input: 1, output: 2, cacheRead: 3, cacheWrite: 4 } };
    return it.calculateCost(model, { ...USAGE, cost: {} }).total.toFixed(9);
  });
  uses("createAssistantMessageEventStream", async (it) => {
    const stream = it.createAssistantMessageEventStream();
    stream.push({ type: "start" });
    setTimeout(() => stream.push({ type: "done", message: { role: "assistant", content: [] } }));
    return [await Array.fromAsync(stream), await stream.result()];
  });
});

describe("pi-agent-core", () => {
  const { calls } = comparing("pi-agent-core");
  calls("calculateContextTokens calculatePromptTokens", [USAGE]);
  calls("createBranchSummaryMessage createCompactionSummaryMessage", ["So far"], [5], [TIME]);
  calls("createCustomMessage", ["note"], ["Noted"], [true], [{ a: 1 }], [TIME]);
});

describe("pi-coding-agent", () => {
  const { calls, uses } = comparing("pi-coding-agent");
  const limits = [undefined, { maxLines: 2 }, { maxLines: 4 }, { maxBytes: 5 }, { maxBytes: 12 }];
  calls("truncateHead truncateTail truncateMiddle", TEXTS, limits);
  calls("truncateHeadBytes truncateTailBytes truncateLine truncateLineBytes", TEXTS, [3, 4, 99]);
  uses("the notices of truncation", (it) =>
    across(TEXTS, limits).map(([text, limit]) => [
      it.formatHeadTruncationNotice(it.truncateHead(text, limit), { startLine: 5 }),
      it.formatTailTruncationNotice(it.truncateTail(text, limit), { fullOutputPath: "/f", originalContent: text }),
    ]),
  );
  calls("parseFrontmatter stripFrontmatter", MATTER);
  const saveArtifact = () => "7";
  calls(
    "enforceInlineByteCap",
    [...TEXTS, "aaaaaaaaa\n".repeat(30)],
    [{ maxBytes: 100 }, { maxBytes: 50, saveArtifact }],
  );
  calls("parseSkillInvocation", [
    "/skill:a b c",
    " do /skill:a now",
    "/skill:",
    "x",
    "/other /skill:a",
    "!ls /skill:a",
  ]);
  const templates = [
    { name: "a", content: "A $1 $@" },
    { name: "b", content: "B" },
  ];
  calls("expandPromptTemplate", ["/a x y", "/b x", "/b", "/c", "hi"], [templates]);
  const contents = [
    [],
    [{ type: "text", text: " " }],
    [{ type: "text", text: "a" }],
    [{ type: "toolCall", name: "t" }],
  ];
  const replies = across(["stop", "toolUse", "error"], contents).map(([stopReason, content]) => ({
    stopReason,
    content,
  }));
  calls("isEmptyAssistantStop isEmptyErrorTurn assistantTurnProducedOutput", replies);
  calls("isCustomMessageContent isTranscriptEntry", ["a", [], ...ENTRIES]);
  calls("formatKeyHints", ["ctrl+shift+p", ["escape", "alt+pageUp", "enter"]]);
  calls("getLanguageFromPath isMarkdownPath", [
    "a.ts",
    "a.TSX",
    "b/a.py",
    "a.h",
    "a.md",
    "Dockerfile",
    "Makefile",
    "a.zzz",
  ]);
  calls("truncateToVisualLines", ["a\nb b b\nc"], [2, 9], [4]);
  calls("buildSessionContext getLatestCompactionEntry", [ENTRIES], [undefined, "2"]);
  calls("sessionEntryToContextMessages", ENTRIES);
  calls("estimateTokens", [{ role: "user", content: "x".repeat(101) }]);
  calls("isBashToolResult isReadToolResult isLsToolResult", [{ toolName: "bash" }, { toolName: "ls" }]);
  const journal = [{ type: "session", version: 3, id: "s", timestamp: TIME, cwd: "/" }, ...ENTRIES];
  calls("loadEntriesFromFile", [
    file("s.jsonl", journal.map((it) => JSON.stringify(it)).join("\n")),
    `${scratch}/none`,
  ]);
});

describe("subpaths of pi-coding-agent", () => {
  const rendering = comparing("pi-coding-agent/tools/render-utils");
  rendering.calls("shortenPath getDomain", [...PATHS, "https://www.a.example/x"]);
  rendering.calls("getPreviewLines", [" a \n\nlong line\nc"], [2], [5]);
  rendering.calls("previewLine", ["a\n  long line"], [5, 50]);
  rendering.calls("getDiffStats", ["", "+a\n-b\n c\n+d"]);
  rendering.calls("formatMoreItems", [1, 3], ["line"]);
  const paths = comparing("pi-coding-agent/tools/path-utils");
  paths.calls("expandTilde expandPath hasGlobPathChars", PATHS);
  paths.calls(
    "resolveToCwd formatPathRelativeToCwd",
    PATHS.filter((it) => !it.includes("..b")),
    ["/a"],
  );
  paths.calls("splitPathAndSel stripOuterDoubleQuotes", ["a.ts:5-9", "a:b", "a:raw", "a:1+3,7-", "a:5:raw", '"a"']);
  paths.calls("splitPathAndSel", [
    "a:raw:50-80",
    "a:50..80",
    "a:RAW",
    "a:5:raw:7",
    "a:conflicts:raw",
    "a:-20",
    "a:img",
  ]);
  const commands = comparing("pi-coding-agent/utils/command-args");
  commands.calls("parseCommandArgs", [`a "b c" 'd e'f ""`, "  "]);
  commands.calls("substituteArgs", ["$1|$4|$@|$ARGUMENTS|$@[2]|$@[1:2]"], [["a", "$1", "c"]]);
});

test("an image is measured, converted and shrunk", async () => {
  const { resizeImage, convertToPng } = ours("pi-coding-agent");
  expect((await convertToPng(GIF.toString("base64"), "image/gif")).data).toStartWith("iVBOR");
  const [png] = IMAGES;
  const facts = await ours("pi-utils").readImageMetadata(file("wide.png", png));
  expect(facts).toEqual({ mimeType: "image/png", width: 300, height: 20 });
  expect(await resizeImage(png, "image/png")).toMatchObject({ width: 300, mimeType: "image/png", wasResized: false });
  expect(await resizeImage(png, "image/png", { maxWidth: 75 })).toMatchObject({ height: 5, originalWidth: 300 });
  expect(await resizeImage(Buffer.from("text"), "image/png")).toBeNull();
});

describe("words, colours, caches, schemas and todos", () => {
  const line = "don't  well-kept--x a_b 日本語。 é👍🏽 (z)";
  const tui = comparing("pi-tui");
  tui.calls(
    "moveWordLeft moveWordRight",
    [line, ""],
    Array.from({ length: line.length + 3 }, (_, at) => at - 1),
  );
  tui.calls("getWordNavKind isWordNavJoiner", [...line, "", "’"]);

  const images = IMAGES.map((image) => Buffer.from(image).toString("base64"));
  tui.calls("getPngDimensions getJpegDimensions getGifDimensions getWebpDimensions", images);
  tui.calls("isInsideTmux isInsideZellij", [{}, { TMUX: "a" }, { ZELLIJ: "0" }]);

  const utils = comparing("pi-utils");
  utils.uses("fetchWithRetry", async ({ fetchWithRetry }) => {
    const seen: unknown[] = [];
    const server = Bun.serve({
      hostname: "127.0.0.1",
      port: 0,
      fetch(request) {
        const [, status, wait] = new URL(request.url).pathname.split("/");
        seen.push([status, request.headers.get("x-base"), request.headers.get("x-try")]);
        return new Response("", { status: Number(status), headers: wait ? { "retry-after": wait } : {} });
      },
    });
    const prepareInit = (attempt: number) => ({ headers: { "x-try": String(attempt) } });
    const options = { maxAttempts: 3, defaultDelayMs: 1, headers: { "x-base": "a" }, prepareInit };
    for (const paths of [["503", "429/0", "200"], ["404"], ["500", "500", "502"], ["429/9999"]]) {
      seen.push((await fetchWithRetry((attempt: number) => `${server.url}${paths[attempt]}`, options)).status);
    }
    await server.stop();
    return seen;
  });
  utils.uses("hexToOklch", ({ hexToOklch }) =>
    ["#ff0000", "#1a2b3c", "#80c0a0"].flatMap((hex) =>
      Object.values<number>(hexToOklch(hex)).map((it) => it.toFixed(4)),
    ),
  );
  utils.calls("oklchToHex", [
    { l: 0.7, c: 0.1, h: 200 },
    { l: 0.6, c: 0.4, h: 30 },
    { l: 2, c: 0, h: 0 },
  ]);
  utils.calls("directoryIsEnterable directoryIsEnterableSync", [scratch, file("plain", "0123456789"), "/nowhere"]);
  const asText = (...ends: Uint8Array[]) => ends.map((end) => Buffer.from(end).toString());
  utils.calls("peekFileEnds", [`${scratch}/plain`], [0, 3, 20], [0, 4, 20], [asText]);
  utils.calls("whichFresh", ["sh", "no-such-program"]);
  comparing("pi-utils/lru").uses("LRUCache", async ({ LRUCache }) => {
    const seen: unknown[] = [];
    const options = { max: 3, maxSize: 8, sizeCalculation: (value: string) => value.length };
    const cache = new LRUCache({ ...options, dispose: (...why: unknown[]) => seen.push(why) });
    cache.set("a", "1").set("b", "22").set("c", "3");
    seen.push(cache.get("a"), cache.peek("b"));
    cache.set("d", "4").set("a", "55555").set("e", "666").set("f", "far too long");
    seen.push([...cache.keys()], [...cache.values()], cache.size, cache.calculatedSize, cache.delete("e"));
    const brief = new LRUCache({ max: 2, ttl: 1 }).set("a", 1);
    await Bun.sleep(10);
    return [seen, brief.has("a"), brief.get("a"), brief.size];
  });

  const ai = comparing("pi-ai");
  const values = [null, 1, "1", [], {}, [1, { a: 2 }], { a: 1, b: [2] }, { b: [2], a: 1 }];
  ai.calls("areJsonValuesEqual", values, values);
  ai.calls("isJsonObjectEmpty", [{}, { a: 1 }]);
  const node = { type: "object", properties: { next: { $ref: "#/$defs/node" } } };
  const tree = { properties: { top: { $ref: "#/$defs/node", description: "x" } }, $defs: { node } };
  ai.calls("dereferenceJsonSchema", [tree, { type: "string" }, 1]);

  const agent = comparing("pi-coding-agent");
  const list =
    "# Lamp\r\n- [x] fill\n* [ ] trim\n\n## Wick\n- [!] buy <!-- blocker: shut -->\n- [-] dye\n- [>] cut\n- [/] tie";
  const { phases } = real["pi-coding-agent"].markdownToPhases(list);
  agent.calls("markdownToPhases", [list, "- [ ] alone\n- [] too", ""]);
  agent.uses("a line that is no task", ({ markdownToPhases }) => markdownToPhases("x\n- [?] y").errors.length);
  agent.calls("phasesToMarkdown nextActionableTask", [phases, []]);
  agent.calls("isTodoPhase", [...phases, null, { name: "a", tasks: [{ content: "b", status: "odd" }] }]);
  agent.calls(
    "isClosedTodo",
    phases.flatMap((phase: Loose) => phase.tasks),
  );
  const result = { type: "message", message: { role: "toolResult", toolName: "todo", details: { phases } } };
  const edit = { type: "custom", customType: "user_todo_edit", data: { phases: phases.slice(1) } };
  agent.calls("getLatestTodoPhasesFromEntries", [[], [edit, result], [result, edit]]);
});
