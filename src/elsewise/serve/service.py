"""One explainer and its target, with what every route needs: rows read, constraints merged and predictions."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from elsewise.constraints.declaration import Spelling
from elsewise.constraints.spec import DECLARATIONS, Constraints
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, listing
from elsewise.core.signals import raise_if_stopped
from elsewise.core.targets import Target
from elsewise.data.frames import rows_to_pandas
from elsewise.explaining.engine import Engine
from elsewise.models.budget import EvaluationBudget
from elsewise.models.goal import Goal
from elsewise.presentation.phrasing import Phrasing
from elsewise.serve import replies
from elsewise.serve.cells import JsonColumns, Row, as_json

_SAMPLE_ROWS = 500
_WARM_UP_SECONDS = 5.0


class Service:
    """Nothing here changes once it is made, so any number of threads can use it."""

    def __init__(self, engine: Engine, target: Target, rows: Any) -> None:
        self.engine, self.target = engine, target
        self.reference = reference = engine.reference.for_target(target)
        self.cases = reference.schema.matched(rows_to_pandas(rows, "rows"), "rows") if rows is not None else None
        # The cases may hold categories that the data lacks.
        self.schema = reference.schema if self.cases is None else reference.schema.encode(self.cases, "rows")[0]
        self.cells = JsonColumns(self.schema, reference.codes, engine.spec)
        self.constraints = engine.constraints
        sample = reference.sample(_SAMPLE_ROWS)
        self.sample_goal = reference.goal(target, sample)
        # One search refuses a target that the method cannot serve, and loads what the first request would wait for.
        first = reference.schema.to_pandas(sample[[self.sample_goal.met.argmin()]])
        self.run = engine.explain(first, target, time_limit=_WARM_UP_SECONDS).run
        raise_if_stopped(self.run["stopped"], self.run["error"])
        self.phrasing = Phrasing(self.run)
        self._names = {str(name): name for name in (*self.schema.names, *engine.spec.one_hot)}

    @property
    def other_columns(self) -> list[str]:
        """Those of the cases that are no features, such as their ID."""
        names = [] if self.cases is None else [*self.cases.columns, self.cases.index.name]
        return [str(name) for name in names if name is not None and str(name) not in self.cells.by_key]

    def name(self, key: Any) -> Hashable:
        """A column or a group, as the data spells it. The library words the refusal of an unknown one."""
        return self._names.get(str(key), key)

    def requested(self, stated: Mapping[str, Any] | None) -> Constraints:
        """A request's own constraints. Their formulas are text, which is interpreted and never run."""

        def levels(name: Hashable, given: Iterable[Any]) -> list[Any]:
            cell = self.cells.by_key.get(str(name))
            try:
                return list(given if cell is None else map(cell.read, given))
            except InputError as error:
                raise error._within(f"The constraints on {name!r}") from error

        spelling = Spelling(self.name, levels, lambda formula: formula)
        fields = (stated or {}).items()
        return Constraints(**{name: DECLARATIONS[name].respelt(name, entries, spelling) for name, entries in fields})

    def merged(self, stated: Mapping[str, Any] | None) -> Constraints:
        """The server's constraints, with those of a request."""
        return self.engine.with_added(self.requested(stated))

    def predict(self, deadline: float, rows: list[Row]) -> replies.PredictionList:
        schema, codes = self.reference.schema.encode(self.cells.frame(rows), "rows")
        goal = self.reference.goal(self.target, codes, schema, EvaluationBudget(deadline))
        self.check_scored(goal.failed, codes)
        return {"rows": list(map(self.prediction, [goal] * len(rows), goal.decision, goal.before, goal.met))}

    @staticmethod
    def prediction(goal: Goal, decision: int, value: float, meets_target: bool) -> replies.Prediction:
        label = None if goal.predictor.is_regressor or decision < 0 else goal.predictor.classes[decision]
        return {"decision": as_json(label), "value": float(value), "meets_target": bool(meets_target)}

    def check_scored(self, failed: Array, codes: Array) -> None:
        if failed.any():
            row = int(failed.argmax())
            raise InputError(*self.unscored(np.isnan(codes[row])), row=row if len(codes) > 1 else None)

    def unscored(self, blank: Array) -> tuple[str, str]:
        """The cause and the cure. What the model itself said is not for a client to read."""
        names = [self.phrasing.name(name) for name in self.schema.names[blank]]
        return "The model cannot score this row.", f"It may need a value for {listing(names)}." if names else ""
