// The list of features. A long one starts short, and grows by whatever an option, an edit or a wish brings into play.

import { call, repeated } from "./api.js";
import { control } from "./control.js";
import { the } from "./dom.js";
import { changed, featureOf, features } from "./features.js";
import { constraints, isEdited, listen, state } from "./state.js";

const SHORT_LIST = 24; // features; this many are all shown
const FIRST_OF_MANY = 8; // shown when no option brings any into play
const controls = new Map();
let schema, inPlay = new Set(), listed = [], length = 0, computedRow = null;

const turns = repeated(async () => {
  const names = listed.filter((feature) => feature.movable).map((feature) => feature.name), found = [];
  const question = { row: state.row, edited: isEdited() ? state.plan : null, constraints: constraints() };
  while (names.length) {
    const reply = await call("turning-points", { ...question, features: names.splice(0, schema.limits.features) });
    found.push(...reply.features);
  }
  return found;
}, (found, error, current) => {
  // Old turning points would mislead, so they stay dimmed. The decision's own request reports what went wrong.
  the("features").setAttribute("aria-busy", Boolean(error) || !current);
  for (const turn of found ?? []) controls.get(featureOf.get(turn.name))?.showTurn(turn);
});

function layOut() {
  const query = the("filter").value.trim().toLowerCase();
  const matches = features.filter((feature) => `${feature.label} ${feature.name}`.toLowerCase().includes(query));
  listed = matches.filter((feature, place) => place < (query ? Math.max(length, SHORT_LIST) : length) || inPlay.has(feature));
  for (const feature of listed) if (!controls.has(feature)) controls.set(feature, control(feature, schema.takes_weights));
  // Moving an element would take the focus from it, so only those that come or go are touched.
  const roots = listed.map((feature) => controls.get(feature).root), list = the("features");
  for (const root of [...list.children]) if (!roots.includes(root)) root.remove();
  roots.forEach((root, place) => list.children[place] === root || list.insertBefore(root, list.children[place] ?? null));
  for (const feature of listed) controls.get(feature).show();
  if (computedRow) showComputed(computedRow);
  the("unlisted").hidden = listed.length === features.length;
  the("more").hidden = listed.length === matches.length;
  the("listed").textContent = `Showing ${listed.length} of ${features.length} details.`;
  if (state.entering) return;
  the("features").setAttribute("aria-busy", true);
  turns.send();
}

export function bringIntoPlay(some) {
  for (const feature of some) inPlay.add(feature);
  if (!inPlay.size && !length) {
    length = FIRST_OF_MANY;
    layOut();
  } else if (some.some((feature) => !listed.includes(feature))) layOut();
}

export function showComputed(row) {
  computedRow = row;
  for (const feature of listed) controls.get(feature).showComputed?.(row);
}

export function goTo(feature) {
  the("filter").value = "";
  bringIntoPlay([feature]);
  controls.get(feature).focus?.();
}

export function startList(described) {
  schema = described;
  the("filtering").hidden = features.length <= SHORT_LIST / 2;
  the("filter").oninput = layOut;
  the("more").onclick = () => {
    const earlier = listed;
    length = Math.max(length, the("filter").value.trim() ? SHORT_LIST : 0) + SHORT_LIST;
    layOut();
    controls.get(listed.find((feature) => !earlier.includes(feature)))?.focus?.();
  };
  listen((isNew) => {
    if (isNew("row", "entering")) {
      turns.forget();
      controls.clear();
      [inPlay, listed, computedRow, the("filter").value] = [new Set(), [], null, ""];
      length = features.length <= SHORT_LIST || state.entering ? SHORT_LIST : 0;
    }
    if (!state.row || !isNew("row", "plan", "wishes", "entering")) return;
    for (const feature of [...changed(state.row, state.plan), ...state.wishes.keys()]) inPlay.add(feature);
    layOut();
  });
}
