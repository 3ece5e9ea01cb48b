// The names that packages are imported by, and what their `exports` lead to.

export function splitBareSpecifier(specifier: string): { packageName: string; subpath: string | undefined } {
  const parts = specifier.split("/");
  const packageName = parts.splice(0, specifier.startsWith("@") ? 2 : 1).join("/");
  return { packageName, subpath: parts.length ? parts.join("/") : undefined };
}

const CONDITIONS = ["node", "require", "default"];

/** The file that Node's `require` would take. */
export function selectConditionalTarget(target: unknown): string | null {
  if (typeof target === "string") return target;
  const choices = Object.entries(target ?? {}).filter(([key]) => Array.isArray(target) || CONDITIONS.includes(key));
  return choices.map(([, choice]) => selectConditionalTarget(choice)).find(Boolean) ?? null;
}
