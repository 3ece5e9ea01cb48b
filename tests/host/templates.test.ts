// Templates, dates and queues, beside those of omp 18.

import { describe, expect, test } from "bun:test";
import type { Loose } from "../../src/extensions/host/types.ts";
import { comparing, ours, real } from "./comparing.ts";

const CONTEXT = {
  one: 1,
  zero: 0,
  no: false,
  none: [],
  signs: "<&>\"'`=",
  list: ["x", "y"],
  record: { k: 1, j: 2 },
  rows: [{ p: 1, q: 2 }],
  args: ["u", "v"],
  "two words": 3,
  set: new Set([1]),
  map: new Map([["k", 2]]),
  method() {
    return this.one;
  },
};

const TEMPLATES = [
  "{{signs}} {{{signs}}} {{&signs}} {{no}} {{args}} {{absent}} {{constructor}}",
  "{{lookup record 'k'}} {{list.[0]}} {{list.0}} {{[two words]}} {{record/k}} {{method}} {{list.length}} {{./one}}",
  "{{#with record}}{{k}}{{../one}}{{@root.one}}{{one}}{{/with}}{{#with none}}a{{else}}b{{/with}}",
  "{{#each record}}{{@key}}{{@index}}{{@last}}{{/each}}{{#each none}}a{{else}}b{{/each}}",
  "{{#each list}}{{#if @first}}{{../one}}{{/if}}{{/each}}",
  "{{#if zero includeZero=true}}a{{/if}}{{#if zero}}b{{/if}}{{#unless none}}c{{/unless}}",
  "{{#args}}{{.}}{{/args}}",
  "{{#rows}}{{p}}{{/rows}}{{^none}}none{{/none}}{{#record}}{{k}}{{/record}}{{#one}}{{.}}{{/one}}{{#zero}}0{{/zero}}",
  "{{!-- }} --}}x{{! y }}",
  '{"k":{"j": {{one}}}}',
  "a\n  {{#if one}}\n x\n{{else}}\ny\n{{/if}}\r\n{{! gone }}\nb",
];
const WITH_HELPERS = [
  "{{arg 1}} {{arg '2'}} {{arg 3}} {{arg 0}}",
  "{{#list list}}{{this}}{{/list}} {{#list list prefix='- ' suffix=';' join='\\t'}}{{this}}{{/list}}",
  "{{join list}} {{join list '\\n'}} {{join one}} {{join list \"}}\"}}",
  "{{default zero 'x'}} {{pluralize one 'wick' 'wicks'}} {{pluralize (add one 1) 'wick' 'wicks'}}",
  ...["==", "!=", "===", "!==", "<", ">", "<=", ">=", "?"].map(
    (sign) => `{{#when one '${sign}' '1'}}y{{else}}n{{/when}}{{#when one "${sign}" 2}}y{{else}}n{{/when}}`,
  ),
  "{{#ifAny none zero}}y{{else}}n{{/ifAny}}{{#ifAll zero one}}y{{else}}n{{/ifAll}}",
  "{{#table rows headers='P|Q'}}{{p}}|{{q}}{{/table}}\n{{#table rows}} {{p}} {{/table}}{{#table none}}x{{/table}}",
  "{{#codeblock lang='d'}} x\n{{/codeblock}}\n{{#xml 't'}} x {{/xml}}{{#xml 't'}} {{/xml}}",
  "{{escapeXml signs}} {{len list}} {{len signs}} {{len record}} {{add one absent}} {{sub one 3}}",
  "{{#has list 'x'}}a{{/has}}{{#has set 1}}b{{/has}}{{#has map 'k'}}c{{/has}}{{#has record 'k'}}d{{/has}}",
  "{{includes list 'x'}} {{includes signs '&'}} {{not none}} {{not (not one)}} {{jsonStringify record}}",
];
const BROKEN = ["{{absent 1}}", "{{#if one}}x", "{{#if one}}x{{/each}}", "{{one", "{{> absent}}"];
const UNTIDY = [
  "\n\na  \r\nb\t\n\n\n\nc\n \nd\n",
  "<x>\n\na\n\n  </x>\n\nb\n\n</x> c\n\n</X1>",
  "a\n\n```\na  \n\n\n\nb -> c\n| a | b |\n```\n\n\nd\n~~~\ne\n\n\n\nf",
  "| a  |  b |\n|:---|---:|\n| :-: | --- |\n|  | x |\n  | a | b |",
  "a -> b <- c <-> d ... != <= >= => `a -> b` <!-- -> -->\n<!--\na -> b\n-->\nc -> d",
  "**MUST** **MUST NOT** MUST NOT, SHOULD NOT **MAY** **NEVER** `MUST NOT`",
  "{{#if a}}\n\nb\n\n{{/if}}\n\nc",
];

