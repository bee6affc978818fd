// The things that a person can change: each column, or a whole group of one-hot columns as one choice.

import { digits, say } from "./language.js";

const LONGEST_EXACT = 10, SIGNIFICANT = 5; // as in a letter, a longer number with no stated decimals is rounded

export const features = [];
export const featureOf = new Map(); // by the name of a column, and of a group

export function learnFeatures(schema) {
  const groupOf = new Map(schema.one_hot.flatMap((group) => group.columns.map((name) => [name, group])));
  const columns = new Map(schema.columns.map((column) => [column.name, column]));
  for (const column of schema.columns) {
    const group = groupOf.get(column.name);
    if (!featureOf.has(group?.name)) features.push(group ? ofGroup(group, columns) : ofColumn(column));
    const feature = group ? (featureOf.get(group.name) ?? features.at(-1)) : features.at(-1);
    featureOf.set(column.name, feature).set(feature.name, feature);
  }
}

function ofColumn(column) {
  const pairs = (values, words) => words.map((name, place) => [values[place], name]);
  const names = new Map([...pairs(column.named_values, column.value_names), ...pairs(column.levels, column.level_names)]);
  const { before, after, singular, factor, decimals, grouped } = column.unit;
  const figure = (value, rounded) => digits(value * factor, {
    useGrouping: grouped,
    minimumFractionDigits: decimals ?? 0,
    ...(rounded && decimals !== null && { maximumFractionDigits: decimals, roundingMode: "halfEven" }),
    ...(rounded && decimals === null && String(value).length > LONGEST_EXACT && Math.abs(value) < 10 ** SIGNIFICANT
      && { maximumSignificantDigits: SIGNIFICANT }),
  });
  const amount = (value, rounded) => {
    const size = figure(Math.abs(value), rounded);
    return `${value < 0 ? "-" : ""}${before}${size}${size === "1" ? singular : after}`;
  };
  return {
    ...column,
    names,
    choices: column.kind === "category" || column.is_coded ? [...names.keys()] : null,
    followsTime: Boolean(column.constraints.clocks || column.constraints.windows),
    movable: column.kind !== "fixed" && !column.constraints.immutable && !column.constraints.derived,
    get: (row) => row[column.name],
    cells: (value) => ({ [column.name]: value }),
    figure: (value, rounded) => names.get(value) ?? figure(value, rounded),
    text: (value, rounded = false) =>
      value === null ? column.blank_name : (names.get(value) ?? (column.kind === "number" ? amount(value, rounded) : String(value))),
  };
}

// A group's value is the name of the column that is on, or "" if none is. Like any other, it is undefined until it is entered.
function ofGroup(group, columns) {
  const members = group.columns.map((name) => columns.get(name));
  const flag = (column, on) => column.levels.find((level) => Boolean(level) === on) ?? Number(on);
  const levels = [...group.columns, ...(group.may_be_empty ? [""] : [])];
  return {
    ...group,
    kind: "category",
    isGroup: true,
    levels,
    choices: levels,
    movable: !group.constraints.immutable && members.some((column) => !column.constraints.immutable),
    get: (row) => (group.columns[0] in row ? (group.columns.find((name) => row[name]) ?? "") : undefined),
    cells: (value) => Object.fromEntries(members.map((column) => [column.name, flag(column, column.name === value)])),
    text: (value) => group.level_names[levels.indexOf(value)] ?? say("none of these"),
  };
}

export const changed = (from, to) => features.filter((feature) => feature.get(from) !== feature.get(to));

// `onto`, with the values in which `to` differs from `from`.
export const carried = (from, to, onto) => Object.assign({ ...onto }, ...changed(from, to).map((feature) => feature.cells(feature.get(to))));

// The cells of every clock and window, as a row has them.
export const clocksOf = (row) => Object.fromEntries(features.filter((feature) => feature.followsTime).map(({ name }) => [name, row[name]]));

// The cells that an edit sets. An edited clock sets the wait, so the others go back until the server says where they stand.
export const edit = (row, feature, value) => ({ ...(feature.followsTime && clocksOf(row)), ...feature.cells(value) });
