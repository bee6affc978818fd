"""What would have to change for this model to decide otherwise?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from elsewise.core.version import VERSION as __version__

if TYPE_CHECKING:
    from elsewise import batch, methods, plot, serve, stats
    from elsewise.constraints.spec import Constraints
    from elsewise.core.errors import InputError, ModelError
    from elsewise.core.targets import Change, Probability, Range
    from elsewise.data.diffusion import DiffusionMap
    from elsewise.evaluation import Evaluation, evaluate
    from elsewise.explaining.actions import SharedActions
    from elsewise.explaining.explainer import Explainer
    from elsewise.explaining.result import Result, load
    from elsewise.models.model import Model
    from elsewise.models.policy import Policy
    from elsewise.presentation.glossary import Glossary

__all__ = [
    "Change",
    "Constraints",
    "DiffusionMap",
    "Evaluation",
    "Explainer",
    "Glossary",
    "InputError",
    "Model",
    "ModelError",
    "Policy",
    "Probability",
    "Range",
    "Result",
    "SharedActions",
    "__version__",
    "batch",
    "evaluate",
    "load",
    "methods",
    "plot",
    "serve",
    "stats",
]

# Loaded on first use, so that `elsewise --help` does not wait for pandas and scikit-learn.
_HOMES = {
    "Change": "core.targets",
    "Constraints": "constraints.spec",
    "DiffusionMap": "data.diffusion",
    "Evaluation": "evaluation",
    "Explainer": "explaining.explainer",
    "Glossary": "presentation.glossary",
    "InputError": "core.errors",
    "Model": "models.model",
    "ModelError": "core.errors",
    "Policy": "models.policy",
    "Probability": "core.targets",
    "Range": "core.targets",
    "Result": "explaining.result",
    "SharedActions": "explaining.actions",
    "evaluate": "evaluation",
    "load": "explaining.result",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"elsewise.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"elsewise.{name}")
    raise AttributeError(f"module 'elsewise' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
