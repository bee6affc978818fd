"""`elsewise init`: drafts of the constraints and the glossary, from the data and from what the advice does now.

Each suggestion is one line that stands by itself, and no two of them contradict, so any may be uncommented.
"""

import math
import re
import shlex
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from elsewise.cli import terminal
from elsewise.cli.options import DEFAULT_SAMPLE, Options
from elsewise.cli.preparation import Setup, prepare
from elsewise.cli.query_rows import query_rows
from elsewise.constraints.assumptions import as_entries
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.core.signals import raise_if_stopped
from elsewise.core.text import counted
from elsewise.core.writing import atomic_files, check_free, write_text
from elsewise.data.column import UNKNOWN, Column
from elsewise.data.vocabulary import AGE, clock_rate, evident_order, words_of
from elsewise.explaining.explainer import engine_of
from elsewise.explaining.result import Result
from elsewise.presentation.glossary import MAX_WORDS_LENGTH, PREDICTION, spelling

LIMITS, WORDS = FILES = ("limits.toml", "words.toml")
_MOST_LEVELS = 20  # of a category whose words are drafted
_UNITS = {"years": "{} years", "months": "{} months", "weeks": "{} weeks", "days": "{} days", "hours": "{} hours"}
_SAMPLE_ROWS = 2_000
_WIDTH = 110


def run(options: Options) -> None:
    out = options.out
    check_free(out, FILES, FILES, overwrite=options.overwrite)
    setup = prepare(replace(options, limit=options.limit or DEFAULT_SAMPLE))
    asked = query_rows(setup)
    terminal.say(f"Explaining {counted(len(asked.frame), 'row')}, to see what the advice does now")
    explainer = setup.explainer()
    result = explainer.explain(asked.named, setup.target, **setup.search)
    raise_if_stopped(result.run["stopped"], result.run["error"])
    constraints = engine_of(explainer).constraints
    drafts = {
        LIMITS: _Limits(constraints, result, _leanings(setup, constraints)).lines(),
        WORDS: _words(setup, constraints),
    }
    with atomic_files(out, LIMITS) as folder:
        for name, lines in drafts.items():
            write_text("\n".join(lines) + "\n", folder / name)
        check_free(out, FILES, FILES, overwrite=options.overwrite)  # one may have appeared meanwhile
    then = replace(options, command="explain", constraints=out / LIMITS, limit=None, overwrite=False)
    # A column of codes that a constraint names would otherwise be taken for amounts.
    then = replace(then, categorical=setup.categorical)
    terminal.show(f"Wrote {LIMITS} and {WORDS} in {out}. Uncomment what is true of your data in {LIMITS}, and run:")
    terminal.show(f"elsewise {shlex.join(then.arguments())}")
    terminal.show(f"Once {WORDS} has your readers' words, add {shlex.join(['--glossary', str(out / WORDS)])}.")


def _leanings(setup: Setup, constraints: CompiledConstraints) -> dict[Any, float]:
    """By column, how much higher it is in the rows that meet the target than in the others. NaN if that is unknown."""
    sample = setup.reference.sample(_SAMPLE_ROWS)
    amounts = pd.DataFrame(constraints.schema.amounts(sample), columns=constraints.schema.names)
    met = setup.reference.goal(setup.target, sample).met
    return dict(amounts[met].mean() - amounts[~met].mean())


