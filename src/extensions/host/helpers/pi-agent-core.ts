// What extensions import as pi-agent-core.

export { canonicalJson } from "./canonical-json";
export * from "./messages";
export { ThinkingLevel } from "./models";
export { splitPathAndSel as splitReadSelector } from "./paths";
export * from "./summaries";
