"""Recognises a library's own classes, without importing them."""

from typing import Any

from elsewise.models.compiled.structure import NotCompiled

_LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost")


def kind_of(part: Any) -> str:
    """The name of the part's class, such as "Pipeline" or "xgboost.Booster", if its behaviour is the library's own."""
    kind = type(part)
    library = kind.__module__.partition(".")[0]
    if library not in _LIBRARIES:
        parent = next((base for base in kind.__mro__[1:] if _is_estimator_of_a_library(base)), None)
        if parent is None:
            raise unreadable(part)
        raise NotCompiled(f"{kind.__name__} is a subclass of {parent.__name__}, and may predict differently.")
    for name, value in vars(part).items():
        if callable(value) and callable(getattr(kind, name, None)):
            raise NotCompiled(f"The {kind.__name__}'s method `{name}` has been replaced.")
    return kind.__name__ if library == "sklearn" else f"{library}.{kind.__name__}"


def unreadable(part: Any) -> NotCompiled:
    return NotCompiled(f"The structure of a {type(part).__name__} cannot be read.")


def _is_estimator_of_a_library(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in _LIBRARIES and hasattr(kind, "fit")
