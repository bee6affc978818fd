"""Looks by brute force for an answer to each row that the library says has none."""

import math
from collections import Counter

import numpy as np
from checker import (
    DECIMALS,
    LEVELLED,
    LEVELS,
    after_waiting,
    computed,
    differ,
    frame_of,
    inferred_of_column,
    is_number,
    kind,
    listed,
    meets,
    permitted,
    stated_of_column,
    take,
    values_of,
)

MOST_LISTED, SAMPLED = 60_000, 2_000  # candidates of one row; a larger space is sampled
_FEW = 40  # a column with no more distinct values than this may keep to them
_MOST_VALUES = 3_000  # of one column, in an even spread


def check_proofs(case, rows, result):
    """Raises if a row has an answer that its cause rules out. Counts the rows that were "listed" and "sampled".

    For "data_limits" it tries the values within the data's range and precision. For "impossible" it adds values past
    that range, and fractions in every column that can hold them.
    """
    causes, asked = result.status["cause"].to_numpy(object), values_of(rows)
    counts, owners, found = Counter(), [], []
    for row in np.flatnonzero((causes == "impossible") | (causes == "data_limits")):
        old, inferred = take(asked, [row]), causes[row] == "data_limits"
        new, whole = _candidates(case, old, inferred)
        counts.update([causes[row], "listed" if whole else "sampled"])
        new = take(new, permitted(case, old, new, inferred))
        found.append(new)
        owners.append(np.full(len(next(iter(new.values()))), row))
    if found and len(owner := np.concatenate(owners)):
        answers = frame_of({name: np.concatenate([new[name] for new in found]) for name in asked}, rows.dtypes)
        works = meets(case, rows, answers, owner)
        row = owner[works.argmax()]
        assert not works.any(), f"{result.status.iloc[row].tolist()}\n{rows.iloc[[row]]}\n{answers[works].head(1)}"
    return counts


def _candidates(case, old, inferred):
    """Values that hold every permitted combination of the row's options, and whether they do; else a sample."""
    clocks, derived = case.timed, case.field("derived")
    units = [{name: _options(case, name, old[name], inferred)} for name in old if name not in (*clocks, *derived)]
    units += [_waits(case, old, inferred)] if clocks else []
    sizes = [len(next(iter(unit.values()))) for unit in units]
    stay = [np.flatnonzero(~np.any([differ(old[name], unit[name]) for name in unit], axis=0)) for unit in units]
    most = case.stated.get("max_changes", len(units)) + len(case.field("one_hot"))  # two dummies change as one
    picks = _every_pick(sizes, stay, most)
    if not (whole := picks is not None):
        rng = np.random.default_rng(0)
        picks = rng.integers(sizes, size=(SAMPLED, len(sizes)))
        kept = rng.random(picks.shape).argsort(axis=1) >= rng.integers(1, min(most, len(units)) + 1, (SAMPLED, 1))
        for position, own in enumerate(stay):
            picks[:, position] = (
                np.where(kept[:, position], own[0], picks[:, position]) if len(own) else picks[:, position]
            )
    new = {name: unit[name][pick] for unit, pick in zip(units, picks.T, strict=True) for name in unit}
    for name, formula in derived.items():
        due = computed(formula, old, new)
        new[name] = np.where(np.isnan(due + old[name]), old[name], due)
    return new, whole


def _every_pick(sizes, stay, most):
    """Each way to take one option from every unit, with at most `most` changes. None if they are too many."""
    picks, changes = np.zeros((int(math.prod(sizes) > 0), 0), int), np.zeros(int(math.prod(sizes) > 0), int)
    for size, own in zip(sizes, stay, strict=True):
        others, room = np.setdiff1d(np.arange(size), own), np.flatnonzero(changes < most)
        if len(picks) * len(own) + len(room) * len(others) > MOST_LISTED:
            return None
        line = np.r_[np.arange(len(picks)).repeat(len(own)), room.repeat(len(others))]
        option = np.r_[np.tile(own, len(picks)), np.tile(others, len(room))]
        picks, changes = np.column_stack([picks[line], option]), changes[line] + ~np.isin(option, own)
    return picks


def _options(case, name, own, inferred):
    """The values that the constraints on this column alone permit."""
    if name in case.field("immutable") or kind(name) == "date":
        values = own
    elif name in case.field("allowed"):
        values = listed(name, case.stated["allowed"][name])
    elif is_number(name) and not any(name in dummies for dummies in case.field("one_hot").values()):
        values = _numbers(case, name, own.item(), inferred)
    else:
        values = np.arange(len(LEVELS) if kind(name) in LEVELLED else 2)
    values = np.unique(np.append(values, own))
    return values[_fit(case, name, own, values, inferred)]


def _fit(case, name, own, values, inferred):
    checks = (stated_of_column, inferred_of_column)[: 1 + inferred]
    return ~np.any([broken for check in checks for _, broken in check(case, name, own, values)], axis=0)


def _numbers(case, name, own, inferred):
    known, dtype = case.amounts(name, case.known[name]), case.data[name].dtype
    known, step = np.unique(known[~np.isnan(known)]), case.field("steps").get(name)
    if np.isnan(own) or (inferred and not step and len(known) <= _FEW):
        return known
    reach = 0 if inferred else known[-1] - known[0] + 5
    low, high = np.array(case.field("ranges").get(name, (None, None)), float)
    low = min(known[0], own) - reach if np.isnan(low) else max(low, known[0] - 9 * (known[-1] - known[0]))
    high = max(known[-1], own) + reach if np.isnan(high) else min(high, known[-1] + 9 * (known[-1] - known[0]))
    down, up = (
        float(end[:-1]) / 100 * abs(own) if isinstance(end, str) else np.nan if end is None else end
        for end in case.field("moves").get(name, (None, None))
    )
    low, high = np.fmax(low, own + down), np.fmin(high, own + up)
    if dtype.kind in "iu":
        low, high, step = (
            max(low, 0 if dtype.kind == "u" else low),
            min(high, 255 if dtype.kind == "u" else high),
            step or 1,
        )
    if step is None and inferred and kind(name) not in DECIMALS:
        return known
    if step is None and not inferred:
        return np.linspace(low, high, 50).astype(dtype)
    step = step or 10.0 ** -DECIMALS[kind(name)]
    first, last = np.ceil(low / step - 1e-6), np.floor(high / step + 1e-6)
    ticks = np.linspace(first, last, int(np.clip(last - first + 1, 0, _MOST_VALUES))).round()
    return (ticks * step).round(6).astype(dtype) if dtype.kind == "f" else ticks * step


def _waits(case, old, inferred):
    """The clocks after each wait at which one of them ticks or a window expires, for 300 ticks of each."""
    clocks = case.field("clocks")
    steps = {name: case.field("steps").get(name, 1) for name in clocks}
    own = {name: case.amounts(name, old[name]) for name in clocks}
    ticks = [
        ((own[name] // step + np.arange(1, 301)) * step - own[name]) / clocks[name] for name, step in steps.items()
    ]
    years = np.unique(np.nan_to_num(np.append(ticks, [0, *case.field("windows").values()])))
    after, fit = after_waiting(case, old, years, inferred), np.ones(len(years), bool)
    for name in clocks:
        fit &= _fit(case, name, old[name], after[name], inferred) & ((after[name] <= 255) | (kind(name) != "small"))
    return take(after, fit)
