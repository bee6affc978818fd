"""A check of answers against the model and the constraints, which shares no code with the library.

A column's name begins with its kind, as in `cents_2`. *Values* are a table as a dict of float arrays, with NaN for a
blank and each category as its place in `LEVELS`.
"""

from dataclasses import dataclass, field
from functools import cached_property
from types import SimpleNamespace

import numpy as np
import pandas as pd

import elsewise as ew

LEVELS = ["low", "mid", "high", "top"]
LEVELLED = ("text", "string", "graded")
_PLACES = {level: float(place) for place, level in enumerate(LEVELS)}
_DAY = np.timedelta64(1, "D")


@dataclass
class Case:
    data: pd.DataFrame
    model: object
    target: object = None
    stated: dict = field(default_factory=dict)
    predict: object = None
    fails: object = None  # from values to the rows that the model cannot score

    @cached_property
    def known(self):
        return values_of(self.data)

    def field(self, name):
        return self.stated.get(name, {})

    def amounts(self, name, values):
        """With the special codes as blanks."""
        codes = self.field("special_codes").get(name)
        return np.where(np.isin(values, codes), np.nan, values) if codes else values


def kind(name):
    return name.split("_")[0]


def is_number(name):
    return kind(name) not in (*LEVELLED, "flag", "date")


def column_values(name, column):
    if kind(name) in LEVELLED:
        return np.array([_PLACES.get(cell, np.nan) for cell in column.to_numpy(object, na_value="")])
    if kind(name) == "date":
        return (column.to_numpy() - np.datetime64("2020-01-01")) / _DAY
    return column.to_numpy(float, na_value=np.nan)


def values_of(frame):
    return {name: column_values(name, column) for name, column in frame.items()}


def frame_of(values, dtypes):
    columns = {}
    for name, dtype in dtypes.items():
        cells = values[name]
        if kind(name) in LEVELLED:
            cells = np.array([*LEVELS, None], object)[np.nan_to_num(cells, nan=len(LEVELS)).astype(int)]
        elif kind(name) == "date":
            cells = np.datetime64("2020-01-01", "s") + cells.astype(int) * _DAY
        columns[name] = pd.Series(cells, dtype=cells.dtype).astype(dtype)
    return pd.DataFrame(columns)


def take(values, which):
    return {name: cells[which] for name, cells in values.items()}


def differ(old, new):
    return (old != new) & ~(np.isnan(old) & np.isnan(new))


def listed(name, cells):
    return np.array([_PLACES.get(cell, cell) for cell in cells], "float32" if kind(name) == "single" else float)


def meets(case, rows, answers, owner=slice(None)):
    """Whether each answer meets the target of its row, which is the one at `owner`."""
    target, scored = case.target, True if case.fails is None else ~case.fails(values_of(answers))
    if isinstance(target, ew.Probability):
        chances = case.model.predict_proba(answers)[:, list(case.model.classes_).index(target.label)]
        return scored & (chances >= target.at_least)
    then = np.asarray(case.predict(answers))
    now = np.asarray(case.predict(rows))[owner] if target is None or isinstance(target, ew.Change) else None
    if isinstance(target, ew.Range | ew.Change):
        base, unit = (0, 1) if now is None else (now, np.abs(now))
        high = np.inf if target.high is None else base + target.high * unit
        return scored & (base + target.low * unit <= then) & (then <= high)
    return scored & (then != now if target is None else then == target)


def stated_of_column(case, name, old, new):
    """The stated constraints on one column, each with the cells that break it."""
    moved, own, amount = differ(old, new), case.amounts(name, old), case.amounts(name, new)
    yield "blanks and codes", moved & np.isnan(own + amount)
    if name in case.field("immutable"):
        yield "immutable", moved
    for way, sign in (("increase", 1), ("decrease", -1)):
        if name in case.field(way):
            yield way, sign * (amount - own) < 0
    if name in case.field("allowed"):
        yield "allowed", moved & ~np.isin(new, listed(name, case.stated["allowed"][name]))
    if name in case.field("ranges"):
        low, high = np.array(case.stated["ranges"][name], float)
        yield "ranges", (amount < low) | (amount > high)
    dust = 2e-7 if kind(name) == "single" else 2e-15
    if name in case.field("moves"):
        low, high = (
            float(end[:-1]) / 100 * np.abs(own) if isinstance(end, str) else np.array(end, float)
            for end in case.stated["moves"][name]
        )
        slack = dust * (np.abs(own) + np.abs(amount))
        yield "moves", (amount - own < low - slack) | (amount - own > high + slack)
    if step := case.field("steps").get(name):
        yield "steps", moved & (np.abs(new - step * np.round(new / step)) > dust * np.abs(new))


def inferred_of_column(case, name, old, new):
    """The limits that come from the data."""
    moved, known = differ(old, new), case.amounts(name, case.known[name])
    if kind(name) == "date":
        yield "date", moved
    if not is_number(name) or name in case.field("allowed"):
        return
    low, high = np.array(case.field("ranges").get(name, (None, None)), float)
    step = case.field("steps").get(name, 1)  # a stated bound past the data's other end leaves one value to take
    least, most = np.fmin(np.nanmin(known), high - step), np.fmax(np.nanmax(known), low + step)
    below, above = new < np.minimum(least, old), new > np.maximum(most, old)
    yield "the data's range", (below & np.isnan(low)) | (above & np.isnan(high))
    if name not in case.field("steps"):
        if kind(name) == "term" and name not in case.field("ranges"):
            yield "few values", moved & ~np.isin(new, known)
        if kind(name) == "cents" and name not in case.field("derived"):
            yield "precision", moved & (new.round(2) != new)


