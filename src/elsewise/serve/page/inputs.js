// The input for a feature's value. Each gives its `box`, the `line` for its fault, and `show`, which brings it up to date.

import { element, fill, stretch } from "./dom.js";
import { edit } from "./features.js";
import { say, tidy } from "./language.js";
import { change, isToday, state, textOf, withFault } from "./state.js";
import { complaint, meaning, missing, typedBox, unlessFar } from "./typing.js";

const cellsOf = (feature, value) => (state.entering ? feature.cells(value) : edit(state.row, feature, value));

export function setValue(feature, value, action = feature) {
  change({ plan: { ...state.plan, ...cellsOf(feature, value) }, faults: withFault(feature, "value", null) }, action);
}

export const inUnit = ({ unit }, input) => element("span", { class: "amount" }, unit.before, input, unit.after.trim());

// A phone's pad of digits has no minus sign, and no letters for a special code.
export const keypad = (feature) => (feature.low >= 0 && !feature.levels.length ? "decimal" : null);

function valueBox(feature, attributes, write, read, live) {
  const current = () => feature.get(state.plan), written = (value) => (value == null ? "" : write(value));
  // What the box already says needs no confirming, and today's rounded figure stands for today's value.
  const known = (text) => [feature.get(state.row), current()].find((value) => value !== undefined && written(value) === text);
  const box = typedBox(feature, "value", attributes, {
    current, live, write: written, accept: (value) => setValue(feature, value),
    restored: (value) => ({ plan: { ...state.plan, ...cellsOf(feature, value) } }),
    read: (text) => (known(text) !== undefined ? { value: known(text) } : text ? read(text) : missing(feature)),
  });
  return {
    ...box,
    show() {
      box.input.placeholder = current() === null ? feature.text(null) : "";
      box.show();
    },
  };
}

export function numberInput(feature, attributes) {
  const typed = valueBox(feature, { ...attributes, inputmode: keypad(feature) },
    (value) => feature.figure(value, isToday(feature, value)), (text) => unlessFar(feature, meaning(feature, text)), true);
  const slider = element("input", { type: "range", step: "any", "aria-label": say("{name}, slider", { name: feature.label }) });
  const track = element("span", { class: "track", "aria-hidden": "true" });
  const ends = element("span", { class: "ends", "aria-hidden": "true" });
  const { decimals, factor } = feature.unit, stops = feature.values;
  const step = feature.constraints.steps ?? Math.max(feature.step, decimals === null ? 0 : 10 ** -decimals / factor);
  let low, high, zones = [], least = null, most = null, held = false;

  const nearestStop = (value) => stops.reduce((a, b) => (Math.abs(b - value) < Math.abs(a - value) ? b : a));
  const snapped = (value) => (stops ? nearestStop(value) : tidy(Math.round(value / step) * step));
  typed.input.onkeydown = slider.onkeydown = (event) => {
    const way = { ArrowUp: 1, ArrowDown: -1, ...(event.target === slider && { ArrowRight: 1, ArrowLeft: -1 }) }[event.key];
    if (!way) return;
    event.preventDefault();
    // The slider crosses its range in about a hundred presses; the box moves by the least step.
    const now = feature.get(state.plan) ?? low, stride = event.target === slider ? Math.max((high - low) / 100, step) : step;
    const next = stops ? (way > 0 ? stops.find((stop) => stop > now) : stops.findLast((stop) => stop < now)) : snapped(now + way * stride);
    if (next !== undefined && (way > 0 ? now < high : now > low)) setValue(feature, next);
  };
  slider.oninput = () => setValue(feature, snapped(slider.valueAsNumber));

  function show(turn) {
    const value = feature.get(state.plan), own = feature.get(state.row);
    const amounts = [own, value].filter((amount) => amount != null && !feature.levels.includes(amount));
    [low, high] = [Math.min(feature.low, ...amounts), Math.max(feature.high, ...amounts)];
    if (turn) ({ zones, least, most, held } = turn);
    else typed.show();
    if (state.entering) return;
    Object.assign(slider, { min: low, max: high, value: value ?? low });
    slider.classList.toggle("blank", !amounts.includes(value));
    slider.setAttribute("aria-valuetext", textOf(feature, state.plan));
    const share = (amount) => (amount - low) / (high - low || 1);
    fill(track, [
      ...zones.map(([from, to]) => stretch("zone", share(from), share(to))),
      held && stretch("barred", 0, 1), least !== null && stretch("barred", 0, share(least)), most !== null && stretch("barred", share(most), 1),
      amounts.includes(own) && stretch("dot was", share(own)),
    ]);
    fill(ends, [low, high].map((end) => element("span", {}, feature.text(end, true))));
  }

  return { box: inUnit(feature, typed.input), line: typed.line, below: element("div", { class: "slider" }, track, slider, ends), show };
}

export function choiceInput(feature, attributes) {
  const select = element("select", attributes), fault = complaint(feature, "value", select, (value) => setValue(feature, value));
  let levels = [], meeting = [];
  select.onchange = () => setValue(feature, levels[select.selectedIndex]);
  select.onkeydown = (event) => {
    if (event.key !== "Enter" || !state.entering || feature.get(state.plan) === undefined) return;
    event.preventDefault(); // browsers submit a form only from its text boxes
    select.form.requestSubmit();
  };

  function show(turn) {
    const value = feature.get(state.plan), own = feature.get(state.row);
    meeting = turn?.levels.filter((level) => !turn.closed.includes(level)) ?? meeting;
    levels = [...new Set([...(own === undefined ? [own] : []), ...feature.choices, ...(feature.has_blanks ? [null] : []), own, value])];
    if (select.length !== levels.length) select.replaceChildren(...levels.map(() => element("option")));
    levels.forEach((level, place) => {
      const text = level === undefined ? say("Choose…") : feature.text(level) + (level !== value && meeting.includes(level) ? " ✓" : "");
      if (select[place].textContent !== text) select[place].textContent = text;
      select[place].disabled = level === undefined;
    });
    if (!turn) select.selectedIndex = levels.indexOf(value);
    fault.show();
  }

  return { box: select, line: fault.line, show };
}

// For a date or an ID. Only the server can tell whether it is one.
export function textInput(feature, attributes) {
  const read = (text) => ({ value: feature.holds_numbers && !isNaN(text) ? Number(text) : text });
  const { input, line, show } = valueBox(feature, attributes, String, read, false);
  return { box: input, line, show };
}
