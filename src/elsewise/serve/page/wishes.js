// What the person rules out: the buttons Lock, Hard and Limit on a feature's line, and the list of what is set.

import { call, UNUSABLE } from "./api.js";
import { button, element, fill, the } from "./dom.js";
import { inUnit, keypad } from "./inputs.js";
import { say } from "./language.js";
import { change, faultAt, isLimited, listen, question, setFault, state, wishOf, withFault, withWish } from "./state.js";
import { complaint, meaning, typedBox } from "./typing.js";

let takesWeights, asking = Promise.resolve();

// Only the server knows whether a wish fits its constraints, so one counts once it is not refused. They go in turn.
// `patch` may be a function of the feature's wishes at that time.
export function wish(feature, patch, part = "wish") {
  const { row } = state;
  asking = asking.then(async () => {
    if (row !== state.row) return;
    const given = patch instanceof Function ? patch(wishOf(feature)) : patch;
    const error = await call("what-if", question(null, withWish(feature, given))).then(() => null, (failure) => failure);
    if (row !== state.row || state.entering) return;
    if (error?.status === UNUSABLE) {
      const message = say("This does not count, because it conflicts with the limits that this service sets.");
      return setFault(feature, part, { message: [message, feature.notes].join(" ").trim() });
    }
    const mended = given.locked ? [part, "value"] : [part];
    change({
      wishes: withWish(feature, given),
      plan: given.locked ? { ...state.plan, ...feature.cells(feature.get(row)) } : state.plan,
      faults: mended.reduce((faults, each) => withFault(feature, each, null, faults), state.faults),
    });
  });
}

function rangeLimits(feature) {
  const ends = [["low", say("At least")], ["high", say("At most")]].map(([end, words]) => {
    const read = (text) => {
      const meant = text ? meaning(feature, text) : { value: null }, { low, high } = { ...wishOf(feature), [end]: meant.value };
      return low != null && high != null && low > high ? { message: say("This does not count, because the lower limit is above the upper one.") } : meant;
    };
    const box = typedBox(feature, end, { inputmode: keypad(feature), "aria-label": `${words}: ${feature.label}` }, {
      read, current: () => wishOf(feature)[end] ?? null, write: (value) => (value === null ? "" : feature.figure(value)),
      accept(value) {
        setFault(feature, end, { quiet: true }); // the text stays while the server is asked
        wish(feature, { [end]: value }, end);
      },
    });
    return { ...box, label: element("label", {}, words, inUnit(feature, box.input)) };
  });
  return { parts: [...ends.map(({ label }) => label), ...ends.map(({ line }) => line)], show: () => ends.forEach(({ show }) => show()) };
}

function levelLimits(feature) {
  const boxes = feature.levels.map(() => element("input", { type: "checkbox", onchange: choose }));
  let shown = [];

  function choose() {
    const allowed = feature.levels.filter((_, place) => boxes[place].checked);
    wish(feature, allowed.length ? { allowed: allowed.length < boxes.length ? allowed : null } : { allowed: null, locked: true });
  }

  function show() {
    const now = [state.wishes.get(feature), faultAt(feature, "wish")];
    if (shown.length && now.every((part, place) => part === shown[place])) return; // a tick may be waiting for the server
    shown = now;
    boxes.forEach((box, place) => {
      box.disabled = feature.levels[place] === feature.get(state.row); // staying is always allowed
      box.checked = box.disabled || (wishOf(feature).allowed?.includes(feature.levels[place]) ?? true);
    });
  }

  return { parts: boxes.map((box, place) => element("label", {}, box, feature.text(feature.levels[place]))), show };
}

export function wishButtons(feature) {
  const named = (text, title, onclick) => button(text, onclick, { title, "aria-label": `${text}: ${feature.label}` });
  const lock = named(say("Lock"), say("The person cannot change this"), () => wish(feature, ({ locked }) => ({ locked: !locked })));
  const hard = named(say("Hard"), say("The person would rather change something else"), () => wish(feature, (wished) => ({ hard: !wished.hard })));
  const limits = element("div", { class: "limits", role: "group", "aria-label": say("Limits on {name}", { name: feature.label }), hidden: true });
  const limit = named(say("Limit"), say("The person can only go so far"), () => {
    limits.hidden = !limits.hidden;
    show();
  });
  const refusal = complaint(feature, "wish", lock);
  let inputs = null;

  function show() {
    const wished = wishOf(feature);
    lock.setAttribute("aria-pressed", Boolean(wished.locked));
    hard.setAttribute("aria-pressed", Boolean(wished.hard));
    limit.setAttribute("aria-expanded", !limits.hidden);
    limit.classList.toggle("on", isLimited(wished));
    if (!limits.hidden && !inputs) {
      inputs = feature.kind === "number" ? rangeLimits(feature) : levelLimits(feature);
      limits.append(...inputs.parts);
    }
    inputs?.show();
    refusal.show();
  }

  return { buttons: element("span", { class: "toggles" }, lock, takesWeights && hard, !feature.isGroup && limit), below: [limits, refusal.line], show };
}

function chips([feature, wished]) {
  const { locked, hard, low, high, allowed } = wished;
  const chip = (words, patch) => element("li", {},
    button([`${feature.label}: ${words}`, element("span", { "aria-hidden": "true" }, "\u00a0×")], () => wish(feature, patch),
      { class: "chip on", "aria-label": `${say("Remove")} ${feature.label}: ${words}`, "data-key": feature.name + Object.keys(patch) }));
  if (locked) return chip(say("locked"), { locked: false });
  const limits = allowed ? say("{some} of {all} choices", { some: allowed.length, all: feature.levels.length })
    : [low != null && say("at least {value}", { value: feature.text(low) }), high != null && say("at most {value}", { value: feature.text(high) })]
      .filter(Boolean).join(", ");
  return [hard && chip(say("hard"), { hard: false }), isLimited(wished) && chip(limits, { low: null, high: null, allowed: null })];
}

export function startWishes(schema) {
  takesWeights = schema.takes_weights;
  listen((isNew) => isNew("wishes") && fill(the("wishes"), [...state.wishes].flatMap(chips), the("advice-title")));
}
