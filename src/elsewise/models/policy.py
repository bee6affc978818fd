"""Policies: several models and formulas as one decision, which a row must pass in every part."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from elsewise.constraints.domain import Domain
from elsewise.constraints.expression import Compute, Expression
from elsewise.constraints.formulas import compile_rules
from elsewise.constraints.spec import Constraints
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.core.targets import Change
from elsewise.data.frames import Table, to_pandas
from elsewise.data.schema import Schema
from elsewise.models.goal import POLICY_MARGIN, Goal, safety_margin
from elsewise.models.predictor import Predictor

MAX_PARTS = 100
_CLEAR = 1e-6  # the least size of a margin that no rounding can turn; it exceeds a search's own safety margin
_AMPLE = 8.0  # a greater margin tells a search nothing more, and would only magnify a probability's rounding


@dataclass(frozen=True)
class Policy:
    """A decision that is made of several models and formulas. Give it to `Explainer` in place of a model.

    It decides `True` for a row that passes every part, and `True` is the target. The search sees how far the row is
    from passing each part. A knock-out belongs here, and not in a constraint's `rules`, which limit only the answers.

    Parameters
    ----------
    parts : dict of str to (model, target) or str
        Up to 100 parts, by name. A target is a label, a list of labels, a `Probability` or a `Range`. A formula is
        written as in `Constraints.rules`, but without `old.`, and so holds for a row that has a blank or a special code
        in one of its columns.

    Examples
    --------
    >>> import elsewise as ew
    >>> import pandas as pd
    >>> data = pd.DataFrame({"income": range(1000, 6000, 50), "payment": range(2000, 0, -20)})
    >>> risk = ew.Model(lambda rows: rows["income"] >= 3000, output="label")
    >>> policy = ew.Policy({"risk": (risk, True), "affordability": "payment <= 0.4 * income"})
    >>> fixed = ew.Constraints(immutable=["payment"])
    >>> ew.Explainer(policy, data, constraints=fixed).explain({"income": 2500, "payment": 1600}).counterfactuals
       income  payment
    0    4000     1600
    """

    parts: Mapping[str, tuple[Any, Any] | str]

    def __post_init__(self) -> None:
        if not isinstance(self.parts, Mapping) or not 0 < len(self.parts) <= MAX_PARTS:
            raise InputError(
                f"A policy takes a dict of 1 to {MAX_PARTS} parts.",
                'Write ew.Policy({"risk": (model, "good"), "affordability": "payment <= 0.4 * income"}).',
            )
        object.__setattr__(self, "parts", {name: _checked(name, part) for name, part in self.parts.items()})


def _checked(name: Any, part: Any) -> tuple[Any, Any] | str:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"A policy's part is named {name!r}.", "Name each part with some text.")
    if isinstance(part, str):
        return part
    where = f"The policy's part {name!r}"
    if not isinstance(part, tuple | list) or len(part) != 2 or part[1] is None:
        raise InputError(f"{where} is neither a formula nor a model with its target.", "Give text or (model, target).")
    if isinstance(part[1], Change):
        raise InputError(f"{where} has a Change as its target, which no row could pass as it is.", "Give a Range.")
    if isinstance(part[0], Policy):
        raise InputError(f"{where} is a policy itself.", "List its parts in this one.")
    return part[0], part[1]


@dataclass(frozen=True, eq=False)
class ModelPart:
    """`goal` is that of one row, which serves for all."""

    name: str
    goal: Goal

    def margins(self, outputs: Array, decisions: Array | None) -> Array:
        """In log odds, or in standard deviations of a prediction. Above 0 where a row passes; NaN if unscored."""
        goal, owner = self.goal, np.zeros(len(outputs), np.intp)
        value, depth, miss, valid = predictions = goal.predictions(owner, outputs, decisions)
        if goal.predictor.is_regressor:
            depth = np.minimum(value - goal.low[0], goal.high[0] - value) / goal.profile.spread
        clear = goal.firm(owner, predictions) & ((depth == 0) | (np.abs(depth) > safety_margin(goal)))
        margins = np.where(valid, np.where(clear, np.abs(depth) + _CLEAR, POLICY_MARGIN / 2), -miss - _CLEAR)
        return np.where(np.isnan(outputs[:, 0]), np.nan, margins)

    def called(self, rows: Table, decided: bool) -> Array:
        """The margins by the user's own model. If `decided`, its `predict` has the last word."""
        goal, predictor = self.goal, self.goal.predictor
        asks = goal.by_decision and predictor.own_decision is not None and (decided or goal.profile.decides_apart)
        return self.margins(predictor.outputs(rows), predictor.decide(rows) if asks else None)


