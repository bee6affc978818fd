"""Any model behind two checked calls: `outputs` and `decide`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable
from scipy.special import softmax

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, ModelError, suggestion
from elsewise.data.frames import Table
from elsewise.data.schema import Schema
from elsewise.models.adapter import Adapter, Output
from elsewise.models.calls import Call, CallSize, SeveralOutputs, as_numbers

# In place of a class's position: a label that is not among the classes, and no label at all.
OTHER_LABEL, NO_LABEL = -1, -2


@dataclass(frozen=True, eq=False)
class Predictor:
    model: Any  # the user's own object
    output: Output
    call: Call
    schema: Schema  # of the data
    scored: Array  # the codes of a few rows that the model scored at set-up
    classes: tuple[Hashable, ...] = ()
    own_decision: Call | None = None  # the model's `predict`, which need not pick its likeliest class
    own_classes: tuple[Hashable, ...] = ()  # how `own_decision` spells the classes
    precision: float = 0.0  # the relative spacing of its outputs
    compile: bool = True
    adapter: Adapter | None = None
    estimator_columns: tuple[Hashable, ...] | None = None  # those that `estimator` takes, if not all as they stand
    numbered: bool = False  # the classes are named by a frame's header, and may also be given by position
    could_be_regressor: bool = False  # it gives one number, and nothing but a guess makes that a class's
    output_as_classifier: Literal["proba", "label"] | None = None  # the reverse: if a regression is the wrong guess
    is_policy: bool = False
    call_size: CallSize = field(default_factory=CallSize)

    @property
    def estimator(self) -> Any:
        """The library's own object, from behind any adapter."""
        return self.model if self.adapter is None else self.adapter.estimator

    @property
    def single_precision(self) -> bool:
        return self.precision > 1e-10

    @property
    def is_regressor(self) -> bool:
        return self.output == "value"

    @property
    def gives_probabilities(self) -> bool:
        return self.output in ("proba", "logits")

    @property
    def measure(self) -> str:
        """What `outputs` holds, in a word. A policy's margin mixes units, so people are told only its decision."""
        if self.is_policy:
            return "decision"
        return {"value": "prediction", "score": "score", "label": "decision"}.get(self.output, "probability")

    def outputs(self, rows: Table) -> Array:
        """(rows, classes) of probabilities, scores or 0/1 decisions; for a regressor (rows, 1) of predictions.

        A row for which the model gives NaN, None or an infinite value is NaN throughout.
        """
        raw = self.raw(rows)
        return softmax(raw, axis=1) if self.output == "logits" else raw

    def raw(self, rows: Table) -> Array:
        """Like `outputs`, but a model's logits stay logits."""
        answer = self.call_size.ask(self.call, rows)
        if self.output == "label":
            positions = _positions(self.classes, answer)[:, None]
            return np.where(positions == NO_LABEL, np.nan, positions == np.arange(len(self.classes)))
        numbers = as_numbers(answer)
        if numbers.shape[1] == 1 and not self.is_regressor:
            numbers = np.hstack([1 - numbers, numbers] if self.output == "proba" else [-numbers / 2, numbers / 2])
        if numbers.shape[1] != max(len(self.classes), 1):
            wanted = "one number" if self.is_regressor else f"{len(self.classes)} numbers, one per class,"
            kind = SeveralOutputs if self.is_regressor else ModelError
            raise kind(f"The model's output has shape {answer.shape}.", f"It must give {wanted} for each row.")
        return numbers

    def decide(self, rows: Table) -> Array:
        """The position in `classes` of the model's own decision; negative if it is none of them."""
        if self.own_decision is not None:
            return _positions(self.own_classes, self.call_size.ask(self.own_decision, rows))
        return self.likeliest(self.outputs(rows))

    def likeliest(self, outputs: Array) -> Array:
        best = outputs.argmax(axis=1)
        if self.output == "label":
            best[~outputs.any(axis=1)] = OTHER_LABEL
        best[np.isnan(outputs[:, 0])] = OTHER_LABEL
        return best

    def find_class(self, label: object) -> int | None:
        if is_hashable(label) and label in self.classes:
            return self.classes.index(label)
        by_position = self.numbered and isinstance(label, Real) and label in range(len(self.classes))
        return int(label) if by_position else None  # type: ignore[call-overload]

    def class_position(self, label: object) -> int:
        if (position := self.find_class(label)) is not None:
            return position
        unseen = (
            " If it can give this label, list it in ew.Model(..., classes=[...])." if self.output == "label" else ""
        )
        raise InputError(f"The model has no class {label!r}.", f"{suggestion(label, self.classes)}{unseen}")


def _positions(classes: Sequence[Hashable], labels: Array) -> Array:
    if labels.size != len(labels):
        raise SeveralOutputs(f"The model gives {labels.size // len(labels)} labels for each row.")
    # By spelling too, because CatBoost's `predict` gives "True" for the class True.
    known = {key: position for position, label in enumerate(classes) for key in (str(label), label)}
    which, distinct = pd.factorize(labels.ravel())  # a blank is -1
    return np.array([*(known.get(label, known.get(str(label), OTHER_LABEL)) for label in distinct), NO_LABEL])[which]
