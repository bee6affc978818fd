// The options for the person's wishes, and what stands in the way when there is none.

import { call, repeated, UNUSABLE } from "./api.js";
import { compareButton, moveOf } from "./comparison.js";
import { button, element, fill, list, the } from "./dom.js";
import { changed, featureOf } from "./features.js";
import { showProgress, showReasons } from "./findings.js";
import { listed, say } from "./language.js";
import { bringIntoPlay } from "./list.js";
import { adopt, listen, nameOf, question, state, withWish } from "./state.js";
import { wish } from "./wishes.js";

const MOST_LOCK_BUTTONS = 5;
let options = [];

const named = (names) => [...new Set(names.map((name) => featureOf.get(name)))].filter(Boolean);

function show(text, parts = [], busy = false) {
  the("found").textContent = text;
  the("options").classList.toggle("stale", busy);
  if (parts) fill(the("options"), parts, the("advice-title"));
}

const search = repeated(() => call("options", question()), (found, error) => {
  options = found?.options ?? [];
  if (found) {
    showReasons(found.reasons);
    showProgress(found.progress);
  }
  bringIntoPlay(named([...(options[0]?.features ?? []), ...(found?.reasons ?? []).map(({ feature }) => feature), ...options.flatMap(({ features }) => features)]));
  if (error?.status === UNUSABLE || found?.cause === "model") show(say("There are no options without a decision. Correct the details."));
  else if (error) show(say("There are no options until the service answers."));
  else if (found.status === "already_met") show(say("This case meets the target as it is. Change a detail to see how safe that is."));
  else if (options.length) show(options.length > 1 ? say("Any one of these meets the target.") : say("This option meets the target."), cards());
  else if (found.cause === "stopped") show(say("The search ran out of time."), button(say("Search again"), searchAgain));
  else {
    show(say("No option was found. Looking for what stands in the way…"), [], true);
    diagnosis.send();
  }
});

const diagnosis = repeated(() => call("diagnose", question()), (found) =>
  show(say("No option was found."), element("div", { class: "card obstacle" }, found?.row ? relaxation(found)
    : element("p", {}, found ? say("Loosening the limits did not give one either.") : say("What stands in the way is not known.")))));

function searchAgain() {
  search.forget();
  diagnosis.forget();
  show(say("Looking for options…"), options.length ? null : [], true);
  search.send();
}

const title = (place) => say("Option {letter}", { letter: String.fromCharCode(65 + (place % 26)) + (place < 26 ? "" : Math.floor(place / 26) + 1) });

const cards = () => options.map(({ row, features, steps, notes }) => {
  const name = nameOf(row, "option", title), applied = !changed(row, state.plan).length, without = say("Do it without changing:");
  const lock = (feature) => button(feature.label, () => wish(feature, { locked: true }), { class: "chip", "aria-label": `${without} ${feature.label}` });
  const lockable = named(features).filter((feature) => feature.movable).slice(0, MOST_LOCK_BUTTONS);
  return element("article", { class: applied ? "card applied" : "card", "aria-label": name },
    element("div", { class: "head" }, element("h4", {}, name), element("span", { class: "buttons" },
      button(say("Try it"), () => adopt(applied ? state.row : row), { class: "primary", "data-key": `try ${name}`, "aria-label": `${say("Try it")}: ${name}`, "aria-pressed": String(applied) }),
      compareButton(name, row))),
    steps.length > 1 ? list(steps) : element("p", {}, steps), notes && element("p", { class: "hint" }, notes),
    element("p", { class: "buttons hint" }, without, lockable.map(lock)));
});

// The least loosening of the wishes under which `row` is an option, each part with its words.
function loosenings(row) {
  return [...state.wishes].flatMap(([feature, { locked, low, high, allowed }]) => {
    const value = feature.get(row), moves = value !== feature.get(state.row), parts = { name: feature.label, value: feature.text(value) };
    if (locked) return moves ? [{ feature, patch: { locked: false, low: null, high: null, allowed: null }, words: say("unlock {name}", parts) }] : [];
    if (value !== null && value < (low ?? -Infinity)) return [{ feature, patch: { low: value }, words: say("let {name} go down to {value}", parts) }];
    if (value !== null && value > (high ?? Infinity)) return [{ feature, patch: { high: value }, words: say("let {name} go up to {value}", parts) }];
    if (moves && allowed && !allowed.includes(value)) return [{ feature, patch: { allowed: [...allowed, value] }, words: say("let {name} be {value}", parts) }];
    return [];
  });
}

function relaxation({ row, broken }) {
  const moves = list(changed(state.row, row).map((feature) => [`${feature.label}:`, ...moveOf(feature, row)]));
  if (broken.length) {
    return [element("h4", {}, say("A limit that cannot be lifted here stands in the way")), list(broken),
      element("p", {}, say("Without it, this would meet the target:")), moves];
  }
  const parts = loosenings(row), steps = listed(parts.map((part) => part.words));
  const loosen = () => adopt(row, { wishes: parts.reduce((all, { feature, patch }) => withWish(feature, patch, all), state.wishes) });
  return [
    element("h4", {}, parts.length ? say("There is an option if you {steps}", { steps }) : say("A longer search found this option")), moves,
    button(parts.length ? say("Allow that, and try it") : say("Try it"), loosen, { class: "primary" }),
  ];
}

export function startOptions() {
  listen((isNew) => {
    if (isNew("row", "entering")) {
      search.forget();
      diagnosis.forget();
      options = [];
      showReasons([]);
      showProgress(null);
    }
    if (!state.row || state.entering) return;
    if (isNew("row", "wishes", "entering")) searchAgain();
    if (options.length && isNew("plan", "compared")) fill(the("options"), cards(), the("advice-title"));
  });
}
