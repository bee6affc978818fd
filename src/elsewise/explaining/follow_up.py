"""A later visit, which keeps faith with the earlier advice.

What still works stays. Otherwise the same features are tried with other amounts, and only then any others.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, combinations
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from elsewise.constraints.repair import with_derived
from elsewise.core import causes
from elsewise.core.arrays import Array, best_per_owner, blocks, by_level, differs, rank_within
from elsewise.core.errors import InputError, listing
from elsewise.core.targets import Change, Range, Target
from elsewise.explaining.earlier import Earlier
from elsewise.explaining.running import solve_all
from elsewise.explaining.solving import Solved, verify_given
from elsewise.explaining.tabulation import changed_cells
from elsewise.explaining.verification import Verified
from elsewise.methods.base import Method
from elsewise.methods.objectives import step_sizes
from elsewise.methods.problem import Problem, Proposals
from elsewise.models.budget import TimeUp
from elsewise.models.goal import Goal
from elsewise.presentation.phrasing import Phrasing
from elsewise.results import schema as results
from elsewise.results.record import plain
from elsewise.results.tables import Lazy, ResultTables

_KEPT_AT_ONCE = 1_024  # rows
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")
_EVERY_SET = 4  # of up to so many steps that went too far, every set is tried back at the advised values
_OF_A_WHOLE_SEARCH = ("proof", "lower_bound")  # details that would be false of a search of some features


class Plans(NamedTuple):
    """The earlier options of the people who are back, sorted by row. A row's first is the one that it has followed."""

    owner: Array
    old: Array  # the row, as it was when the option was given
    new: Array
    steps: Array  # (options, columns): the columns of the features that the person was to change
    passed: Array  # (options, columns): today's value is beyond the new one
    done: Array  # (options, features): the share of each step that is behind the person
    wait: Array
    effects: Array  # of a causal action

    def take(self, which: Array) -> "Plans":
        return Plans(*(part[which] for part in self))


