"""The variables that stand for one column: which segment it takes, and how many steps it goes into it."""

import math
from functools import cached_property

import numpy as np

from elsewise.core.arrays import Array, differs
from elsewise.methods.exact.program import ONE, ZERO, Program, Sum, complement, total
from elsewise.methods.exact.space import Segments

_MOST_STEPS = 10_000_000  # past this many, a solver cannot tell one step from the next, and they count as continuous


class Choice:
    """A category has a binary variable per segment. A number has one per segment too, but for the one nearest to its
    own value, which says that it goes at least that far. A split then needs a single variable.

    `extends` marks the segments in which more than the near end matters.
    """

    def __init__(
        self, program: Program, segments: Segments, own: float, ordered: bool, extends: Array, continuous: bool
    ) -> None:
        self.program, self.segments, self.own, self.ordered = program, segments, own, ordered
        self.is_own = ~differs(segments.near, np.array(own))
        count = len(segments.near)
        self._home = int(np.abs(segments.near - own).argmin()) if ordered and count > 1 else 0
        self._variables = np.array(program.variables(max(count - 1, 0), whole=True), np.intp)
        program.contradicted |= not count
        if ordered:
            for at, (first, second) in enumerate(zip(self._variables, self._variables[1:], strict=False)):
                if at + 1 != self._home:
                    sign = 1.0 if at >= self._home else -1.0
                    program.require(Sum({int(first): sign, int(second): -sign}), low=0)
            if 0 < self._home < count - 1:
                program.require(
                    Sum(dict.fromkeys(self._variables[self._home - 1 : self._home + 1].tolist(), 1.0)), high=1
                )
        elif count > 2:
            program.require(Sum(dict.fromkeys(self._variables.tolist(), 1.0)), high=1)
        self._extents: dict[int, tuple[int, float]] = {}  # by segment: a variable, and the steps in one unit of it
        for segment in np.flatnonzero(extends & (segments.length > 0)).tolist():
            self._extend(segment, continuous)

    def __len__(self) -> int:
        return len(self.segments.near)

    def table(self, values: Array, per_step: Array | None = None) -> Sum:
        """The chosen segment's entry of `values`, plus its entry of `per_step` for each step into it."""
        if not len(values):
            return ZERO
        values = np.asarray(values, float)
        weights = np.diff(values) if self.ordered else values[1:] - values[0]
        weights[: self._home] *= -1
        used = np.flatnonzero(weights)
        terms = dict(zip(self._variables[used].tolist(), weights[used].tolist(), strict=True))
        if per_step is not None:
            terms |= {at: unit * per_step[part] for part, (at, unit) in self._extents.items() if per_step[part]}
        return Sum(terms, float(values[self._home]))

    @cached_property
    def changed(self) -> Sum:
        return self.table(~self.is_own)

    @cached_property
    def value(self) -> Sum:
        return self.table(self.segments.near, self.segments.step)

    def other_than(self, value: float) -> Sum | None:
        """A sum of binaries that can reach 1 only if the column has another value. None if it is continuous there."""
        near, step, count = self.segments[2:]
        with np.errstate(all="ignore"):
            steps = np.where(differs(near, np.array(value)), (value - near) / step, 0)
        off = np.abs(steps - np.clip(steps, 0, count))
        segment = int(np.where(np.isnan(off), np.inf, off).argmin())
        if not off[segment] < 0.5:
            return ONE
        parts = [(1.0, self.table(np.arange(len(self)) != segment))]
        if segment in self._extents:
            variable, taken, most = self._extents[segment][0], round(steps[segment]), count[segment]
            if not self.program.whole[variable]:
                return None
            extent, (fewer, more) = Sum({variable: 1.0}), (self.program.variable(whole=True) for _ in range(2))
            self.program.require(total([(1, extent), (-(most - taken + 1), complement(fewer))]), high=taken - 1)
            self.program.require(total([(1, extent), (-(taken + 1), more)]), low=0)
            parts += [(1.0, fewer), (1.0, more)]
        return total(parts)

    def chosen(self, values: Array) -> tuple[int, float]:
        """The segment of a solution, and its steps into it."""
        on = values[self._variables] > 0.5
        if self.ordered:
            segment = self._home + int(on[self._home :].sum()) - int(on[: self._home].sum())
        else:
            segment = int(on.argmax()) + 1 if on.any() else 0
        if segment not in self._extents:
            return segment, 0.0
        variable, unit = self._extents[segment]
        return segment, min(max(unit * values[variable], 0.0), self.segments.length[segment])

    def _extend(self, segment: int, continuous: bool) -> None:
        count = float(self.segments.length[segment])
        whole = not continuous and count <= _MOST_STEPS
        unit = 1.0 if whole or math.isinf(count) else count
        extent = self.program.variable(count / unit, whole=whole)
        self._extents[segment] = next(iter(extent.terms)), unit
        if math.isfinite(count):  # or else the link is left out, which can only weaken a proof
            taken = self.table(np.arange(len(self)) == segment)
            self.program.require(total([(1, extent), (-count / unit, taken)]), high=0)
