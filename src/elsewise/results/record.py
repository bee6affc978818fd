"""The record of a run: what it takes to repeat it, in values that JSON can hold."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from hashlib import sha256
from typing import Any, TypedDict

import numpy as np

from elsewise.constraints.spec import Constraints
from elsewise.core.memo import once
from elsewise.core.targets import Change, Probability, Range, Target
from elsewise.core.version import VERSION
from elsewise.methods.base import Method
from elsewise.methods.reference import Reference
from elsewise.models.goal import spelt_target
from elsewise.models.policy import parts_of


class Run(TypedDict, total=False):
    """`Result.run`. One that an earlier release stored may lack any key after `data`."""

    version: str
    seed: int
    method: str
    settings: dict[str, Any]
    target: Any
    n: int
    constraints: dict[str, Any]
    categorical: list[Any]
    measure: str
    model: dict[str, Any]  # type, output, classes, digest, and the parts of a policy
    data: dict[str, Any]  # rows, columns, digest
    time: str  # when the call began, in ISO 8601 with the local offset
    stopped: str | None
    error: str | None
    cost: dict[str, float]
    compiled: bool
    compiled_note: str
    glossary: dict[str, Any] | None
    assumed: list[dict[str, Any]]
    freed: list[dict[str, Any]]
    broken_laws: dict[str, list[Any]]  # the `Claim` of each law that an answer breaks, by the law's text
    shared_actions: dict[str, Any]
    follow_up: dict[str, Any]  # `since` is the `time` of the earlier advice, if that was recorded
    id_column: Any  # of a batch job
    # The command adds these, and more that only people read.
    survival: dict[str, Any]
    left_out: dict[str, int]
    lines_of: str


def record(reference: Reference, method: Method, target: Target, constraints: Constraints, n: int) -> Run:
    """The part of a call's record that is known before the call."""
    reference = reference.for_target(target)
    settings = {item.name: plain(getattr(method, item.name)) for item in fields(method)}
    run: Run = {"version": VERSION, "seed": reference.seed, "method": method.name, "settings": settings, "n": int(n)}
    run.update(question(reference, target, constraints))
    run["model"]["digest"], run["data"]["digest"] = _first_model_digest(reference), data_digest(reference)
    return run


def question(reference: Reference, target: Target, constraints: Constraints) -> Run:
    """What was asked, of which model and data. That is enough to word a table."""
    predictor = reference.predictor
    model = {"type": type(predictor.model).__name__, "output": predictor.output, "classes": plain(predictor.classes)}
    if parts := parts_of(predictor):
        model["parts"] = {part.name: part.text for part in parts.formulas}
        model["parts"] |= {part.name: plain(part.goal.target) for part in parts.models}
    return {
        "target": plain(spelt_target(target, predictor)),
        "constraints": plain(constraints._stated()),
        "categorical": plain(reference.categorical),
        "measure": predictor.measure,
        "model": model,
        "data": {"rows": len(reference.codes), "columns": plain(list(reference.schema.positions))},
    }


def recorded_target(run: Mapping[str, Any]) -> Target:
    stated = run["target"]
    if not isinstance(stated, Mapping):
        return stated
    if stated["kind"] == "Probability":
        return Probability(stated["label"], stated["at_least"])
    bounds = (None if stated[end] is None else float(stated[end]) for end in ("low", "high"))
    return (Range if stated["kind"] == "Range" else Change)(*bounds)


def plain(value: Any) -> Any:
    """`value` as JSON can hold it. A function or a model appears by name only."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, bool | int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if is_dataclass(value) and not isinstance(value, type):
        return {"kind": type(value).__name__} | {item.name: plain(getattr(value, item.name)) for item in fields(value)}
    if callable(value) or hasattr(value, "predict"):
        return f"<{getattr(value, '__name__', type(value).__name__)}>"
    return str(value)


@once
def data_digest(reference: Reference) -> str:
    digest = sha256(np.ascontiguousarray(reference.codes).data)
    for column in reference.schema.columns:
        digest.update(repr((str(column.name), column.kind, [str(level) for level in column.levels])).encode())
    if reference.has_labels:
        digest.update(reference.labels.tobytes())
    return digest.hexdigest()


@once
def _first_model_digest(reference: Reference) -> str:
    return model_digest(reference)


def model_digest(reference: Reference) -> str:
    """Of what the model does, since its bytes differ from one load to the next, and a function has none."""
    outputs, decisions = reference.scorer().ask(reference.probes(), exact=False)
    rounded = (outputs / reference.profile.spread).round(4 if reference.predictor.single_precision else 7) + 0.0
    scale = f"{reference.profile.spread:.5g} {reference.profile.threshold:.3f}"
    return sha256(rounded.tobytes() + decisions.astype(np.int64).tobytes() + scale.encode()).hexdigest()


@dataclass(frozen=True)
class Origin:
    """What a fresh result was made from. A loaded or unpickled one has none."""

    reference: Reference
    target: Target
    constraints: Constraints
