// The plan that is being tried, and the table that sets options and plans side by side.

import { call, repeated } from "./api.js";
import { button, element, fill, the } from "./dom.js";
import { changed, features } from "./features.js";
import { goTo } from "./list.js";
import { change, listen, set, state } from "./state.js";
import { badge } from "./verdict.js";

const MOST_COMPARED = 4;
let plansKept = 0;

const kept = (row) => state.compared.find((entry) => !changed(entry.row, row).length);
const drop = (entry) => set({ compared: state.compared.filter((other) => other !== entry) });

// `name` may be null, for a plan that was made by hand.
export function compareButton(name, row) {
  const add = () => set({ compared: [...state.compared, { name: name ?? `Plan ${++plansKept}`, row }].slice(-MOST_COMPARED) });
  return button("Compare", () => (kept(row) ? drop(kept(row)) : add()), {
    "aria-pressed": String(Boolean(kept(row))), "aria-label": `Compare: ${name ?? "your plan"}`, "data-key": `compare ${name}`,
  });
}

function plan() {
  const line = (feature) => element("li", {},
    button(feature.label, () => goTo(feature), { class: "quiet", "aria-label": `Adjust ${feature.label}`, "data-key": feature.name }),
    ` ${feature.text(feature.get(state.row))} → `, element("b", {}, feature.text(feature.get(state.plan))));
  const lines = changed(state.row, state.plan).filter((feature) => !feature.constraints.derived).map(line);
  return lines.length > 0 && element("article", { class: "card plan", "aria-label": "Your plan" },
    element("div", { class: "head" }, element("h4", {}, "Your plan"), compareButton(null, state.plan)), element("ul", {}, lines));
}

const judged = repeated(
  () => Promise.all(state.compared.map(async (entry) => ({ entry, ...(await call("what-if", { row: state.row, edited: entry.row })) }))),
  (columns, error) => fill(the("comparison"), error ? element("p", { class: "notice" }, error.message) : table(columns), the("advice-title")),
);

function table(columns) {
  if (!columns.length) return [];
  const line = (title, today, cell) =>
    element("tr", {}, element("th", { scope: "row" }, title), element("td", {}, today), columns.map((column) => element("td", {}, cell(column))));
  const differing = features.filter((feature) => columns.some(({ row }) => feature.get(row) !== feature.get(state.row)));
  const value = (feature) => ({ row }) =>
    feature.get(row) === feature.get(state.row) ? element("span", { class: "hint" }, "same") : element("b", {}, feature.text(feature.get(row)));
  const actions = ({ entry }) => [
    button("Try it", () => change({ plan: entry.row }), { class: "quiet", "aria-label": `Try it: ${entry.name}, as compared` }), " ",
    button("Remove", () => drop(entry), { class: "quiet", "aria-label": `Remove ${entry.name}` }),
  ];
  const standing = (judgement) => [badge(judgement), judgement.value_text && element("small", {}, judgement.value_text)];
  return element("div", { class: "card scroller", role: "region", "aria-label": "Side by side", tabindex: 0 }, element("table", {},
    element("caption", {}, "Side by side"),
    element("thead", {}, element("tr", {}, element("td"), ["Today", ...columns.map(({ entry }) => entry.name)].map((name) => element("th", { scope: "col" }, name)))),
    element("tbody", {},
      differing.map((feature) => line(feature.label, feature.text(feature.get(state.row)), value(feature))),
      line("Decision", standing(columns[0].before), ({ after, broken }) => [...standing(after), broken.length > 0 && element("small", {}, "breaks a limit")]),
      line(element("span", { class: "unseen" }, "Actions"), null, actions))));
}

export function startComparison() {
  listen((isNew) => {
    if (isNew("row")) plansKept = 0;
    if (!state.row) return;
    if (isNew("row", "plan", "compared")) fill(the("plan"), plan(), the("advice-title"));
    if (isNew("row")) fill(the("comparison"), []);
    if (isNew("compared")) {
      judged.forget();
      judged.send();
    }
  });
}
