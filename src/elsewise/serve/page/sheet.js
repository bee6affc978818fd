// The plan as a letter, shown as it will be printed.

import { call, repeated, report, UNUSABLE } from "./api.js";
import { enable, the } from "./dom.js";
import { say } from "./language.js";
import { question, state } from "./state.js";

let obstacle = null, lasting = null;

const letter = repeated(() => call("letter", question(state.plan)), (reply, error) => {
  if (error) return report("print", error.status === UNUSABLE && say("This plan cannot be printed, because it does not pass every check. Adjust it, or try an option."));
  // In a shadow root it keeps its own style. In a frame, the browser's own Print would not lay it out over the sheets.
  const page = new DOMParser().parseFromString(reply.html, "text/html");
  the("sheet").shadowRoot.replaceChildren(...page.head.querySelectorAll("style"), ...page.body.children);
  if (!the("letter").open) the("letter").showModal();
});

// `why` says what keeps the plan from being printed, and is null if nothing does.
export function allowPrinting(why) {
  letter.forget();
  report("print", null);
  enable(the("print"), !(obstacle = lasting ?? why));
}

export function startSheet({ target }) {
  the("sheet").attachShadow({ mode: "open" });
  if (target === null) lasting = say("No plan can be printed, because the service has not been told which decision people want. Ask whoever runs it to name the target.");
  the("print").onclick = () => (obstacle ? report("print", obstacle) : letter.send());
  the("send-to-printer").onclick = () => print();
  the("letter").onclose = () => the("sheet").shadowRoot.replaceChildren();
}