class _Limits:
    def __init__(self, constraints: CompiledConstraints, result: Result, leanings: dict[Any, float]) -> None:
        self._leanings = leanings
        self._assumed, self._live = constraints.assumed, as_entries(constraints.assumed, constraints.schema)
        self._changes, self._answers = dict(list(result.changes.groupby("feature", sort=False))), len(result.summary)
        fixed = set(self._live.get("immutable", ()))
        for way in ("increase", "decrease"):
            self._live[way] = [name for name in self._live.get(way, ()) if name not in fixed]
        pairs = zip(constraints.schema.columns, constraints.changeable, strict=True)
        free = [column for column, may in pairs if may and column.name not in fixed and column.meaning != UNKNOWN]
        self._free = sorted(free, key=lambda column: -len(self._changes.get(column.name, ())))
        self._clocks = {column.name: rate for column in self._free if (rate := self._rate(column))}

    def lines(self) -> Iterator[str]:
        yield from _prose(
            "What the advice may change. The lines in force were assumed, and hold even if you delete them: to free a "
            "protected trait, also list it under `mutable`, with all else that may change. A line that starts with one "
            "# is a suggestion. Remove the # if it is true of your data."
        )
        yield from self._fixed()
        yield from self._other_assumptions()
        yield from _section(
            "Which way a number may move. [0, inf] lets it only rise, and [-inf, 0] only fall. Each line has the way "
            'that seems to help, so check it. An end may also be an amount or a share, as in ["-20%", 0].',
            self._one_way(),
        )
        yield from _section(
            "Columns that only time moves, with their rise in a year: check the unit. The advice then says how long to "
            "wait. To rule out waiting, uncomment the column's `moves` instead.",
            self._waiting(),
        )
        yield from _section(
            "Categories whose text shows an order, lowest first. Such a category may then have `moves`, in levels.",
            self._orders(),
        )

    def _fixed(self) -> Iterator[str]:
        yield ""
        yield from _prose(
            "What never changes. Uncomment whatever a person cannot change, or should not be asked to, such as their "
            "history. That includes columns that the advice leaves alone now, since it turns to them next."
        )
        yield "immutable = ["
        for name in self._live.get("immutable", ()):
            yield f"    {_toml(name)},{self._why(name)}"
        for column in self._free:
            if column.name not in self._clocks and column.name not in self._live["increase"]:
                yield f"    # {_toml(column.name)},{self._use(column)}"
        yield "]"

    def _other_assumptions(self) -> Iterator[str]:
        for field, words in (("increase", "What can only rise."), ("decrease", "What can only fall.")):
            if names := self._live[field]:
                listed = (f"    {_toml(name)},{self._why(name, field)}" for name in names)
                yield from _section(words, [f"{field} = [", *listed, "]"])
        for field, words in (
            ("order", "The order in which an age rises."),
            ("special_codes", "Numbers that are codes, not amounts. An empty list says that a column has none."),
            ("allowed", "The categories that a change may lead to. Add one to permit it."),
        ):
            entries = self._live.get(field, {}).items()
            yield from _section(
                words, [_entry([field, name], given) + self._why(name, field) for name, given in entries]
            )

    def _one_way(self) -> Iterator[str]:
        for column in self._free:
            if column.name in self._clocks:
                continue
            lowered, raised = self._ways(column)
            if column.name in self._live["increase"]:
                yield f"# {_entry(['moves', column.name], [0, 0])}{self._use(column, 'This holds it fixed.')}"
            elif column.kind == "number":
                ends = [-math.inf, 0] if (raised - lowered or self._leanings[column.name]) < 0 else [0, math.inf]
                yield f"# {_entry(['moves', column.name], ends)}{self._use(column)}"

    def _waiting(self) -> Iterator[str]:
        for column in self._free:
            if column.name in self._clocks:
                yield f"# {_entry(['clocks', column.name], self._clocks[column.name])}{self._use(column)}"
                yield f"# {_entry(['moves', column.name], [0, 0])}"

    def _orders(self) -> Iterator[str]:
        for column in self._free:
            is_open = (
                column.kind == "category" and not column.ordered and column.name not in self._live.get("order", ())
            )
            if is_open and (order := evident_order(_levels(column))):
                yield f"# {_entry(['order', column.name], order)}"
                yield f"## With that order, {_entry(['moves', column.name], [0, math.inf])} lets it only rise."

    def _rate(self, column: Column) -> int | None:
        if column.kind != "number" or column.is_flag or column.high <= 0:
            return None
        return clock_rate(column.name, column.meaning == AGE, column.high)

    def _why(self, name: Any, field: str | None = None) -> str:
        return _remark(
            " ".join(item.why for item in self._assumed if item.column == name and field in (None, item.limit))
        )

    def _ways(self, column: Column) -> tuple[int, int]:
        """How many answers lower a number, and how many raise it."""
        if (changes := self._changes.get(column.name)) is None:
            return 0, 0
        rise = changes["new_number"] - changes["old_number"]
        return int((rise < 0).sum()), int((rise > 0).sum())

    def _use(self, column: Column, more: str = "") -> str:
        among, changes = counted(self._answers, "answer"), self._changes.get(column.name)
        if changes is None:
            use = f"changes it in none of {among}"
        elif column.kind == "number":
            ways = [way for way in zip(self._ways(column), ("lowers", "raises"), strict=True) if way[0]]
            (count, verb), *others = sorted(ways, reverse=True)
            use = f"{verb} it in {count} of {among}" + "".join(f", and {verb} it in {count}" for count, verb in others)
        else:
            use = f"changes it in {len(changes)} of {among}, most often to {_toml(changes['new'].mode().iloc[0])}"
        return _remark(f"The advice {use}. {more}")


