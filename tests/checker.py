"""A check of answers against the model and the constraints, which shares no code with the library.

A column's name begins with its kind, as in `cents_2`, and may end with a trait, as in `count_age`. *Values*
are a table as a dict of float arrays, with NaN for a blank and each category as its place in `LEVELS`.
"""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from types import SimpleNamespace

import numpy as np
import pandas as pd

import elsewise as ew

LEVELS = ["low", "mid", "high", "top"]
LEVELLED = ("text", "string", "graded")
_PLACES = {level: float(place) for place, level in enumerate(LEVELS)}
DECIMALS = {"cents": 2, "single": 1, "gappy": 3}
READINGS = 60  # of each answer
_AMOUNT = r"-?\$?\d(?:,?\d)*(?:\.\d+)?(?:e[+-]?\d+)?(?:%| kg)?"
_YEARS = {"year": 1, "month": 1 / 12, "week": 7 / 365, "day": 1 / 365, "hour": 1 / 365 / 24}
_TIME = rf"\d[\d,]* (?:{'|'.join(_YEARS)})s?(?: and \d+ months?)?"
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

    @property
    def timed(self):
        return [*self.field("clocks"), *self.field("windows")]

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
    return scored & (then != now if target is None else np.isin(then, target))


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
    """The limits that come from the data, or are assumed from a column's name."""
    moved, known = differ(old, new), case.amounts(name, case.known[name])
    if kind(name) == "date":
        yield "date", moved
    if name.endswith("_sex"):
        yield "assumed", moved
    if name.endswith("_age") and name not in case.field("decrease"):
        yield "assumed", case.amounts(name, new) < case.amounts(name, old)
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
    for name, length in case.field("windows").items():
        expired = differ(old[name], new[name])
        shortest = np.fmax(shortest, length * expired)
        too_long = np.fmin(too_long, np.where(new[name] == 0, np.inf, np.where(expired, -1, length)))
    return shortest, too_long