class Visit:
    """`problem` holds today's rows, with the limits and the goals of the first visit."""

    def __init__(self, earlier: Earlier, index: pd.Index, problem: Problem) -> None:
        """`earlier` is that of the problem's rows, in their order."""
        schema, today = problem.schema, problem.rows
        self.index, self._people, self._since = index, earlier.people, earlier.run.get("time")
        then, first = today.copy(), today.copy()  # today's row stands in for one that was not stored
        wide, then[earlier.rows.index] = schema.encode(earlier.rows, "earlier")
        if earlier.first_rows is earlier.rows:
            first = then
        else:
            wide, first[earlier.rows.index] = wide.encode(earlier.first_rows, "earlier")
        answers, details = wide.encode(earlier.answers, "earlier")[1], earlier.details
        self._first_rows = Lazy(partial(wide.decode, first, index))

        # A level that neither the data nor today's rows hold has no code in their schema, and no answer leads to it.
        levels = np.where(schema.numeric, np.inf, [len(column.levels) for column in schema.columns])
        owner = details["row"].to_numpy(np.intp)
        is_open = ~((answers >= levels) & differs(then[owner], answers)).any(axis=1)
        answers, then = np.where(answers >= levels, today[owner], answers), np.where(then >= levels, today, then)
        is_unknown = np.isnan(schema.amounts(first) + schema.amounts(today)) | (first >= levels)
        problem = replace(problem, first=np.where(is_unknown, today, first))

        self._had_answer = (self._people["status"] == results.FOUND).to_numpy()
        self._plans = _plans(problem, owner[is_open], then, answers[is_open], details[is_open])
        self._works = np.zeros(len(self._plans.owner), bool)  # whether what is left of each does
        self._waited = problem.constraints.clocks.elapsed(then, today)
        self._head_starts = _head_starts(problem, self._plans, then)
        self._bases = np.full(len(today), np.nan)  # the predictions from which a `Change` counts
        self.problem, self._targets = self._with_first_goals(problem)

    def cohorts(self) -> Iterator[tuple[Array, Problem]]:
        """The rows in parts that can be searched together, since each has one target and one head start."""
        whole = self.problem
        for rows in _alike(zip(map(repr, self._targets), map(bytes, self._head_starts), strict=True)):
            part, head_start = whole.take(rows), self._head_starts[rows[0]]
            constraints = whole.constraints.with_head_start(head_start) if head_start.any() else whole.constraints
            yield rows, replace(part, constraints=constraints, goal=replace(part.goal, target=self._targets[rows[0]]))

    def solved(self, method: Method, n: int, n_jobs: int) -> Iterator[list[Solved]]:
        """The rows as they are finished, by their positions in `problem`. It ends early if the deadline passes."""
        with suppress(TimeUp):
            for rows, cohort in self.cohorts():
                for parts in self._solved(method, cohort, rows, n, n_jobs):
                    yield [part._replace(rows=rows[part.rows]) for part in parts]

    def additions(self, found: ResultTables, parts: list[Solved]) -> dict[str, Any]:
        """The fields in which a follow-up's result differs from the tables of its search."""
        problem, first = self.problem, best_per_owner(self._plans.owner)
        followed = self._plans.take(first)
        advice = np.where(self._people["status"] == results.ALREADY_MET, results.MET, "").astype(object)
        advice[followed.owner] = np.where(self._works[first], results.WORKS, results.ROW_CHANGED)
        failing = followed.take(~self._works[first] & problem.waiting[followed.owner])
        if len(failing.owner) and found.run["stopped"] in (None, "time_limit"):
            with problem.budget.without_deadline():
                as_given = problem.goal.predictions(
                    failing.owner, *problem.quickest(failing.new).scorer.ask(failing.new)
                )
            advice[failing.owner[~as_given.valid]] = results.MODEL_CHANGED
        outcomes = found.outcomes.assign(earlier_advice=advice, waited=self._waited)
        if isinstance(problem.goal.target, Change):
            phrasing = Phrasing({**found.run, "glossary": None})
            outcomes = outcomes.assign(goal=[phrasing.goal(None, base) for base in self._bases], base=self._bases)

        return {
            # The report would measure a `Change` from today's rows, so it must do without the model.
            **({"_origin": None} if isinstance(problem.goal.target, Change) else {}),
            "status": found.status.assign(follow_up=self._statuses(found, parts)),
            "outcomes": outcomes,
            "first_rows": self._first_rows,
            "progress": Lazy(partial(_progress, problem, followed)),
            "run": found.run | {"follow_up": {"since": self._since}},
        }

    def _solved(self, method: Method, cohort: Problem, rows: Array, n: int, n_jobs: int) -> Iterator[list[Solved]]:
        starts, stops = (np.searchsorted(self._plans.owner, rows, side) for side in _SIDES)
        left = cohort.waiting.copy()

        def finished(parts: list[Solved], lawful: bool) -> list[Solved]:
            parts = [_answered(part, lawful) for part in parts]
            for part in parts:
                left[part.rows] = False
            return parts

        planned = np.flatnonzero(left & (stops > starts))
        for block in blocks(len(planned), _KEPT_AT_ONCE):
            cohort.budget.check_time()
            some = planned[block]
            owner = np.repeat(np.arange(len(some)), (stops - starts)[some])
            lines, part = starts[some][owner] + rank_within(owner), cohort.take(some)
            with cohort.budget.without_deadline():
                plans = self._plans.take(lines)._replace(owner=owner)
                self._works[lines], proposals = _remainders(part, plans, self._waited[rows[some]])
                served, place = np.unique(proposals.owner, return_inverse=True)
                kept = verify_given(cohort, some[served], replace(proposals, owner=place), method.keeps_laws, n)
            kept = finished(kept, False)
            self._works[lines] &= ~left[some][owner]  # the model has the last word
            yield kept

        for turn in range((stops - starts).max(initial=0)):
            some = np.flatnonzero(left & (starts + turn < stops))
            held = np.zeros(cohort.rows.shape, bool)
            held[some] = ~self._plans.steps[starts[some] + turn] & ~cohort.constraints.is_derived
            # An answer that breaks a law is no way to keep faith, while other features may give one that does not.
            for parts in solve_all(method, replace(cohort, held=held), n, some, n_jobs):
                yield finished(parts, method.keeps_laws)
        yield from solve_all(method, cohort, n, np.flatnonzero(left), n_jobs)

    def _with_first_goals(self, problem: Problem) -> tuple[Problem, list[Target]]:
        """No target, and a `Change`, are relative to a row. They stay what they were at the first visit."""
        goal, reference = problem.goal, problem.reference
        if goal.target is None:
            targets = self._wanted_classes(goal)
        elif isinstance(goal.target, Change):
            assert problem.first is not None
            first = reference.goal(goal.target, problem.first, problem.schema, problem.budget)
            is_defined = ~(first.failed | first.undefined)
            self._bases = np.where(is_defined, first.before, goal.before)
            ends = zip(is_defined, first.low.tolist(), first.high.tolist(), strict=True)
            targets = [Range(low, high) if defined else goal.target for defined, low, high in ends]
        if not len(problem.rows) or not (goal.target is None or isinstance(goal.target, Change)):
            return problem, [goal.target] * len(problem.rows)
        outputs, decisions = problem.model.ask(problem.rows)
        arrays: dict[str, Any] = {
            name: values.copy() for name, values in vars(goal).items() if isinstance(values, np.ndarray)
        }
        for rows in (groups := _alike(map(repr, targets))):
            own = Goal.of(targets[rows[0]], goal.predictor, goal.profile, outputs[rows], decisions[rows])
            for name, values in arrays.items():
                values[rows] = getattr(own, name)
        target = targets[0] if goal.target is None and len(groups) == 1 else goal.target
        return replace(problem, goal=replace(goal, target=target, **arrays)), targets

    def _wanted_classes(self, goal: Goal) -> list[Target]:
        if "decision" not in self._people:
            raise InputError(
                "The earlier job named no target and stored no decisions, so it is not known who wanted which class.",
                "Begin again with `explain`.",
            )
        classes, wanted = goal.predictor.classes, []
        places = {label: place for place, label in enumerate(plain(classes))}
        for row, (status, decision) in enumerate(zip(self._people["status"], self._people["decision"], strict=True)):
            if pd.isna(decision):
                wanted.append(goal.classes(row)[0])
            elif decision in places:
                wanted.append(classes[places[decision] if status == results.ALREADY_MET else 1 - places[decision]])
            else:
                raise InputError(f"The earlier decision {decision!r} is none of the classes {listing(classes)}.")
        return wanted

    def _statuses(self, found: ResultTables, parts: list[Solved]) -> Array:
        problem, plans, answers = self.problem, self._plans, self.problem.rows.copy()
        for part in parts:
            own = part.verified.answers
            first = best_per_owner(own.owner)
            answers[part.rows[own.owner[first]]] = own.codes[first]
        changed = differs(problem.rows, answers) & ~problem.constraints.is_derived
        rows, status = np.arange(len(answers)), found.status["status"].to_numpy()
        cases = {
            results.MET: status == results.ALREADY_MET,
            "": found.status["cause"].to_numpy() == causes.STOPPED,
            results.LOST: (status == results.NOT_FOUND) & self._had_answer,
            results.NONE: status == results.NOT_FOUND,
            results.KEPT: np.isin(rows, plans.owner[self._works]),
            results.ADJUSTED: np.isin(rows, plans.owner[~(changed[plans.owner] & ~plans.steps).any(axis=1)]),
        }
        return np.select(list(cases.values()), list(cases), results.REPLACED).astype(object)


