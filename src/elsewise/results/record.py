"""The record of a run: what it takes to repeat it, in values that JSON can hold."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from hashlib import sha256
from typing import Any

import numpy as np

from elsewise.constraints.spec import Constraints
from elsewise.core.memo import once
from elsewise.core.targets import Change, Probability, Range, Target
from elsewise.core.version import VERSION
from elsewise.methods.base import Method
from elsewise.methods.reference import Reference
from elsewise.models.goal import spelt_target


def record(reference: Reference, method: Method, target: Target, constraints: Constraints, n: int) -> dict[str, Any]:
    reference = reference.for_target(target)
    predictor = reference.predictor
    return {
        "version": VERSION,
        "seed": reference.seed,
        "method": method.name,
        "settings": {item.name: plain(getattr(method, item.name)) for item in fields(method)},
        "target": plain(spelt_target(target, predictor)),
        "n": int(n),
        "constraints": plain(constraints._stated()),
        "categorical": plain(reference.categorical),
        "measure": predictor.measure,
        "model": {
            "type": type(predictor.model).__name__,
            "output": predictor.output,
            "classes": plain(predictor.classes),
            "digest": _first_model_digest(reference),
        },
        "data": {
            "rows": len(reference.codes),
            "columns": plain(list(reference.schema.names)),
            "digest": data_digest(reference),
        },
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
