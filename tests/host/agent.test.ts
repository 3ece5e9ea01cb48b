// What extensions import from pi-ai and pi-agent-core for schemas, summaries and retries, beside omp 18's.

import { describe, expect, test } from "bun:test";
import { checkArguments } from "../../src/extensions/host/schema.ts";
import type { Loose } from "../../src/extensions/host/types.ts";
import { across, comparing, ours, outcome, real } from "./comparing.ts";

let seed = 1;
function pick<T>(choices: T[]): T {
  seed = (seed * 48_271) % 2_147_483_647;
  return choices[seed % choices.length];
}
const times = <T>(count: number, make: () => T): T[] => Array.from({ length: count }, make);
const some = <T>(make: () => T): T[] => times(pick([0, 1, 2, 2, 3]), make);
const texts = (pieces: string[]): string[] => times(500, () => times(pick([1, 3, 6]), () => pick(pieces)).join(""));

const NAMES = ["a", "b-c", "description", "nullable"];
const TYPES = ["string", "integer", "number", "boolean", "null", "object", "object", "array", "array"];

function randomSchema(depth: number): Loose {
  const part = () =>
    depth && pick([1, 1, 1, 0]) ? randomSchema(depth - 1) : pick([{}, true, false, { type: "null" }]);
  const named = (make: () => unknown = part) => Object.fromEntries(some(() => [pick(NAMES), make()]));
  const keywords = [
    () => ({ type: pick(TYPES) }),
    () => ({ type: [pick(TYPES), pick(TYPES)] }),
    () => ({ type: "object", properties: named(), required: some(() => pick(NAMES)) }),
    () => ({ type: "array", [pick(["items", "prefixItems"])]: some(part) }),
    () => ({ type: "array", items: part() }),
    () => ({ description: pick(["", "One", "Two */\n\n lines"]) }),
    () => ({ enum: some(() => pick(["a", 1, null, { a: 1 }])) }),
    () => ({ [pick(["const", "default"])]: pick(["a", 1, { description: "Kept", nullable: true }]) }),
    () => ({ [pick(["anyOf", "oneOf", "allOf"])]: some(part) }),
    () => ({ [pick(["additionalProperties", "not", "if", "then", "contains"])]: part() }),
    () => ({ [pick(["$defs", "definitions", "patternProperties", "dependentSchemas"])]: named() }),
    () => ({ $ref: pick(["#/$defs/a", "#/definitions/a", "#"]) }),
    () => ({ nullable: pick([true, false]) }),
    () => ({ dependentRequired: named(() => [pick(NAMES)]) }),
  ];
  return Object.assign({}, ...some(() => pick(keywords)()));
}

const SCHEMAS = times(1500, () => randomSchema(3));
const KEYWORDS = `type enum const required properties $defs items prefixItems additionalItems dependencies dependentRequired
  anyOf not propertyNames minimum exclusiveMaximum multipleOf minLength maxContains uniqueItems pattern format title`;
const VALUES = [null, true, 0, -1, 1.5, "string", "(", [], ["a"], ["a", "a"], [{}], {}, { a: ["b"] }, { type: "x" }];
const ODD = across(KEYWORDS.split(/\s+/), VALUES).map(([keyword, value]) => ({ [keyword as string]: value }));
const OLD = [
  { $schema: "http://json-schema.org/draft-07/schema#" },
  { $schema: "http://json-schema.org/draft-04/schema#" },
  { items: [{ title: "a" }], additionalItems: false },
  { items: [{ title: "a" }], additionalItems: true },
  { dependencies: { a: ["b"], c: { nullable: true } } },
  { dependencies: { a: ["b"], c: { title: "c" } }, dependentRequired: { a: ["d"] }, dependentSchemas: { c: { a: 1 } } },
];

