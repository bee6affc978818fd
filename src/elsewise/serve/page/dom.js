// Builds elements. Text only ever becomes a text node, so a name from the data cannot become markup.

export const the = (id) => document.getElementById(id);

const present = (children) => children.flat().filter(Boolean);

export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made[name] = value;
    else if (value !== false && value != null) made.setAttribute(name, value === true ? "" : value);
  }
  made.append(...present(children));
  return made;
}

export const button = (text, onclick, attributes = {}) =>
  element("button", { type: "button", onclick, ...attributes }, text);

// Replaces what `parent` holds. The focus returns to the element with the same `data-key`, or else goes to `refuge`.
export function fill(parent, children, refuge = null) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  const fresh = element("div", {}, children);
  if (!focused && fresh.innerHTML === parent.innerHTML && !fresh.querySelector("a, button")) return; // or it is read out again
  parent.replaceChildren(...fresh.childNodes);
  if (!focused) return;
  const twin = [...parent.querySelectorAll("[data-key]")].find((item) => item.dataset.key === focused.dataset.key);
  (twin ?? refuge)?.focus({ preventScroll: true });
}

// Unlike `disabled`, this leaves the keyboard's focus where it is.
export const enable = (control, enabled) => control.setAttribute("aria-disabled", !enabled);

// An element that covers the part of a track between two shares of its length.
export function stretch(className, from, to = from) {
  const [left, right] = [from, to].map((share) => Math.min(Math.max(share, 0), 1));
  const made = element("span", { class: className });
  Object.assign(made.style, { left: `${100 * left}%`, width: `${100 * (right - left)}%` });
  return made;
}

export const list = (texts) => element("ul", {}, texts.map((text) => element("li", {}, text)));

export const card = (title, ...children) => element("section", { class: "card", "aria-label": title }, element("h3", {}, title), ...children);

// Each of the `lines` is a title, and a cell for each of the `names`. On a narrow screen a cell shows its name.
export const table = (names, lines) => element("table", {},
  element("thead", {}, element("tr", {}, element("td"), names.map((name) => element("th", { scope: "col" }, name)))),
  element("tbody", {}, lines.map(([title, ...cells]) => element("tr", {}, element("th", { scope: "row" }, title),
    cells.map((cell, place) => element("td", { "data-name": names[place] }, cell))))));

// Passed or failed, by a sign as well as by colour.
export const mark = (passed, ...children) =>
  element("strong", { class: passed ? "met" : "missed" }, element("span", { "aria-hidden": "true" }, passed ? "✓\u00a0" : "✗\u00a0"), ...children);
