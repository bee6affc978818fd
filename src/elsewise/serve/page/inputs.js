// The inputs for a feature's value and for its limits. Each gives its `parts`, and `show`, which brings them up to date.

import { element, fill, stretch } from "./dom.js";
import { edit, tidy } from "./features.js";
import { change, state, wish, wishOf } from "./state.js";

export const setValue = (feature, value, action = feature) => {
  const cells = state.entering ? feature.cells(value) : edit(state.row, feature, value);
  change({ plan: { ...state.plan, ...cells } }, action);
};

// A box for a number in the feature's unit. `read` gives null when it is empty, and NaN when it holds no fit number.
function numberBox(feature, attributes) {
  const { before, after, factor } = feature.unit;
  const input = element("input", { type: "number", step: feature.whole && factor === 1 ? 1 : "any", ...attributes });
  const read = () => (!input.validity.valid ? NaN : input.value === "" ? null : tidy(input.valueAsNumber / factor));
  const write = (value) => {
    if (read() !== value) input.value = value === null ? "" : tidy(value * factor);
  };
  return { input, read, write, box: element("span", { class: "amount" }, before, input, after.trim()) };
}

export function numberInput(feature, id, complain) {
  const { input, read, write, box } = numberBox(feature, { id, placeholder: "blank", "aria-describedby": `${id}-turn` });
  const slider = element("input", { type: "range", step: "any", "aria-label": `${feature.label}, slider` });
  const track = element("span", { class: "track", "aria-hidden": "true" });
  const ends = element("span", { class: "ends", "aria-hidden": "true" });
  const stops = feature.values, step = feature.constraints.steps ?? feature.step;
  let low, high, zones = [], least = null, most = null;

  const nearestStop = (value) => stops.reduce((a, b) => (Math.abs(b - value) < Math.abs(a - value) ? b : a));
  const snapped = (value) => (stops ? nearestStop(value) : tidy(Math.round(value / step) * step));
  const onKey = (event) => {
    const way = { ArrowUp: 1, ArrowDown: -1, ...(event.target === slider && { ArrowRight: 1, ArrowLeft: -1 }) }[event.key];
    if (!way) return;
    event.preventDefault();
    // The slider crosses its range in about a hundred presses; the box moves by the least step.
    const now = feature.get(state.plan) ?? low, stride = event.target === slider ? Math.max((high - low) / 100, step) : step;
    const next = stops ? (way > 0 ? stops.find((stop) => stop > now) : stops.findLast((stop) => stop < now)) : snapped(now + way * stride);
    if (next !== undefined && (event.target === input || (way > 0 ? now < high : now > low))) setValue(feature, next);
  };
  input.onkeydown = slider.onkeydown = onKey;
  slider.oninput = () => setValue(feature, snapped(slider.valueAsNumber));
  // An empty box is a step on the way to another number, and counts as a blank only once it is left.
  input.oninput = () => Number.isFinite(read()) && setValue(feature, read());
  input.onchange = () => {
    if (Number.isNaN(read())) complain(`Give a ${feature.whole ? "whole " : ""}number. The last one still counts.`);
    else if (read() === null) setValue(feature, null);
  };

  function show(turn) {
    const value = feature.get(state.plan), own = feature.get(state.row);
    const amounts = [own, value].filter((amount) => amount !== null && !feature.levels.includes(amount));
    [low, high] = [Math.min(feature.low, ...amounts), Math.max(feature.high, ...amounts)];
    if (turn) ({ zones, least, most } = turn);
    else write(value);
    Object.assign(slider, { min: low, max: high, value: value ?? low });
    slider.classList.toggle("blank", value === null || feature.levels.includes(value));
    slider.setAttribute("aria-valuetext", feature.text(value));
    const share = (amount) => (amount - low) / (high - low || 1);
    fill(track, !state.entering && [
      ...zones.map(([from, to]) => stretch("zone", share(from), share(to))),
      least !== null && stretch("barred", 0, share(least)), most !== null && stretch("barred", share(most), 1),
      amounts.includes(own) && stretch("dot was", share(own)),
    ]);
    fill(ends, [low, high].map((end) => element("span", {}, feature.text(end))));
  }

  return { box, below: element("div", { class: "slider" }, track, slider, ends), show };
}

export function choiceInput(feature, id) {
  const select = element("select", { id, "aria-describedby": `${id}-turn` });
  let levels = [], meeting = [];
  select.onchange = () => setValue(feature, levels[select.selectedIndex]);

  function show(turn) {
    const value = feature.get(state.plan);
    meeting = turn?.levels.filter((level) => !turn.closed.includes(level)) ?? meeting;
    levels = [...new Set([...feature.levels, ...(feature.has_blanks ? [null] : []), feature.get(state.row), value])];
    if (select.length !== levels.length) select.replaceChildren(...levels.map(() => element("option")));
    levels.forEach((level, place) => {
      const text = feature.text(level) + (!state.entering && level !== value && meeting.includes(level) ? " ✓" : "");
      if (select[place].textContent !== text) select[place].textContent = text;
    });
    if (!turn) select.selectedIndex = levels.indexOf(value);
  }

  return { box: select, show };
}

// For a date or an ID, which is text unless the data holds numbers there.
export function textInput(feature, id) {
  const input = element("input", { id, autocomplete: "off" });
  const read = (text) => (text === "" ? null : typeof feature.typical === "number" && !isNaN(text) ? Number(text) : text);
  input.onchange = () => setValue(feature, read(input.value.trim()));
  return { box: input, show: () => (input.value = feature.get(state.plan) ?? "") };
}

export function rangeLimits(feature, complain) {
  const [least, most] = ["at least", "at most"].map((words) =>
    numberBox(feature, { step: "any", placeholder: "any", "aria-label": `${feature.label}, ${words}` }));
  least.input.onchange = most.input.onchange = () => {
    const [low, high] = [least.read(), most.read()];
    if (Number.isNaN(low + high)) complain("Give numbers as limits, or leave them empty.");
    else if (low !== null && high !== null && low > high) complain("The lower limit is above the upper one, so they do not count yet.");
    else wish(feature, { low, high });
  };
  let shown;
  return {
    parts: [element("label", {}, "At least ", least.box), element("label", {}, "At most ", most.box)],
    show() {
      if (shown === state.wishes) return;
      shown = state.wishes;
      least.write(wishOf(feature).low ?? null);
      most.write(wishOf(feature).high ?? null);
    },
  };
}

export function levelLimits(feature) {
  const boxes = feature.levels.map(() => element("input", { type: "checkbox", onchange: choose }));

  function choose() {
    const allowed = feature.levels.filter((_, place) => boxes[place].checked);
    if (!allowed.length) wish(feature, { allowed: null, locked: true });
    else wish(feature, { allowed: allowed.length < boxes.length ? allowed : null });
  }

  return {
    parts: boxes.map((box, place) => element("label", {}, box, feature.text(feature.levels[place]))),
    show: () => boxes.forEach((box, place) => {
      const level = feature.levels[place];
      box.disabled = level === feature.get(state.row); // staying is always allowed
      box.checked = box.disabled || (wishOf(feature).allowed?.includes(level) ?? true);
    }),
  };
}