def stops_at(case, name):
    """A clock's last value: the data's greatest, unless a stated range ends it."""
    step, (low, high) = case.field("steps").get(name, 1), case.field("ranges").get(name, (None, None))
    most = np.nanmax(case.amounts(name, case.known[name])) // step * step
    return np.inf if high is not None else most if low is None else max(most, np.ceil(low / step) * step)


def waits(case, old, new):
    """The shortest wait that gives the clocks their values and the first that is too long. They hold whole numbers."""
    shortest, too_long = 0.0, np.inf
    for name, rate in case.field("clocks").items():
        own, step = case.amounts(name, old[name]), case.field("steps").get(name, 1)
        shortest = np.fmax(shortest, (new[name] - own) / rate)
        ticks = np.where(new[name] >= stops_at(case, name), np.inf, ((new[name] // step + 1) * step - own) / rate)
        too_long = np.fmin(too_long, np.where(new[name] < own, -1, ticks))
    return shortest, too_long


def computed(formula, old, new):
    with np.errstate(all="ignore"):
        return eval(formula, {"old": SimpleNamespace(**old)}, new)


def stated_between_columns(case, old, new):
    moved = {name: differ(old[name], new[name]) for name in old}
    own, amounts = ({name: case.amounts(name, cells) for name, cells in side.items()} for side in (old, new))
    for names in case.field("one_hot").values():
        yield "one_hot", sum(np.abs(new[name]) for name in names) != 1
    if "max_changes" in case.stated:
        groups = [*case.field("one_hot").values(), *filter(None, [list(case.field("clocks"))])]
        features = groups + [[name] for name in old if not any(name in group for group in groups)]
        count = sum(np.any([moved[name] for name in group], axis=0) for group in features)
        yield "max_changes", count > case.stated["max_changes"]
    for first, second in case.field("together"):
        seen, pairs = (
            np.nan_to_num(side[first], nan=1e99) + 1j * np.nan_to_num(side[second], nan=1e99)
            for side in (case.known, new)
        )
        yield "together", (moved[first] | moved[second]) & ~np.isin(pairs, seen)
    for follower, leader in case.field("follows").items():
        yield "follows", (amounts[leader] > own[leader]) & (amounts[follower] <= own[follower])
    for name, formula in case.field("derived").items():
        due = computed(formula, own, amounts)
        due = np.where(np.isnan(due), old[name], due)
        yield "derived", np.abs(new[name] - due) > 1e-9 * np.abs(due)
    for rule in case.field("rules"):
        text = getattr(rule, "text", rule)
        has_blank = np.any([np.isnan(own[name]) for name in old if name in text], axis=0)
        yield "rules", ~computed(text, own, amounts) & ~has_blank
    if case.field("clocks"):
        shortest, too_long = waits(case, old, new)
        yield "clocks", shortest > too_long - 1e-9


def breaks(case, old, new, inferred=True):
    """Each constraint by its name, with the candidates that break it."""
    for name in old:
        for check in (stated_of_column, inferred_of_column)[: 1 + inferred]:
            yield from ((f"{what}: {name}", broken) for what, broken in check(case, name, old[name], new[name]))
    yield from stated_between_columns(case, old, new)


def permitted(case, old, new, inferred=True):
    return ~np.any([broken for _, broken in breaks(case, old, new, inferred)], axis=0)


def faults(case, rows, answers):
    """The constraints that any answer breaks. `rows` holds one row per answer."""
    return [name for name, broken in breaks(case, values_of(rows), values_of(answers)) if broken.any()]


def check_guarantee(case, rows, result):
    """Raises unless every answer is valid, permitted and of the rows' dtypes. Returns the number of answers."""
    answers, owner = result.counterfactuals, result.summary["row"].to_numpy()
    status, cause, reason = (result.status[name].to_numpy(object) for name in ("status", "cause", "reason"))
    assert answers.dtypes.equals(rows.dtypes) and answers.index.equals(rows.index[owner])
    assert ((status == "already_met") == meets(case, rows, rows)).all()
    assert set(np.flatnonzero(status == "found")) == set(owner)
    assert ((status == "not_found") == (cause != "")).all() and (reason[cause != ""] != "").all()
    old = values_of(rows)
    assert ((cause == "model") == (False if case.fails is None else case.fails(old))).all()
    assert all(why == "impossible" for why, text in zip(cause, reason, strict=True) if text.startswith("Impossible"))
    if len(answers):
        assert meets(case, rows, answers, owner).all()
        old, new = take(old, owner), values_of(answers)
        assert not (broken := [name for name, found in breaks(case, old, new) if found.any()]), broken
        if case.field("clocks"):
            assert np.allclose(result.details["wait"], waits(case, old, new)[0])
    return len(answers)


def check_nothing_needless(case, rows, result):
    """Raises if putting back any one changed column leaves an answer valid, permitted and no farther."""
    owner, whole = result.summary["row"].to_numpy(), values_of(result.counterfactuals)
    asked, derived = take(values_of(rows), owner), case.field("derived")
    changes = [(name, line) for name in whole for line in np.flatnonzero(differ(asked[name], whole[name]))]
    if not (changes := [change for change in changes if change[0] not in derived]):
        return
    names, lines = map(np.array, zip(*changes, strict=True))
    old, before = take(asked, lines), take(whole, lines)
    new = {name: np.where(names == name, old[name], before[name]) for name in old}
    no_farther = np.ones(len(lines), bool)
    for name, formula in derived.items():  # undoing a change may move one of these more
        new[name] = computed(formula, old, new)
        no_farther &= np.abs(new[name] - old[name]) <= np.abs(before[name] - old[name])
    if (suspect := no_farther & permitted(case, old, new)).any():
        assert not meets(case, rows, frame_of(take(new, suspect), rows.dtypes), owner[lines[suspect]]).any()
