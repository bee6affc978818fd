// Talks to the server. Addresses are relative, so the page works under any prefix.

import { element, fill, the } from "./dom.js";

const MOST_IN_FLIGHT = 2; // of one kind; the edits made meanwhile share one later request
const problems = new Map();
let token = null;

export const useToken = (given) => (token = given);

export async function call(route, body) {
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const request = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) };
  const reply = await fetch(`api/${route}`, request).catch(() => {
    throw new Error("The server cannot be reached. Check that it is running, then try again.");
  });
  if (reply.ok) return reply.json();
  const refusal = await reply.json().catch(() => ({ detail: `The server answered with status ${reply.status}.` }));
  throw Object.assign(new Error(refusal.detail), { status: reply.status });
}

// Shows what went wrong with one task, or with no message, that it has come right.
export function report(task, message) {
  if (message) problems.set(task, message);
  else problems.delete(task);
  fill(the("problems"), [...new Set(problems.values())].map((text) => element("p", { class: "notice" }, text)));
}

// A request that is sent again after each edit. `show(reply, error, current)` never gets a reply that is older than one
// it has had, nor one to a request from before `forget()`. `current` says that no newer request is on its way.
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
    if (fresh) show(reply, error, current);
  }

  function forget() {
    shown = sent;
    due = false;
  }

  return { send, forget };
}
