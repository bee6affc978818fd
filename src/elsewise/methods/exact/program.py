"""A mixed-integer linear program, built a row at a time and solved by HiGHS."""

import math
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from threading import TIMEOUT_MAX
from typing import NamedTuple

import numpy as np

from elsewise.core.arrays import Array
from elsewise.methods.exact.branching import BranchAndBound, Solution

_HUGE = 1e19  # HiGHS takes 1e20 for infinity
_LEAST_SHARE = 1e-8  # of a row's largest coefficient: smaller ones have no say in how the row is scaled
_FINEST_LATTICE = 1_000_000  # points per unit
_GRACE = 0.5  # seconds past the deadline in which HiGHS may still hand in what it has
_OPTIONS = {
    "output_flag": False,
    "threads": 1,
    "mip_feasibility_tolerance": 1e-8,
    "mip_abs_gap": 1e-9,
    "small_matrix_value": 1e-12,
    # Most of the work is the proof, which restarts and searches for first solutions only delay.
    "mip_allow_restart": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
    "mip_heuristic_run_feasibility_jump": False,
}


class Sum(NamedTuple):
    """A constant plus a weighted sum of variables, which `terms` lists by their numbers."""

    terms: dict[int, float]
    constant: float = 0.0

    def at(self, values: Array) -> float:
        return self.constant + sum(weight * values[variable] for variable, weight in self.terms.items())


ONE, ZERO = Sum({}, 1.0), Sum({})


def total(parts: Iterable[tuple[float, Sum]]) -> Sum:
    """The sum of some sums, each with its factor."""
    terms, constant = dict[int, float](), 0.0
    for factor, part in parts:
        if factor:
            constant += factor * part.constant
            for variable, weight in part.terms.items():
                terms[variable] = terms.get(variable, 0.0) + factor * weight
    return Sum({variable: weight for variable, weight in terms.items() if weight}, constant)


def minus(first: Sum, second: Sum) -> Sum:
    return total([(1, first), (-1, second)])


def complement(indicator: Sum) -> Sum:
    return minus(ONE, indicator)


class OutOfTime(Exception):
    """The deadline passed before the program was built or solved."""


class Program:
    def __init__(self, deadline: float) -> None:
        self.deadline = deadline  # by `time.time`
        self.low: list[float] = []
        self.high: list[float] = []
        self.whole: list[bool] = []
        self.contradicted = False
        self.dense = False  # and small, so that plain branching is quickest
        self._rows: list[tuple[dict[int, float], float, float]] = []

    def seconds_left(self) -> float:
        if (seconds := self.deadline - time.time()) <= 0:
            raise OutOfTime
        return seconds

    def variables(self, count: int, high: float = 1.0, *, whole: bool = False, low: float = 0.0) -> range:
        self.low += [low] * count
        self.high += [high] * count
        self.whole += [whole] * count
        return range(len(self.low) - count, len(self.low))

    def variable(self, high: float = 1.0, *, whole: bool = False, low: float = 0.0) -> Sum:
        return Sum({self.variables(1, high, whole=whole, low=low)[0]: 1.0})

    def require(self, form: Sum, low: float = -math.inf, high: float = math.inf) -> None:
        """Adds a row, scaled so that its coefficients lie round 1 and the solver's tolerance is small beside them."""
        self.seconds_left()
        low, high = low - form.constant, high - form.constant
        if not form.terms:
            dust = 1e-9 * (1 + abs(form.constant))
            self.contradicted |= low > dust or high < -dust
            return
        sizes = [abs(weight) for weight in form.terms.values()]
        largest = max(sizes)
        scale = 1 / math.sqrt(largest) / math.sqrt(max(min(sizes), _LEAST_SHARE * largest))
        if low * scale > _HUGE or high * scale < -_HUGE:
            self.contradicted = True
            return
        terms = form.terms if scale == 1 else {variable: scale * weight for variable, weight in form.terms.items()}
        self._rows.append((terms, low * scale, high * scale))

    def greatest(self, form: Sum) -> float:
        """A bound on the form, from the variables' own bounds."""
        ends = (weight * (self.high if weight > 0 else self.low)[variable] for variable, weight in form.terms.items())
        return form.constant + sum(ends)

    def spacing(self, form: Sum, size: float) -> float:
        """A number of which the form is always a multiple, or 0. `size` is that of the numbers that it came from."""
        if not all(self.whole[variable] for variable in form.terms):
            return 0.0
        numbers = {abs(number) for number in (form.constant, *form.terms.values())}
        dust, points = 1e-14 * max(size, *numbers), 1
        for number in numbers:
            if abs(number * points - round(number * points)) > dust * points:
                points *= Fraction(number * points).limit_denominator(_FINEST_LATTICE // points).denominator
                if abs(number * points - round(number * points)) > dust * points:
                    return 0.0
        return math.gcd(*(round(number * points) for number in numbers)) / points

    def minimise(self, objective: Sum, gap: float = 0.0) -> Solution:
        if self.contradicted:
            return Solution(None, math.inf, True)
        if not self.low:
            return Solution(np.zeros(0), objective.constant, True)
        # HiGHS gets a thread of its own. Some of its steps never look at the clock, and this way they need not be
        # waited for. It also keeps a scheduler for each thread, which would bind the user's own later solves.
        seconds, worker = self.seconds_left(), ThreadPoolExecutor(1, "elsewise-highs")
        try:
            return worker.submit(self._solve, objective, gap).result(min(seconds + _GRACE, TIMEOUT_MAX))
        except TimeoutError:
            raise OutOfTime from None
        finally:
            worker.shutdown(wait=False)

    def _solve(self, objective: Sum, gap: float) -> Solution:
        import highspy  # here, since most programs never need it

        solver = highspy.Highs()
        for name, value in (_OPTIONS | {"mip_rel_gap": float(gap)}).items():
            solver.setOptionValue(name, value)
        costs = np.zeros(len(self.low))
        costs[list(objective.terms)] = list(objective.terms.values())
        starts = np.cumsum([0, *(len(terms) for terms, _, _ in self._rows)], dtype=np.int32)
        solver.passModel(
            len(costs),
            len(self._rows),
            int(starts[-1]),
            int(highspy.MatrixFormat.kRowwise),
            int(highspy.ObjSense.kMinimize),
            objective.constant,
            costs,
            np.array(self.low),
            np.array(self.high),
            np.array([low for _, low, _ in self._rows], float),
            np.array([high for _, _, high in self._rows], float),
            starts,
            np.array([variable for terms, _, _ in self._rows for variable in terms], np.int32),
            np.array([weight for terms, _, _ in self._rows for weight in terms.values()], float),
            np.array(self.whole, np.int32),
        )
        solver.setOptionValue("time_limit", self.seconds_left())
        if self.dense:
            return BranchAndBound(solver).minimise(gap, self.deadline)
        solver.run()
        status, info, statuses = solver.getModelStatus(), solver.getInfo(), highspy.HighsModelStatus
        if status == statuses.kInfeasible:
            return Solution(None, math.inf, True)
        if status not in (statuses.kOptimal, statuses.kTimeLimit):  # numerical trouble proves nothing
            return Solution(None, -math.inf, False)
        found = info.primal_solution_status == int(highspy.SolutionStatus.kSolutionStatusFeasible)
        finished = status == statuses.kOptimal
        linear_bound = info.objective_function_value if finished else -math.inf
        values = np.array(solver.getSolution().col_value) if found else None
        return Solution(values, info.mip_dual_bound if any(self.whole) else linear_bound, finished)
