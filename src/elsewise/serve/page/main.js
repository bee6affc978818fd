// Starts the page, once the server has described its columns.

import { call, repeated } from "./api.js";
import { startCases } from "./cases.js";
import { startComparison } from "./comparison.js";
import { learnFeatures } from "./features.js";
import { startList } from "./list.js";
import { startOptions } from "./options.js";
import { startSheet } from "./sheet.js";
import { startVerdict } from "./verdict.js";
import { startWishes } from "./wishes.js";

repeated(() => call("schema"), (schema) => {
  if (!schema) return;
  learnFeatures(schema);
  for (const start of [startVerdict, startSheet, startList, startWishes, startOptions, startComparison, startCases]) start(schema);
}).send();
