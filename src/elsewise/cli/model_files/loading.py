"""Loading a user's model from a file or a module, and saving one."""

import importlib
import re
import sys
from codecs import BOM_UTF8
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED

import joblib
import pandas as pd

from elsewise.cli.model_files.xgboost_file import XGBoostFile
from elsewise.cli.tables import limits
from elsewise.core.errors import InputError, listing, suggestion
from elsewise.core.writing import atomic_path
from elsewise.models.adapter import Adapter
from elsewise.models.adapters import adapter_for
from elsewise.models.adapters.catboost import CatBoost
from elsewise.models.adapters.lightgbm import LightGBM
from elsewise.models.adapters.onnx import Onnx
from elsewise.models.features import feature_names, match_features
from elsewise.models.model import Model

_OBJECT = re.compile(r"(?P<module>\w+(\.\w+)*):(?P<name>\w+(\.\w+)*)")
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".sav")
_NETWORK_SUFFIXES = {".pt": "torch", ".pth": "torch", ".keras": "Keras", ".h5": "Keras"}
_FORMATS = "skops, LightGBM text, XGBoost JSON or UBJ, CatBoost cbm, ONNX, or module:object"


@dataclass(frozen=True)
class LoadedModel:
    """`model` is for `Explainer`. `features` are the data's columns that it takes, in its order, if it names them."""

    model: Any
    format: str
    features: list[Any] | None


def load_model(spec: str | Path, data: pd.DataFrame, *, trust: bool = False) -> LoadedModel:
    """Load a model file or `module:object`, for use on the columns of `data` (without the label).

    `trust` admits files that can run code.
    """
    path, reference = Path(spec), _OBJECT.fullmatch(str(spec))
    try:
        if reference and not path.exists():
            return _of_object(_import(reference["module"], reference["name"]), "Python object", data)
        limits.check_file(path)
        kind = _format(path)
        if kind == "skops":
            from elsewise.cli.model_files import skops_model  # Importing skops loads all of scikit-learn.

            return _of_object(skops_model.load(path, trust=trust), kind, data)
        if kind == "pickle":
            if not trust:
                raise InputError(
                    "Loading a pickle or joblib file runs whatever code its maker put in it.",
                    "If you trust them, add "
                    f"--trust-model. These need no such trust: {_FORMATS.removesuffix(', or module:object')}.",
                )
            return _of_object(joblib.load(path), kind, data)
        adapter = _READERS[kind](path, data)
        return LoadedModel(adapter, kind, None if adapter.features is None else list(adapter.features))
    except InputError as error:
        raise error._within(spec) from error
    except ModuleNotFoundError as error:
        package = "'elsewise[onnx]'" if error.name == "onnxruntime" else "it"
        raise InputError(
            f"{spec} needs the module {error.name!r}.", f"Install {package}, or run from the folder that holds it."
        ) from error
    except Exception as error:  # Each library, and a user's module, fails in its own way.
        cause = str(error).strip().partition("\n")[0][:300]
        raise InputError(f"{spec} cannot be loaded as a model ({type(error).__name__}: {cause}).") from error


def save_model(model: Any, path: str | Path) -> None:
    """Save a scikit-learn model with skops, whole or not at all."""
    import skops.io

    with atomic_path(path) as temporary:
        skops.io.dump(model, temporary, compression=ZIP_DEFLATED)


def _format(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(64).removeprefix(BOM_UTF8)
    suffixes = [suffix.lower() for suffix in path.suffixes]
    if suffixes and (library := _NETWORK_SUFFIXES.get(suffixes[-1])):
        raise InputError(
            f"A {library} file needs its class.", "Load it in a module and give module:object, or export to ONNX."
        )
    for magic, kind in {b"PK": "skops", b"CBM1": "CatBoost", b"tree": "LightGBM", b"{": "XGBoost"}.items():
        if start.lstrip().startswith(magic):
            return kind
    if start.startswith(b"\x80") or set(suffixes[-2:]) & set(_PICKLE_SUFFIXES):
        return "pickle"
    if suffixes[-1:] == [".onnx"]:
        return "ONNX"
    if suffixes[-1:] == [".py"]:
        raise InputError(f"Name the model inside the module, as in {path.stem}:model, and run from its folder.")
    raise InputError("This is not a model in a known format.", f"Give {_FORMATS}.")


def _import(module_name: str, name: str) -> Any:
    folder = str(Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)  # It stays: worker processes inherit the path, and import the module again.
    importlib.invalidate_caches()
    module = importlib.import_module(module_name.removesuffix(".py"))
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError as error:
        public = [known for known in vars(module) if not known.startswith("_")]
        raise InputError(f"The module has no {name!r}.", suggestion(name, public)) from error


def _of_object(model: Any, kind: str, data: pd.DataFrame) -> LoadedModel:
    inner = model.model if isinstance(model, Model) else model
    if adapter := adapter_for(inner, data):
        return LoadedModel(model, kind, None if adapter.features is None else list(adapter.features))
    if isinstance(inner, type) or not (callable(inner) or hasattr(inner, "predict")):
        raise InputError(f"This is a {type(inner).__name__}, not a fitted model or a function of rows.")
    names = feature_names(inner)
    features = match_features(names, data)
    if names is None or features is None:
        return LoadedModel(model, kind, None)
    respelt = [name for name, column in zip(names, features, strict=True) if name != column]
    # LightGBM respells the names itself. Every other estimator insists on those that it was fitted with.
    if respelt and not type(_first_to_see_rows(inner)).__module__.startswith("lightgbm"):
        raise InputError(
            f"The model spells these columns {listing(respelt)}.", "Use that spelling in the data's header."
        )
    return LoadedModel(model, kind, list(features))


def _first_to_see_rows(model: Any) -> Any:
    """The estimator inside any pipelines and searches that is handed the rows as they come."""
    inner = model.steps[0][1] if hasattr(model, "steps") else getattr(model, "best_estimator_", None)
    inner = getattr(model, "estimator", None) if inner is None else inner
    return model if inner is None else _first_to_see_rows(inner)


def _lightgbm(path: Path, data: pd.DataFrame) -> Adapter:
    import lightgbm

    text = path.read_text(encoding="utf-8-sig")
    if "\nend of trees" not in text:  # LightGBM would end the process on reading past the end.
        raise InputError("The LightGBM model is cut off.", "Save it again.")
    # It would also end the process if an editor had changed a tree's size in bytes, which it can do without.
    lines = (line.rstrip() for line in text.split("\n") if not line.startswith("tree_sizes="))
    booster = lightgbm.Booster(model_str="\n".join(lines))
    return LightGBM(booster, data, match_features(booster.feature_name(), data))


def _catboost(path: Path, data: pd.DataFrame) -> Adapter:
    import catboost

    booster = catboost.CatBoost().load_model(str(path))
    return CatBoost(booster, data, match_features(booster.feature_names_, data))


_READERS: dict[str, Callable[[Path, pd.DataFrame], Adapter]] = {
    "LightGBM": _lightgbm,
    "XGBoost": XGBoostFile,
    "CatBoost": _catboost,
    "ONNX": Onnx,
}
