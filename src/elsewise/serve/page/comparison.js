// The plan that is being tried, and the table that sets options and plans side by side.

import { call, repeated, UNUSABLE } from "./api.js";
import { button, card, element, fill, list, table, the } from "./dom.js";
import { changed, features } from "./features.js";
import { say } from "./language.js";
import { linkTo } from "./list.js";
import { adopt, listen, nameOf, question, set, state, textOf, valueFaults } from "./state.js";
import { badge } from "./verdict.js";

const MOST_COMPARED = 4;
let isAwaited = false; // someone has pressed Compare, and has yet to see the table

const kept = (row) => state.compared.find((entry) => !changed(entry.row, row).length);
const drop = (entry) => set({ compared: state.compared.filter((other) => other !== entry) });

export function compareButton(label, row) {
  function add() {
    isAwaited = true;
    const name = nameOf(row, "plan", (place) => say("Plan {number}", { number: place + 1 }));
    set({ compared: [...state.compared, { name, row }].slice(-MOST_COMPARED) });
  }
  return button(say("Compare"), () => (kept(row) ? drop(kept(row)) : add()), {
    "aria-pressed": String(Boolean(kept(row))), "aria-label": `${say("Compare")}: ${label}`, "data-key": `compare ${label}`,
  });
}

export const moveOf = (feature, row) => [` ${textOf(feature, state.row)} → `, element("b", {}, textOf(feature, row))];

function plan() {
  const moved = changed(state.row, state.plan).filter((feature) => !feature.constraints.derived), title = say("Your plan");
  return moved.length > 0 && !valueFaults().length && element("article", { class: "card plan", "aria-label": title },
    element("div", { class: "head" }, element("h4", {}, title), compareButton(title, state.plan)),
    list(moved.map((feature) => [linkTo(feature), ...moveOf(feature, state.plan)])));
}

async function judge(entry) {
  const asked = { ...question(), edited: entry.row };
  return { entry, ...(await call("what-if", asked).catch((error) => (error.status === UNUSABLE ? { row: entry.row, broken: [] } : Promise.reject(error)))) };
}

const judged = repeated(() => Promise.all(state.compared.map(judge)), (columns) => {
  fill(the("comparison"), columns?.length > 0 && sideBySide(columns), the("advice-title"));
  if (isAwaited && columns) the("comparison").scrollIntoView({ block: the("comparison").offsetHeight > innerHeight / 2 ? "start" : "nearest" });
  isAwaited = false;
});

function sideBySide(columns) {
  const line = (title, today, cell) => [title, today, ...columns.map(cell)];
  const differing = features.filter((feature) => columns.some(({ row }) => feature.get(row) !== feature.get(state.row)));
  const value = (feature) => ({ row }) =>
    feature.get(row) === feature.get(state.row) ? element("span", { class: "hint" }, say("same")) : element("b", {}, textOf(feature, row));
  const action = (text, entry, onclick) => button(text, onclick, { class: "quiet", "aria-label": `${text}: ${say("{name}, as compared", entry)}`, "data-key": text + entry.name });
  const actions = ({ entry }) => [action(say("Try it"), entry, () => adopt(entry.row)), " ", action(say("Remove"), entry, () => drop(entry))];
  const standing = (judgement, broken = []) => !judgement ? say("No decision")
    : [badge(judgement, broken.length > 0), ...[judgement.value_text, ...broken].filter(Boolean).map((text) => element("small", {}, text))];
  return card(say("Side by side"), table([say("Today"), ...columns.map(({ entry }) => entry.name)], [
    line(say("Decision"), standing(columns.find(({ before }) => before)?.before), ({ after, broken }) => standing(after, broken)),
    ...differing.map((feature) => line(feature.label, textOf(feature, state.row), value(feature))),
    line(element("span", { class: "unseen" }, say("Actions")), null, actions),
  ]));
}

export function startComparison() {
  listen((isNew) => {
    if (isNew("row", "entering")) {
      judged.forget();
      for (const id of ["comparison", "plan"]) fill(the(id), []);
    }
    if (!state.row || state.entering) return;
    if (isNew("row", "entering", "plan", "compared", "faults")) fill(the("plan"), plan(), the("advice-title"));
    if (isNew("row", "entering", "compared", "wishes")) {
      judged.forget();
      judged.send();
    }
  });
}
