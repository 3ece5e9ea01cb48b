// What extensions import as pi-utils.

export { chalk } from "../chalk";
export { logger } from "../packages";
export { DEFAULT_TAB_WIDTH } from "../tui-text";
export * from "./colours";
export * from "./files";
export * from "./folders";
export * from "./format";
export * from "./front-matter";
export { parseImageMetadata, readImageMetadata, readImageMetadataSync } from "./images";
export * from "./json";
export * from "./lru";
export * from "./paths";
export * from "./processes";
export * from "./retrying";
export * from "./sqlite";
export * from "./streams";
export * from "./template";
export * from "./values";
export * from "./waiting";
