"""Every generator, as a frozen settings class. `names()` lists the presets that `method=` takes."""

from elsewise.core.errors import InputError, suggestion
from elsewise.methods.base import Method
from elsewise.methods.causal import Causal
from elsewise.methods.durable import Durable
from elsewise.methods.exact import Exact
from elsewise.methods.face import Face
from elsewise.methods.genetic.codice import PRESETS as _GENETIC
from elsewise.methods.genetic.codice import Codice, Nearest, Pareto
from elsewise.methods.gradient.dice import Dice
from elsewise.methods.gradient.eccco import Eccco
from elsewise.methods.gradient.generic import ClaPROAR, Generic, Wachter
from elsewise.methods.gradient.greedy import Greedy
from elsewise.methods.gradient.latent import Diffeomorphic, Revise
from elsewise.methods.gradient.nae import Nae
from elsewise.methods.gradient.prototypes import Prototypes
from elsewise.methods.growing_spheres import GrowingSpheres
from elsewise.methods.likely import Likely
from elsewise.methods.problem import Problem, Proposals

__all__ = [
    "Causal",
    "ClaPROAR",
    "Codice",
    "Dice",
    "Diffeomorphic",
    "Durable",
    "Eccco",
    "Exact",
    "Face",
    "Generic",
    "Greedy",
    "GrowingSpheres",
    "Likely",
    "Method",
    "Nae",
    "Nearest",
    "Pareto",
    "Problem",
    "Proposals",
    "Prototypes",
    "Revise",
    "Wachter",
    "get",
    "names",
]

_PRESETS: dict[str, Method] = {
    **_GENETIC,
    "pareto": Pareto(),
    "durable": Durable(),
    "likely": Likely(),
    "exact": Exact(),
    "generic": Generic(),
    "wachter": Wachter(),
    "dice": Dice(),
    "claproar": ClaPROAR(),
    "face": Face(),
    "face-kde": Face(graph="kde"),
    "face-epsilon": Face(graph="epsilon"),
    "growing-spheres": GrowingSpheres(),
    "prototypes": Prototypes(),
    "prototypes-kdtree": Prototypes(guide="kdtree"),
    "greedy": Greedy(),
    "causal-gp": Causal(kind="gp"),
    "causal-cate": Causal(kind="cate"),
    "diffeomorphic": Diffeomorphic(),
    "eccco": Eccco(),
    "revise": Revise(),
    "nae": Nae(),
}


def names() -> list[str]:
    """List the methods.

    Returns
    -------
    list of str
        The names that `Explainer(method=...)` takes.

    Examples
    --------
    >>> import elsewise as ew
    >>> ew.methods.names()[0]
    'codice'
    """
    return list(_PRESETS)


def get(name: str) -> Method:
    """Give the settings behind a method's name.

    Parameters
    ----------
    name : str
        One of `names()`.

    Returns
    -------
    Method
        The frozen settings, to read or to vary with `dataclasses.replace`.

    Examples
    --------
    >>> import elsewise as ew
    >>> ew.methods.get("face-kde").graph
    'kde'
    """
    if not isinstance(name, str) or name not in _PRESETS:
        raise InputError(f"There is no method {name!r}.", suggestion(name, _PRESETS))
    return _PRESETS[name]
