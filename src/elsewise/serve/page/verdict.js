// The decision today and under the plan, how far it is from the target, and what is wrong with the plan.

import { call, repeated, report } from "./api.js";
import { element, enable, fill, stretch, the } from "./dom.js";
import { changed, clocksOf } from "./features.js";
import { showComputed } from "./list.js";
import { change, constraints, isEdited, listen, set, state, undo } from "./state.js";

let obstacle = null; // why the plan cannot be printed

const question = () => ({ row: state.row, edited: isEdited() ? state.plan : null, constraints: constraints() });

export const badge = (standing) =>
  element("strong", { class: standing.meets_target ? "met" : "missed" },
    element("span", { "aria-hidden": "true" }, standing.meets_target ? "✓ " : "✗ "), standing.outcome,
    element("span", { class: "unseen" }, standing.meets_target ? ", which meets the target" : ", which misses the target"));

const decision = repeated(() => call("what-if", question()), (reply, error, current) => {
  report("decision", error?.message);
  the("verdict").setAttribute("aria-busy", !current);
  if (error) return showNothing("The model gave no decision for these values.");
  const { before, after } = reply, plan = { ...state.plan, ...clocksOf(reply.row) };
  if (current && changed(state.plan, plan).length) return set({ plan });
  the("goal").textContent = `Target: ${reply.goal}`;
  fill(the("today"), [element("small", {}, "Today"), badge(before)]);
  fill(the("planned"), after && [element("small", {}, "With the changes"), badge(after)]);
  fill(the("distance"), (after ?? before).distance);
  fill(the("objections"), [...reply.broken, ...reply.unlikely].map((text) => element("li", {}, text)));
  drawGauge(before, after, reply.scale);
  showComputed(reply.row);
  obstacle = !after ? "Try an option or change a detail first."
    : before.meets_target ? "This case meets the target as it is, so it needs no plan."
    : !after.meets_target ? "This plan does not meet the target yet."
    : reply.broken.length ? "This plan breaks a limit. Mend that first." : null;
  enable(the("print"), current && !obstacle);
});

function showNothing(text) {
  for (const id of ["planned", "gauge", "objections"]) fill(the(id), []);
  fill(the("distance"), (obstacle = text));
}

function drawGauge(before, after, scale) {
  if (!scale) return fill(the("gauge"), []);
  const share = (value) => (value - scale[0]) / (scale[1] - scale[0]);
  const { low, high } = after ?? before, zone = stretch("zone", share(low ?? -Infinity), share(high ?? Infinity));
  zone.append(element("small", {}, "target"));
  fill(the("gauge"), [zone, stretch("dot was", share(before.value)), after && stretch("dot", share(after.value))]);
}

async function print() {
  report("print", obstacle);
  if (obstacle) return;
  const { plan, name } = state;
  try {
    const { html } = await call("letter", { ...question(), id: name.id });
    if (plan !== state.plan) return;
    the("sheet").srcdoc = html;
    the("letter").showModal();
  } catch (error) {
    report("print", error.message);
  }
}

export function startVerdict() {
  the("undo").onclick = undo;
  the("reset").onclick = () => isEdited() && change({ plan: state.row });
  the("print").onclick = print;
  the("send-to-printer").onclick = () => the("sheet").contentWindow.print();
  // The bar stays in view, and must not cover the control that has the focus.
  new ResizeObserver(() => {
    const height = the("verdict").offsetHeight + the("entry").offsetHeight;
    document.documentElement.style.setProperty("--bar", `${height}px`);
  }).observe(the("verdict"));

  listen((isNew) => {
    if (!isNew("row", "plan", "wishes", "entering")) return;
    report("print", null);
    if (isNew("row", "entering")) {
      decision.forget();
      report("decision", null);
      for (const id of ["today", "goal"]) fill(the(id), []);
      showNothing("");
    }
    if (!state.row || state.entering) return;
    enable(the("undo"), state.history.length > 0);
    enable(the("reset"), isEdited());
    enable(the("print"), false);
    the("verdict").setAttribute("aria-busy", true);
    decision.send();
  });
}
