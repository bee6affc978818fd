"""The constraints that tie columns together, as rows of the program."""

import ast
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from elsewise.constraints.formulas import Parsed
from elsewise.constraints.groups import Group
from elsewise.core.arrays import Array, differs
from elsewise.methods.exact import linear
from elsewise.methods.exact.choices import Choice
from elsewise.methods.exact.linear import AllOf, AnyOf, Comparison, Condition, Linear
from elsewise.methods.exact.program import ONE, ZERO, Program, Sum, complement, minus, total
from elsewise.methods.exact.space import Space

_TICK_SLACK = 1e-6  # of a step, as in `Clocks`


@dataclass(frozen=True)
class Formulas:
    """One row's text rules and derived columns in linear form."""

    rules: list[Condition]
    derived: dict[int, Linear | None]  # None for a column that is held still

    @classmethod
    def of(cls, space: Space, row: int) -> "Formulas":
        """Raises `NotLinear`. In a widened space, it leaves out the formulas whose form rests on the data's limits."""
        bounds, constraints = space.bounds, space.bounds.constraints
        rules = zip(linear.conditions(bounds, row) if constraints.rules else [], constraints.rules, strict=True)
        return cls(
            [condition for condition, rule in rules if _holds_in(space, row, rule.parsed)],
            {
                item.position: linear.derived_form(bounds, row, item)
                for item in constraints.derived
                if _holds_in(space, row, item.parsed)
            },
        )

    def numbers(self) -> set[int]:
        """The columns whose very amounts they read."""
        forms = [form for condition in self.rules for form in _forms(condition)]
        forms += [form for form in self.derived.values() if form is not None]
        return {position for form in forms for position in form.weights} | set(self.derived)


def _holds_in(space: Space, row: int, parsed: Parsed | None) -> bool:
    if parsed is None or not (widened := [at for at in parsed.expression.columns(parsed.node) if space.widened[at]]):
        return True
    constraints = space.bounds.constraints
    varies = (space.bounds.free[row] | constraints.is_derived | constraints.is_clock) & constraints.schema.numeric
    divisors = [part.right for part in ast.walk(parsed.node) if isinstance(getattr(part, "op", None), ast.Div)]  # type: ignore[attr-defined]
    return bool(varies[widened].all()) and not any(
        set(parsed.expression.columns(part)) & set(widened) for part in divisors
    )


def _forms(condition: Condition) -> Iterator[Linear]:
    if isinstance(condition, Comparison):
        yield condition.form
    elif not isinstance(condition, bool):
        for part in condition.parts:
            yield from _forms(part)