def _plans(problem: Problem, owner: Array, then: Array, new: Array, details: pd.DataFrame) -> Plans:
    constraints, old, today = problem.constraints, then[owner], problem.rows[owner]
    features = constraints.changed(old, new) & ~constraints.is_derived[constraints.lead]
    steps, passed = features[:, constraints.feature], np.zeros(old.shape, bool)
    for position in np.flatnonzero(steps.any(axis=0)).tolist():
        places = constraints.domain.ordered_places(position) if constraints.schema.categorical[position] else None
        if constraints.numeric[position] or places is not None:
            start, end, now = (
                codes[:, position] if places is None else by_level(places, codes[:, position])
                for codes in (old, new, constraints.schema.amounts(today))
            )
            passed[:, position] = steps[:, position] & ((now - end) * (end - start) > 0)
    left = np.where(differs(old, new) & ~passed, new, today)
    with np.errstate(invalid="ignore", divide="ignore"):
        done = 1 - step_sizes(constraints, today, left) / step_sizes(constraints, old, new)
    done = np.where(features, done.clip(0, 1), 0.0)
    # The option that a person has followed is the one of which they have begun the most steps, and done the most.
    count = np.maximum(features.sum(axis=1), 1)
    order = np.lexsort((-done.sum(axis=1) / count, -(done > 0).sum(axis=1) / count, owner))
    wait, effects = (details.reindex(columns=[name])[name].to_numpy() for name in ("wait", "effects"))
    return Plans(owner, old, new, steps, passed, done, wait.astype(float), effects).take(order)


