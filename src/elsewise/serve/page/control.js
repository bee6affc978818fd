// One feature's line: its value, where the decision would turn, and the buttons Lock, Hard and Limit.

import { button, element, fill } from "./dom.js";
import { choiceInput, levelLimits, numberInput, rangeLimits, setValue, textInput } from "./inputs.js";
import { isLimited, state, wish, wishOf } from "./state.js";

const MOST_LISTED = 3; // zones or levels in one sentence
const INPUTS = { number: numberInput, category: choiceInput, fixed: textInput };
let count = 0;

export function control(feature, takesWeights) {
  const id = `feature-${count++}`, label = element("label", { for: id }, feature.label);
  const notes = feature.notes.length > 0 && element("p", { class: "tag" }, `It ${feature.notes.join("; it ")}.`);
  if (feature.constraints.derived) return computed(feature, id, label, notes);

  const complaint = element("p", { class: "complaint", role: "alert" }), complain = (text) => fill(complaint, text);
  const input = INPUTS[feature.kind](feature, id, complain);
  const was = element("span", { class: "was" }), turning = element("p", { class: "turn", id: `${id}-turn` });
  const wishes = feature.movable ? wishButtons(feature, takesWeights, complain) : null;
  const root = element("div", { class: "feature" },
    element("div", { class: "head" }, element("span", {}, label, was), input.box), notes,
    feature.movable && input.below, complaint,
    wishes && element("div", { class: "foot" }, turning, wishes.buttons), wishes?.limits);

  function show() {
    const own = feature.get(state.row), isChanged = own !== feature.get(state.plan);
    const putBack = () => setValue(feature, own, null);
    root.classList.toggle("changed", isChanged && !state.entering);
    if (state.entering) fill(was, state.entering.isNew && !isChanged && "a typical value");
    else fill(was, isChanged && [`was ${feature.text(own)} `, button("Put back", putBack, { class: "quiet", "aria-label": `Put back ${feature.label}` })], label.control);
    complain(null);
    input.show();
    wishes?.show();
  }

  function showTurn(turn) {
    input.show(turn);
    fill(turning, (feature.kind === "number" ? numberTurn : levelTurn)(feature, turn), label.control);
  }

  return { root, show, showTurn, focus: () => label.control.focus() };
}

function computed(feature, id, label, notes) {
  const output = element("output", { id, "aria-live": "off" });
  const root = element("div", { class: "feature" }, element("div", { class: "head" }, element("span", {}, label), output), notes);
  const showComputed = (row) => (output.value = feature.text(feature.get(row)));
  return { root, showComputed, show: () => state.entering && (output.value = "") };
}

function numberTurn(feature, { zones, low, high, least, most }) {
  if (!zones.length) return "This alone does not reach the target.";
  const words = ([from, to]) =>
    from === low && to === high ? "at any value"
    : from === to ? `at ${feature.text(from)}`
    : from === low ? `at ${feature.text(to)} or less`
    : to === high ? `at ${feature.text(from)} or more`
    : `from ${feature.text(from)} to ${feature.text(to)}`;
  const now = feature.get(state.plan) ?? low, away = (value) => Math.abs(value - now);
  const nearest = ([from, to]) => Math.min(Math.max(now, from), to);
  const close = zones.toSorted((a, b) => away(nearest(a)) - away(nearest(b))).slice(0, MOST_LISTED);
  const listed = zones.filter((zone) => close.includes(zone)).map(words).join("; ") + (zones.length > close.length ? "; and elsewhere" : "");
  const permitted = (value) => value === now || (isOpen(feature) && value >= (least ?? -Infinity) && value <= (most ?? Infinity));
  const edge = close.map(nearest).find(permitted);
  if (edge === undefined) return `Alone, it would meet the target ${listed}, which is ruled out.`;
  const use = button(`Try ${feature.text(edge)}`, () => setValue(feature, edge, null), { class: "quiet" });
  return [element("span", { class: "met" }, `Meets the target ${listed}. `), edge !== now && use];
}

// No plan fills in a blank or replaces a special code.
function isOpen(feature) {
  const own = feature.get(state.row);
  return !wishOf(feature).locked && own !== null && !feature.levels.includes(own);
}

function levelTurn(feature, { levels, closed }) {
  if (!levels.length) return "This alone does not reach the target.";
  const open = levels.filter((level) => !closed.includes(level)), shown = open.length ? open : levels, rest = shown.length - MOST_LISTED;
  const listed = shown.length >= feature.levels.length ? "any choice"
    : shown.slice(0, MOST_LISTED).map((level) => `“${feature.text(level)}”`).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
  return open.length ? element("span", { class: "met" }, `Meets the target with ${listed}.`)
    : `Alone, it would meet the target with ${listed}, which is ruled out.`;
}

function wishButtons(feature, takesWeights, complain) {
  const named = (text, title, onclick) => button(text, onclick, { title, "aria-label": `${text}: ${feature.label}` });
  const lock = named("Lock", "The person cannot change this", () => wish(feature, { locked: !wishOf(feature).locked }));
  const hard = named("Hard", "The person would rather change something else", () => wish(feature, { hard: !wishOf(feature).hard }));
  const limits = element("div", { class: "limits", role: "group", "aria-label": `Limits on ${feature.label}`, hidden: true });
  const limit = named("Limit", "The person can only go so far", () => {
    limits.hidden = !limits.hidden;
    show();
  });
  let inputs = null;

  function show() {
    const wished = wishOf(feature);
    lock.setAttribute("aria-pressed", Boolean(wished.locked));
    hard.setAttribute("aria-pressed", Boolean(wished.hard));
    limit.setAttribute("aria-expanded", !limits.hidden);
    limit.classList.toggle("on", isLimited(wished));
    if (!limits.hidden && !inputs) {
      inputs = feature.kind === "number" ? rangeLimits(feature, complain) : levelLimits(feature);
      limits.append(...inputs.parts);
    }
    inputs?.show();
  }

  return { buttons: element("span", { class: "toggles" }, lock, takesWeights && hard, !feature.isGroup && limit), limits, show };
}
