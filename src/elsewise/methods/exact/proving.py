"""Proves one row's cheapest answers, or that it has none, by solving its program until the model agrees."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from elsewise.core.arrays import Array, differs
from elsewise.methods.exact.branching import Solution
from elsewise.methods.exact.formulation import Exclusion, Formulation, RowOptions
from elsewise.methods.exact.networks import final_scores
from elsewise.methods.exact.program import ZERO, OutOfTime, total
from elsewise.methods.exact.space import stated_space
from elsewise.methods.exact.target import Conditions, nearness_to
from elsewise.methods.exact.trees import alike_cells
from elsewise.methods.objectives import step_sizes
from elsewise.methods.problem import Problem
from elsewise.models.compiled.structure import cell_of

TOLERANCE = 1e-6  # of an answer's cost: how far above its bound it may be and still count as optimal
_BLUR = 1e-3  # likewise for a network in single precision; of the cheapest standard deviation, if that costs more
LEAST_GAP = 1e-9  # what is asked of the solvers
_NEARLY_TIED = 1e-4  # in log odds
_COST_SCALE = 1_000.0  # the solver's tolerances are absolute, and must be small beside the costs
_MOST_REFUSALS = 12  # of single candidates; a fine grid has too many doubtful ones to list
_DEEPENINGS = 4  # ceilings that are tried, each twice the last, while no answer is known
_MANY_VARIABLES, _MOST_HALVINGS = 2_000, 2


class Candidate(NamedTuple):
    codes: Array
    cost: float
    permitted: bool
    valid: bool  # it is permitted, and meets the target
    on_edge: bool  # it would be valid, but lies so near the target's edge that the model's rounding could refuse it
    value: float  # what the model gives it
    copied: bool  # the compiled copy gives it the same outputs as the model


def judged(problem: Problem, owner: Array, codes: Array) -> list[Candidate]:
    """Asks the constraints and the user's own model about candidates. Only they can make one an answer."""
    reference, constraints, goal = problem.reference, problem.constraints, problem.goal
    if not len(owner):
        return []
    assert reference.compiled is not None
    with problem.budget.without_deadline():
        outputs = problem.model.outputs(codes, exact=True)
        predictions = goal.predictions(owner, outputs)
        # Asking for its own decisions costs a second call, and they differ only at a tie, or if they were seen to.
        if goal.by_decision and (goal.profile.decides_apart or (np.abs(predictions.score) < _NEARLY_TIED).any()):
            predictions = goal.predictions(owner, outputs, problem.model.decisions(codes, outputs, exact=True))
    permitted = problem.bounds.holds(owner, codes)
    copied = np.ones(len(codes), bool)
    copied[list(reference.compiled.disagreements(codes, outputs, reference.profile.spread))] = False
    costs = (step_sizes(constraints, problem.rows[owner], codes) * constraints.feature_weights(codes)).sum(axis=1)
    valid = permitted & goal.firm(owner, predictions)
    facts = costs, permitted, valid, permitted & predictions.valid & ~valid, predictions.value, copied
    return [Candidate(*line) for line in zip(codes, *(fact.tolist() for fact in facts), strict=True)]


class BoundedAnswer(NamedTuple):
    candidate: Candidate | None
    bound: float  # no answer costs less; infinite if it is proved that there is none
    slack: float = 0.0  # how much further above its bound it may be and still count as optimal

    def is_within(self, gap: float) -> bool:
        return self.candidate is not None and self.bound + self.slack >= self.candidate.cost * (1 - gap - TOLERANCE)


class CopyIsWrong(Exception):
    """The model and its copy differ on a candidate, so the program says nothing about the model."""