def after_waiting(case, old, years, stops=True):
    """The clocks' values after each wait. With `stops`, none runs past its last value."""
    after = {}
    for name, rate in case.field("clocks").items():
        own, step = case.amounts(name, old[name]), case.field("steps").get(name, 1)
        risen = np.minimum((own + rate * years + 1e-6) // step * step, stops_at(case, name) if stops else np.inf)
        after[name] = np.where(risen > own, risen, old[name])
    for name, length in case.field("windows").items():
        after[name] = np.where(years >= length - 1e-9, 0, old[name])
    return after


def computed(formula, old, new):
    with np.errstate(all="ignore"):
        return eval(formula, {"old": SimpleNamespace(**old)}, new)


def stated_between_columns(case, old, new):
    moved = {name: differ(old[name], new[name]) for name in old}
    own, amounts = ({name: case.amounts(name, cells) for name, cells in side.items()} for side in (old, new))
    for names in case.field("one_hot").values():
        yield "one_hot", sum(np.abs(new[name]) for name in names) != 1
    if "max_changes" in case.stated:
        groups = [*case.field("one_hot").values(), *filter(None, [case.timed])]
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
    if case.timed:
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
    if len(answers):
        assert meets(case, rows, answers, owner).all()
        old, new = take(old, owner), values_of(answers)
        assert not (broken := [name for name, found in breaks(case, old, new) if found.any()]), broken
        if case.timed:
            assert np.allclose(result.details["wait"], waits(case, old, new)[0])
    return len(answers)


def amount_of(text):
    number = Decimal(re.sub("[$,%]| kg", "", text))
    return float(number / 100 if text.endswith("%") else number)


def years_of(text):
    return sum(amount_of(count) * _YEARS[unit] for count, unit in re.findall(r"([\d,]+) ([a-z]+?)s?\b", text))


def drawn(rng, low, high, *likely):
    """Numbers from `low` to `high`: the ends, those of `likely` that lie between, and any others."""
    likely = np.concatenate([[low, high], *likely])
    choices = [[low, high], likely[(low <= likely) & (likely <= high)], rng.uniform(low, high, READINGS)]
    return np.choose(rng.choice(3, READINGS, p=[0.5, 0.25, 0.25]), [rng.choice(some, READINGS) for some in choices])


def read_step(case, rng, text, name):
    """Amounts that the step for a column permits, whatever its steps or listed values. None if it has no such step."""
    words = rf"(?i)(?:raise|lower) {name.replace('_', '.')} from {_AMOUNT} to (at least |at most |between )?"
    if not (step := re.search(rf"{words}({_AMOUNT})(?(1)(?: and ({_AMOUNT}))?)", text)):
        return None
    first, known = amount_of(step[2]), case.amounts(name, case.known[name])
    ends = {"at least ": np.nanmax([first, *known]), "at most ": np.nanmin([first, *known]), None: first}
    low, high = sorted([first, amount_of(step[3]) if step[1] == "between " else ends[step[1]]])
    values = drawn(rng, low, high, known)
    if kind(name) != "float":
        decimals = DECIMALS.get(kind(name), 0)
        values = np.where((values == low) | (values == high), values, values.round(decimals).clip(low, high))
    values = np.where(np.isnan(case.amounts(name, values)), first, values)
    return listed(name, values).astype(float)


def read_wait(case, rng, text, old):
    """The clocks after waits that the text permits. "At least" holds until the last of them reaches the data's end."""
    if not (step := re.search(rf"(?i)wait (at least )?({_TIME})(?:, but no longer than ({_TIME}))?", text)):
        return {}
    shortest, clocks = years_of(step[2]), case.field("clocks")
    own, ends = ({name: case.amounts(name, side[name]) for name in clocks} for side in (old, case.known))
    lasts = [((np.nanmax(ends[name]) - own[name]) / rate).item() for name, rate in clocks.items()]
    longest = (
        years_of(step[3])
        if step[3]
        else np.nanmax([shortest, *lasts, *case.field("windows").values()])
        if step[1]
        else shortest
    )
    after = after_waiting(case, old, drawn(rng, shortest, longest, shortest + rng.exponential(shortest, READINGS)))
    return {name: np.minimum(cells, 255) if kind(name) == "small" else cells for name, cells in after.items()}


def readings_of(case, rng, text, old, answer):
    """Ways to follow one option. Only a change of category is taken from the answer, and not from the words."""
    new = {name: cells.repeat(READINGS) for name, cells in old.items()} | read_wait(case, rng, text, old)
    dummies = [name for names in case.field("one_hot").values() for name in names]
    for name in old:
        if name in dummies or re.search(rf"(?i)change {name.replace('_', '.')} from", text):
            new[name] = answer[name].repeat(READINGS)
        elif is_number(name) and (values := read_step(case, rng, text, name)) is not None:
            new[name] = values
    own, amounts = ({name: case.amounts(name, cells) for name, cells in side.items()} for side in (old, new))
    for name, formula in case.field("derived").items():
        due = computed(formula, own, amounts)
        new[name] = np.where(np.isnan(due + old[name]), old[name], due)
    return new


def check_sentences(case, rows, result):
    """Raises if the words permit a row that misses the target or breaks a stated limit. Counts what it read."""
    owner, rng, texts = result.summary["row"].to_numpy(), np.random.default_rng(0), []
    for row in np.unique(owner).tolist():
        options = re.split(r"\n  \d+\. ", result.describe(row=row))
        texts += options[1:] or options
    assert len(texts) == len(owner)
    if not texts:
        return {}
    asked, answers = values_of(rows), values_of(result.counterfactuals)
    read = [
        readings_of(case, rng, text, take(asked, [owner[at]]), take(answers, [at])) for at, text in enumerate(texts)
    ]
    new, line = (
        {name: np.concatenate([own[name] for own in read]) for name in asked},
        np.arange(len(texts)).repeat(READINGS),
    )
    found = {"the target": ~meets(case, rows, frame_of(new, rows.dtypes), owner[line])}
    for what, broken in breaks(case, take(asked, owner[line]), new, inferred=False):
        field, _, name = what.partition(": ")
        if field == "allowed" and is_number(name):  # the words pass over the gaps between listed values
            allowed = listed(name, case.stated["allowed"][name])
            broken = broken & ((new[name] < allowed.min()) | (new[name] > allowed.max()))
        found[what] = broken & (field != "steps")
    for what, broken in found.items():
        at = broken.argmax()
        assert not broken.any(), f"{what}: {texts[line[at]]}\n{ {name: new[name][at].item() for name in new} }"
    return {
        "sentences": len(texts),
        "ranges": sum(bool(re.search(r"at least|at most|between", text)) for text in texts),
    }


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
