// All that the page knows of one case. Its parts are replaced, never changed, so identity shows what is new.

import { changed, featureOf } from "./features.js";

const HARD = 5; // a hard feature counts as this many times its usual cost

export const state = {
  name: null, // { title, id }, where a case that was typed in has no id
  row: null, // the person as they are
  plan: null, // the same row with the changes that are being tried
  wishes: new Map(), // by feature: { locked, hard, low, high, allowed }
  entering: null, // while a case is typed in: { isNew, earlier }, the state to return to
  compared: [], // { name, row }
  history: [],
};

const listeners = [];
let lastAction = null;

export const listen = (listener) => listeners.push(listener);

export function set(patch) {
  const earlier = { ...state };
  Object.assign(state, patch);
  for (const listener of listeners) listener((...parts) => parts.some((part) => state[part] !== earlier[part]));
}

export function open(name, row, patch = {}) {
  lastAction = null;
  set({ name, row, plan: row, wishes: new Map(), entering: null, compared: [], history: [], ...patch });
}

// A change that can be undone. A run of the same `action`, such as one slider's moves, is undone as one.
export function change(patch, action = null) {
  const repeats = action !== null && action === lastAction;
  lastAction = action;
  set({ ...patch, history: repeats ? state.history : [...state.history, { plan: state.plan, wishes: state.wishes }] });
}

export function undo() {
  lastAction = null;
  if (state.history.length) set({ ...state.history.at(-1), history: state.history.slice(0, -1) });
}

export const isEdited = () => changed(state.row, state.plan).length > 0;

export const wishOf = (feature) => state.wishes.get(feature) ?? {};

export const withWish = (feature, patch, wishes = state.wishes) =>
  new Map(wishes).set(feature, { ...wishes.get(feature), ...patch });

export function wish(feature, patch) {
  const plan = patch.locked ? { ...state.plan, ...feature.cells(feature.get(state.row)) } : state.plan;
  change({ wishes: withWish(feature, patch), plan });
}

export const isLimited = ({ low, high, allowed }) => low != null || high != null || allowed != null;

// The wishes in the form of a constraints file.
export function constraints() {
  const stated = (read) =>
    [...state.wishes].filter(([, wished]) => !wished.locked).map(([feature, wished]) => [feature.name, read(wished, feature)])
      .filter(([, value]) => value);
  return {
    immutable: [...state.wishes].filter(([, wished]) => wished.locked).map(([feature]) => feature.name),
    ranges: Object.fromEntries(stated(({ low = null, high = null }) => (low ?? high) !== null && [low, high])),
    allowed: Object.fromEntries(stated(({ allowed }) => allowed)),
    weights: Object.fromEntries(stated(({ hard }, feature) => hard && HARD * (feature.constraints.weights || 1))),
  };
}

export const featuresIn = (answer) => [...new Set(answer.changes.map((line) => featureOf.get(line.feature)))];
