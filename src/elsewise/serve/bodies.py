"""The types of the requests, made from the data's columns and the constraints' declarations."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, NotRequired

from pydantic import BaseModel, ConfigDict, FailFast, Field, JsonValue, PlainValidator, WithJsonSchema, create_model
from typing_extensions import TypedDict  # pydantic refuses the standard one before Python 3.12

from elsewise.constraints.declaration import Declaration
from elsewise.constraints.spec import DECLARATIONS
from elsewise.core.errors import suggestion
from elsewise.serve import limits, replies
from elsewise.serve.cells import JsonColumns

_STRICT = ConfigDict(strict=True, extra="forbid")
_LONGEST_TEXT = 200  # characters of an ID
_MOST_FAULTS = 3  # in one reply
_ENTRIES: dict[str, Any] = {
    "column": str | int,
    "columns": list[str | int],
    "levels": list[str | int | float | bool],
    "formula": str,
    "setting": JsonValue,
}


def request_types(cells: JsonColumns, other_columns: Iterable[str]) -> dict[str, type[BaseModel]]:
    """By route. A row may also hold the `other_columns`, such as an ID, which are ignored."""
    columns = {
        cell.key: Annotated[Any, PlainValidator(cell.read), WithJsonSchema(cell.json_schema)] for cell in cells.each
    }
    row = _record("Row", columns, dict.fromkeys(other_columns, Any))
    stated = _record("Constraints", {}, {name: _field_type(declared) for name, declared in DECLARATIONS.items()})
    constraints = {"constraints": (stated | None, None)}
    text = Annotated[str, Field(max_length=_LONGEST_TEXT)]
    case = {"id": (text | None, None), "row": (row, ...)} | constraints
    edited = case | {"edited": (row | None, None)}
    counts = {"n": (int, Field(1, ge=1, le=limits.ANSWERS)), "reasons": (int, Field(0, ge=0, le=limits.REASONS))}

    def rows(most: int) -> dict[str, Any]:
        return {"rows": (Annotated[list[row], Field(min_length=1, max_length=most), FailFast()], ...)}  # type: ignore[valid-type]

    fields: dict[str, dict[str, Any]] = {
        "predict": rows(limits.ROWS_TO_PREDICT),
        "explain": rows(limits.ROWS_TO_EXPLAIN) | counts | constraints,
        "options": case,
        "diagnose": case,
        "what-if": edited,
        "turning-points": edited | {"features": (list[str], Field(max_length=limits.FEATURES))},
        "letter": edited,
        "find": {"id": (text, ...)},
    }
    return {
        route: create_model(f"{route.title().replace('-', '')}Request", __config__=_STRICT, **given)
        for route, given in fields.items()
    }


def _record(name: str, required: dict[str, Any], optional: dict[str, Any]) -> Any:
    """The type of a JSON object, whose keys can be any text."""
    define: Any = TypedDict  # mypy takes a direct call for a declaration, which needs literals
    made = define(name, required | {key: NotRequired[kind] for key, kind in optional.items()})
    made.__pydantic_config__ = _STRICT
    return made


def _field_type(declaration: Declaration) -> Any:
    entry = _ENTRIES[declaration.holds]
    if declaration.form == "single":
        return entry
    whole: Any = list[entry] if declaration.form == "list" else dict[str, entry]  # type: ignore[valid-type]
    return Annotated[whole, Field(max_length=limits.RULES)] if declaration.holds == "formula" else whole


def refusal(faults: Sequence[Any], keys: Sequence[str]) -> replies.Refusal:
    """With the column, if the first fault is in a cell."""
    detail, (_, *place) = _faults_in_words(faults, keys), faults[0]["loc"]
    is_cell = faults[0]["type"] == "value_error" and len(place) > 1 and place[-1] in keys
    return {"detail": detail, "column": place[-1]} if is_cell else {"detail": detail}


def _faults_in_words(faults: Sequence[Any], keys: Sequence[str]) -> str:
    """pydantic's errors as sentences. Its own form repeats the input, which may be large or hold NaN."""
    first = faults[0]
    if first["type"] == "json_invalid":
        return f"The body is not JSON: {first['ctx']['error']}, at character {first['loc'][-1]}."
    if first["loc"] == ("body",):
        return "The body must be a JSON object, sent with `Content-Type: application/json`."
    sentences = [_fault(fault, keys) for fault in faults[:_MOST_FAULTS]]
    rest = len(faults) - len(sentences)
    return " ".join(sentences) + (f" There are {rest:,} more faults." if rest else "")


def _fault(fault: Any, keys: Sequence[str]) -> str:
    _, top, *inner = fault["loc"]
    place = str(top)[:_LONGEST_TEXT] + "".join(f"[{part!r:.{_LONGEST_TEXT}}]" for part in inner)
    match fault["type"]:
        case "value_error":
            return f"{place}: {fault['ctx']['error']}"
        case "missing":
            return f"{place} is missing."
        case "extra_forbidden" if inner:
            known = DECLARATIONS if top == "constraints" else keys
            return f"{place} is not known. {suggestion(str(inner[-1])[:_LONGEST_TEXT], known)}"
        case "too_long":
            return f"{place} has more than the limit of {fault['ctx']['max_length']:,} entries."
    return f"{place}: {fault['msg']}."
