"""What must stay the same for a job to resume, in values that are the same in every process."""

import inspect
import json
from collections.abc import Hashable, Mapping, Set
from dataclasses import fields, is_dataclass
from hashlib import sha256
from pathlib import Path
from types import CodeType
from typing import Any

import joblib
import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.core.targets import Target, is_number
from elsewise.explaining.engine import Engine
from elsewise.methods.reference import Reference
from elsewise.models.adapters.torch import is_torch_module
from elsewise.models.model import Model
from elsewise.models.scorer import ModelScorer
from elsewise.results.job_folder import FORMAT_VERSION
from elsewise.results.record import model_digest, plain

_WORDING = {
    "version": "the version of elsewise",
    "settings": "the method's settings",
    "data": "the reference data",
    "categorical": "`categorical`",
    "id_column": "`id_column`",
    "n": "`n`",
    "reasons": "`reasons`",
    "source": "the source's rows",
}


def identify(engine: Engine, target: Target, n: int, id_column: Hashable) -> dict[str, Any]:
    reference, method = engine.reference.for_target(target), engine.method
    identity: dict[str, Any] = dict(engine.record(target, n))
    del identity["measure"]  # follows from the model
    identity["model"]["digest"] = model_digest(reference)  # anew, since the same object may have been fitted again
    identity["settings"] = {item.name: _setting(getattr(method, item.name), reference) for item in fields(method)}
    identity["categorical"] = sorted(identity["categorical"], key=str)
    identity["id_column"] = plain(id_column)
    stated = identity["constraints"]
    # These may have been given as sets, whose order differs from one process to the next.
    for names in (
        *(stated.get(key, []) for key in ("immutable", "increase", "decrease")),
        *stated.get("allowed", {}).values(),
    ):
        names.sort(key=str)
    if functions := _constraint_functions(engine):
        stated["functions"] = functions
    return dict(json.loads(json.dumps(identity)))


def check_format(manifest: Mapping[str, Any], folder: Path) -> None:
    if manifest["format_version"] < FORMAT_VERSION:
        raise InputError(
            f"The job in {folder} cannot resume, because the version of elsewise that began it, "
            f"{manifest['identity'].get('version')}, gives other answers and columns.",
            "Its finished rows are untouched, and ew.batch.load opens them. Finish it with that version, or explain "
            "the other rows into a new folder.",
        )


def check_same(stored: Mapping[str, Any], given: Mapping[str, Any], folder: Path) -> None:
    if stored.get("version") != given.get("version", stored.get("version")):  # whose digests are not comparable
        given = {"version": given["version"]}
    differences = [
        _WORDING.get(key, f"the {key}") + _detail(stored.get(key), value)
        for key, value in given.items()
        if stored.get(key) != value
    ]
    if differences:
        raise InputError(
            f"The job in {folder} cannot resume, because this differs: {'; '.join(differences)}.",
            "Give what it was started with, or choose another folder.",
        )


def _detail(then: Any, now: Any) -> str:
    if isinstance(then, dict) and isinstance(now, dict):
        keys = [key for key in then | now if then.get(key) != now.get(key) and key != "digest"]
        return f" ({', '.join(key + _detail(then.get(key), now.get(key)) for key in keys[:4])})" if keys else ""
    return f" (was {then!r}, is {now!r})" if len(repr((then, now))) < 80 else ""


def _constraint_functions(engine: Engine) -> dict[str, Any] | None:
    """Functions are told apart by what they give, and by the numbers that they name, which may bite only elsewhere."""
    spec, constraints = engine.spec, engine.constraints
    functions = [formula for formula in (*spec.rules, *spec.derived.values()) if callable(formula)]
    if not functions:
        return None
    rows = engine.reference.probes()
    answers = [rule.gap(rows, rows) for rule in constraints.rules]
    answers += [item.compute(rows, rows) for item in constraints.derived]
    return {"digest": _digest(np.array(answers, dtype=float), [_numbers(function) for function in functions])}


def _setting(value: Any, reference: Reference) -> Any:
    if callable(value) or hasattr(value, "predict") or isinstance(value, Model):
        return {"digest": _behaviour(value, reference)}
    if isinstance(value, Mapping):
        return {str(key): _setting(item, reference) for key, item in value.items()}
    if isinstance(value, list | tuple | Set):
        items = [_setting(item, reference) for item in value]
        return sorted(items, key=str) if isinstance(value, Set) else items
    if is_dataclass(value):
        return [type(value).__name__, *(_setting(getattr(value, item.name), reference) for item in fields(value))]
    return plain(value) if value is None or np.isscalar(value) else {"digest": joblib.hash(value)}


def _behaviour(model: Any, reference: Reference) -> str:
    """Of a model of the data's rows, what it gives on and between them. Of anything else, its name and its numbers."""
    try:
        predictor = reference.recognise(model)
        outputs, decisions = ModelScorer(predictor).ask(reference.probes(), exact=False)
    except InputError:
        if is_torch_module(model):
            return joblib.hash([weights.tolist() for weights in model.state_dict().values()])
        return _digest(np.array(_numbers(model)), plain(model)) if inspect.isroutine(model) else joblib.hash(model)
    return _digest(np.column_stack([outputs, decisions]), plain(predictor.classes))


def _numbers(function: Any) -> list[float]:
    """The numbers in a function's code and defaults, and in the outer variables that it reads."""
    if not inspect.isfunction(function):
        return []
    outer = inspect.getclosurevars(function)
    values: list[Any] = [function.__code__, *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    values += [value for _, value in sorted((dict(outer.globals) | dict(outer.nonlocals)).items())]
    for value in values:  # grows as it goes
        values += value.co_consts if isinstance(value, CodeType) else value if isinstance(value, tuple) else ()
    return [float(value) for value in values if is_number(value)]


def _digest(numbers: Array, extra: Any) -> str:
    """To about six significant digits, since the last ones vary with the machine."""
    fraction, exponent = np.frexp(np.where(np.isnan(numbers), np.inf, numbers))
    rounded = np.ldexp(np.rint(np.ldexp(fraction, 20)), exponent - 20) + 0.0
    return sha256(rounded.tobytes() + json.dumps(extra).encode()).hexdigest()
