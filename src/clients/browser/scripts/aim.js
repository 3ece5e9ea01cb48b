// Where to point at a node, in its frame's viewport. With `inner`, the node is an iframe and `inner` a place inside it.
// biome-ignore lint/correctness/noUnusedVariables: the browser calls it
function run(node, purpose, inner) {
  const element = node instanceof Element ? node : node.parentElement;
  const disabled = element.closest('button:disabled, [aria-disabled="true"]') || element.matches(":disabled");
  if (purpose === "click" && disabled) return { problem: "is disabled" };

  const places = [];
  if (inner) {
    const box = element.getBoundingClientRect();
    const style = getComputedStyle(element);
    const scale = box.width / element.offsetWidth;
    const x = box.x + scale * (element.clientLeft + Number.parseFloat(style.paddingLeft) + inner.x);
    const y = box.y + scale * (element.clientTop + Number.parseFloat(style.paddingTop) + inner.y);
    places.push({ ...inner, x, y });
  } else if (purpose === "look") {
    const { x, y, width, height } = element.getBoundingClientRect();
    if (width && height) places.push({ x, y, width, height });
  }
  // A styled checkbox is often hidden behind its label.
  const targets = [element, ...(element.labels ?? [])];
  if (!inner && purpose !== "look") {
    for (const box of targets.flatMap((target) => [...target.getClientRects()])) {
      const [left, right] = [Math.max(box.left, 0), Math.min(box.right, innerWidth)];
      const [top, bottom] = [Math.max(box.top, 0), Math.min(box.bottom, innerHeight)];
      if (left >= right || top >= bottom) continue;
      for (const part of [0.5, 0.15, 0.85]) {
        places.push({ x: left + (right - left) * part, y: top + (bottom - top) * part });
      }
    }
  }
  if (places.length === 0) return { problem: "is not visible" };
  if (purpose === "look") return places[0];

  const hitAt = ({ x, y }) => {
    let hit = element.getRootNode().elementFromPoint(x, y);
    // Text that is slotted into a shadow tree is reported as its host.
    if (hit && hit === element.getRootNode().host && element.querySelector("slot")) hit = element;
    return hit;
  };
  const reaches = (hit) => hit && (targets.includes(hit) || reaches(hit.assignedSlot ?? hit.parentNode ?? hit.host));
  const place = places.find((place) => reaches(hitAt(place)));
  if (place) return place;
  const cover = hitAt(places[0]);
  if (!cover) return { problem: "is not visible" };
  const name = cover.localName + (cover.id ? `#${cover.id}` : [...cover.classList].map((name) => `.${name}`).join(""));
  // biome-ignore lint/performance/useDomNodeTextContent: only what is visible matters
  const text = (cover.innerText ?? "").replace(/\s+/g, " ").trim().slice(0, 60);
  return { problem: `is covered by <${name.slice(0, 80)}>${text && ` "${text}"`}` };
}
