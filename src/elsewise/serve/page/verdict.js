// The decision today and under the plan, how far it is from the target, and what is wrong with the plan.

import { call, repeated, UNUSABLE } from "./api.js";
import { element, enable, fill, mark, stretch, the } from "./dom.js";
import { changed, clocksOf, featureOf, features } from "./features.js";
import { showParts } from "./findings.js";
import { listed, say } from "./language.js";
import { faultsInWords, showComputed } from "./list.js";
import { allowPrinting } from "./sheet.js";
import { adopt, isEdited, listen, question, set, setFault, state, undo, valueFaults } from "./state.js";

const MOST_OF_SCREEN = 0.36; // a taller bar scrolls away, or large text would leave no room for the rest
let today = null;

// A plan that `breaks` a limit is never shown as a success.
export function badge({ meets_target, outcome }, breaks = false) {
  if (meets_target && breaks) return element("strong", { class: "warned" }, say("{outcome}, but ruled out", { outcome }));
  return mark(meets_target, outcome, element("span", { class: "unseen" }, `, ${meets_target ? say("which meets the target") : say("which misses the target")}`));
}

// Marks the field that the server could not read, or else says why the values have no decision.
export function unusable({ column, detail }) {
  const feature = featureOf.get(column), blank = features.filter((each) => each.get(state.plan) === null);
  if (feature?.kind === "fixed") return setFault(feature, "value", { message: say("This cannot be read. If it is a date, write it like 2024-03-31.") });
  const cure = blank.length ? say("It may need a value for: {names}.", { names: listed(blank.map(({ label }) => label)) }) : detail;
  return `${say("No decision can be made on these values.")} ${cure}`;
}

const decision = repeated(() => call("what-if", question(state.plan)), (reply, error, current) => {
  if (error?.status === UNUSABLE) return current && withhold(unusable(error) ?? faultsInWords());
  if (error) return withhold(say("There is no decision until the service answers."));
  const { before, after } = reply, plan = { ...state.plan, ...clocksOf(reply.row) }, breaks = reply.broken.length > 0;
  if (current && changed(state.plan, plan).length) return set({ plan });
  today = before;
  the("verdict").classList.toggle("stale", !current);
  the("goal").textContent = say("Target: {goal}", { goal: reply.goal });
  fill(the("today"), [element("small", {}, say("Today")), badge(before)]);
  fill(the("planned"), after && [element("small", {}, say("With the changes")), badge(after, breaks)]);
  fill(the("distance"), (after ?? before).distance, the("name"));
  fill(the("objections"), [...reply.broken, ...reply.unlikely].map((text) => element("p", {}, text)));
  drawGauge(before, after, reply.scale);
  showParts(before, after);
  showComputed(reply.row);
  if (!current) return;
  allowPrinting(!after ? say("Try an option or change a detail first.")
    : before.meets_target ? say("This case meets the target as it is, so it needs no plan.")
    : !after.meets_target ? say("This plan does not meet the target yet.")
    : breaks ? say("This plan breaks a limit. Mend that first.") : null);
});

function withhold(why) {
  the("verdict").classList.remove("stale");
  for (const id of ["planned", "gauge", "objections"]) fill(the(id), []);
  fill(the("distance"), why, the("name"));
  showParts(today, null);
}

function drawGauge(before, after, scale) {
  if (!scale) return fill(the("gauge"), []);
  const share = (value) => (value - scale[0]) / (scale[1] - scale[0]);
  const { low, high } = after ?? before, zone = stretch("zone", share(low ?? -Infinity), share(high ?? Infinity));
  zone.append(element("small", {}, say("target")));
  fill(the("gauge"), [zone, stretch("dot was", share(before.value)), after && stretch("dot", share(after.value))]);
}

// The bar stays in view, and must not cover the control that has the focus.
function fitBar() {
  const height = the("bar").offsetHeight, stays = height <= MOST_OF_SCREEN * innerHeight;
  the("bar").classList.toggle("sticky", stays);
  document.documentElement.style.setProperty("--bar", `${stays ? height : 0}px`);
}

export function startVerdict() {
  the("undo").onclick = undo;
  the("reset").onclick = () => (isEdited() || state.faults.size) && adopt(state.row);
  new ResizeObserver(fitBar).observe(the("bar"));
  addEventListener("resize", fitBar);

  listen((isNew) => {
    if (!isNew("row", "plan", "wishes", "entering", "faults")) return;
    if (isNew("row", "entering")) {
      decision.forget();
      today = null;
      for (const id of ["today", "goal"]) fill(the(id), []);
      withhold("");
    }
    if (!state.row || state.entering) return;
    enable(the("undo"), state.history.length + state.faults.size > 0);
    enable(the("reset"), isEdited() || state.faults.size > 0);
    allowPrinting(say("There is no decision on this plan yet."));
    the("verdict").classList.add("stale");
    if (!valueFaults().length) return decision.send();
    decision.forget();
    if (faultsInWords()) withhold(faultsInWords());
  });
}
