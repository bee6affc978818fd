"""One call of a user's model: the forms in which it may take the rows, and its answer as an array or an error."""

import re
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from elsewise.core.arrays import Array, blocks
from elsewise.core.errors import InputError, ModelError, listing
from elsewise.data.frames import Table, to_pandas

Call = Callable[[Table], Any]
NO_ANSWER = "The model gives NaN, None or an infinite value."


class SeveralOutputs(ModelError):
    """The model's answer holds more than the one thing to explain."""


@dataclass
class CallSize:
    """How many rows the model takes in one call. A limit is learnt from the first call that is too large."""

    most: int = sys.maxsize
    passed: int = 0  # the largest call that has worked

    def replies(self, call: Call, rows: Table) -> list[tuple[Any, int]]:
        """What the model returns for each batch of the rows, with the batch's size."""
        count = len(rows)
        if count > self.most:
            return [part for block in blocks(count, self.most) for part in self.replies(call, _take(rows, block))]
        # A model may write to its input before it fails.
        spare = _take(rows, np.arange(count)) if count > max(self.passed, 1) else None
        try:
            given = reply(call, rows)
        except ModelError:
            if spare is None or not self._is_too_many(call, spare):
                raise
            return self.replies(call, spare)
        self.passed = max(self.passed, count)
        return [(given, count)]

    def ask(self, call: Call, rows: Table) -> Array:
        """The model's answer as an array with one entry per row."""
        return joined(self.replies(call, rows))

    def _is_too_many(self, call: Call, rows: Table) -> bool:
        """Whether the model takes one row, but not as many copies as there are rows. If so, this finds `most`."""

        def takes(count: int) -> bool:
            with suppress(InputError):
                reply(call, _take(rows, np.zeros(count, np.intp)))
                self.passed = max(self.passed, count)
                return True
            return False

        failed = len(rows)
        if not takes(1) or takes(failed):
            return False
        while failed > self.passed + 1:
            middle = (self.passed + failed) // 2
            failed = failed if takes(middle) else middle
        self.most = self.passed
        return len(rows) > self.most


def _take(rows: Table, positions: Array | slice) -> Table:
    return rows.iloc[positions].reset_index(drop=True) if isinstance(rows, pd.DataFrame) else rows[positions]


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


def joined(replies: list[tuple[Any, int]]) -> Array:
    parts = [_as_array(*part) for part in replies]
    return parts[0] if len(parts) == 1 else np.concatenate([part.reshape(-1, *parts[0].shape[1:]) for part in parts])


def _as_array(given: Any, count: int) -> Array:
    # Servers and runtimes list a model's outputs, even if it has only one.
    outputs = list(given.values()) if isinstance(given, Mapping) else given
    if isinstance(outputs, list | tuple) and len(outputs) == 1 and hasattr(outputs[0], "__len__"):
        given = outputs[0] if len(outputs[0]) == count and not isinstance(outputs[0], str | Mapping) else given
    try:
        answer = np.asarray(given.detach().cpu() if hasattr(given, "detach") else given)
        answer = _unboxed(answer) if answer.dtype == object and answer.size else answer
    except (TypeError, ValueError, RuntimeError) as error:
        raise SeveralOutputs(
            f"The model gives a {type(given).__name__}, which is not one array of numbers or labels."
        ) from error
    if count == 1 and answer.ndim < 2 and answer.shape != (1,):  # a model that squeezes its output
        answer = answer.reshape(1, -1)
    if answer.ndim not in (1, 2) or len(answer) != count:
        kind = SeveralOutputs if isinstance(given, list | tuple) or answer.ndim > 2 else ModelError
        raise kind(f"The model's output has shape {answer.shape} for {count} rows.", "It must give one line per row.")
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


def wrapper(body: str, output: str | None = None) -> str:
    """Three lines of Python for a message, which give the explainer a function in the model's place."""
    model = "predict" if output is None else f'ew.Model(predict, "{output}")'
    return f"\n    def predict(rows):\n        return {body}\n    explainer = ew.Explainer({model}, data)\n"


def one_output(body: str, output: str | None = None) -> str:
    """The cure for a model with several outputs. `body` picks the first."""
    return f"Give a function that returns the one to explain:{wrapper(body, output)}This one takes the first."


def no_answer(rows: Table) -> ModelError:
    """The error for rows that the model answers with nothing usable."""
    return ModelError(NO_ANSWER, blank_hint(rows) or "It must answer for rows like the data's.")


def blank_hint(rows: Table) -> str:
    frame = to_pandas(rows, "rows")
    if blank := list(frame.columns[frame.isna().any().to_numpy()]):
        return f"Column {listing(blank)} has blanks: if the model cannot take them, fill them or leave those rows out."
    return ""


_CONTAINERS: dict[str, Callable[[pd.DataFrame], Any]] = {
    "frame": lambda frame: frame,
    "array": lambda frame: frame.to_numpy(copy=True),
    "columns": lambda frame: {name: column.to_numpy(copy=True) for name, column in frame.items()},
    "records": lambda frame: frame.to_dict("records"),
}
# An array would get past the check that these complaints come from, and be misread in silence.
_ABOUT_THE_COLUMNS = re.compile(r"feature.?names|categorical|present in model", re.IGNORECASE)


@dataclass(frozen=True)
class Form:
    container: str
    dtype: str = ""
    columns: tuple[Hashable, ...] = ()  # those that become `dtype`

    def of(self, rows: Table) -> Any:
        frame = to_pandas(rows, "rows")
        # A fraction is left for the model to refuse, since cutting it off would ask about another row.
        cast = [name for name in self.columns if self.dtype != "int64" or _is_whole(frame[name])]
        return _CONTAINERS[self.container](frame.astype(dict.fromkeys(cast, self.dtype)) if cast else frame)


@dataclass(frozen=True)
class InForm:
    call: Call
    form: Form

    def __call__(self, rows: Table) -> Any:
        return self.call(self.form.of(rows))


def other_forms(rows: Table, complaint: str) -> Iterator[Form]:
    """Those nearest to `rows` first. `complaint` is what the model said of the rows as they are."""
    frame = to_pandas(rows, "rows")
    numbers = [name for name, dtype in frame.dtypes.items() if dtype.kind in "biuf"]
    whole = [name for name in numbers if _is_whole(frame[name])]
    for container in _CONTAINERS:
        if container == "array" and _ABOUT_THE_COLUMNS.search(complaint):
            continue
        if container != "frame" or not isinstance(rows, pd.DataFrame):
            yield Form(container)
        for dtype, names in (("int64", whole), ("float64", numbers), ("float32", numbers)):
            if any(frame[name].dtype != dtype for name in names):
                yield Form(container, dtype, tuple(names))


def _is_whole(values: pd.Series) -> bool:
    return bool(values.notna().all() and (values.astype(float) % 1 == 0).all())
