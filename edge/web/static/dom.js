// Small helpers for elements. Text only ever goes in as text: nothing here parses markup.

export const $ = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Shows `words`, with what stands between backticks as code. The same words are not set, or read aloud, twice. */
export function say(element, words) {
  if (element.dataset.said === words) return;
  element.dataset.said = words;
  element.replaceChildren(...words.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part)));
}

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function button(label, onclick, attributes = {}) {
  return Object.assign(html("button", { type: "button", ...attributes }, label), { onclick });
}

/** A row of a list: a name over a remark, and what follows them. */
export function row(name, remark, ...after) {
  return html("li", {}, html("div", {}, html("b", {}, name), html("p", { class: "hint" }, remark)), ...after);
}

/**
 * Returns a function that shows a list of items in `parent`. `make(item)` gives `[element, update]` once for each key.
 * Unless it is `ordered`, elements stay where they first appeared, so that none moves from under a finger.
 */
export function keyedList(parent, keyOf, make, { ordered = false } = {}) {
  const made = new Map();
  return (items) => {
    const keys = new Set(items.map(keyOf));
    for (const [key, [element]] of made) {
      if (!keys.has(key) && made.delete(key)) element.remove();
    }
    for (const [index, item] of items.entries()) {
      const key = keyOf(item);
      if (!made.has(key)) parent.append(made.set(key, make(item)).get(key)[0]);
      const [element, update] = made.get(key);
      if (ordered && parent.children[index] !== element) parent.insertBefore(element, parent.children[index] ?? null);
      update?.(item);
    }
  };
}

export const byName = (item) => item.name;
export const isShown = (element) => element.getClientRects().length > 0;

/** Returns a function that calls `draw` only if one of its arguments is another than the last time. */
export function whenChanged(draw) {
  let last = null;
  return (...inputs) => {
    if (last?.every((each, index) => each === inputs[index])) return;
    last = inputs;
    draw(...inputs);
  };
}

/** Gives a select these `[value, label]`, unless it has them: it may be open. What was chosen stays so. */
export function setOptions(select, options) {
  const [said, chosen] = [JSON.stringify(options), select.value];
  if (select.dataset.said === said) return;
  select.dataset.said = said;
  select.replaceChildren(...options.map(([value, label = value]) => new Option(label, value, false, value === chosen)));
}
