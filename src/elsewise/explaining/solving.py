"""One chunk of rows, from the method's proposals to verified answers, searched again wherever that was misled."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from elsewise.constraints.compilation import CompiledConstraints
from elsewise.core import causes
from elsewise.core.arrays import Array, blocks, differs
from elsewise.core.targets import Target
from elsewise.explaining.confirmation import confirm
from elsewise.explaining.unanswered import ruled_out
from elsewise.explaining.verification import AnswerArrays, Unanswered, Verified, verify
from elsewise.methods.base import Method
from elsewise.methods.no_answer import NoAnswer
from elsewise.methods.problem import Problem, Proposals, compiled_goal
from elsewise.methods.reference import Reference
from elsewise.models.budget import EvaluationBudget

_GIVEN_AT_ONCE = 256  # rows; each holds its distances to the reference rows


class Solved(NamedTuple):
    """A later one for the same row replaces an earlier one that left it with no answer."""

    rows: Array  # the positions, among the asked rows, of those that `verified` numbers from 0
    verified: Verified
    budget: EvaluationBudget
    compiled: bool = False  # some of it was found on the compiled copy


def still_unanswered(parts: list[Solved]) -> dict[int, Unanswered]:
    """By position among the asked rows."""
    unanswered = {int(part.rows[row]): why for part in parts for row, why in part.verified.unanswered.items()}
    for part in parts if unanswered else ():
        for row in part.rows[part.verified.answers.owner].tolist():
            unanswered.pop(row, None)
    return unanswered


def solve(method: Method, problem: Problem, n: int, rows: Array) -> list[Solved]:
    """Answers a problem that is made of the asked `rows`, on the model's compiled copy wherever that serves."""
    if not method.searches_the_copy:
        compiled = problem.reference.compiled is not None
        return [part._replace(compiled=compiled) for part in _on_the_model(method, problem, n, rows)]
    copied = problem if problem.compiled is not None else problem.on_compiled_copy()
    served = np.zeros(len(rows), bool) if copied is None else copied.waiting
    solved = []
    if copied is not None and served.any():
        solved += _on_the_copy(method, _some(copied, served), n, rows[served])
    if not served.all():
        solved += _on_the_model(method, _some(problem, ~served), n, rows[~served])
    return solved


def verify_given(problem: Problem, rows: Array, proposals: Proposals, keeps_laws: bool, n: int = 1) -> list[Solved]:
    """Verifies candidates for the asked `rows`, which no search proposed, with the user's model as the judge."""
    parts = []
    for block in blocks(len(rows), _GIVEN_AT_ONCE):
        own = np.flatnonzero((block.start <= proposals.owner) & (proposals.owner < block.stop))
        details = None if proposals.details is None else [proposals.details[position] for position in own.tolist()]
        part = replace(
            proposals,
            owner=proposals.owner[own] - block.start,
            codes=proposals.codes[own],
            details=details,
            reasons=_within(block, proposals.reasons),
            closest=_within(block, proposals.closest),
        )
        verified = _verified(_Given(keeps_laws), problem.take(rows[block]), part, n)
        parts.append(Solved(rows[block], verified, problem.budget, compiled=problem.reference.compiled is not None))
    return parts


def _verified(method: Method, problem: Problem, proposals: Proposals, n: int) -> Verified:
    """The compiled copy saves calls of the model, provided that the model then confirms an answer for every row."""
    if len(np.unique(proposals.owner)) == len(problem.rows):
        copied = problem.quickest(proposals.codes)
        if copied.compiled is not None and copied.waiting.all():
            verified, refused = confirm(copied, verify(method, copied, proposals, n))
            if not len(refused) and not verified.unanswered:
                return verified
    return verify(method, problem, proposals, n)


def _within(block: slice, by_row: Mapping[int, Any]) -> dict[int, Any]:
    return {row - block.start: by_row[row] for row in range(block.start, block.stop) if row in by_row}


@dataclass(frozen=True)
class _Given(Method):
    lawful: bool

    @property
    def keeps_laws(self) -> bool:
        return self.lawful


def _on_the_copy(method: Method, problem: Problem, n: int, rows: Array) -> list[Solved]:
    solved = []
    for part, part_rows, provisional in _searched(method, problem, n, rows):
        with part.budget.without_deadline():
            verified, refused = confirm(part, provisional)
        solved.append(Solved(part_rows, verified, part.budget, compiled=len(refused) < len(part_rows)))
        # A proof is a claim about the user's model, so the copy's word is not enough for it either.
        proved = [row for row, why in verified.unanswered.items() if why.cause != causes.SEARCH]
        again = np.union1d(refused, proved).astype(int) if proved else refused
        real = replace(part, goal=verified.goal, compiled=None) if len(again) else part
        if len(again := again[real.waiting[again]]):
            solved += _on_the_model(method, real.take(again), n, part_rows[again])
    return solved