@dataclass(frozen=True)
class Dependencies:
    """Every permitted candidate meets these rows. If `cautious`, those that lie on the edge of a rule do not."""

    program: Program
    space: Space
    row: int
    choices: Sequence[Choice]
    cautious: bool

    def add(self, formulas: Formulas) -> None:
        bounds, constraints = self.space.bounds, self.space.bounds.constraints
        for group, open_to in zip(constraints.groups, bounds.open_combinations, strict=True):
            self._group(group, group.combinations[open_to[self.row]])
        known = ~np.isnan(constraints.schema.amounts(bounds.rows[self.row]))
        for follower, leader in constraints.follows:
            # A widened category may have levels that its segments lack.
            if known[follower] and not (self.space.widened & constraints.schema.categorical)[follower]:
                self.program.require(minus(self._rises(follower), self._rises(leader)), low=0)
        for condition in formulas.rules:
            self.condition(condition)
        for item in constraints.derived:
            if item.position in formulas.derived:
                self._derived(item.position, item.decimals, formulas.derived[item.position])
        if running := [at for at in constraints.clocks.finest_first if known[constraints.clocks.positions[at]]]:
            self._clocks(running)
        self._windows(running, known)

    def condition(self, condition: Condition, applies: Sum = ONE) -> None:
        """Makes the condition hold wherever the binary `applies` is 1."""
        if isinstance(condition, bool):
            self.program.require(applies, high=1.0 * condition)
        elif isinstance(condition, AllOf):
            for part in condition.parts:
                self.condition(part, applies)
        elif isinstance(condition, AnyOf):
            cases = [self.program.variable(whole=True) for _ in condition.parts]
            self.program.require(total([(-1, applies), *((1, case) for case in cases)]), low=0)
            for part, case in zip(condition.parts, cases, strict=True):
                self.condition(part, case)
        else:
            form, size, dust = self._sum(condition.form)
            if condition.op == "==":
                self._at_most(total([(-1, form)]), dust, applies)
            elif condition.op == "<" and (spacing := self.program.spacing(form, size)) > 4 * dust:
                dust = -spacing / 2
            elif self.cautious and condition.form.weights:
                dust = -dust - 1e-7 * size
            self._at_most(form, dust, applies)

    def _at_most(self, form: Sum, most: float, applies: Sum) -> None:
        if not applies.terms:
            self.program.require(form, high=most if applies.constant > 0 else math.inf)
        elif 0 < (room := self.program.greatest(form) - most) < math.inf:
            self.program.require(total([(1, form), (-room, complement(applies))]), high=most)

    def _sum(self, form: Linear) -> tuple[Sum, float, float]:
        """The form, the size of its terms, and how far rounding can leave it off."""
        columns, parts = self.space.bounds.constraints.schema.columns, [(form.constant, ONE)]
        size, dust = abs(form.constant), 1e-15 * abs(form.constant)
        for position, weight in form.weights.items():
            near, step, count = self.choices[position].segments[2:]
            ends = np.abs([near, near + step * np.where(np.isinf(count), 0, count)])
            parts.append((weight, self.choices[position].value))
            size += (own_size := abs(weight) * float(ends.max(initial=0)))
            dust += 2 * columns[position].dust * own_size
        for position, table in form.levels.items():
            parts.append((1.0, self.choices[position].table(table[self.choices[position].segments.near.astype(int)])))
        return total(parts), size, dust

    def _group(self, group: Group, combinations: Array) -> None:
        own = self.space.bounds.rows[self.row, group.columns]
        combinations = np.vstack([own, combinations[differs(combinations, own).any(axis=1)]])
        segments = np.empty(combinations.shape, np.intp)
        for at, column in enumerate(group.columns):
            place = {value: segment for segment, value in enumerate(_keys(self.choices[column].segments.near))}
            segments[:, at] = [place.get(value, -1) for value in _keys(combinations[:, at])]
        segments = segments[(segments >= 0).all(axis=1)]
        variables = np.array(self.program.variables(len(segments)), np.intp)
        for column, taken in zip(group.columns, segments.T, strict=True):
            choice = self.choices[column]
            for segment in range(len(choice)):
                options = Sum(dict.fromkeys(variables[taken == segment].tolist(), 1.0))
                self.program.require(minus(options, choice.table(np.arange(len(choice)) == segment)), 0, 0)

    def _rises(self, position: int) -> Sum:
        height, choice = self.space.bounds.constraints.domain.height, self.choices[position]
        return choice.table(height(position, choice.segments.near) > height(position, np.array([choice.own])))

    def _derived(self, position: int, decimals: int | None, form: Linear | None) -> None:
        if form is None:
            self.program.require(self.choices[position].changed, high=0)
            return
        error, size, dust = self._sum(form + Linear(weights={position: -1.0}))
        column = self.space.bounds.constraints.schema.columns[position]
        rounding = 0.0 if decimals is None else 0.5 * 10.0**-decimals
        stays = 0.0 if column.whole else 4 * max(column.dust, 1e-12 if column.float_bits == 64 else 1e-6) * size
        self.program.require(error, -(rounding + stays + dust), rounding + stays + dust)

    def _clocks(self, running: list[int]) -> None:
        """The finest clock that has not stopped measures the wait, and the coarser ones keep up with it."""
        stopped = {at: self._stopped(at) for at in running if len(running) > 1}
        for place, finest in enumerate(running):
            finer_runs = total((1, complement(stopped[at])) for at in running[:place])
            for at in running[place + 1 :]:
                self._keep_up(finest, at, *(total([(1, finer_runs), (1, stopped[which])]) for which in (finest, at)))

    def _windows(self, running: list[int], known: Array) -> None:
        """A window has expired exactly if the wait, as every other column shows it, has reached its length."""
        clocks, row = self.space.bounds.constraints.clocks, self.space.bounds.rows[[self.row]]
        counting = [
            (length, at) for length, at in zip(clocks.lengths, clocks.windows, strict=True) if known[at] and row[0, at]
        ]
        for length, position in counting:
            expired, on_expiry = self.choices[position].changed, clocks.after(row, np.array([length]))[0]
            self.condition(Comparison(Linear(0.0, {int(position): 1.0}), "=="), expired)
            for other, at in counting:
                if other <= length and at != position:
                    self.program.require(minus(self.choices[at].changed, expired), low=0)
            for at in running:
                column, reading = int(clocks.rising[at]), clocks.readings(row)[0, at] + clocks.rates[at] * length
                self.condition(Comparison(Linear(on_expiry[at], {column: -1.0}), "<="), expired)
                if not self.space.widened[column]:
                    reading = clocks.after(row, np.array([length - 4 * _TICK_SLACK * clocks.periods[at]]))[0, at]
                self.condition(Comparison(Linear(-reading, {column: 1.0}), "<="), complement(expired))

    def _stopped(self, at: int) -> Sum:
        """A binary that can be 1 only if the clock is at its maximum."""
        clocks = self.space.bounds.constraints.clocks
        choice, maximum = self.choices[clocks.positions[at]], float(clocks.maxima[at])
        if math.isinf(maximum):
            return ZERO
        stopped = self.program.variable(whole=True)
        if choice.own < maximum:
            short, _, dust = self._sum(Linear(maximum, {int(clocks.positions[at]): -1.0}))
            self.program.require(total([(1, short), (choice.own - maximum, complement(stopped))]), high=dust)
        return stopped

    def _keep_up(self, finest: int, at: int, may_lead: Sum, may_lag: Sum) -> None:
        """A clock has not passed the wait that a finer one shows, and its next value has, unless a count excuses it."""
        constraints = self.space.bounds.constraints
        clocks = constraints.clocks
        own = clocks.readings(self.space.bounds.rows[[self.row]])[0]
        leader, position = int(clocks.positions[finest]), int(clocks.positions[at])
        ratio, step = float(clocks.rates[at] / clocks.rates[finest]), float(constraints.domain.step[position])
        form = Linear(own[at] - ratio * own[finest], {leader: ratio, position: -1.0})
        behind, size, dust = self._sum(form)
        slack, choice, ahead = dust + _TICK_SLACK * step, self.choices[position], total([(-1, behind)])
        # The wait may end between two values of the finer clock if those are not the data's, or are not yet reached.
        if self.space.widened[clocks.positions].any() or clocks.head_start[finest]:
            self._at_most(ahead, slack + ratio * constraints.domain.step[leader], complement(may_lead))
            self._at_most(behind, step + slack, complement(may_lag))
            return
        self._at_most(ahead, slack, complement(may_lead))
        ends = choice.segments.near + choice.segments.step * choice.segments.length
        gaps = constraints.domain.on_grid(np.array(position), ends + 2 * slack, 1) - ends
        overdue = minus(behind, choice.table(np.where(choice.is_own, gaps, np.maximum(gaps, step))))
        spacing = self.program.spacing(overdue, size)
        most = -spacing / 2 if spacing > 4 * slack else -4 * slack * self.cautious + dust
        self._at_most(overdue, most, complement(may_lag))


def _keys(codes: Array) -> list[float]:
    return list(np.where(np.isnan(codes), np.inf, codes).tolist())
