// Telling agents apart.

export const MAIN_AGENT_ID = "Main";

/** The tools that cannot change the workspace. Some of them only omp 18 has. */
export const READ_ONLY_TOOL_NAMES: ReadonlySet<string> = new Set([
  ...["read", "grep", "glob", "web_search", "ast_grep"],
  ...["yield", "ask", "todo", "checkpoint", "rewind"],
  ...["recall", "reflect", "retain", "memory_edit"],
]);

/** An agent that names no tools has them all. */
export const isReadOnlyAgent = ({ tools }: { tools?: string[] }): boolean =>
  !!tools?.length && tools.every((tool) => READ_ONLY_TOOL_NAMES.has(tool));
