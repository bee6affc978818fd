"""Plain branch and bound for the small, dense programs of networks. HiGHS solves only their linear relaxations.

Its own integer solver spends seconds on cutting planes there, where a few hundred branches settle the matter.
"""

import heapq
import math
import time
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from elsewise.core.arrays import Array

_TOLERANCE = 1e-9  # of a row whose largest term spans 1
_WHOLE = 1e-7  # how far from a whole number a value may lie
_LEAST_GAP = 2e-7  # a fine grid holds very many points that are nearly as cheap as the best
_NODES_PER_DIVE = 100  # a dive finds a solution, which ends the search among nodes that are nearly as good
_OPTIONS = {
    "presolve": "off",
    "simplex_scale_strategy": 0,
    "simplex_dual_edge_weight_strategy": 1,  # Devex, which is quick to start again
    "primal_feasibility_tolerance": _TOLERANCE,
    "dual_feasibility_tolerance": 1e-8,
}


class Solution(NamedTuple):
    values: Array | None  # of the best point that was found
    bound: float  # no point has a smaller objective; infinite if there is no point
    finished: bool


class _Node(NamedTuple):
    bound: float
    age: int  # negative, so that of two equal nodes the newer comes first
    limits: Array  # (2, whole variables)
    values: Array


class _Unsolved(Exception):
    """HiGHS gave no point, or ran out of time."""


class BranchAndBound:
    """Takes over the program that was passed to `solver`, and rescales it so that every variable spans about 1."""

    def __init__(self, solver: Any) -> None:
        import highspy
        from scipy.sparse import csc_array

        self._solver, self._statuses, self._ages = solver, highspy.HighsModelStatus, count(0, -1)
        solver.ensureColwise()
        lp = solver.getLp()
        self._whole = np.flatnonzero([int(kind) for kind in lp.integrality_]).astype(np.int32)
        limits, stored = np.array([lp.col_lower_, lp.col_upper_]), lp.a_matrix_
        span = limits[1] - limits[0]
        self._unit, self._limits = np.where(np.isfinite(span) & (span > 0), span, 1), limits[:, self._whole]
        matrix = csc_array((stored.value_, stored.index_, stored.start_), (lp.num_row_, lp.num_col_)).toarray()
        size = np.abs(matrix * self._unit).max(axis=1, initial=1e-30)
        self._matrix, self._sides = matrix / size[:, None], np.array([lp.row_lower_, lp.row_upper_]) / size
        self._costs = np.array(lp.col_cost_)
        scaled = csc_array(self._matrix * self._unit)
        stored.value_, stored.index_, stored.start_ = scaled.data, scaled.indices, scaled.indptr
        lp.a_matrix_, lp.col_cost_, lp.integrality_ = stored, self._costs * self._unit, []
        (lp.col_lower_, lp.col_upper_), (lp.row_lower_, lp.row_upper_) = limits / self._unit, self._sides
        for name, value in _OPTIONS.items():
            solver.setOptionValue(name, value)
        solver.passModel(lp)
        # By variable, the sums of what branching on it has added to the bound, and of the harm that it mended.
        self._gains, self._harms = np.zeros((2, len(self._whole)))

    def minimise(self, gap: float, deadline: float) -> Solution:
        best, ceiling, floor, nodes = None, math.inf, math.inf, list[_Node]()
        try:
            node = self._relaxed(self._limits, -math.inf)
        except _Unsolved:
            return Solution(None, -math.inf, False)
        diving, visited = False, count(1)
        while node is not None and node.bound < ceiling and time.time() < deadline:
            diving |= next(visited) % _NODES_PER_DIVE == 0
            try:
                children, rounded = self._branched(node)
            except _Unsolved:
                break
            if rounded is not None and node.bound < floor:
                best, floor = rounded, node.bound
                ceiling = floor - max(gap, _LEAST_GAP) * abs(floor)
            diving &= bool(children) and children[0].bound < ceiling
            for child in children[diving:]:
                heapq.heappush(nodes, child)
            node = children[0] if diving else heapq.heappop(nodes) if nodes else None
        bound = min(floor, math.inf if node is None else node.bound, *(other.bound for other in nodes[:1]), math.inf)
        return Solution(best, bound, bound >= ceiling)

    def _branched(self, node: _Node) -> tuple[list[_Node], Array | None]:
        """The node's children, first the one to dive into, or else its point in whole numbers."""
        values = node.values[self._whole]
        fractions = np.abs(values - np.rint(values))
        loose = np.flatnonzero(fractions > _WHOLE)
        columns, sums = self._whole[loose], self._matrix @ node.values
        # The harm of rounding a variable is how far that breaks some row. Many have a way that does none.
        moves = np.array([np.floor(values[loose]), np.ceil(values[loose])]) - values[loose]
        moved = sums + moves[:, :, None] * self._matrix[:, columns].T
        harms = self._excess(moved) + np.maximum(moves * self._costs[columns], 0) / (1 + abs(node.bound))
        harm = harms.min(axis=0)
        if (harm <= _TOLERANCE).all():
            rounded = node.values.copy()
            rounded[columns] += np.where(harms[0] <= harms[1], *moves)
            if not len(loose) or self._excess(self._matrix @ rounded) <= 2 * _TOLERANCE:
                return [], rounded
            harm = fractions[loose]
        usual = (self._gains.sum() + _TOLERANCE) / (self._harms.sum() + _TOLERANCE)
        rates = (self._gains[loose] + usual * harm) / (self._harms[loose] + harm + _TOLERANCE)
        chosen = int((harm * rates).argmax())
        variable, (below, above) = loose[chosen], np.array([node.limits] * 2)
        below[1, variable], above[0, variable] = np.floor(values[variable]), np.ceil(values[variable])
        children = sorted(child for child in map(self._relaxed, (below, above), [node.bound] * 2) if child is not None)
        if len(children) == 2:
            self._gains[variable] += math.sqrt(math.prod(max(child.bound - node.bound, 0) + 1e-3 for child in children))
            self._harms[variable] += harm[chosen]
        # Among many steps, the better child often only passes the fraction on to another variable, without end.
        return children[:: -1 if self._unit[self._whole[variable]] > 1 else 1], None

    def _excess(self, sums: Array) -> Array:
        return np.asarray(np.maximum(self._sides[0] - sums, sums - self._sides[1]).max(axis=-1, initial=0))

    def _relaxed(self, limits: Array, known: float) -> _Node | None:
        """None if no point lies within the `limits`. `known` is a bound that holds there already."""
        solver, whole = self._solver, self._whole
        solver.changeColsBounds(len(whole), whole, *(limits / self._unit[whole]))
        for _ in range(2):
            solver.run()
            if (status := solver.getModelStatus()) == self._statuses.kInfeasible:
                return None
            solution = solver.getSolution()
            if status == self._statuses.kOptimal:
                known = solver.getObjectiveValue()
                break
            solver.clearSolver()  # a fresh start often gets round numerical trouble
        # A point that misses the tolerances adds nothing to the bound, but still shows where to branch.
        if not solution.value_valid or known == -math.inf:
            raise _Unsolved
        values = np.array(solution.col_value) * self._unit
        values[whole] = values[whole].clip(*limits)
        return _Node(known, next(self._ages), limits, values)
