// The things that a person can change: each column, or a whole group of one-hot columns as one choice.

const DIGITS = 12; // hides the dust that arithmetic leaves in the last bits

export const tidy = (number) => (Number.isInteger(number) ? number : Number(number.toPrecision(DIGITS)));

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
  features.sort((a, b) => b.movable - a.movable);
}

function ofColumn(column) {
  const names = new Map(column.levels.map((level, place) => [level, column.level_names[place]]));
  const { before, after, factor } = column.unit;
  const amount = (value) => {
    const digits = tidy(Math.abs(value) * factor).toLocaleString("en", { maximumSignificantDigits: DIGITS });
    return `${value < 0 ? "−" : ""}${before}${digits}${after}`;
  };
  return {
    ...column,
    movable: column.kind !== "fixed" && !column.constraints.immutable && !column.constraints.derived,
    get: (row) => row[column.name],
    cells: (value) => ({ [column.name]: value }),
    text: (value) => (value === null ? "blank" : (names.get(value) ?? (column.kind === "number" ? amount(value) : String(value)))),
  };
}

// A group's value is the name of the column that is on, or "" if none is.
function ofGroup(group, columns) {
  const members = group.columns.map((name) => columns.get(name));
  const flag = (column, on) => column.levels.find((level) => Boolean(level) === on) ?? Number(on);
  const levels = [...group.columns, ...(group.may_be_empty ? [""] : [])];
  const level_names = [...group.level_names, "none of these"];
  return {
    ...group,
    kind: "category",
    isGroup: true,
    levels,
    level_names,
    movable: !group.constraints.immutable && members.some((column) => !column.constraints.immutable),
    get: (row) => group.columns.find((name) => row[name]) ?? "",
    cells: (value) => Object.fromEntries(members.map((column) => [column.name, flag(column, column.name === value)])),
    text: (value) => level_names[levels.indexOf(value)] ?? "none of these",
  };
}

export const changed = (from, to) => features.filter((feature) => feature.get(from) !== feature.get(to));

// The cells of every clock, as a row has them.
export const clocksOf = (row) => Object.fromEntries(features.filter((feature) => feature.constraints.clocks).map(({ name }) => [name, row[name]]));

// The cells that an edit sets. An edited clock sets the wait, so the others go back until the server says where they stand.
export const edit = (row, feature, value) => ({ ...(feature.constraints.clocks && clocksOf(row)), ...feature.cells(value) });
