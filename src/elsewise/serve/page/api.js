// Talks to the server, and says in plain words when that fails. Addresses are relative, so any prefix works.

import { button, element, fill, the } from "./dom.js";
import { say } from "./language.js";

const MOST_IN_FLIGHT = 2; // of one kind; the edits made meanwhile share one later request
const PATIENCE = 60_000; // milliseconds, which is past the server's own time limit
const UNAUTHORISED = 401;
export const UNUSABLE = 422;
const problems = new Map(); // by task: { message, retry }
let token = null, wasAccepted = false, signingIn = null;

function causeOf(status) {
  if (status === 500) return say("The decision could not be worked out, because of a fault in the service. If it lasts, tell whoever runs the service.");
  if (status === 503) return say("The service is too busy to answer. Wait a moment.");
  if (status === 504 || status === 408) return say("The service took too long to answer.");
  if (status === 403) return say("The service does not answer at this address. Ask whoever runs it for the right one.");
  return say("The service cannot be reached. Check your connection. Your work is still here.");
}

// Every request that is refused waits for the same new token, and is then sent again.
function signIn() {
  return (signingIn ??= new Promise((resolve) => {
    the("token-help").textContent = wasAccepted ? say("Your token is no longer accepted. Give a new one, and your work will still be here.")
      : token ? say("That token was not accepted.") : say("Whoever runs this service can give it to you.");
    the("sign-in").onclose = () => {
      token = the("token").value.trim().replace(/[^!-~]/gu, encodeURIComponent); // a header cannot hold other characters
      [the("token").value, wasAccepted, signingIn] = ["", false, null];
      resolve();
    };
    the("sign-in").showModal();
  }));
}

// An error has the reply's `status`, and for input that cannot be used, the `column` at fault if one is.
export async function call(route, body) {
  const sent = token, headers = { "Content-Type": "application/json", ...(sent && { Authorization: `Bearer ${sent}` }) };
  const request = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal: AbortSignal.timeout(PATIENCE) };
  const reply = await fetch(`api/${route}`, request).catch(() => null), content = await reply?.json().catch(() => null);
  if (reply?.status === UNAUTHORISED) {
    if (sent === token) await signIn();
    return call(route, body);
  }
  wasAccepted ||= Boolean(reply?.ok && sent);
  if (reply?.ok && content) return content;
  throw Object.assign(new Error(causeOf(reply?.status)), { ...content, status: reply?.status });
}

function tryAgain() {
  for (const [task, { retry }] of [...problems]) {
    if (!retry) continue;
    report(task, null);
    retry();
  }
}
addEventListener("online", tryAgain);

// Shows what went wrong with one task, or with no message, that it has come right.
export function report(task, message, retry = null) {
  if (!message && !problems.has(task)) return;
  if (message) problems.set(task, { message, retry });
  else problems.delete(task);
  const close = (text) => () => [...problems].forEach(([other, problem]) => problem.message === text && report(other, null));
  const notices = new Map([...problems.values()].map((problem) => [problem.message, problem.retry]));
  fill(the("problems"), [...notices].map(([text, again]) => element("p", { class: "notice" }, element("span", {}, text),
    again ? button(say("Try again"), tryAgain, { "data-key": text }) : button(say("Close"), close(text), { "data-key": text }))), the("name"));
}

// A request that is sent again after each edit. `show(reply, error, current)` never gets a reply that is older than one
// it has had, nor one to a request from before `forget()`. `current` says that no newer request is on its way.
// A failure of the service is reported here, with a way to try again. Input that cannot be used is left to `show`.
export function repeated(request, show) {
  let sent = 0, shown = 0, inFlight = 0, due = false;

  async function send() {
    due = inFlight >= MOST_IN_FLIGHT;
    if (due) return;
    const number = ++sent;
    inFlight++;
    const [reply, error] = await request().then((value) => [value, null], (failure) => [null, failure]);
    inFlight--;
    const fresh = number > shown, current = number === sent && !due;
    shown = Math.max(shown, number);
    if (due) send();
    if (!fresh) return;
    report(send, error?.status !== UNUSABLE && error?.message, send);
    show(reply, error, current);
  }

  function forget() {
    shown = sent;
    due = false;
    report(send, null);
  }

  return { send, forget };
}
