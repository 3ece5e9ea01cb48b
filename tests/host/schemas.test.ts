// Our schema builders, beside the real zod and TypeBox that `tests/real` installs.

import { describe, expect, test } from "bun:test";
import { type } from "../../src/extensions/host/arktype.ts";
import { checkArguments, toJsonSchema } from "../../src/extensions/host/schema.ts";
import { StringEnum, Type } from "../../src/extensions/host/typebox.ts";
import { zod } from "../../src/extensions/host/zod.ts";

type Z = typeof zod.z;
type Schema = ReturnType<Z["string"]>;

const real = (name: string) => import(Bun.resolveSync(name, `${process.env.OMP_COMPONENTS}/schemas`));
const realZod: Z = (await real("zod")).z;
const realType: typeof Type = (await real("typebox")).Type;
const { Value } = await real("typebox/value");

const SCALARS = [undefined, null, true, 0, -1, 2, 2.5, 7, "", "a", " Ab ", "12", "a@b.co", "https://a.example/"];
const LISTS = [[], ["a"], ["a", 1], [1, 2, 3]];
const OBJECTS = [{}, { a: "x" }, { a: 1 }, { a: "x", b: 2 }, { a: "x", b: null }, { a: "y", c: [{ a: "z" }] }];
const VALUES: unknown[] = [...SCALARS, ...LISTS, ...OBJECTS];

const pair = (z: Z): Schema => z.object({ a: z.string().describe("A"), b: z.number().default(3) });

describe("zod", () => {
  const described: ((z: Z) => Schema)[] = [
    pair,
    (z) => z.string().min(1).max(3).regex(/^a/),
    (z) => z.number().positive().max(5).multipleOf(0.5),
    (z) => z.enum(["a", "b"]).describe("Which"),
    (z) => z.literal(2),
    (z) => z.array(z.string()).min(1),
    (z) => z.object({ a: z.optional(z.string()), b: z.boolean().optional().describe("B") }),
    (z) => z.record(z.string(), z.number()),
    (z) => pair(z).strict(),
    (z) => pair(z).passthrough(),
    (z) => pair(z).partial(),
    (z) => pair(z).pick({ a: true }).extend({ b: z.null() }),
    (z) => pair(z).omit({ a: true }),
  ];
  const others: ((z: Z) => Schema)[] = [
    (z) => z.number().int().nonnegative().nullish(),
    (z) => z.string().trim().toLowerCase().length(2),
    (z) => z.union([z.email(), z.url(), z.boolean()]),
    (z) => z.tuple([z.string(), z.number().optional()]),
    (z) => z.coerce.number().min(3),
    (z) => z.string().catch("none"),
    (z) => z.string().transform(Number).pipe(z.number().gt(0)),
    (z) => pair(z).refine(({ b }: { b: number }) => b > 2),
    (z) => pair(z).partial().required(),
    (z) => z.object({ a: z.string() }).and(z.object({ b: z.number() })),
    (z) => z.discriminatedUnion("a", [z.object({ a: z.literal("x"), b: z.number() }), z.object({ a: z.literal("y") })]),
    (z) => {
      const tree: Schema = z.lazy(() => z.object({ a: z.string(), c: z.array(tree).optional() }));
      return tree;
    },
  ];

  test.each([...described, ...others])("parses as the real one does: %#", (make) => {
    const outcomes = (z: Z) => VALUES.map((value) => [value, { ...make(z).safeParse(value), error: undefined }]);
    expect(outcomes(zod.z)).toEqual(outcomes(realZod));
    expect(toJsonSchema(make(zod))).toBeObject();
  });

  test.each(described)("gives the real one's JSON Schema: %#", (make) => {
    expect(toJsonSchema(make(zod))).toEqual(toJsonSchema(make(realZod)));
  });

  test("refuses an asynchronous refinement, which would always pass", () => {
    const schema = zod.string().refine(async () => false);
    expect(() => schema.parse("a")).toThrow("asynchronous");
  });
});

