// Chooses options by label or by value.
// biome-ignore lint/correctness/noUnusedVariables: the browser calls it
function run(list, wanted) {
  if (list.localName !== "select") return { problem: "is not a <select>; click it, and then the option" };
  if (list.matches(":disabled")) return { problem: "is disabled" };
  if (!list.multiple && wanted.length !== 1) return { problem: "takes exactly one option" };
  const options = [...list.options];
  const chosen = [];
  for (const name of wanted) {
    const option = options.find(({ label }) => label === name) ?? options.find(({ value }) => value === name);
    if (!option) {
      return { problem: `has no option "${name}". It has: ${options.map(({ label }) => label).join(" | ")}` };
    }
    if (option.matches(":disabled")) return { problem: `has "${name}" disabled` };
    chosen.push(option);
  }
  list.focus();
  list.selectedIndex = -1;
  for (const option of chosen) option.selected = true;
  for (const type of ["input", "change"]) list.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
  return {};
}