def _progress(problem: Problem, followed: Plans) -> pd.DataFrame:
    constraints = problem.constraints
    line, column, cells = changed_cells(constraints, followed.old, followed.new, now=problem.rows[followed.owner])
    return pd.DataFrame(
        {"row": followed.owner[line], **cells, "done": followed.done[line, constraints.feature[column]]}
    )


def _head_starts(problem: Problem, plans: Plans, then: Array) -> Array:
    clocks = problem.constraints.clocks
    due = np.full((len(then), len(clocks.windows)), np.inf)
    expires = differs(plans.old, plans.new)[:, clocks.windows] & (plans.wait > 0)[:, None]
    np.minimum.at(due, plans.owner, np.where(expires, plans.wait[:, None], np.inf))
    return clocks.head_starts(problem.bounds.first, then, problem.rows, due).round(12)


def _remainders(problem: Problem, plans: Plans, waited: Array) -> tuple[Array, Proposals]:
    """Which options still work, and what is left of each of those.

    A step that went too far stays as it is, unless the option works only with it back at the advised value.
    """
    constraints, clocks = problem.constraints, problem.constraints.clocks
    passed = plans.passed & ~constraints.is_clock
    variants = [(line, back) for line in range(len(passed)) for back in _sets(np.flatnonzero(passed[line]).tolist())]
    line = np.array([line for line, _ in variants])
    asked = plans.steps & ~plans.passed & (differs(plans.old, plans.new) | constraints.is_dummy)
    asked, owner = asked[line], plans.owner[line]
    for place, (_, back) in enumerate(variants):
        asked[place, list(back)] = True
    codes = np.where(asked, plans.new[line], problem.rows[owner])
    # Where a clock lags, the advised values take longer than the rest of the advised wait, so that is tried first.
    years, rest = clocks.wait(problem.rows[owner], codes), plans.wait[line] - waited[owner]
    shorter = np.flatnonzero((rest > 0) & (rest < years) & ~np.isclose(rest, years))
    tried = np.append(shorter, np.arange(len(line)))
    line, owner, codes, today = line[tried], owner[tried], codes[tried], problem.rows[owner[tried]]
    codes[:, clocks.positions] = clocks.after(today, np.append(rest[shorter], years))
    codes = problem.schema.representable(with_derived(problem.bounds, owner, codes))
    works = problem.bounds.holds(owner, codes) & differs(today, codes).any(axis=1)
    if works.any():
        predictions = problem.goal.predictions(owner[works], *problem.quickest(codes[works]).scorer.ask(codes[works]))
        works[works] = problem.goal.firm(owner[works], predictions)
    best = np.flatnonzero(works)[best_per_owner(line[works])]
    details = [{"effects": own} if isinstance(own, dict) else {} for own in plans.effects[line[best]]]
    return np.isin(np.arange(len(passed)), line[best]), Proposals(owner[best], codes[best], details, repaired=True)


def _sets(items: list[int]) -> Iterator[tuple[int, ...]]:
    """From the empty one upwards."""
    sizes = range(len(items) + 1) if len(items) <= _EVERY_SET else (0, 1, len(items))
    return chain.from_iterable(combinations(items, size) for size in sizes)


def _answered(part: Solved, lawful: bool) -> Solved:
    """The rows that have an answer, which may have to be `lawful`. The others are still to be searched."""
    answers = part.verified.answers
    answers = answers.take(answers.possible) if lawful else answers
    rows, owner = np.unique(answers.owner, return_inverse=True)
    details = [{key: value for key, value in own.items() if key not in _OF_A_WHOLE_SEARCH} for own in answers.details]
    answers = answers._replace(owner=owner, details=np.fromiter(details, object, len(details)))
    return part._replace(rows=part.rows[rows], verified=Verified(part.verified.goal.take(rows), answers, {}, rows[:0]))


def _alike(keys: Iterable[Hashable]) -> list[Array]:
    """The positions of each distinct key."""
    found = defaultdict(list)
    for position, key in enumerate(keys):
        found[key].append(position)
    return list(map(np.array, found.values()))
