// The options for the person's wishes, and what stands in the way when there is none.

import { call, repeated } from "./api.js";
import { compareButton } from "./comparison.js";
import { button, element, fill, the } from "./dom.js";
import { changed } from "./features.js";
import { bringIntoPlay } from "./list.js";
import { change, constraints, featuresIn, isLimited, listen, state, wish, wishOf, withWish } from "./state.js";

const OPTIONS = 3;
const MOST_LOCK_BUTTONS = 5;
const letters = new Map(); // an option keeps its letter for as long as the case is open
let answers = [];

const question = () => ({ rows: [state.row], constraints: constraints() });

function say(text, parts = [], busy = false) {
  the("found").textContent = text;
  the("options").setAttribute("aria-busy", busy);
  if (parts) fill(the("options"), parts, the("advice-title"));
}

const search = repeated(() => call("explain", { ...question(), n: OPTIONS }), (reply, error) => {
  const found = reply?.rows[0];
  answers = found?.answers ?? [];
  bringIntoPlay(answers.flatMap(featuresIn));
  if (error) say(error.message, button("Search again", searchAgain));
  else if (found.status === "already_met") say("This case meets the target as it is. Change a detail to see how safe that is.");
  else if (answers.length) say(answers.length > 1 ? `Any one of these ${answers.length} meets the target.` : "This option meets the target.", cards());
  else if (found.cause === "model" || found.cause === "stopped") say(found.reason, button("Search again", searchAgain));
  else {
    say("No option was found. Looking for what stands in the way…", [], true);
    diagnosis.send();
  }
});

const diagnosis = repeated(() => call("diagnose", question()), (reply, error) => {
  const found = reply?.rows[0];
  say("No option was found.", element("div", { class: "card obstacle" },
    error ? element("p", {}, `What stands in the way is not known. ${error.message}`)
    : found.row ? relaxation(found)
    : element("p", {}, "Loosening the limits did not give one either.")));
});

function searchAgain() {
  search.forget();
  diagnosis.forget();
  say("Looking for options…", answers.length ? null : [], true);
  search.send();
}

function nameOf(answer) {
  const key = JSON.stringify(answer.row), place = letters.size;
  if (!letters.has(key)) letters.set(key, String.fromCharCode(65 + (place % 26)) + (place < 26 ? "" : Math.floor(place / 26) + 1));
  return `Option ${letters.get(key)}`;
}

// The library gives each of many steps a line that starts with a dash.
function advice(text) {
  const parts = [];
  for (const line of text.split("\n")) {
    if (!line.startsWith("- ")) parts.push(element("p", {}, line));
    else if (parts.at(-1)?.tagName === "UL") parts.at(-1).append(element("li", {}, line.slice(2)));
    else parts.push(element("ul", {}, element("li", {}, line.slice(2))));
  }
  return element("div", {}, parts);
}

const cards = () => answers.map((answer) => {
  const name = nameOf(answer), applied = !changed(answer.row, state.plan).length;
  const lock = (feature) => button(feature.label, () => wish(feature, { locked: true }), { class: "chip", "aria-label": `Without changing ${feature.label}` });
  const lockable = featuresIn(answer).filter((feature) => feature.movable).slice(0, MOST_LOCK_BUTTONS);
  const apply = () => change({ plan: applied ? state.row : answer.row });
  return element("article", { class: applied ? "card applied" : "card", "aria-label": name },
    element("div", { class: "head" }, element("h4", {}, name), element("span", { class: "buttons" },
      button("Try it", apply, { class: "primary", "data-key": `try ${name}`, "aria-label": `Try it: ${name}`, "aria-pressed": String(applied) }),
      compareButton(name, answer.row))),
    advice(answer.text),
    element("p", { class: "buttons hint" }, "Do it without changing:", lockable.map(lock)));
});

// The least loosening of the wishes under which `row` is an option, each part with its words.
function loosenings(row) {
  return [...state.wishes].flatMap(([feature, { locked, low, high, allowed }]) => {
    const value = feature.get(row), moves = value !== feature.get(state.row), to = feature.text(value);
    if (locked) return moves ? [{ feature, patch: { locked: false, low: null, high: null, allowed: null }, words: `unlock ${feature.label}` }] : [];
    if (value !== null && value < (low ?? -Infinity)) return [{ feature, patch: { low: value }, words: `let ${feature.label} go down to ${to}` }];
    if (value !== null && value > (high ?? Infinity)) return [{ feature, patch: { high: value }, words: `let ${feature.label} go up to ${to}` }];
    if (moves && allowed && !allowed.includes(value)) return [{ feature, patch: { allowed: [...allowed, value] }, words: `let ${feature.label} be ${to}` }];
    return [];
  });
}

function relaxation({ row, broken }) {
  const list = (texts) => element("ul", {}, texts.map((text) => element("li", {}, text)));
  const moves = list(changed(state.row, row).map((feature) =>
    `${feature.label}: ${feature.text(feature.get(state.row))} → ${feature.text(feature.get(row))}`));
  const parts = loosenings(row), words = parts.map((part) => part.words).join(" and ");
  const loosen = () => change({ plan: row, wishes: parts.reduce((all, { feature, patch }) => withWish(feature, patch, all), state.wishes) });
  if (broken.length) {
    return [element("h4", {}, "A limit that cannot be lifted here stands in the way"), list(broken),
      element("p", {}, "Without it, this would meet the target:"), moves];
  }
  return [
    element("h4", {}, parts.length ? `There is an option if you ${words}` : "A longer search found this option"), moves,
    button(parts.length ? "Allow that, and try it" : "Try it", loosen, { class: "primary" }),
  ];
}

function wishChips() {
  const chip = (feature, words, patch) => element("li", {},
    button([`${feature.label}: ${words}`, element("span", { "aria-hidden": "true" }, " ×")], () => wish(feature, patch),
      { class: "chip on", "aria-label": `Remove ${feature.label}: ${words}`, "data-key": feature.name + Object.keys(patch) }));
  return [...state.wishes.keys()].flatMap((feature) => {
    const { locked, hard, low, high, allowed } = wishOf(feature);
    if (locked) return [chip(feature, "locked", { locked: false })];
    const limits = allowed ? `${allowed.length} of ${feature.levels.length} choices`
      : [low != null && `at least ${feature.text(low)}`, high != null && `at most ${feature.text(high)}`].filter(Boolean).join(", ");
    return [hard && chip(feature, "hard", { hard: false }), isLimited(wishOf(feature)) && chip(feature, limits, { low: null, high: null, allowed: null })];
  });
}

export function startOptions() {
  listen((isNew) => {
    if (isNew("row", "entering")) {
      search.forget();
      diagnosis.forget();
      letters.clear();
      answers = [];
    }
    if (!state.row || state.entering) return;
    if (isNew("row", "wishes", "entering")) {
      fill(the("wishes"), wishChips(), the("advice-title"));
      searchAgain();
    }
    if (answers.length && isNew("plan", "compared")) fill(the("options"), cards(), the("advice-title"));
  });
}
