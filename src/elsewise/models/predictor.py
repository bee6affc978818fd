"""Any model behind two checked calls: `outputs` and `decide`."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.exceptions import NotFittedError

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, ModelError, listing, suggestion
from elsewise.core.frames import Table, to_pandas

Call = Callable[[Table], Any]
Output = Literal["proba", "logits", "score", "label", "value"]  # "score": a decision function, which is no probability


@dataclass(frozen=True, eq=False)
class Predictor:
    model: Any  # the user's own object
    output: Output
    call: Call
    classes: tuple[Hashable, ...] = ()
    own_decision: Call | None = None  # the model's `predict`, which need not pick its likeliest class
    own_classes: tuple[Hashable, ...] = ()  # how `own_decision` spells the classes
    single_precision: bool = False

    @property
    def is_regressor(self) -> bool:
        return self.output == "value"

    @property
    def gives_probabilities(self) -> bool:
        return self.output in ("proba", "logits")

    @property
    def measure(self) -> str:
        """What `outputs` holds, in a word."""
        return {"value": "prediction", "score": "score", "label": "decision"}.get(self.output, "probability")

    def outputs(self, rows: Table) -> Array:
        """(rows, classes) of probabilities, scores or 0/1 decisions; for a regressor (rows, 1) of predictions."""
        raw = self.raw(rows)
        return softmax(raw, axis=1) if self.output == "logits" else raw

    def raw(self, rows: Table) -> Array:
        """Like `outputs`, but a model's logits stay logits."""
        answer = ask(self.call, rows)
        if self.output == "label":
            return (_positions(self._class_index, answer)[:, None] == np.arange(len(self.classes))).astype(float)
        numbers = _finite_numbers(answer, rows)
        if numbers.shape[1] == 1 and not self.is_regressor:
            numbers = np.hstack([1 - numbers, numbers] if self.output == "proba" else [-numbers / 2, numbers / 2])
        if numbers.shape[1] != max(len(self.classes), 1):
            wanted = "one number" if self.is_regressor else f"{len(self.classes)} numbers, one per class,"
            raise ModelError(f"The model's output has shape {answer.shape}.", f"It must give {wanted} for each row.")
        return numbers

    def decide(self, rows: Table) -> Array:
        """The position in `classes` of the model's own decision; -1 for a label that is not among them."""
        if self.own_decision is not None:
            return _positions(self._own_class_index, ask(self.own_decision, rows))
        return self.likeliest(self.outputs(rows))

    def likeliest(self, outputs: Array) -> Array:
        best = outputs.argmax(axis=1)
        return np.where(outputs.any(axis=1), best, -1) if self.output == "label" else best

    def class_position(self, label: object) -> int:
        if isinstance(label, Hashable) and label in self.classes:
            return self.classes.index(label)
        unseen = (
            " If it can give this label, list it in ew.Model(..., classes=[...])." if self.output == "label" else ""
        )
        raise InputError(f"The model has no class {label!r}.", f"{suggestion(label, self.classes)}{unseen}")

    @cached_property
    def _class_index(self) -> pd.Index:
        return pd.Index(self.classes)

    @cached_property
    def _own_class_index(self) -> pd.Index:
        return pd.Index(self.own_classes)


def ask(call: Call, rows: Table) -> Array:
    """The model's answer as an array with one entry per row."""
    count = len(rows)
    try:
        answer = call(rows)
        answer = np.asarray(answer.detach().cpu() if hasattr(answer, "detach") else answer)
    except InputError:
        raise
    except NotFittedError as error:
        raise ModelError("The model is not fitted.", "Call its `fit` first.") from error
    except Exception as error:
        cure = _blank_hint(rows) or " It must accept rows with exactly the columns and dtypes of the data."
        raise ModelError(f"The model raised {type(error).__name__}: {str(error).strip().rstrip('.')}.{cure}") from error
    if answer.ndim not in (1, 2) or len(answer) != count:
        raise ModelError(
            f"The model's output has shape {answer.shape} for {count} rows.", "It must give one line per row."
        )
    return answer


def _finite_numbers(answer: Array, rows: Table) -> Array:
    try:
        numbers = answer.astype(float).reshape(len(answer), -1)
    except (TypeError, ValueError) as error:
        raise ModelError(
            f"The model gives {listing(answer.ravel()[:2])} where numbers are needed.",
            'If these are labels, pass ew.Model(model, output="label").',
        ) from error
    if not np.isfinite(numbers).all():
        broken = ~np.isfinite(numbers).all(axis=1)
        example = to_pandas(rows, "rows").iloc[[broken.argmax()]]
        cure = _blank_hint(example) or " It must answer for any mix of the data's values."
        shown = example.iloc[:, :12].to_dict("records")[0]
        raise ModelError(f"The model gives NaN or an infinite value, for example for {shown}.{cure}")
    return numbers


def _positions(classes: pd.Index, labels: Array) -> Array:
    if labels.size != len(labels):
        raise ModelError(f"The model's labels have shape {labels.shape}.", "It must give one label per row.")
    labels = labels.ravel()
    if pd.isna(labels).any():
        raise ModelError("The model gives NaN or None in place of a label.", "It must decide every row.")
    if labels.dtype.kind in "biuf" and classes.dtype.kind in "biuf":
        matches = labels[:, None] == classes.to_numpy()
        return np.where(matches.any(axis=1), matches.argmax(axis=1), -1)
    # By spelling, because CatBoost's `predict` gives "True" for the class True.
    return classes.astype(str).get_indexer(labels.astype(str))


def _blank_hint(rows: Table) -> str:
    frame = to_pandas(rows, "rows")
    if blank := list(frame.columns[frame.isna().any().to_numpy()]):
        return f" Column {listing(blank)} has blanks: if the model cannot take them, fill them or leave those rows out."
    return ""
