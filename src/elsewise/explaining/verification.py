"""The guarantee. Whatever a method proposes, only what the user's model and every constraint accept gets through."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from elsewise.constraints.bounds import RowBounds
from elsewise.core.arrays import Array, best_per_owner, first_of_each
from elsewise.core.errors import InputError, listing
from elsewise.core.text import number
from elsewise.methods.base import Method
from elsewise.models.budget import EvaluationBudget
from elsewise.objectives.coherence import effects
from elsewise.problem import Problem, Proposals


@dataclass(frozen=True)
class Verified:
    """The answers for some rows, sorted by row and best first. `rows` are positions among those asked."""

    rows: Array
    closest: Array  # per row: the value nearest to the target that a permitted candidate reached
    reasons: list[str]  # per row: why it has no answer, or ""
    owner: Array  # per answer: its row, as in `rows`
    codes: Array
    after: Array
    effect: Array
    sign: Array
    diffusion: Array
    support: Array
    details: list[Mapping[str, Any]]
    budget: EvaluationBudget


def solve(method: Method, problem: Problem, n: int, rows: Array) -> list[Verified]:
    """Runs the method on a problem made of the asked `rows`, and verifies what it proposes."""
    stuck = _stuck(problem.bounds)
    if stuck:
        positions = np.array(list(stuck))
        nothing = Proposals(positions[:0], problem.rows[:0], reasons=dict(enumerate(stuck.values())))
        first, _ = verify(problem.take(positions), nothing, n, rows[positions])
        rest = np.setdiff1d(np.arange(len(rows)), positions)
        return [first, *(solve(method, problem.take(rest), n, rows[rest]) if len(rest) else [])]
    verified, overruled = verify(problem, method.propose(problem, n), n, rows)
    if not len(overruled):
        return [verified]
    # The model's `predict` overruled its probabilities, so these rows are searched again, asking it every time.
    again = problem.take(overruled)
    strict = replace(again.goal, profile=replace(again.goal.profile, decides_apart=True))
    return [verified, *solve(method, replace(again, goal=strict), n, rows[overruled])]


def verify(problem: Problem, proposals: Proposals, n: int, rows: Array) -> tuple[Verified, Array]:
    """The answers, and the rows that have none although the model's probabilities favoured one."""
    goal, budget = problem.goal, EvaluationBudget()  # with no deadline: a finished search is not thrown away
    owner, codes = _checked(problem, proposals)
    codes = problem.schema.representable(codes) if proposals.repaired else problem.repair(owner, codes)
    kept = first_of_each(owner, codes)
    kept = kept[problem.bounds.holds(owner[kept], codes[kept])]
    outputs, decisions = problem.reference.ask(codes[kept], problem.schema, budget)
    predictions = goal.predictions(owner[kept], outputs, decisions)

    closest = goal.before.copy()
    nearest = best_per_owner(owner[kept], predictions.miss, -goal.toward[owner[kept]] * predictions.value)
    whose, reached = owner[kept[nearest]], predictions.value[nearest]
    closest[whose] = np.where((reached - closest[whose]) * goal.toward[whose] > 0, reached, closest[whose])
    favoured = owner[kept][goal.predictions(owner[kept], outputs).valid & (not goal.profile.decides_apart)]

    valid = np.flatnonzero(predictions.valid)
    valid = valid[best_per_owner(owner[kept[valid]], count=n)]
    kept = kept[valid]
    owner, codes = owner[kept], codes[kept]
    alone = effects(
        problem.constraints,
        goal,
        problem.rows,
        owner,
        codes,
        lambda part: budget.outputs(goal.predictor, problem.schema, part),
    )
    answered = np.isin(np.arange(len(rows)), owner)
    reasons = [
        "" if done else _reason(problem, proposals.reasons.get(row), closest[row]) for row, done in enumerate(answered)
    ]
    problem.budget.add(budget)
    verified = Verified(
        rows,
        np.where(answered, np.nan, closest),
        reasons,
        rows[owner],
        codes,
        predictions.value[valid],
        alone.effect,
        alone.sign,
        problem.geometry.diffusion(owner, codes),
        problem.geometry.support(owner, codes),
        [{} if proposals.details is None else proposals.details[position] for position in kept],
        problem.budget,
    )
    return verified, np.setdiff1d(favoured, owner)


def _checked(problem: Problem, proposals: Proposals) -> tuple[Array, Array]:
    """A user's own method may get these wrong, and compiled kernels do not check their indices."""
    owner, codes = np.asarray(proposals.owner, dtype=np.int64), np.asarray(proposals.codes, dtype=float)
    codes = codes if codes.size else problem.rows[:0]
    fits = owner.ndim == 1 and codes.shape == (len(owner), problem.rows.shape[1])
    if not fits or ((owner < 0) | (owner >= len(problem.rows))).any():
        raise InputError(
            "The method's proposals must have one line of codes, and one position in `problem.rows`, each."
        )
    return owner, codes


def _stuck(bounds: RowBounds) -> dict[int, str]:
    """Rows that the constraints leave nothing to search for, with the reason."""
    names = bounds.constraints.schema.names
    trapped = ~bounds.stays & ~bounds.free & ~bounds.constraints.is_derived
    found = {}
    for row in np.flatnonzero(trapped.any(axis=1) | ~bounds.free.any(axis=1)):
        found[int(row)] = (
            f"{listing(names[trapped[row]])} is outside its range, and the other constraints keep it from moving there."
            if trapped[row].any()
            else "The constraints leave no feature free to change."
        )
    return found


def _reason(problem: Problem, stated: str | None, closest: float) -> str:
    measure = problem.goal.predictor.measure
    reached = "" if measure == "decision" else f" The closest {measure} reached was {number(closest)}."
    return f"{stated or 'The search found no change that meets the target within the constraints.'}{reached}"
