"""Other forms in which to hand over the same rows, for a model that refuses the data's own kind of table."""

import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from elsewise.core.frames import Table, to_pandas
from elsewise.models.calls import Call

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
