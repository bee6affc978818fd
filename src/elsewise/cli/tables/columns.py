"""A column of text turned into values: of the kind that it shows, or of the kind that the data has."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from elsewise.cli.names import Spellings, fold
from elsewise.cli.tables.cells import Cells, clean, spelt, without_missing
from elsewise.core.errors import InputError, listing
from elsewise.data.column import LARGEST_EXACT_INTEGER

Kind = Literal["whole number", "number", "true/false", "date", "text"]

# The text that `pandas.read_csv` takes for a blank, by its documentation of `na_values`.
PANDAS_BLANKS = frozenset(
    {"#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN", "<NA>", "N/A", "NA"}
    | {"NULL", "NaN", "None", "n/a", "nan", "null"}
)
_TRUTH = {"true": True, "false": False}


@dataclass(frozen=True)
class ColumnReading:
    """How a column was read."""

    name: str
    kind: Kind
    missing: int
    remark: str = ""


def kind_of(values: pd.Series) -> Kind:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return "text"
    if values.dtype.kind == "b" or (values.dtype == object and pd.api.types.infer_dtype(values) == "boolean"):
        return "true/false"
    kinds: dict[str, Kind] = {"i": "whole number", "u": "whole number", "f": "number", "M": "date"}
    return kinds.get(values.dtype.kind, "text")


def _each_distinct(cells: Cells, read: Callable[[str], object], dtype: type | None = None) -> pd.Series:
    """Apply `read` once to each different cell. A blank one is missing."""
    encoded = cells.text.dictionary_encode()
    codes = encoded.indices.to_numpy()
    values = np.empty(len(encoded.dictionary), dtype=object)
    for code, spelling in enumerate(encoded.dictionary.to_pylist()):
        try:
            values[code] = read(clean(spelling)) if spelling else np.nan
        except InputError as error:
            raise InputError(f"{cells.at(codes == code)}. {error.cause}", error.cure, column=cells.name) from error
    return pd.Series(values, dtype=dtype).take(codes).reset_index(drop=True)


def read_text(cells: Cells) -> tuple[pd.Series, str]:
    values = _each_distinct(cells, str)
    distinct = values.dropna().unique()
    remark = f"{len(distinct):,} different value{'s' * (len(distinct) != 1)}"
    first: dict[str, str] = {}
    for value in distinct[:10_000]:
        if (other := first.setdefault(fold(value).removesuffix("."), value)) != value:
            return values, f"{remark}; {other!r} and {value!r} count as two"
    return values, remark


def holds_truth_values(text: pa.Array) -> bool:
    distinct = pc.ascii_lower(without_missing(text.unique()).drop_null())
    return bool(pc.all(pc.is_in(distinct, pa.array(list(_TRUTH)))).as_py())


def read_truth_values(cells: Cells) -> pd.Series:
    known = _TRUTH | {"1": True, "0": False, "1.0": True, "0.0": False, "yes": True, "no": False}

    def read(spelling: str) -> object:
        if spelling.lower() in known:
            return known[spelling.lower()]
        if without_missing(pa.array([spelling])).null_count:
            return np.nan
        raise InputError("The data has true or false in that column.", "Write one of those.")

    return _each_distinct(cells, read).infer_objects()


def read_categories_like(cells: Cells, reference: pd.Series) -> tuple[pd.Series, str]:
    """Text in the data's own spelling. What the data lacks is kept as written: it may be an ID or a new category."""
    categorical = isinstance(reference.dtype, pd.CategoricalDtype)
    known = list(reference.cat.categories if categorical else reference.dropna().unique())
    spellings = Spellings(known)
    # A spreadsheet turns the code 007 into 7, and a column of codes with a gap into floats.
    by_number = Spellings([value for value in known if str(value).isdecimal()], _bare_digits)
    new: list[str] = []

    def read(spelling: str) -> object:
        for lookup in (spellings, by_number):
            if (found := lookup.get(spelling)) is not None:
                return found
        if spelling in PANDAS_BLANKS:
            return np.nan
        new.append(spelling)
        return spelling

    values = _each_distinct(cells, read, object)
    # The data may hold "cook " beside "cook".
    if padded := [value for value in known if isinstance(value, str) and value != value.strip() and value[0] != "'"]:
        written = (cells.written if cells.typed is None else spelt(cells.typed)).to_pandas().astype(object)
        values = values.mask(written.isin(padded), written)
    remark = f"not in the data: {listing(new, 3)}" if new else ""
    return values if categorical and new else values.astype(reference.dtype), remark


def _bare_digits(code: object) -> str:
    return str(code).removesuffix(".0").lstrip("0")


def numbers_like(numbers: pd.Series, reference: pd.Series) -> pd.Series:
    """The numbers in the data's dtype, unless that would change one: 2.5 or a gap among whole numbers stays."""
    if numbers.dtype.kind in "iu" and reference.dtype.kind == "f" and (numbers.abs() >= LARGEST_EXACT_INTEGER).any():
        return numbers
    try:
        with np.errstate(all="ignore"):
            cast = numbers.astype(reference.dtype)
    except (TypeError, ValueError, OverflowError):
        return numbers
    before, after = (values.to_numpy(dtype=float, na_value=np.nan) for values in (numbers, cast))
    same = np.array_equal(before, after, equal_nan=True)
    return cast if same or reference.dtype.kind == "f" else numbers
