"""One explainer and its target, with what every route needs: rows read, constraints merged and predictions."""

import time
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from elsewise.constraints.declaration import Spelling
from elsewise.constraints.spec import DECLARATIONS, Constraints
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, listing
from elsewise.core.signals import raise_if_stopped
from elsewise.core.targets import Target
from elsewise.data.frames import rows_to_pandas
from elsewise.explaining.earlier import Earlier, opened
from elsewise.explaining.engine import Engine
from elsewise.models.budget import EvaluationBudget
from elsewise.presentation.phrasing import Phrasing, row_name
from elsewise.results.record import recorded_target
from elsewise.serve import replies
from elsewise.serve.cells import JsonColumns, Row, as_json
from elsewise.serve.messages import page_language

_SAMPLE_ROWS = 500
_WARM_UP_SECONDS = 5.0


def seconds_until(deadline: float) -> float:
    return max(deadline - time.time(), 0)


class Service:
    """Nothing here changes once it is made, so any number of threads can use it."""

    def __init__(self, engine: Engine, target: Target, rows: Any, earlier: Any = None) -> None:
        self._earlier = earlier = None if earlier is None else opened(earlier)
        if earlier is not None:
            earlier.check_columns(engine.reference.schema)
            target = recorded_target(earlier.run) if target is None else target
            rows = earlier.rows.set_axis(earlier.people.index[earlier.rows.index]) if rows is None else rows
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
        self.phrasing = Phrasing(self.run, personal=True)
        self.language = page_language(self.phrasing.language)
        self.say = self.language.say
        self.positions = _by_id([] if self.cases is None else self.cases.index)
        self._is_back = self._returning()
        self._names = {str(name): name for name in (*self.schema.names, *engine.spec.one_hot)}

    def _returning(self) -> Array | None:
        """Which cases have earlier advice. The library's checks that nobody is mixed up are made now."""
        if self._earlier is None or self.cases is None:
            return None
        labels, people = self.cases.index, self._earlier.people.index
        is_back = labels.isin(people) if labels.nlevels == people.nlevels else np.zeros(len(labels), bool)
        if not is_back.any():
            raise InputError(
                "None of the rows has the ID of someone in the earlier advice.",
                f"Its IDs are such as {listing(people[:3])}, and the rows' are such as {listing(labels[:3])}.",
            )
        self.engine.follow_up(self._earlier, self.cases[is_back], time_limit=0)
        return is_back

    def visit(self, id: str | None, row: Row) -> tuple[pd.DataFrame, Earlier | None]:
        """The row as a table. For someone who is back it is under their label, and comes with the earlier advice."""
        frame, case = self.cells.frame([row]), self.case(id)
        if id is None or case is None or self._is_back is None or not self._is_back[self.positions[id]]:
            return frame, None
        return frame.set_axis(case.index), self._earlier

    @property
    def other_columns(self) -> list[str]:
        """Those of the cases that are no features, such as their ID."""
        names = [] if self.cases is None else [*self.cases.columns, self.cases.index.name]
        return [str(name) for name in names if name is not None and str(name) not in self.cells.by_key]

    def case(self, id: str | None) -> pd.DataFrame | None:
        """The served row with exactly this ID, under its label."""
        return None if self.cases is None or id not in self.positions else self.cases.iloc[[self.positions[id]]]

    def as_row(self, case: pd.DataFrame) -> Row:
        return self.cells.row(self.schema, self.schema.encode(case, "rows")[1][0])

    def label(self, decision: int) -> Hashable:
        """None for a regression, and for a decision that is none of the classes."""
        predictor = self.sample_goal.predictor
        return None if predictor.is_regressor or decision < 0 else predictor.classes[decision]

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
        return {"rows": list(map(self.prediction, goal.decision, goal.before, goal.met))}

    def prediction(self, decision: int, value: float, meets_target: bool) -> replies.Prediction:
        return {"decision": as_json(self.label(decision)), "value": float(value), "meets_target": bool(meets_target)}

    def check_scored(self, failed: Array, codes: Array) -> None:
        if failed.any():
            row = int(failed.argmax())
            raise InputError(*self.unscored(np.isnan(codes[row])), row=row if len(codes) > 1 else None)

    def unscored(self, blank: Array) -> tuple[str, str]:
        """The cause and the cure. What the model itself said is not for a client to read."""
        names = [self.phrasing.name(name) for name in self.schema.names[blank]]
        return "The model cannot score this row.", f"It may need a value for {listing(names)}." if names else ""


def _by_id(labels: Iterable[Hashable]) -> dict[str, int]:
    """The position of each. One that repeats is numbered: "A7 (2)"."""
    positions, seen = {}, Counter[str]()
    for position, label in enumerate(labels):
        seen[name := row_name(label).strip()] += 1
        positions[name if seen[name] == 1 else f"{name} ({seen[name]})"] = position
    return positions
