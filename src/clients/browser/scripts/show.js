// A script's result as text: a function is called, a promise awaited, and what JSON would lose is spelled out.
// biome-ignore lint/correctness/noUnusedVariables: the browser calls it
async function run(result) {
  const value = await (typeof result === "function" ? result() : result);
  const ancestors = [];
  const plain = (item) => {
    if (item instanceof Node) return item.outerHTML ?? item.textContent;
    if (item instanceof Error || item instanceof RegExp || typeof item === "bigint") return String(item);
    return item;
  };
  function replace(_, raw) {
    const item = plain(raw);
    if (typeof item !== "object" || item === null) return item;
    while (ancestors.length > 0 && ancestors.at(-1).shown !== this) ancestors.pop();
    if (ancestors.some((ancestor) => ancestor.item === item)) return "(circular)";
    const shown = !Array.isArray(item) && Symbol.iterator in item ? [...item] : item;
    ancestors.push({ item, shown });
    return shown;
  }
  return typeof plain(value) === "string" ? plain(value) : JSON.stringify(value, replace);
}
