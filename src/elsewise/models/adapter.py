"""What a library's bare model needs round it to be a function of the data's rows."""

from collections.abc import Hashable
from typing import Any, Literal

import pandas as pd

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.data.frames import Table, to_pandas

Output = Literal["proba", "logits", "score", "label", "value"]  # "score": a decision function, which is no probability


class Adapter:
    """A booster or an ONNX graph, bound to the data's columns, with what it says about its own output."""

    output: Output
    classes: tuple[Hashable, ...] = ()  # only where the model stores them
    decides: bool = False  # whether `decide` is to be asked, since it need not pick the likeliest class

    def __init__(self, estimator: Any, data: pd.DataFrame, features: tuple[Hashable, ...] | None, width: int) -> None:
        """`features` are the data's columns that the model takes; None if it takes all `width` as they stand."""
        if features is None and data.shape[1] != width:
            raise InputError(
                f"The model takes {width} columns and does not name them, but the data has {data.shape[1]}.",
                "Keep only its features, in the order of training.",
            )
        self.estimator, self.features = estimator, features
        self.categories: dict[int, pd.Index] = {}  # by position among the features: the model's own list

    def __call__(self, rows: Table) -> Array:
        """The answer that `output` describes."""
        return self.predict(rows)

    def predict(self, rows: Table) -> Array:
        """The library's own answer when it is asked with no options."""
        raise NotImplementedError

    def decide(self, rows: Table) -> Array:
        """Labels among `classes`, or their numbers."""
        raise NotImplementedError

    def taken(self, rows: Table) -> pd.DataFrame:
        """The model's columns, in the model's order."""
        frame = to_pandas(rows, "rows")
        return frame if self.features in (None, tuple(frame.columns)) else frame[list(self.features or ())]