def _on_the_model(method: Method, problem: Problem, n: int, rows: Array) -> list[Solved]:
    return [Solved(part_rows, found, part.budget) for part, part_rows, found in _searched(method, problem, n, rows)]


def _searched(method: Method, problem: Problem, n: int, rows: Array) -> list[tuple[Problem, Array, Verified]]:
    """Parts of the problem, each with its rows and what was found for it."""
    if hopeless := ruled_out(problem.bounds):
        stuck = np.isin(np.arange(len(rows)), list(hopeless))
        rest = [] if stuck.all() else _searched(method, problem.take(~stuck), n, rows[~stuck])
        return [(problem.take(stuck), rows[stuck], _nothing(problem.take(stuck), list(hopeless.values()))), *rest]
    proposals = method.propose(problem, n)
    with problem.budget.without_deadline():  # a finished search is not thrown away
        verified = verify(method, problem, proposals, n)
        verified = _off_the_extremes(method, problem, verified, n)
    if not len(verified.overruled):
        return [(problem, rows, verified)]
    # The model's `predict` overruled its probabilities, so these rows are searched again, asking it every time.
    again = problem.take(verified.overruled)
    strict = replace(again.goal, profile=replace(again.goal.profile, decides_apart=True))
    return [(problem, rows, verified), *_searched(method, replace(again, goal=strict), n, rows[verified.overruled])]


def _off_the_extremes(method: Method, problem: Problem, verified: Verified, n: int) -> Verified:
    """An answer that stops at a column's extreme may quote one person, so its row is searched within rounded ranges.

    It stands only if nothing works within those.
    """
    answers, schema = verified.answers, problem.schema
    rounded, spec = schema.with_rounded_ranges, problem.constraints.spec
    at_low, at_high = (
        (answers.codes == own) & (own != shown)
        for own, shown in ((schema.low, rounded.low), (schema.high, rounded.high))
    )
    quotes = (at_low | at_high) & differs(problem.rows[answers.owner], answers.codes)
    quotes[:, problem.constraints.domain.positions([*spec.allowed, *spec.derived, *spec._timed()], "")] = False
    if method.may_reach_extremes or not len(rows := np.unique(answers.owner[quotes.any(axis=1)])):
        return verified
    whole = problem.take(rows)
    narrower = replace(whole, constraints=problem.constraints.within_rounded_ranges)
    found = verify(method, narrower, method.propose(narrower, n), n, whole).answers
    found = found._replace(owner=rows[found.owner])
    joined = AnswerArrays(
        *map(np.concatenate, zip(answers.take(~np.isin(answers.owner, found.owner)), found, strict=True))
    )
    return replace(verified, answers=joined.take(np.argsort(joined.owner, kind="stable")))


def _nothing(problem: Problem, why: list[tuple[str, NoAnswer]]) -> Verified:
    unanswered = {row: Unanswered(*why[row], before) for row, before in enumerate(problem.goal.before.tolist())}
    answers = AnswerArrays.none(problem.rows.shape[1], len(problem.constraints.lead))
    return Verified(problem.goal, answers, unanswered, answers.owner)


def _some(problem: Problem, which: Array) -> Problem:
    return problem if which.all() else problem.take(which)


def provisional_problem(
    reference: Reference, constraints: CompiledConstraints, codes: Array, target: Target
) -> Problem | None:
    """None unless there is one row, and the copy says that it misses the target."""
    if len(codes) != 1 or reference.compiled is None:
        return None
    goal = compiled_goal(reference, target, codes)
    problem = Problem(reference, constraints, codes, goal, EvaluationBudget(), reference.compiled)
    return problem if problem.waiting.all() else None


def with_the_models_goal(problem: Problem, parts: list[Solved]) -> Problem:
    """A provisional problem, with the goal that the user's own model gave when it confirmed the answer."""
    if problem.compiled is None:
        return problem
    if parts:
        return replace(problem, goal=parts[0].verified.goal, compiled=None)
    goal = problem.reference.goal(problem.goal.target, problem.rows, problem.schema)
    return replace(problem, goal=goal, compiled=None)