describe("typebox", () => {
  const pair = (T: typeof Type) => T.Object({ a: T.String({ description: "A" }), b: T.Optional(T.Integer()) });
  test.each<(T: typeof Type) => object>([
    pair,
    (T) => T.Object({ a: T.String() }, { additionalProperties: false }),
    (T) => T.Array(T.Union([T.Literal("a"), T.Number({ minimum: 2 })]), { minItems: 1 }),
    (T) => T.Record(T.String(), T.Number()),
    (T) => T.Partial(pair(T)),
    (T) => T.Required(pair(T)),
    (T) => T.Omit(pair(T), ["a"]),
    (T) => T.Unsafe({ type: "string", enum: ["a"] }),
  ])("describes and checks as the real one does: %#", (make) => {
    expect(toJsonSchema(make(Type))).toEqual(toJsonSchema(make(realType)));
    for (const value of VALUES) {
      const check = expect(() => checkArguments(make(Type), value));
      (Value.Check(make(realType), value) ? check.not : check).toThrow();
    }
  });
});

describe("arktype", () => {
  test("reads keyword strings", () => {
    const schema = type({
      name: type("string > 0").describe("Who"),
      "mode?": "'a|b' | 'c'",
      count: "1 <= number.integer < 9 = 2",
      tags: "(string | null)[]?",
      inner: [{ on: "boolean" }, "[]"],
    });
    expect(toJsonSchema(schema)).toEqual({
      type: "object",
      properties: {
        name: { type: "string", minLength: 1, description: "Who" },
        mode: { type: "string", enum: ["a|b", "c"] },
        count: { type: "integer", minimum: 1, exclusiveMaximum: 9, default: 2 },
        tags: { type: "array", items: { anyOf: [{ type: "string" }, { type: "null" }] } },
        inner: { type: "array", items: { type: "object", properties: { on: { type: "boolean" } }, required: ["on"] } },
      },
      required: ["name", "inner"],
    });
    expect(schema({ name: "x", inner: [] })).toEqual({ name: "x", inner: [], count: 2 });
    expect(schema({})).toBeInstanceOf(type.errors);
  });
});

describe("any library's parameters", () => {
  const withZod = (z: Z) => z.object({ items: z.array(z.object({ id: z.number() })), limit: z.number().default(5) });
  const withType = (T: typeof Type) =>
    T.Object({ items: T.Array(T.Object({ id: T.Number() })), limit: T.Optional(T.Number({ default: 5 })) });
  const ark = type({ items: type({ id: "number" }).array(), limit: "number = 5" });

  test.each(
    [withZod(zod), withZod(realZod), withType(Type), withType(realType), ark, toJsonSchema(ark)].map((it) => [it]),
  )("get defaults, and the wrong field is named: %#", (schema) => {
    expect(toJsonSchema(schema)).toEqual(toJsonSchema(ark));
    expect(checkArguments(schema, { items: [] })).toEqual({ items: [], limit: 5 });
    expect(() => checkArguments(schema, { items: [{ id: 1 }, { id: "2" }] })).toThrow("items.1.id: ");
  });

  test("may be parts of each other", () => {
    const [mode, note] = [StringEnum(["a", "b"]), zod.string().optional()];
    const properties = { mode: { type: "string", enum: ["a", "b"] }, note: { type: "string" } };
    for (const schema of [zod.object({ mode, note }), Type.Object({ mode, note } as never), type({ mode, note })]) {
      expect(toJsonSchema(schema)).toEqual({ type: "object", properties, required: ["mode"] });
      expect(() => checkArguments(schema, { mode: "c" })).toThrow('mode: must be "a" or "b"');
    }
  });

  test("fail by name where they are not supported", async () => {
    expect(() => Reflect.get(zod.z, "promise")()).toThrow("zod.promise is not supported");
    expect(() => Reflect.get(Type, "Function")()).toThrow("Type.Function is not supported");
    expect(() => type({ when: "Date" })).toThrow('Date in "Date" is not supported');
    const { z } = await real("zod/v3");
    expect(() => toJsonSchema(z.object({}))).toThrow("zod 4.2 or later");
  });
});
