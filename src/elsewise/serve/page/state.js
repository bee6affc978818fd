// All that the page knows of one case. Its parts are replaced, never changed, so identity shows what is new.

import { changed } from "./features.js";

const HARD = 5; // a hard feature counts as this many times its usual cost

const fresh = () => ({
  name: null, // { title, id }, where a case that was typed in has no id
  stored: null, // the served row, from which `row` differs once it is corrected
  row: null, // the person as they are
  plan: null, // the same row with the changes that are being tried
  wishes: new Map(), // by feature: { locked, hard, low, high, allowed }
  faults: new Map(), // what has been typed and does not count: { feature, part, message, offers, quiet }
  entering: null, // while a case is typed in: { isNew, earlier }, the state to return to
  compared: [], // { name, row }
  names: new Map(), // of the options and plans, by their changes
  history: [],
});

export const state = fresh();
const listeners = [];
let lastAction = null;

export const listen = (listener) => listeners.push(listener);

export function set(patch) {
  const earlier = { ...state };
  Object.assign(state, patch);
  for (const listener of listeners) listener((...parts) => parts.some((part) => state[part] !== earlier[part]));
}

export function open(row, patch) {
  lastAction = null;
  set({ ...fresh(), row, plan: row, ...patch });
}

// A change that can be undone. A run of the same `action`, such as one slider's moves, is undone as one.
export function change(patch, action = null) {
  const repeats = action !== null && action === lastAction;
  lastAction = action;
  set({ ...patch, history: repeats ? state.history : [...state.history, { plan: state.plan, wishes: state.wishes }] });
}

// A whole plan, in place of whatever has been typed.
export const adopt = (plan, patch = {}) => change({ plan, faults: new Map(), ...patch });

export function undo() {
  lastAction = null;
  if (state.faults.size) set({ faults: new Map() });
  else if (state.history.length) set({ ...state.history.at(-1), history: state.history.slice(0, -1) });
}

export const isEdited = () => changed(state.row, state.plan).length > 0;

// Today's value is rounded as a letter rounds it. Any other keeps the digits on which the decision may turn.
export const isToday = (feature, value) => !state.entering && value === feature.get(state.row);
export const textOf = (feature, row) => feature.text(feature.get(row), isToday(feature, feature.get(row)));

const faultKey = (feature, part) => `${part} ${feature.name}`;
export const faultAt = (feature, part) => state.faults.get(faultKey(feature, part));
export const valueFaults = () => [...state.faults.values()].filter(({ part }) => part === "value");

export function withFault(feature, part, fault, faults = state.faults) {
  const key = faultKey(feature, part);
  if (fault) return new Map(faults).set(key, { ...fault, feature, part });
  return faults.has(key) ? new Map([...faults].filter(([other]) => other !== key)) : faults;
}

export const setFault = (feature, part, fault) => set({ faults: withFault(feature, part, fault) });

export const wishOf = (feature) => state.wishes.get(feature) ?? {};

export const withWish = (feature, patch, wishes = state.wishes) =>
  new Map(wishes).set(feature, { ...wishes.get(feature), ...patch });

export const isLimited = ({ low, high, allowed }) => low != null || high != null || allowed != null;

// A category's weight may be a price for each level, under the level's text as Python spells it.
function harder({ levels, constraints: { weights = 1 } }) {
  if (typeof weights === "number") return HARD * weights;
  const keys = levels.filter((level) => level !== "").map((level) => (level === true ? "True" : level === false ? "False" : level));
  return Object.fromEntries(keys.map((key) => [key, HARD * (weights[key] ?? 1)]));
}

// What every request about the case holds. The wishes take the form of a constraints file.
export function question(edited = null, wishes = state.wishes) {
  const stated = (read) => Object.fromEntries(
    [...wishes].filter(([, wished]) => !wished.locked).map(([feature, wished]) => [feature.name, read(wished, feature)])
      .filter(([, value]) => value));
  const constraints = {
    immutable: [...wishes].filter(([, wished]) => wished.locked).map(([feature]) => feature.name),
    ranges: stated(({ low = null, high = null }) => (low ?? high) !== null && [low, high]),
    allowed: stated(({ allowed }) => allowed),
    weights: stated(({ hard }, feature) => hard && harder(feature)),
  };
  return { id: state.name.id, row: state.row, constraints, ...(edited && changed(state.row, edited).length > 0 && { edited }) };
}

// The same changes keep one name for as long as the case is open. `title` words the next place of its `kind`.
export function nameOf(row, kind, title) {
  const key = JSON.stringify(changed(state.row, row).map((feature) => [feature.name, feature.get(row)]));
  const place = [...state.names.values()].filter((entry) => entry.kind === kind).length;
  if (!state.names.has(key)) state.names.set(key, { kind, name: title(place) });
  return state.names.get(key).name;
}
