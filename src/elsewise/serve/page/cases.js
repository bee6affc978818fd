// Opens a case: by its ID, or as it is typed in.

import { call, repeated, report } from "./api.js";
import { button, element, fill, the } from "./dom.js";
import { listen, open, set, state } from "./state.js";

const MOST_EXAMPLES = 6;
let wanted = "";

const suggestions = repeated(() => call("find", { id: the("query").value }), (reply) =>
  fill(the("ids"), (reply?.ids ?? []).map((value) => element("option", { value }))));

const lookUp = repeated(() => call("find", { id: wanted }), (reply, error) => {
  const near = reply?.ids.length ? ` Did you mean ${reply.ids.slice(0, MOST_EXAMPLES).join(", ")}?` : "";
  report("case", error?.message ?? (reply.row ? null : `No case has the ID “${wanted}”.${near}`));
  if (!reply?.row) return;
  the("query").value = "";
  open({ title: reply.title, id: reply.id }, reply.row);
});

function find(id) {
  wanted = id;
  lookUp.forget();
  lookUp.send();
}

// The server fills in the columns that are computed from others, and says if the model cannot take the row.
const entry = repeated(() => call("what-if", { row: state.plan, edited: state.plan }), (reply, error) => {
  report("case", error?.message);
  if (reply) open(state.name, reply.row, { wishes: state.wishes });
});

function enter(name, row, isNew) {
  const earlier = state.entering?.earlier ?? { ...state };
  open(name, row, { entering: { isNew, earlier }, wishes: isNew ? new Map() : state.wishes });
}

export async function startCases(schema) {
  const typical = Object.fromEntries(schema.columns.map((column) => [column.name, column.typical]));
  the("new").hidden = the("welcome").hidden = false;
  the("finder").hidden = !schema.rows;
  the("query").oninput = suggestions.send;
  the("finder").onsubmit = (event) => {
    event.preventDefault();
    find(the("query").value.trim());
  };
  the("new").onclick = () => enter({ title: "New case", id: null }, { ...typical }, true);
  the("correct").onclick = () => enter(state.name, state.row, false);
  the("entered").onclick = entry.send;
  the("cancel").onclick = () => set(state.entering.earlier);

  listen((isNew) => {
    if (isNew("plan")) entry.forget();
    if (!isNew("row", "entering")) return;
    lookUp.forget();
    report("case", null);
    const entering = Boolean(state.entering);
    the("welcome").hidden = Boolean(state.row);
    the("case").hidden = !state.row;
    the("case").classList.toggle("entering", entering);
    the("entry").hidden = !entering;
    for (const id of ["verdict", "advice", "correct", "legend", "to-options"]) the(id).hidden = entering;
    the("name").textContent = state.name?.title;
    the("entry-help").textContent = state.entering?.isNew
      ? "Enter the person's details as they are today. Each starts at a typical value."
      : "Correct the person's details as they are today. The stored record stays as it is.";
    the(state.row ? "name" : "new").focus();
  });

  const { ids } = schema.rows ? await call("find", { id: "" }) : { ids: [] };
  fill(the("examples"), [
    ids.length > 0 && "Some cases that miss the target:",
    ...ids.slice(0, MOST_EXAMPLES).map((id) => button(id, () => find(id), { "aria-label": `Open ${id}` })),
    !schema.rows && button("Type in a case", the("new").onclick, { class: "primary" }),
  ]);
  if (schema.rows && !state.row) the("query").focus();
}
