// Opens a case, by its ID or as it is typed in, and asks before any work is lost.

import { call, repeated, report, UNUSABLE } from "./api.js";
import { button, element, fill, the } from "./dom.js";
import { carried, changed, features } from "./features.js";
import { listed, say } from "./language.js";
import { faultsInWords, goTo } from "./list.js";
import { faultAt, isEdited, isLimited, listen, open, set, state, textOf, valueFaults, withFault } from "./state.js";
import { missing } from "./typing.js";
import { unusable } from "./verdict.js";

const MOST_EXAMPLES = 6;
let wanted = "";

const corrected = ({ stored, row }) => (stored ? changed(stored, row).filter((feature) => !feature.constraints.derived) : []);

const isTypedIn = () => isEdited() || valueFaults().some((fault) => !fault.missing);

function holdsWork(held = state) {
  if (held.entering) return isTypedIn() || holdsWork(held.entering.earlier);
  return held.row !== null && (!held.stored || corrected(held).length > 0 || changed(held.row, held.plan).length > 0
    || held.compared.length > 0 || [...held.wishes.values()].some((wished) => wished.locked || wished.hard || isLimited(wished)));
}

function askIf(losesWork, proceed) {
  if (!losesWork) return proceed();
  the("leave").returnValue = "";
  the("leave").onclose = () => the("leave").returnValue && proceed();
  the("leave").showModal();
}

const suggestions = repeated(() => call("find", { id: the("query").value }), (reply) =>
  fill(the("ids"), (reply?.ids ?? []).map((value) => element("option", { value }))));

const examples = repeated(() => call("find", { id: "" }), (reply) => reply?.ids.length && fill(the("examples"), [
  say("Some cases that miss the target:"),
  ...reply.ids.slice(0, MOST_EXAMPLES).map((id) => button(id, () => find(id), { "aria-label": `${say("Open")} ${id}` })),
]));

const lookUp = repeated(() => call("find", { id: wanted }), (reply) => {
  if (!reply) return;
  const near = reply.ids.length ? say("Did you mean {ids}?", { ids: listed(reply.ids.slice(0, MOST_EXAMPLES), "disjunction") }) : "";
  report("case", !reply.row && `${say("No case has the ID “{id}”.", { id: wanted })} ${near}`);
  if (reply.row) askIf(holdsWork(), () => open(reply.row, { name: { title: reply.title, id: reply.id }, stored: reply.row }));
});

function find(id) {
  wanted = id;
  lookUp.forget();
  lookUp.send();
}

// The server fills in the columns that are computed from others, and says if the row can have no decision.
const entry = repeated(() => call("what-if", { row: state.plan, edited: state.plan }), (reply, error) => {
  if (error) return error.status === UNUSABLE && report("case", unusable(error));
  const { isNew, earlier } = state.entering, moved = (row) => carried(earlier.row, row, reply.row);
  if (isNew) return open(reply.row, { name: state.name });
  const compared = earlier.compared.map(({ name, row }) => ({ name, row: moved(row) }));
  open(reply.row, { ...earlier, row: reply.row, plan: moved(earlier.plan), compared, history: [] });
});

function submit() {
  const skipped = features.filter((feature) => feature.get(state.plan) === undefined && !faultAt(feature, "value"));
  set({ faults: skipped.reduce((faults, feature) => withFault(feature, "value", missing(feature), faults), state.faults) });
  const faulty = features.find((feature) => faultAt(feature, "value"));
  if (faulty) goTo(faulty);
  else entry.send();
}

function enter(name, row, isNew) {
  const earlier = state.entering?.earlier ?? { ...state, faults: new Map() };
  open(row, { name, entering: { isNew, earlier } });
}

function showCase() {
  the("query").value = "";
  fill(the("ids"), []);
  the("welcome").hidden = Boolean(state.row);
  the("case").hidden = !state.row;
  the("case").classList.toggle("entering", Boolean(state.entering));
  the("entry").hidden = !state.entering;
  the("name").textContent = state.name?.title;
  const changes = corrected(state).map((feature) => `${feature.label}, ${feature.text(feature.get(state.stored), true)} → ${textOf(feature, state.row)}`);
  fill(the("corrections"), changes.length > 0 && say("Corrected on this page: {changes}.", { changes: changes.join("; ") }));
  scrollTo(0, 0);
  the(state.row ? "name" : "new").focus();
}

export function startCases(schema) {
  // The server works out a computed column afresh, but takes no row without one.
  const computed = Object.fromEntries(features.filter((feature) => feature.constraints.derived).map(({ name, typical }) => [name, typical]));
  the("new").hidden = the("welcome").hidden = false;
  the("finder").hidden = !schema.rows;
  the("query").oninput = suggestions.send;
  the("finder").onsubmit = (event) => {
    event.preventDefault();
    find(the("query").value.trim());
  };
  the("features").onsubmit = (event) => {
    event.preventDefault();
    if (state.entering) submit();
  };
  the("new").onclick = () => askIf(holdsWork(), () => enter({ title: say("New case"), id: null }, { ...computed }, true));
  the("correct").onclick = () => enter(state.name, state.row, false);
  the("cancel").onclick = () => askIf(isTypedIn(), () => set(state.entering.earlier));
  addEventListener("beforeunload", (event) => holdsWork() && event.preventDefault());

  listen((isNew) => {
    if (isNew("plan", "faults")) {
      entry.forget();
      report("case", null);
    }
    if (isNew("row", "entering")) {
      lookUp.forget();
      suggestions.forget();
      showCase();
    }
    if (!state.entering) return;
    fill(the("entry-help"), faultsInWords() || (state.entering.isNew ? say("Enter the person's details as they are today.")
      : say("Correct the person's details as they are today. The stored record stays as it is, and so does your plan.")));
  });

  if (schema.rows) {
    examples.send();
    the("query").focus();
  } else fill(the("examples"), button(say("Type in a case"), the("new").onclick, { class: "primary" }));
}
