// Making elements. Users' text only ever becomes text nodes and attribute values.

export const $ = (id) => document.getElementById(id);
export const CONSTANTS = JSON.parse(document.body.dataset.constants);

// Children and attributes that are false, null or undefined are left out.
export function element(tag, attributes, ...children) {
  const isGiven = (value) => (value ?? false) !== false;
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (isGiven(value)) made.setAttribute(name, value);
  for (const child of children.flat().filter(isGiven)) made.append(child);
  return made;
}

const drawn = new WeakMap();

// Draws a child for each item. The child of an item whose key is unchanged stays, with its focus and selection.
export function drawList(parent, items, build, keyOf = (item) => item) {
  const before = drawn.get(parent) ?? new Map(), focusedId = document.activeElement.id;
  const now = new Map(items.map((item) => [keyOf(item), before.get(keyOf(item)) ?? build(item)]));
  for (const [key, child] of before) if (!now.has(key)) child.remove();
  let next = parent.firstElementChild;
  for (const child of now.values()) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
  drawn.set(parent, now);
  if (focusedId && document.activeElement.id !== focusedId) $(focusedId)?.focus({ preventScroll: true });
}

// Calls `handle` with the button that was pressed. A double click is one press, whatever has moved under the pointer.
export function onPress(container, handle) {
  container.addEventListener("click", ({ target, detail }) => {
    const button = target.closest("button");
    if (button && detail < 2) handle(button);
  });
}