def _words(setup: Setup, constraints: CompiledConstraints) -> Iterator[str]:
    columns, classes = constraints.schema.columns, setup.reference.predictor.classes
    names = {column.name: str(column.name).replace("_", " ") for column in columns}
    units = {
        column.name: unit
        for column in columns
        if column.kind == "number" and not column.is_flag
        for unit in [next(filter(None, map(_UNITS.get, words_of(column.name))), "{:,}")]
    }
    values = {
        (column.name, spelling(level)): str(level).replace("_", " ")
        for column in columns
        for level in (
            column.special if column.kind == "number" else _levels(column) if column.kind == "category" else ()
        )
        if column.kind == "number" or len(_levels(column)) <= _MOST_LEVELS
    }
    names |= {} if classes else {PREDICTION: (setup.data.label or "").replace("_", " ")}

    def suggested(field: str, entries: dict[Any, str]) -> Iterator[str]:
        for key, words in entries.items():
            if words := " ".join(terminal.printable(words).split())[:MAX_WORDS_LENGTH]:
                yield f"# {_entry([field, *(key if isinstance(key, tuple) else [key])], words)}"

    yield from _prose("The words that readers see. Remove the # from a line, and put your own words on its right.")
    outcomes = {spelling(label): str(label) for label in classes}
    yield from _section('The model\'s decisions, such as "approved".', suggested("outcomes", outcomes))
    yield from _section("The columns.", suggested("names", names))
    yield from _section('How a number is written, such as "${:,.0f}" or "{:.1%}".', suggested("units", units))
    yield from _section("Categories and special codes.", suggested("values", values))


def _levels(column: Column) -> list[Any]:
    return [column.value(code) for code in np.asarray(column.values)]


def _section(words: str, lines: Iterable[str]) -> list[str]:
    lines = list(lines)
    return ["", *_prose(words), *lines] if lines else []


def _prose(words: str) -> list[str]:
    return [f"## {line}" for line in textwrap.wrap(words, _WIDTH)]


def _remark(words: str) -> str:
    return f"  # {terminal.printable(words)}".rstrip() if words else ""


def _entry(keys: Sequence[Any], value: Any) -> str:
    """With dotted keys a line needs no table above it."""
    spelt = (key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _toml(key) for key in map(str, keys))
    return f"{'.'.join(spelt)} = {_toml(value)}"


def _toml(value: Any) -> str:
    """On one line, whatever the text holds."""
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Real):
        return str(value if isinstance(value, Integral) else float(value))
    escaped = (
        f"\\{sign}" if sign in '"\\' else sign if sign.isprintable() else f"\\U{ord(sign):08X}" for sign in str(value)
    )
    return f'"{"".join(escaped)}"'
