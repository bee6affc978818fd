// The page's sentences, and numbers as its language writes and reads them. The server makes `catalogue.js`.

import { decimal, group, messages } from "./catalogue.js";

const DIGITS = 12; // hides the dust that arithmetic leaves in the last bits
const PLAIN = /^(\d+|\d*\.\d+|\d+\.)(e[+-]\d+)?$/;
const GROUPED = /^[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/;

export const say = (message, parts = {}) => (messages[message] ?? message).replace(/\{(\w+)\}/g, (_, place) => parts[place]);

export const listed = (texts, type = "conjunction") =>
  new Intl.ListFormat(document.documentElement.lang.replace(/^en$/, "en-GB"), { type }).format(texts);

export const tidy = (number) => (Number.isInteger(number) ? number : Number(number.toPrecision(DIGITS)));

const formats = new Map(); // making one costs far more than using it

export function digits(number, options) {
  const key = JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new Intl.NumberFormat("en", { maximumFractionDigits: 20, ...options }));
  return formats.get(key).format(tidy(number)).replace(/[.,]/g, (mark) => (mark === "." ? decimal : group));
}

// The numbers that a text can mean: none, one, or two as for "9.500". Then the language's own reading comes first.
export function readings(text) {
  const [, sign, size] = text.trim().match(/^([-−+]?)\s*(.*)$/s);
  return (decimal === "," ? [",", "."] : [".", ","]).flatMap((point) => {
    const spelt = size.replace(/[.,\s'’]/g, (mark) => (mark === point ? "." : ","));
    return PLAIN.test(spelt) || GROUPED.test(spelt) ? Number(spelt.replaceAll(",", "")) * (sign && sign !== "+" ? -1 : 1) + 0 : [];
  }).filter((number, place, all) => Number.isFinite(number) && all.indexOf(number) === place);
}
