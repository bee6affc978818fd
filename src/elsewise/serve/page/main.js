// Starts the page, once the server has accepted the token or needs none.

import { call, report, useToken } from "./api.js";
import { startCases } from "./cases.js";
import { startComparison } from "./comparison.js";
import { the } from "./dom.js";
import { learnFeatures } from "./features.js";
import { startList } from "./list.js";
import { startOptions } from "./options.js";
import { startVerdict } from "./verdict.js";

let started = false;

async function start() {
  try {
    const schema = await call("schema");
    if (started) return;
    started = the("sign-in").hidden = true;
    report("start", null);
    learnFeatures(schema);
    startVerdict();
    startList(schema);
    startOptions();
    startComparison();
    await startCases(schema);
  } catch (error) {
    if (error.status !== 401) return report("start", error.message);
    if (!the("sign-in").hidden) report("start", "That token was not accepted.");
    the("sign-in").hidden = false;
    the("token").select();
  }
}

the("sign-in").onsubmit = (event) => {
  event.preventDefault();
  useToken(the("token").value.trim().replace(/[^!-~]/g, encodeURIComponent)); // a header cannot hold other characters
  start();
};
start();
