"""One call of a user's model: what it is given, and its answer as an array or as a `ModelError`."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, ModelError, listing
from elsewise.core.frames import Table, to_pandas

Call = Callable[[Table], Any]
NO_ANSWER = "The model gives NaN, None or an infinite value."


@dataclass(frozen=True)
class OnColumns:
    """A call that takes some of the data's columns, or takes them in another order."""

    call: Call
    names: tuple[Hashable, ...]

    def __call__(self, rows: Table) -> Any:
        return self.call(rows[list(self.names)])


@dataclass(frozen=True)
class ByClassName:
    """A call that gives a frame with a column for each class, which are taken by name."""

    call: Call
    names: tuple[Hashable, ...]

    def __call__(self, rows: Table) -> Any:
        return self.call(rows)[list(self.names)]


def reply(call: Call, rows: Table) -> Any:
    """Whatever the model returns. Whatever it raises becomes an `InputError`."""
    try:
        return call(rows)
    except InputError:
        raise
    except NotFittedError as error:
        raise ModelError("The model is not fitted.", "Call its `fit` first.") from error
    except Exception as error:
        raise ModelError(
            f"The model raised {type(error).__name__}: {str(error).strip().rstrip('.')}.",
            blank_hint(rows) or "It must accept rows with exactly the columns and dtypes of the data.",
        ) from error


def ask(call: Call, rows: Table) -> Array:
    """The model's answer as an array with one entry per row."""
    count = len(rows)
    return as_array(reply(call, rows), count)


def as_array(given: Any, count: int) -> Array:
    try:
        answer = np.asarray(given.detach().cpu() if hasattr(given, "detach") else given)
        answer = _unboxed(answer) if answer.dtype == object and answer.size else answer
    except (TypeError, ValueError, RuntimeError) as error:
        raise ModelError(
            f"The model gives a {type(given).__name__}, which is not one array of numbers or labels.",
            "Give a function that returns the output to explain.",
        ) from error
    if count == 1 and answer.ndim < 2 and answer.shape != (1,):  # a model that squeezes its output
        answer = answer.reshape(1, -1)
    if answer.ndim not in (1, 2) or len(answer) != count:
        raise ModelError(
            f"The model's output has shape {answer.shape} for {count} rows.", "It must give one line per row."
        )
    return answer


def _unboxed(objects: Array) -> Array:
    """Fractions come as objects from a frame with text in it, or if None is among them. So does a column of lists."""
    if objects.ndim == 1 and isinstance(objects[0], list | np.ndarray):
        return np.array(objects.tolist())
    if not isinstance(objects.flat[0], Hashable):
        raise TypeError
    if pd.api.types.infer_dtype(objects.ravel()) in ("floating", "mixed-integer-float", "decimal"):
        return np.where(pd.isna(objects), np.nan, objects).astype(float)
    return objects


def as_numbers(answer: Array) -> Array:
    """A new matrix of floats, in which a row with any NaN or infinite value is NaN throughout."""
    try:
        numbers = answer.astype(float).reshape(len(answer), -1)
    except (TypeError, ValueError) as error:
        raise ModelError(
            "The model gives text where numbers are needed.",
            'If it gives only labels, pass ew.Model(model, output="label").',
        ) from error
    finite = np.isfinite(numbers)
    if not finite.all():
        numbers[~finite.all(axis=1)] = np.nan
    return numbers


def no_answer(rows: Table) -> ModelError:
    """The error for rows that the model answers with nothing usable."""
    return ModelError(NO_ANSWER, blank_hint(rows) or "It must answer for rows like the data's.")


def blank_hint(rows: Table) -> str:
    frame = to_pandas(rows, "rows")
    if blank := list(frame.columns[frame.isna().any().to_numpy()]):
        return f"Column {listing(blank)} has blanks: if the model cannot take them, fill them or leave those rows out."
    return ""
