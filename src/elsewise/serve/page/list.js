// The list of features. It holds those that a reason, an option, an edit or a wish brings into play, and folds the rest away.

import { call, repeated } from "./api.js";
import { control } from "./control.js";
import { element, the } from "./dom.js";
import { changed, featureOf, features } from "./features.js";
import { say } from "./language.js";
import { listen, question, state, valueFaults } from "./state.js";

const FEW = 5; // features; no more are unfolded unasked, and a table with no more has nothing to fold
const LONG_LIST = 12; // features; a longer one can be searched
const MOST_NAMED = 3; // faults, in one sentence
const controls = new Map();
let schema, inPlay = new Set(), listed = [], unfolded = false, computedRow = null;

const turns = repeated(async () => {
  const names = listed.filter((feature) => feature.movable).map((feature) => feature.name), asked = question(state.plan), found = [];
  while (names.length) found.push(...(await call("turning-points", { ...asked, features: names.splice(0, schema.limits.features) })).features);
  return found;
}, (found, error, current) => {
  the("features").classList.toggle("stale", Boolean(error) || !current);
  for (const turn of found ?? []) controls.get(featureOf.get(turn.name))?.showTurn(turn);
});

const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

// A line that is shown keeps its place, unless the list is laid out `afresh`.
function layOut(afresh = false) {
  const query = plain(the("filter").value.trim()), isWhole = unfolded || Boolean(state.entering) || features.length <= FEW;
  const faulty = new Set([...state.faults.values()].map(({ feature }) => feature));
  const all = state.entering ? features.filter((feature) => !feature.constraints.derived) : features.toSorted((a, b) => b.movable - a.movable);
  const belongs = (feature) => faulty.has(feature) || (query ? plain(`${feature.label} ${feature.name}`).includes(query) : isWhole || inPlay.has(feature));
  listed = [...new Set([...(afresh ? [] : listed), ...(state.entering ? [] : inPlay), ...all])].filter(belongs);
  for (const feature of listed) if (!controls.has(feature)) controls.set(feature, control(feature));
  // Moving an element would take the focus from it, so only those that come or go are touched.
  const roots = listed.map((feature) => controls.get(feature).root), list = the("features");
  for (const root of [...list.children]) if (!roots.includes(root)) root.remove();
  roots.forEach((root, place) => list.children[place] === root || list.insertBefore(root, list.children[place] ?? null));
  for (const feature of listed) controls.get(feature).show?.();
  if (computedRow) showComputed(computedRow);
  the("more").hidden = Boolean(query || state.entering) || (!unfolded && listed.length === all.length);
  the("more").textContent = unfolded ? say("Show only what matters") : say("Show all details");
  the("more").setAttribute("aria-expanded", unfolded);
  the("listed").textContent = listed.length < all.length ? say("Showing {some} of {all}.", { some: listed.length, all: all.length }) : "";
  list.classList.add("stale"); // old turning points would mislead
  if (state.entering || valueFaults().length) turns.forget();
  else turns.send();
}

// `some` come in order of importance. With none, any that can change will do.
export function bringIntoPlay(some) {
  const movable = [...new Set(some.length || inPlay.size ? some : features)].filter((feature) => feature.movable);
  for (const feature of movable.slice(0, FEW)) inPlay.add(feature);
  layOut();
}

export function showComputed(row) {
  computedRow = row;
  for (const feature of listed) controls.get(feature).showComputed?.(row);
}

export function goTo(feature) {
  inPlay.add(feature);
  if (!listed.includes(feature)) {
    the("filter").value = "";
    layOut(true);
  }
  controls.get(feature).focus();
  controls.get(feature).root.scrollIntoView({ block: "nearest" });
}

export function linkTo(feature, text = feature.label) {
  const follow = (event) => {
    event.preventDefault();
    goTo(feature);
  };
  return element("a", { href: "#features-title", onclick: follow, "data-key": feature.name }, text);
}

// Null while every value is sound, or may still become so.
export function faultsInWords() {
  const faulty = valueFaults().filter(({ quiet }) => !quiet), rest = faulty.length - MOST_NAMED;
  if (!faulty.length) return null;
  return [say("No decision until you check:"), ...faulty.slice(0, MOST_NAMED).flatMap(({ feature }, place) => [place ? ", " : " ", linkTo(feature)]),
    rest > 0 && ` ${say("and {count} more", { count: rest })}`];
}

export function startList(described) {
  schema = described;
  the("filtering").hidden = features.length <= LONG_LIST;
  the("filter").oninput = () => layOut(true);
  the("more").onclick = () => {
    const earlier = listed;
    unfolded = !unfolded;
    layOut(!unfolded);
    if (unfolded) controls.get(listed.find((feature) => !earlier.includes(feature))).focus();
    else the("more").scrollIntoView({ block: "nearest" });
  };
  listen((isNew) => {
    if (isNew("row", "entering")) {
      turns.forget();
      controls.clear();
      [inPlay, listed, unfolded, computedRow, the("filter").value] = [new Set(), [], false, null, ""];
    }
    if (!state.row || !isNew("row", "plan", "wishes", "entering", "faults")) return;
    for (const feature of [...changed(state.row, state.plan), ...state.wishes.keys()]) inPlay.add(feature);
    layOut();
  });
}
