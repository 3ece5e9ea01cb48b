// Helpers that exist to narrow types.

import { isFsError } from "./values";

type ToolEvent = { toolName: string };

const isOf = (name: string) => (event: ToolEvent) => event.toolName === name;

export const isToolCallEventType = (name: string, event: ToolEvent): boolean => event.toolName === name;
export const isBashToolResult = isOf("bash");
export const isEditToolResult = isOf("edit");
export const isFindToolResult = isOf("find");
export const isGrepToolResult = isOf("grep");
export const isLsToolResult = isOf("ls");
export const isReadToolResult = isOf("read");
export const isWriteToolResult = isOf("write");
export const defineTool = <T>(tool: T): T => tool;

/** An error that has crossed from another process may have its code only in its message. */
export const isPermissionDeniedError = (error: unknown): boolean =>
  error instanceof Error && /\b(EACCES|EPERM|EROFS)\b/.test(isFsError(error) ? error.code : error.message);