describe("schemas", () => {
  const { calls, uses } = comparing("pi-ai");
  /** Unlike `calls`, fails if either side throws. */
  const each = (name: string, ...lists: unknown[][]) =>
    test(name, () => {
      for (const args of across(...lists)) {
        const [got, wanted] = [ours("pi-ai"), real["pi-ai"]].map((it) => it[name](...structuredClone(args)));
        expect({ args, got }).toEqual({ args, got: wanted });
      }
    });
  each("isValidJsonSchema", [...SCHEMAS, ...ODD, ...VALUES]);
  each(
    "jsonSchemaToTypeScript",
    [...SCHEMAS, ...VALUES],
    [undefined, { style: "harmony" }, { indent: "\t", comments: false }],
  );
  each("stripSchemaDescriptions", SCHEMAS);
  each("schemaNeedsDraft202012Upgrade", [...SCHEMAS, ...OLD, ...VALUES]);
  each("upgradeJsonSchemaTo202012", [...SCHEMAS, ...OLD, ...VALUES]);
  each("schemaDefinesProperty", [...SCHEMAS, ...OLD, { propertyNames: { const: "a" } }, true], ["a", "z"]);
  const choices = [
    { enum: ["a"] },
    { enum: ["b", "a"] },
    { enum: ["b"], type: "string" },
    { anyOf: [{ enum: ["a"] }] },
  ];
  const pairs = [...choices, ...SCHEMAS.slice(0, 40)];
  each("mergeCompatibleEnumSchemas", pairs, pairs);
  each("mergePropertySchemas", pairs, pairs);
  each("copySchemaWithout", pairs, ["anyOf", "type"]);
  uses("JSON_SCHEMA_DRAFT_2020_12_URI", (ai) => ai.JSON_SCHEMA_DRAFT_2020_12_URI);
  uses("COMBINATOR_KEYS", (ai) => ai.COMBINATOR_KEYS);
  uses("normalizeEmptySchemas", (ai) => {
    const schemas = structuredClone(SCHEMAS.filter((schema) => !JSON.stringify(schema).match(/"items":\[|dependentS/)));
    for (const schema of schemas) ai.normalizeEmptySchemas(schema);
    return schemas;
  });
  uses("spillToDescription", (ai) => {
    const keywords = [{}, { a: undefined }, { a: "s", b: { c: [1] }, d: null }].map(Object.entries);
    return across([undefined, "Said", 1], keywords, [undefined, "paren"]).map(([description, entries, format]) => {
      const schema = { description };
      ai.spillToDescription(schema, entries, format);
      return schema;
    });
  });

  const definition = { a: "'x' | 'y'", "b?": "string | null", c: "unknown[]", d: { e: "number = 5" }, f: "1 | 2" };
  uses("isArkSchema", (ai) => [ai.type("string"), {}, () => {}, null].map((it) => ai.isArkSchema(it)));
  uses("arkToWireSchema", (ai) => [definition, { "[string]": "unknown" }].map((it) => ai.arkToWireSchema(ai.type(it))));
  test("an intersection still takes its values on the wire", () => {
    const { type, arkToWireSchema } = ours("pi-ai");
    const schema = arkToWireSchema(type({ a: "string" }).and({ b: "string" }));
    expect(checkArguments(schema, { a: "a", b: "b" })).toEqual({ a: "a", b: "b" });
  });
  uses("stripToolDescriptions", (ai) => {
    const properties = {
      description: { type: "string", description: "Gone", nullable: true },
      any: {},
      word: { anyOf: [{ const: "a" }, { const: "b" }] },
      count: { enum: [1, 2] },
    };
    const schemas = [{ type: "object", properties }, ai.type(definition).describe("Gone")];
    return ai.stripToolDescriptions(schemas.map((parameters) => ({ name: "a", description: "Gone", parameters })));
  });
  calls("isSqliteBusyError isSqliteCorruptionError", [null, { code: "SQLITE_BUSY" }, { code: "SQLITE_CORRUPT" }]);
});

describe("limits", () => {
  const { calls, uses } = comparing("pi-ai");
  const amounts = across([undefined, 0.5], [undefined, 3], [undefined, 0, 2], ["percent", "usd"], [undefined, 0.25, 2]);
  calls(
    "resolveUsedFraction",
    amounts.map(([usedFraction, used, limit, unit, remainingFraction]) => ({
      amount: { usedFraction, used, limit, unit, remainingFraction },
    })),
  );
  const headers = across(["", "1.5", "-4", "x"], ["", "0", "2.5", "3s", "-1", "Wed, 21 Oct 2015 07:28:00 GMT"]);
  calls("retryDelayFromHeaders", [
    undefined,
    ...headers.map(([exact, after]) => new Headers({ "retry-after-ms": `${exact}`, "retry-after": `${after}` })),
  ]);

  const failed = (errorMessage: string, errorStatus?: number) => ({ stopReason: "error", errorMessage, errorStatus });
  const failures = [
    ...["overloaded_error", "503", "fetch failed", "usage limit reached", "400 bad", "401 unauthorized"],
    ...["prompt is too long: 500 tokens", "429, try again in 20ms", "503, try again in 5m"],
  ];
  const replies = [
    ...failures.map((words) => failed(words)),
    failed("No", 500),
    failed("No", 400),
    { stopReason: "aborted" },
  ];
  const options = [{}, { maxAttempts: 0 }, { getResponseHeaders: () => ({ "Retry-After-Ms": "9" }) }];
  uses("retryTransientCompletion", (ai) => {
    const errors = [...failures.map((words) => new Error(words)), Object.assign(new Error("No"), { status: 502 })];
    const cases = across([...replies, ...errors], [...options, { signal: AbortSignal.abort() }], [2, 9]);
    return Promise.all(
      cases.map(async ([failure, own, goodAttempt]: Loose) => {
        const log: unknown[] = [];
        const run = async (attempt: number) => {
          log.push(attempt);
          if (attempt === goodAttempt) return { stopReason: "stop" };
          return failure instanceof Error ? Promise.reject(failure) : { ...failure };
        };
        const onRetry = (retry: Loose) => log.push([retry.errorMessage, retry.fromRetryHint && retry.delayMs]);
        const result: Loose = await outcome(() =>
          ai.retryTransientCompletion(run, { baseDelayMs: 2, onRetry, ...own }),
        );
        return { failure: failure.message ?? failure, result: result.stopReason ?? result, log };
      }),
    );
  });
  uses("a wait that is cancelled gives the reason", (ai) => {
    const controller = new AbortController();
    const options = { signal: controller.signal, onRetry: () => setTimeout(() => controller.abort(new Error("Mine"))) };
    return ai.retryTransientCompletion(async () => failed("503"), options).catch((error: Error) => error.message);
  });
});

describe("pi-agent-core", () => {
  const { calls, uses } = comparing("pi-agent-core");
  const core = ours("pi-agent-core");
  const loop: Loose = {};
  loop.self = loop;
  const notJson = [undefined, Number.NaN, 1n, new Date(0), { a: undefined }, new Array(1), loop];
  calls("canonicalJson", [...SCHEMAS, ...VALUES, ...notJson, -0, { b: OLD, B: OLD, 10: 1, 9: '"\n' }]);
  calls("stripReadSelector", [
    "",
    "a",
    "a:1",
    "a:1-5:raw",
    "a:L1-L4",
    "a:1,4-5",
    "a:conflicts",
    "a:b",
    ":1",
    "C:\\a:5",
  ]);
  calls("isUrlSchemePath", texts(["a", "1", "+", "_", ":", "://", "/", " "]));
  calls("escapeSummaryBoundaryTags", texts(["<", "</", ">", " ", "<conversation", "Previous-summary>", "/", "s"]));

  uses("file operations", (it) => {
    const operations = it.createFileOps();
    const paths = ["a", "a:1-5", "B", "src/c", "skill://d", "", 1, undefined];
    for (const [at, [role, name, path]] of across(
      ["assistant", "user"],
      ["read", "write", "edit", "ls"],
      paths,
    ).entries()) {
      if (at % 3)
        it.extractFileOpsFromMessage({ role, content: [{ type: "toolCall", name, arguments: { path } }] }, operations);
    }
    operations.read.add("only-read").add("https://example.com");
    return [operations, it.computeFileLists(operations)];
  });
  test("the files of a patch count as edited", () => {
    const patches = ["[a#8204]\nPUT 2.=2:\n+[no#1234]\n[b c#3C4D]\nREM", "*** Begin Patch\n*** Update File: d\n"];
    const content = patches.map((input) => ({ type: "toolCall", name: "edit", arguments: { input } }));
    const operations = core.createFileOps();
    core.extractFileOpsFromMessage({ role: "assistant", content }, operations);
    expect([...operations.edited]).toEqual(["a", "b c", "d"]);
  });
  const lists = [[], ["a"], ["z", "src/b", "src/x/y/z", "/abs/q", "B", "a"]];
  calls("formatFileOperations", lists, lists, [undefined, new Set(["a"])]);
  const summaries = texts(["Said", " ", "\n", "<files>", "</files>", "<read-files>a</read-files>"]);
  calls("upsertFileOperations", summaries, [[], ["a"]], [[], ["b"]]);
  uses("long lists and results are cut at the same place", (it) => {
    const files = Array.from({ length: 23 }, (_, at) => `f${at}`);
    const results = [0, 2000, 2001, 9000].map((length) => it.truncateToolResultForSummary("x".repeat(length)));
    return [it.formatFileOperations(files, []), ...results].map((text) => text.replace(/\[\D*(\d+).*\]/, "[$1]"));
  });
  test("long text takes linear time", () => {
    const start = performance.now();
    for (const piece of ["<files>", "a", "1", " "]) {
      const text = `<${piece.repeat(200_000)}`;
      core.upsertFileOperations(text, [], []);
      core.isUrlSchemePath(text);
      core.escapeSummaryBoundaryTags(text);
    }
    expect(performance.now() - start).toBeLessThan(2000);
  });

  const roles = ["user", "developer", "assistant", "toolResult", "custom", "hookMessage", "bashExecution"];
  const said = across(roles, ["Said", [{ type: "text", text: "Said" }]], [undefined, "user"]);
  const messages = said.map(([role, content, attribution]) => ({ role, content, attribution, timestamp: 1 }));
  calls("convertMessageToLlm", messages);
  uses("a summary becomes a user's message", (it) =>
    ["branchSummary", "compactionSummary"].map((role) => {
      const { content, ...rest } = it.convertMessageToLlm({ role, summary: "So far", timestamp: 1 });
      return [rest, content[0].text.includes("So far")];
    }),
  );
  test("convertToLlm leaves the three roles that a model knows", () => {
    const ran = { role: "bashExecution", command: "ls", output: "a" };
    const all = [{ role: "custom", content: "Noted" }, ran, { ...ran, excludeFromContext: true }, { role: "other" }];
    expect(core.convertToLlm(all)).toEqual([
      { role: "user", content: [{ type: "text", text: "Noted" }] },
      { role: "user", content: "$ ls\na" },
    ]);
  });

  const others = ["custom_message", "branch_summary", "compaction", "label"].map((type) => ({ type }));
  const entries = [...roles.toReversed().map((role) => ({ type: "message", message: { role } })), ...others];
  calls("isTurnStartEntry", entries);
  calls("findTurnStartIndex", [entries], [...entries.keys()], [0, 1, 9]);
  const paths: Record<string, string> = { a: "a", b: "ab", c: "abc", d: "ad", e: "e" };
  const getEntry = (id: string) => paths[id] && { id, parentId: paths[id].at(-2) ?? null };
  const session = { getEntry, getBranch: (id: string) => [...(paths[id] ?? "")].map(getEntry) };
  calls("collectEntriesForBranchSummary", [session], [null, ..."abcdez"], [..."abcdez"]);

  const counts = across([0, 10], [0, 3], [0, 3, 20], [undefined, 0, 5], [undefined, { input: 1, output: 2 }]);
  const usages = counts.map(([input, output, totalTokens, contextTokens, orchestration]) => {
    return { input, output, cacheRead: 0, cacheWrite: 0, totalTokens, contextTokens, orchestration };
  });
  calls("hasContextTokenUsage calculateContextTokens calculatePromptTokens", usages);
  const randomMessage = () => ({
    role: pick(["assistant", "assistant", "user"]),
    content: some(() => ({ type: pick(["text", "toolCall"]) })),
    stopReason: pick(["stop", "toolUse", "length", "error", "aborted"]),
    stopDetails: pick([undefined, { type: "refusal" }, { type: "sensitive" }, { type: "other" }]),
    usage: pick([undefined, pick(usages), pick(usages)]),
  });
  const transcripts = times(300, () => some(randomMessage));
  calls("isTranscriptUsageAnchor isProviderRefusalMessage", times(300, randomMessage));
  calls("findTranscriptUsageAnchor", transcripts, [undefined, 1, 5]);
  calls("unpairedToolCallTail filterProviderReplayMessages", transcripts);
  test("a refusal is known by our own words for it", () => {
    const errorMessage = "anthropic/claude: The provider stopped the reply (refusal): cyber.";
    expect(core.isProviderRefusalMessage({ stopReason: "error", errorMessage })).toBeTrue();
  });
});