describe("prompt", () => {
  const { prompt } = ours("pi-utils");
  const wanted = real["pi-utils"].prompt;

  test.each([...TEMPLATES, ...WITH_HELPERS])("renders %j", (template) => {
    expect(prompt.render(template, CONTEXT)).toBe(wanted.render(template, CONTEXT));
  });

  test.each(BROKEN)("refuses %j", (template) => {
    expect(() => wanted.render(template, CONTEXT)).toThrow();
    expect(() => prompt.render(template, CONTEXT)).toThrow("A template");
  });

  test.each(UNTIDY)("formats %j", (text) => {
    const options = { renderPhase: "pre-render", replaceAsciiSymbols: true, normalizeRfc2119: true };
    expect([prompt.format(text), prompt.format(text, options)]).toEqual([
      wanted.format(text),
      wanted.format(text, options),
    ]);
  });

  test.each([
    ["{{#if zero}}a{{else if no}}b{{else if one}}c{{else}}d{{/if}}{{#if no}}e{{^}}f{{/if}}", "cf"],
    ["{{#each list as |item at|}}{{at}}{{item}}{{/each}}", "0x1y"],
    ["{{#each set}}{{this}}{{/each}}{{#each map}}{{@key}}{{this}}{{/each}}", "1k2"],
    ["{{#each list}}{{#each ../list}}{{@../index}}{{/each}}{{/each}}{{! it's }}", "0011"],
    ["a \n {{~one~}} \n b \\{{one}}", "a1b {{one}}"],
  ])("has %j of Handlebars, which omp 18 dropped", (template, text) => {
    expect(prompt.render(template, CONTEXT)).toBe(text);
  });

  test("a value is never read as a template, and may have a helper's name", () => {
    expect(prompt.render("{{list}}", { list: "{{b}}", b: "x" })).toBe("{{b}}");
  });
});

describe("pi-utils/template", () => {
  const { calls, uses } = comparing("pi-utils/template");
  calls("escapeExpression", [CONTEXT.signs, null, undefined, 0, false]);
  uses("compile", ({ compile }) => TEMPLATES.map((template) => compile(template)(CONTEXT)));
  uses("helpers and partials", ({ create, SafeString }) => {
    const engine = create();
    engine.registerHelper("bold", (text: string, { hash }: Loose) => new SafeString(`<b>${text}${hash.end}</b>`));
    engine.registerHelper("twice", function (this: unknown, { fn }: Loose) {
      return fn(this, { data: { round: 1 } }) + fn({ one: 2 }, { data: { round: 2 } });
    });
    engine.registerPartial("key", "<{{k}}>");
    engine.registerPartial("made", engine.compile("[{{one}}]"));
    const template =
      "{{bold one end='!'}}{{#twice}}{{@round}}:{{one}} {{/twice}}{{> key record}}{{> key k=5}}{{> made}}";
    return engine.compile(`${template}{{late}}{{@given}}`)(CONTEXT, {
      helpers: { late: () => "<" },
      data: { given: 7 },
    });
  });
});

describe("pi-utils/dates", () => {
  const { calls, uses } = comparing("pi-utils/dates");
  const patterns = ["yyyy-MM-dd HH:mm:ss", "EEE EEEE, MMM MMMM d yy", "M/d h hh H:m:s a", "'at' h 'o''clock'", "Q"];
  calls("format", [new Date(2020, 1, 3, 4, 5, 6), new Date(1999, 11, 31, 12).getTime(), Number.NaN], patterns);
  const minutes = [0, 0.6, 1.6, 44, 45, 89, 90, 1430, 1440, 2520, -100];
  const days = [29, 30, 45, 60, 200, 370, 480, 660, 800, -400];
  uses("formatDistanceToNow", ({ formatDistanceToNow }) =>
    [...minutes, ...days.map((count) => count * 1440)].map((ago, at) =>
      formatDistanceToNow(Date.now() - ago * 60_000, { addSuffix: at % 3 > 0 }),
    ),
  );
});

comparing("pi-utils/ring").uses("RingBuffer", ({ RingBuffer }) => {
  const ring = new RingBuffer(3);
  const steps = ["push", "push", "unshift", "pop", "shift", "push", "unshift", "peek", "peekBack"];
  let seed = 7;
  return Array.from({ length: 300 }, (_, at) => {
    seed = (seed * 48_271) % 2_147_483_647;
    const result = at === 150 ? ring.clear() : ring[steps[seed % steps.length]](at);
    return [result, [...ring], ring.length, ring.isFull, ring.isEmpty, ring.at(-2), ring.at(2)];
  });
});
