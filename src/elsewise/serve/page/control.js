// One feature's line: its value, where the decision would turn, and what the person rules out.

import { button, element, fill } from "./dom.js";
import { choiceInput, numberInput, setValue, textInput } from "./inputs.js";
import { listed, say } from "./language.js";
import { faultAt, state, textOf } from "./state.js";
import { wishButtons } from "./wishes.js";

const MOST_LISTED = 3; // zones or levels in one sentence
let count = 0;

export function control(feature) {
  const id = `feature-${count++}`, label = element("label", { for: id }, feature.label);
  const notes = !state.entering && feature.notes && element("p", { class: "tag" }, feature.notes);
  if (feature.constraints.derived) return computed(feature, id, label, notes);

  const isTried = feature.movable && !state.entering, wishes = isTried ? wishButtons(feature) : null;
  const input = (feature.choices ? choiceInput : feature.kind === "number" ? numberInput : textInput)(feature, { id, "aria-describedby": isTried && `${id}-turn` });
  const was = element("span", { class: "was" }), turning = element("p", { class: "turn", id: `${id}-turn` });
  const root = element("div", { class: "feature" },
    element("div", { class: "head" }, element("span", {}, label, was), input.box), input.line, notes,
    isTried && [input.below, element("div", { class: "foot" }, turning, wishes.buttons), ...wishes.below]);

  function show() {
    const own = feature.get(state.row), fault = faultAt(feature, "value");
    const isChanged = own !== undefined && (own !== feature.get(state.plan) || Boolean(fault));
    const putBack = button(say("Put back"), () => setValue(feature, own, null), { class: "quiet", "aria-label": `${say("Put back")}: ${feature.label}`, "data-key": "back" });
    root.classList.toggle("changed", isChanged);
    fill(was, isChanged && [`${say("was {value}", { value: textOf(feature, state.row) })} `, putBack], label.control);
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
  const output = element("output", { id, "aria-live": "off", tabindex: -1 });
  const root = element("div", { class: "feature" }, element("div", { class: "head" }, element("span", {}, label), output), notes);
  return { root, showComputed: (row) => (output.value = textOf(feature, row)), focus: () => output.focus() };
}

const reaches = (values, isOpen) =>
  isOpen ? element("span", { class: "met" }, say("Meets the target {values}.", { values }), " ")
  : say("Alone, it would meet the target {values}, which is ruled out.", { values });

function numberTurn(feature, { zones, low, high, least, most, held }) {
  if (!zones.length) return say("This alone does not reach the target.");
  const words = ([from, to], parts = { low: feature.text(from), high: feature.text(to) }) =>
    from === low && to === high ? say("at any value")
    : from === to ? say("at {low}", parts)
    : from === low ? say("at {high} or less", parts)
    : to === high ? say("at {low} or more", parts)
    : say("from {low} to {high}", parts);
  const now = feature.get(state.plan) ?? low, away = (value) => Math.abs(value - now);
  const nearest = ([from, to]) => Math.min(Math.max(now, from), to);
  const close = zones.toSorted((a, b) => away(nearest(a)) - away(nearest(b))).slice(0, MOST_LISTED);
  const values = zones.filter((zone) => close.includes(zone)).map((zone) => words(zone));
  if (zones.length > close.length) values.push(say("elsewhere"));
  const permitted = (value) => value === feature.get(state.row) || (!held && value >= (least ?? -Infinity) && value <= (most ?? Infinity));
  const edge = close.map(nearest).find(permitted);
  return [reaches(listed(values), edge !== undefined), edge !== undefined && edge !== now
    && button(say("Try {value}", { value: feature.text(edge) }), () => setValue(feature, edge, null), { class: "quiet" })];
}

function levelTurn(feature, { levels, closed }) {
  if (!levels.length) return say("This alone does not reach the target.");
  const open = levels.filter((level) => !closed.includes(level)), shown = open.length ? open : levels;
  const names = shown.slice(0, MOST_LISTED).map((level) => say("“{text}”", { text: feature.text(level) }));
  if (shown.length > MOST_LISTED) names.push(say("others"));
  const values = shown.length >= feature.levels.length ? say("with any choice") : say("with {choices}", { choices: listed(names, "disjunction") });
  return reaches(values, open.length > 0);
}
