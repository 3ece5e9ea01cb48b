// What extensions import as pi-ai.

export { type } from "../arktype";
export { StringEnum, Type } from "../typebox";
export { zod as z } from "../zod";
export * from "./completion";
export { parseJsonWithRepair, parseStreamingJson, repairJson } from "./json";
export * from "./models";
export * from "./provider-limits";
export * from "./schema-checks";
export * from "./schema-drafts";
export * from "./schema-typescript";
export * from "./schemas";
export { isSqliteBusyError, isSqliteCorruptionError } from "./sqlite";
export * from "./tool-schemas";
export { isRecord as isJsonObject } from "./values";
