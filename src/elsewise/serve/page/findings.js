// What lies behind the decision: its reasons, the parts of a policy, and how far the person has come with an earlier plan.

import { card, element, fill, mark, stretch, table, the } from "./dom.js";
import { featureOf } from "./features.js";
import { say } from "./language.js";
import { linkTo } from "./list.js";

const meter = (share) => element("span", { class: "meter", "aria-hidden": "true" }, stretch("filled", 0, share));

export function showReasons(reasons) {
  const changeable = { alone: say("Changing this can be enough."), jointly: say("This can change, but is not enough alone."), no: say("This cannot be changed.") };
  const line = (reason, feature = featureOf.get(reason.feature)) => element("li", {},
    feature ? linkTo(feature, reason.text) : element("b", {}, reason.text), " ", element("span", { class: "hint" }, changeable[reason.changeable]));
  fill(the("reasons"), reasons.length > 0 && card(say("Main reasons"), element("ol", {}, reasons.map((reason) => line(reason)))), the("name"));
}

export function showParts(before, after) {
  if (!before?.parts.length) return fill(the("parts"), []);
  const standings = after ? [before, after] : [before];
  const result = ({ passed }) => mark(passed, passed ? say("passed") : say("failed"));
  const lines = before.parts.map(({ label, rule }, place) =>
    [[label, rule && element("small", { class: "hint" }, rule)], ...standings.map(({ parts }) => result(parts[place]))]);
  fill(the("parts"), card(say("Requirements"), table([say("Today"), say("With the changes")].slice(0, standings.length), lines)));
}

export function showProgress(progress) {
  const line = ({ text, share, reached }) => element("li", {}, element("span", {}, text), meter(share),
    share >= 1 ? mark(true, reached) : element("span", { class: "hint" }, reached));
  fill(the("progress"), progress && card(say("Since the last visit"), element("p", {}, progress.text),
    progress.steps.length > 0 && element("ul", { class: "steps" }, progress.steps.map(line))));
}
