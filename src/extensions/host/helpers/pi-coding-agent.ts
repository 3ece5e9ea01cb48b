// What extensions import as pi-coding-agent, and get as `pi.pi`.

export { logger } from "../packages";
export { Container, Ellipsis, Markdown, replaceTabs, Spacer, Text, truncateToWidth, wrapTextWithAnsi } from "../tui";
export { StringEnum, Type } from "../typebox";
export * from "../widgets";
export { zod, zod as z } from "../zod";
export * from "./built-in-tools";
export * from "./countdown";
export * from "./custom-messages";
export * from "./discovery";
export { withFileMutationQueue } from "./files";
export * from "./folders";
export * from "./format";
export { formatBytes as formatSize } from "./format";
export { parseStrictFrontmatter as parseFrontmatter, stripFrontmatter } from "./front-matter";
export * from "./github";
export { convertToPng, resizeImage } from "./images";
export {
  loadEntriesFromFileStream,
  loadSessionFile,
  parseSessionContent,
  visitEntriesFromFile,
  visitEntriesFromFileStream,
} from "./journal-files";
export * from "./message-images";
export * from "./messages";
export * from "./pasting";
export * from "./paths";
export * from "./prompt-text";
export * from "./rendering";
export * from "./session-lists";
export * from "./sessions";
export * from "./subagents";
export * from "./todo-edits";
export {
  getLatestTodoPhasesFromEntries,
  isClosedTodo,
  isTodoPhase,
  markdownToPhases,
  nextActionableTask,
  phasesToMarkdown,
  resolveTodoMarkdownPath,
  selectCollapsedTodos,
  todoMatchesAnyDescription,
  USER_TODO_EDIT_CUSTOM_TYPE,
} from "./todos";
export * from "./tool-events";
export * from "./truncation";
