"""Every generator, as a frozen settings class. `names()` lists the presets that `method=` takes."""

from elsewise.core.errors import InputError, suggestion
from elsewise.methods.base import Method
from elsewise.methods.causal import Causal
from elsewise.methods.codice import PRESETS as _GENETIC
from elsewise.methods.codice import Codice, Pareto
from elsewise.methods.face import Face
from elsewise.methods.growing_spheres import GrowingSpheres
from elsewise.problem import Problem, Proposals

__all__ = [
    "Causal",
    "Codice",
    "Face",
    "GrowingSpheres",
    "Method",
    "Pareto",
    "Problem",
    "Proposals",
    "get",
    "names",
]

_PRESETS: dict[str, Method] = {
    **_GENETIC,
    "pareto": Pareto(),
    "face": Face(),
    "face-kde": Face(graph="kde"),
    "face-epsilon": Face(graph="epsilon"),
    "growing-spheres": GrowingSpheres(),
    "causal-gp": Causal(kind="gp"),
    "causal-cate": Causal(kind="cate"),
}


def names() -> list[str]:
    """The names that `Explainer(method=...)` takes."""
    return list(_PRESETS)


def get(name: str) -> Method:
    """The settings behind a name, to read or to vary with `dataclasses.replace`."""
    if not isinstance(name, str) or name not in _PRESETS:
        raise InputError(f"There is no method {name!r}. {suggestion(name, _PRESETS)}")
    return _PRESETS[name]