@dataclass
class Prover:
    problem: Problem
    options: RowOptions
    target: Conditions
    gap: float
    deadline: float
    seen: list[Candidate] = field(default_factory=list)  # every answer that is known
    _exclusions: list[Exclusion] = field(default_factory=list)
    _refused_cells: list[Exclusion] = field(default_factory=list)  # those of them that hold at any precision

    def cheapest(self, earlier: Sequence[Array] = (), bound: float = 0.0) -> BoundedAnswer:
        """The cheapest answer that leaves out a feature of each of the `earlier` sets. None costs less than `bound`."""
        refusals, ceilings = 0, self._ceilings(bound)
        with suppress(OutOfTime):
            while not (answer := self._best(earlier, bound)).is_within(self.gap) and bound < math.inf:
                best = answer.candidate
                ceiling = ceilings[0] if best is None else best.cost * (1 - max(self.gap, LEAST_GAP))
                formulation, stated = self._formulation(earlier, ceiling)
                # Under a lower ceiling a large program is far smaller, and gives a bound before the time runs out.
                for _ in range(_MOST_HALVINGS if best is not None else 0):
                    if len(formulation.program.low) > _MANY_VARIABLES and ceiling > 3 * bound:
                        ceiling /= 2
                        formulation, stated = self._formulation(earlier, ceiling)
                values, proved, finished = self._solved(formulation, ceiling)
                bound = max(bound, min(proved, ceiling))
                found = None if values is None else self._tried(formulation, values)
                if not finished or self._best(earlier, bound).is_within(self.gap):
                    break
                if found is None or values is None:
                    ceilings = ceilings[best is None :]
                    continue
                single = self._learn(formulation, values, found)
                refusals += single
                # No bound may pass a candidate that the model accepts.
                giving_up = refusals > _MOST_REFUSALS or not stated or found.on_edge
                if (
                    giving_up
                    or (best is None and len(self._exclusions) % 4 == 1)
                    or (single and refusals == 2 - self._is_blurred)
                ):
                    self._step_back(earlier, ceiling)
                if giving_up:
                    break
        return self._best(earlier, bound)

    def closest(self) -> tuple[Candidate | None, bool]:
        """For a row with no answer, the permitted candidate that comes closest, and whether that is proved."""
        model, best, exclusions = self.options.space.model, None, list[Exclusion]()
        nearness = nearness_to(self.problem.goal, self.options.row, model, self.target)
        if nearness is None:
            return None, False
        with suppress(OutOfTime):
            for _ in range(4 * _MOST_REFUSALS):
                formulation = Formulation(self.options, nearness, self.deadline)
                objective = total([(-_COST_SCALE, formulation.least_margin())])
                if not formulation.exclude(exclusions):
                    break
                values, bound, finished = formulation.program.minimise(objective, LEAST_GAP)
                if values is None:
                    return best, finished
                found, softmax = self._tried(formulation, values), nearness.softmax_of
                if found.permitted and (best is None or softmax is None or found.value > best.value):
                    best = found
                if not finished:
                    break
                scores, reachable = final_scores(model, found.codes), -bound / _COST_SCALE - 4 * formulation.rounding
                if (misread := self._misread(formulation, values, found)) is not None:
                    exclusions.append(misread)
                elif softmax is None or softmax.margin(scores) >= reachable - TOLERANCE:
                    return best, True
                else:
                    nearness = nearness.with_tangent(scores)
        return best, False

    def is_impossible(self) -> bool:
        """For a row with no answer, whether it is proved to have none without the limits from the data too."""
        space = stated_space(self.problem.bounds.of_row(self.options.row), self.options.space.model)
        with suppress(OutOfTime):
            if space is not None:
                formulation = Formulation(RowOptions(space, 0), self.target, self.deadline)
                formulation.meet_target()
                formulation.exclude(self._refused_cells)
                return formulation.program.minimise(ZERO).bound == math.inf
        return False

    def _best(self, earlier: Sequence[Array], bound: float) -> BoundedAnswer:
        changed, own = self.problem.constraints.changed, self.problem.rows[[self.options.row]]
        fitting = [
            candidate
            for candidate in self.seen
            if not any(changed(own, candidate.codes[None])[0, features].all() for features in earlier)
        ]
        best = min(fitting, key=lambda candidate: candidate.cost, default=None)
        if best is None:
            return BoundedAnswer(None, bound)
        weights = self.problem.constraints.domain.weights
        unit = float(weights[weights > 0].min(initial=weights.max()))
        return BoundedAnswer(best, min(bound, best.cost), self._is_blurred * _BLUR * max(best.cost, unit))

    @property
    def _is_blurred(self) -> bool:
        """A network in single precision leaves too many candidates at the target's edge in doubt to try each."""
        structure = self.options.space.model.structure
        return structure.has_hidden_layers and structure.single_precision

    def _ceilings(self, bound: float) -> list[float]:
        """A low ceiling leaves little of the trees, and so makes a quick program."""
        constraints = self.problem.constraints
        first = max(1.5 * bound, float(np.median(constraints.domain.weights[constraints.lead])))
        has_trees = len(self.options.space.model.structure.trees.roots)
        dearest = np.zeros(self.problem.rows.shape[1])
        np.maximum.at(dearest, self.options.segments.column, self.options.costs[0])
        ceilings = [first * 2**step for step in range(_DEEPENINGS)] if has_trees and first else []
        return [*(ceiling for ceiling in ceilings if ceiling < dearest.sum() / 2), math.inf]

    def _formulation(
        self, earlier: Sequence[Array], ceiling: float, cautious: bool = False
    ) -> tuple[Formulation, bool]:
        """Also returns whether it could leave out all that was refused."""
        goal = self.problem.goal
        target = self.target._replace(least=self.target.least + cautious * 2 * goal.margin * goal.profile.spread)
        formulation = Formulation(self.options, target, self.deadline, ceiling, cautious)
        if formulation.program.contradicted:
            return formulation, True
        formulation.meet_target()
        formulation.program.require(formulation.cost, high=ceiling)
        for features in earlier:
            formulation.avoid(features)
        return formulation, formulation.exclude(self._exclusions)

    def _solved(self, formulation: Formulation, ceiling: float) -> Solution:
        scale = _COST_SCALE / (ceiling if ceiling < math.inf else 1.0)
        solution = formulation.program.minimise(total([(scale, formulation.cost)]), max(self.gap, LEAST_GAP))
        return solution._replace(bound=solution.bound / scale)

    def _step_back(self, earlier: Sequence[Array], ceiling: float) -> None:
        """Looks for an answer that is clear of every edge."""
        formulation, _ = self._formulation(earlier, ceiling, cautious=True)
        if (values := self._solved(formulation, ceiling).values) is not None:
            self._tried(formulation, values)

    def _tried(self, formulation: Formulation, values: Array) -> Candidate:
        """The candidate of a solution. A column whose steps count as continuous is tried a step further too."""
        segments, steps = formulation.solution(values)
        roundings = np.unique([np.rint(steps), np.maximum(np.rint(steps), np.ceil(steps - 1e-4))], axis=0)
        codes = np.array([self.options.candidate(segments, rounded) for rounded in roundings])
        found = judged(self.problem, np.full(len(codes), self.options.row), codes)
        self.seen += [candidate for candidate in found if candidate.valid]
        if any(candidate.permitted and not candidate.copied for candidate in found):
            raise CopyIsWrong
        return found[0]

    def _learn(self, formulation: Formulation, values: Array, found: Candidate) -> bool:
        """Rules out a solution that was no answer, or a dearer one. Returns whether only one candidate went."""
        model, softmax = self.options.space.model, self.target.softmax_of
        exclusion = self._misread(formulation, values, found)
        if exclusion is None and not found.valid:
            if (
                softmax is not None
                and softmax.margin(scores := final_scores(model, found.codes)) < -1e-8 - 4 * formulation.rounding
            ):
                self.target = self.target.with_tangent(scores)
                return False
            alike = alike_cells(model.structure, found.codes)
            own = {at: cell_of(model.structure.cuts[at], found.codes[at]) for at in alike}
            sloped = [column for column in alike if not alike[column][own[column]]]
            flat = {column: cells for column, cells in alike.items() if column not in sloped}
            exclusion = Exclusion(self._values(found, sloped), flat)
            self._refused_cells += [] if sloped else [exclusion]
        exclusion = exclusion or Exclusion(self._values(found, range(len(found.codes))), {})
        self._exclusions.append(exclusion)
        if exclusion.values:
            self._exclusions += self._out_of_step(formulation, values, found)
        return bool(exclusion.values)

    def _out_of_step(self, formulation: Formulation, values: Array, found: Candidate) -> list[Exclusion]:
        """Within its tolerance the program may let a clock lag by a whole step, and so evade the candidate's values."""
        segments, steps = formulation.solution(values)
        point, clocks = self.options.point(segments, np.rint(steps)), self.problem.constraints.clocks.positions
        if not differs(point, found.codes)[clocks].any():
            return []
        return [Exclusion({at: float(point[at]) for at in clocks.tolist() if not np.isnan(point[at])}, {})]

    def _misread(self, formulation: Formulation, values: Array, found: Candidate) -> Exclusion | None:
        """What to leave out if the program took a formula's value for another, or a broken constraint for kept."""
        bounds, row, structure = self.problem.bounds, self.options.row, self.options.space.model.structure
        constraints, segments = bounds.constraints, self.options.segments.take(formulation.solution(values)[0])
        for column in np.flatnonzero(constraints.is_derived | constraints.is_clock).tolist():
            if cell_of(structure.cuts[column], found.codes[column]) != segments.cell[column]:
                taken = np.arange(len(structure.cuts[column]) + 2) == segments.cell[column]
                return Exclusion(self._values(found, [column]), {column: taken})
        if found.permitted:
            return None
        broken = (rule.columns for rule in constraints.rules if rule.gap(found.codes[None], bounds.first[[row]])[0])
        return Exclusion(self._values(found, next(broken, range(len(found.codes)))), {})

    def _values(self, found: Candidate, columns: Sequence[int]) -> dict[int, float]:
        """The values of the free columns that settle those of `columns`."""
        constraints, settled = self.problem.constraints, set(columns)
        for item in reversed(constraints.derived):
            settled |= set(item.sources) if item.position in settled else set()
        if constraints.is_clock[list(settled)].any():
            settled |= set(constraints.clocks.positions.tolist())
        free = self.problem.bounds.free[self.options.row]
        return {column: float(found.codes[column]) for column in sorted(settled) if free[column]}
