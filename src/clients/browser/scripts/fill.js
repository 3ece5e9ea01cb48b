// Readies a field for typing over its content. A field that takes no typing gets its value here.
// biome-ignore lint/correctness/noUnusedVariables: the browser calls it
function run(field, text) {
  const untyped = ["button", "checkbox", "file", "hidden", "image", "radio", "reset", "submit"];
  const isField = field.localName === "textarea" || (field.localName === "input" && !untyped.includes(field.type));
  if (!isField && !field.isContentEditable) return { problem: "is not a text field" };
  if (field.matches(":disabled")) return { problem: "is disabled" };
  if (field.readOnly) return { problem: "is read-only" };

  const examples = {
    color: "#ff8800",
    date: "2030-12-31",
    "datetime-local": "2030-12-31T23:59",
    month: "2030-12",
    range: "a number within its range",
    time: "23:59",
    week: "2030-W52",
  };
  const focused = field.getRootNode().activeElement;
  field.focus();
  const now = field.getRootNode().activeElement;
  if (now === focused && !(now === field || (now?.isContentEditable && now.contains(field)))) {
    return { problem: "cannot take the focus; it may be hidden or behind a dialog" };
  }
  if (isField && field.type in examples) {
    const probe = field.cloneNode();
    probe.value = text;
    if (probe.value.toLowerCase() !== text.toLowerCase()) {
      return { problem: `takes a value such as ${examples[field.type]}` };
    }
    // Frameworks wrap the element's own setter, and then take the event for no change.
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(field, text);
    for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
    return { done: true };
  }
  if (isField) field.select();
  else getSelection().selectAllChildren(field);
  return { done: false };
}
