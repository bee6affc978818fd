// What a person means by a typed text, and the message at the field where that cannot be told.

import { button, element, fill } from "./dom.js";
import { readings, say, tidy } from "./language.js";
import { faultAt, set, setFault, state, withFault } from "./state.js";

const FAR = 0.5; // of the data's range beyond its end, or of its least value below that
const PAUSE = 1200; // milliseconds; until then a faulty text may be on its way to a sound one
let count = 0;

// Gives { value }, or a fault: its `message`, and the `offers` of [words, value] that would settle it.
export function meaning(feature, text) {
  const { before, after, singular, factor, decimals } = feature.unit;
  const [code] = [...feature.names].find(([, name]) => name.toLowerCase() === text.toLowerCase()) ?? [];
  if (code !== undefined) return { value: code };
  const bare = [before, after, singular].reduce((rest, words) => rest.replace(words.trim().toLowerCase(), ""), text.toLowerCase());
  const found = readings(bare), values = found.map((number) => tidy(number / factor));
  const fit = values.filter((value) => !feature.whole || Number.isInteger(value));
  if (!values.length) return { message: say("“{text}” is not a number. Write it like {example}.", { text, example: feature.figure(feature.typical ?? feature.high, true) }) };
  // A point before three digits is a slip for a separator of thousands, unless the column has such decimals.
  const isFine = feature.step * factor < 0.01 || decimals >= 3;
  if (found.length > 1 && Math.abs(found[0]) < Math.abs(found[1]) && !isFine) {
    return { message: say("“{text}” can be read in two ways.", { text }), offers: fit.map((value) => [say("Use {value}", { value: feature.text(value) }), value]) };
  }
  return fit.includes(values[0]) ? { value: values[0] } : { message: say("“{text}” is not a whole number.", { text }) };
}

export function unlessFar(feature, { value, ...fault }) {
  const { low, high } = feature, reach = FAR * (high - low);
  const isFar = value > high + reach || value < low - reach || (low >= 0 && value < FAR * low);
  if (!isFar || feature.levels.includes(value)) return { value, ...fault };
  const parts = { value: feature.text(value), low: feature.text(low), high: feature.text(high) };
  return {
    message: say("{value} is far outside the usual values, which are from {low} to {high}.", parts),
    offers: [[say("Use {value} anyway", parts), value]],
  };
}

// No value is ever assumed. A blank is offered where the data or this case has one, or nothing else can be offered.
export function missing(feature) {
  const mayBeBlank = feature.has_blanks || feature.kind === "fixed" || feature.choices?.length === 0 || feature.get(state.row) === null;
  const message = feature.choices ? say("Choose one.") : say("Give a value.");
  return { message, offers: mayBeBlank ? [[say("Leave it blank"), null]] : [], missing: true };
}

// The line that gives the fault of one `part` of a feature's controls, and marks `control` with it.
export function complaint(feature, part, control, accept) {
  const line = element("p", { class: "complaint", id: `complaint-${count++}` });
  control.setAttribute("aria-describedby", `${line.id} ${control.getAttribute("aria-describedby") ?? ""}`.trim());

  function show() {
    const fault = faultAt(feature, part), shown = fault && !fault.quiet;
    line.setAttribute("aria-live", fault?.missing ? "off" : "polite"); // a whole form's worth may come at once
    if (control.matches("input, select")) control.setAttribute("aria-invalid", Boolean(shown));
    const offer = ([words, value]) => button(words, () => accept(value), { class: "chip", "aria-label": `${words}: ${feature.label}`, "data-key": words });
    fill(line, shown && [element("span", {}, fault.message), ...(fault.offers ?? []).map(offer)], control);
  }

  return { line, show };
}

// A box that keeps whatever is typed until it is sound. `current` gives its value, `write` the text of one, and `read`
// the meaning of a text. A `live` box counts at each key, and any other once it is left. When a text turns out faulty,
// `restored` gives the state in which the keys that led to it have not counted.
export function typedBox(feature, part, attributes, { current, write, read, accept, live, restored }) {
  const input = element("input", { autocomplete: "off", spellcheck: "false", maxlength: 200, ...attributes });
  const fault = complaint(feature, part, input, accept);
  let held = NaN, settled, timer; // the value that the text stands for, and the one from before the typing began

  function judge(quiet) {
    clearTimeout(timer);
    if (!input.isConnected) return;
    const meant = read(input.value.trim());
    held = quiet && !meant.message ? meant.value : NaN;
    if (!meant.message) return accept(meant.value);
    set({ faults: withFault(feature, part, { ...meant, quiet }), ...restored?.(settled) });
    if (quiet) timer = setTimeout(() => faultAt(feature, part)?.quiet && judge(false), PAUSE);
  }

  if (live) input.oninput = () => judge(true);
  input.onchange = () => judge(false);
  input.addEventListener("keydown", ({ key }) => key === "Escape" && faultAt(feature, part) && setFault(feature, part, null));

  function show() {
    fault.show();
    if (faultAt(feature, part)) held = NaN;
    else if (held !== current()) input.value = write((settled = held = current()));
  }

  return { input, line: fault.line, show };
}