@dataclass(frozen=True, eq=False)
class FormulaPart:
    """`spec` holds the formula as its one rule, and the orders of the categories that it may compare."""

    name: str
    spec: Constraints
    schema: Schema
    sample: Array  # rows of the data, over which each comparison's spread is measured

    def __post_init__(self) -> None:
        expression = self._expression
        if any(isinstance(node, ast.Name) and expression.is_old(node) for node in ast.walk(expression.tree)):
            raise InputError(f"The formula {self.text!r} reads an `old.` value, and a policy judges one row alone.")

    def __reduce__(self) -> tuple[Any, ...]:
        """Compiled formulas are closures, which cannot be pickled."""
        return FormulaPart, (self.name, self.spec, self.schema, self.sample)

    @property
    def text(self) -> str:
        return str(self.spec.rules[0])

    @cached_property
    def columns(self) -> list[int]:
        return self._expression.columns(self._expression.tree)

    @cached_property
    def rules(self) -> list[Any]:
        return compile_rules(Domain(self.spec, self.schema), self.sample)

    def margins(self, codes: Array) -> Array:
        """In standard deviations of the gap between the two sides of a comparison. Above 0 where a row passes."""
        margins = []
        for rule, slack in zip(self.rules, self._slacks, strict=True):
            with np.errstate(all="ignore"):
                size = np.nan_to_num(np.abs(slack((codes, codes))), nan=_AMPLE, posinf=_AMPLE)
            margins.append(np.where(rule.gap(codes, codes) == 0, 1.0, -1.0) * (size + _CLEAR))
        return combined(np.array(margins))

    @cached_property
    def _expression(self) -> Expression:
        return self.rules[0].parsed.expression.anew()

    @cached_property
    def _slacks(self) -> list[Compute]:
        return [self._slack(rule.parsed.node) for rule in self.rules]

    def _slack(self, node: ast.expr) -> Compute:
        """How well a condition holds. It only steers a search: the rule itself says whether it does."""
        expression = self._expression.anew()
        if len(clauses := expression.clauses(node)) > 1 or isinstance(node, ast.BoolOp):
            parts = [self._slack(part) for part in (clauses if len(clauses) > 1 else node.values)]  # type: ignore[attr-defined]
            join = np.minimum if len(clauses) > 1 else np.maximum
            return lambda cells: reduce(join, (part(cells) for part in parts))
        if isinstance(node, ast.UnaryOp):
            operand = self._slack(node.operand)
            return lambda cells: -operand(cells)
        truth = expression.truth(node)
        if not isinstance(node, ast.Compare) or any(map(expression.is_text, (node.left, *node.comparators))):
            return lambda cells: np.where(truth(cells), _AMPLE, -1.0)
        gap = expression.number(ast.BinOp(node.left, ast.Sub(), node.comparators[0]))
        with np.errstate(all="ignore"):
            seen = np.atleast_1d(gap((self.schema.amounts(self.sample),) * 2))
        spread = float(seen[np.isfinite(seen)].std() or 1.0) if np.isfinite(seen).any() else 1.0
        return lambda cells: np.where(truth(cells), 1.0, -1.0) * np.abs(gap(cells)) / spread


@dataclass(frozen=True, eq=False)
class Parts:
    """A policy, fitted to the data. Called with rows, it gives their combined margin."""

    schema: Schema
    models: tuple[ModelPart, ...]
    formulas: tuple[FormulaPart, ...]

    def margins(self, rows: Table, decided: bool = True) -> dict[str, Array]:
        """By part, formulas first."""
        found = {}
        if self.formulas:
            schema, codes = self.schema.encode(to_pandas(rows, "rows"), "rows")
            for part in self.formulas:
                own = part if schema is self.schema else FormulaPart(part.name, part.spec, schema, part.sample)
                found[part.name] = np.broadcast_to(own.margins(codes), len(codes))
        return found | {part.name: part.called(rows, decided) for part in self.models}

    def __call__(self, rows: Table) -> Array:
        return combined(np.array(list(self.margins(rows, decided=False).values())))

    def decide(self, rows: Table) -> Array:
        return combined(np.array(list(self.margins(rows).values()))) > 0


def combined(margins: Array) -> Array:
    """From (parts, rows): the least margin where every part is passed, and otherwise the sum of those that are not."""
    shortfall = np.minimum(margins, 0).sum(axis=0)
    return np.where(shortfall < 0, shortfall, np.minimum(margins.min(axis=0), _AMPLE))


def policy_predictor(
    policy: Policy, spec: Constraints, schema: Schema, sample: Array, goal_of: Callable[[Any, Any], Goal]
) -> Predictor:
    """`goal_of(model, target)` gives the goal of one row of the data under one of the models."""
    models, formulas = [], []
    for name, part in policy.parts.items():
        try:
            if isinstance(part, str):
                formulas.append(FormulaPart(name, Constraints(order=spec.order, rules=[part]), schema, sample))
            else:
                models.append(ModelPart(name, goal_of(*part)))
        except InputError as error:
            raise error._within(f"The policy's part {name!r}") from error
    parts = Parts(schema, tuple(models), tuple(formulas))
    has_predict = any(part.goal.by_decision and part.goal.predictor.own_decision for part in models)
    scored = models[0].goal.predictor.scored if models else sample[:32]
    for later in models[1:]:  # one that cannot take blanks remembers rows without any
        own = later.goal.predictor.scored
        scored = own if np.isnan(own).sum() < np.isnan(scored).sum() else scored
    classes = (False, True)
    decide = parts.decide if has_predict else None
    return Predictor(policy, "score", parts, schema, scored, classes, decide, classes, is_policy=True)


def parts_of(predictor: Predictor) -> Parts | None:
    """None for a plain model."""
    return predictor.call if isinstance(predictor.call, Parts) else None
