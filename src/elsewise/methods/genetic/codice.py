"""CoDiCE (Domnich & Vicente 2024) and the other presets of the genetic search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, listing
from elsewise.methods.base import EVERYTHING, Method, check_choice, check_numbers
from elsewise.methods.genetic.costs import Weights
from elsewise.methods.genetic.ensemble import Assess, Ensemble
from elsewise.methods.genetic.evolution import Effort
from elsewise.methods.genetic.likelihood import Demand
from elsewise.methods.genetic.profile import model_profile
from elsewise.methods.genetic.search import Search, front, warm_up
from elsewise.methods.genetic.unlike_neighbours import landmark_outputs
from elsewise.methods.problem import Problem, Proposals
from elsewise.methods.reference import Reference

_TERMS = [term.name for term in fields(Weights)]


@dataclass(frozen=True, kw_only=True)
class Codice(Method):
    """Changes that stay on the data, keep its laws, and each point towards the target.

    A genetic search lowers a weighted sum of terms among the rows that meet the target and the constraints. A weight
    of 0 turns its term off.

    Parameters
    ----------
    diffusion : float, default 1.0
        The weight of the diffusion distance, which measures a change of the numbers along the data.
    categories : float, default 1.0
        The weight of the share of categorical features that change.
    realism : float, default 0.5
        A change of category counts as 1, plus this much for each step along its order after the first, and for each
        factor of e by which its new level is rarer than a common one.
    sparsity : float, default 1.0
        The weight of the share of all features that change.
    coherence : float, default 0.5
        The weight of the share of features whose change, made alone, moves the prediction away from the target.
    nearness : float, default 1.5
        The weight of the mean change of the numbers, in standard deviations. It keeps changes short.
    support : float, default 10.0
        The weight of how much sparser the data is at the answer than at most real rows. It keeps answers realistic.
    l1_mad : float, default 0.0
        The weight of the summed change of the numbers, in median absolute deviations.
    distance : float, default 0.0
        The weight of the summed change in standard deviations, with 1 for each changed category.
    noise : float, default 0.0
        Answers must stay valid when each changed number is off by Gaussian noise of this many standard deviations.
    also_valid_for : list of models, optional
        Other models that must accept each answer too.
    effort : float, default 1.0
        Multiplies the number of candidates that the search tries. It is at most 100.
    polish : bool, default True
        If false, the best candidate is returned without shortening or undoing its changes, as an ablation.
    laws : bool or list of str, default True
        If true, an answer breaks no law of the data that its row kept, unless the row has no other answer. A list
        names the only laws that the explainer keeps, as `explainer.laws().law` spells them.
    further : float, default 4.0
        The weight on room. An answer that fails when its numbers move half as far again costs more by this multiple of
        its cost. One that may fail only somewhere on the way costs more by a part of that.
    needless : float, default 4.0
        An answer that still works with one of its changes undone costs more by this multiple of its cost during the
        search. Unless this is 0, any set of the winner's changes that can be undone is then undone.

    References
    ----------
    M. Domnich and R. Vicente (2024). Enhancing Counterfactual Explanation Search with Diffusion Distance and
    Directional Coherence.

    Examples
    --------
    >>> import elsewise as ew
    >>> import pandas as pd
    >>> data = pd.DataFrame({"income": range(1000, 6000, 50)})
    >>> approve = ew.Model(lambda rows: rows["income"] >= 3000, output="label")
    >>> explainer = ew.Explainer(approve, data, method=ew.methods.Codice(diffusion=0, support=0))
    >>> explainer.explain({"income": 2500}, True).counterfactuals["income"].item()
    3000
    """

    diffusion: float = 1.0
    categories: float = 1.0
    realism: float = 0.5
    sparsity: float = 1.0
    coherence: float = 0.5
    nearness: float = 1.5
    support: float = 10.0
    l1_mad: float = 0.0
    distance: float = 0.0
    noise: float = 0.0
    also_valid_for: Sequence[Any] = ()
    effort: float = 1.0
    polish: bool = True
    laws: bool | Sequence[str] = True
    further: float = 4.0
    needless: float = 4.0

    serves: ClassVar[frozenset[str]] = EVERYTHING
    rows_at_once: ClassVar[int] = 256

    def __post_init__(self) -> None:
        check_numbers(self, *_TERMS, "noise", at_most=1e6)
        check_numbers(self, "effort", above_zero=True, at_most=100)
        check_choice(self, "polish", (True, False))
        object.__setattr__(self, "laws", _checked_laws(self.laws))
        if not isinstance(self.also_valid_for, list | tuple):
            raise InputError("`also_valid_for` takes a list of models, such as [other_model].")
        object.__setattr__(self, "also_valid_for", tuple(self.also_valid_for))

    @property
    def name(self) -> str:
        return "codice"

    @property
    def keeps_laws(self) -> bool:
        return bool(self.laws)

    @property
    def promises_more(self) -> bool:
        return bool(self.noise or self.also_valid_for)

    @property
    def kernel_warm_up(self) -> Callable[[], None]:
        return partial(warm_up, self.keeps_laws)

    @property
    def _prunes(self) -> bool:
        return bool(self.needless)

    def prepare(self, reference: Reference) -> None:
        if isinstance(self.laws, tuple):  # a law that is not trusted must not flag an answer either
            reference.laws = reference.laws.only(self.laws)
        model_profile(reference), landmark_outputs(reference), self._others(reference)
        self.kernel_warm_up()

    def propose(self, problem: Problem, n: int) -> Proposals:
        search = self._search(problem)
        return search.proposals(search.distinct(n))

    def accepts(self, problem: Problem, owner: Array, codes: Array) -> Array:
        return self._ensemble(problem).accepts(owner, codes)

    def _extra_test(self, problem: Problem) -> Assess | None:
        """For a subclass: a dear test that answers must pass too, asked only about candidates that can win.

        Its score is on the model's scale and is 0 at its edge, so that the search can correct a near miss.
        """
        return None

    def _guide(self, problem: Problem) -> Assess | None:
        """For a subclass: what traces the ICE curves that steer breeding, in place of the model."""
        return None

    def _ensemble(self, problem: Problem) -> Ensemble:
        return Ensemble(problem, self._others(problem.reference), self.noise, self._extra_test(problem))

    def _search(self, problem: Problem, demand: Demand | None = None) -> Search:
        ensemble, weights = self._ensemble(problem), Weights(**{term: getattr(self, term) for term in _TERMS})
        return Search(ensemble, weights, self._effort(ensemble), self.keeps_laws, self._guide(problem), demand)

    def _effort(self, ensemble: Ensemble) -> Effort:
        # With no neighbours to look up a candidate is cheap, so many more are tried.
        effort = _STANDARD if self.diffusion or self.support else _THOROUGH
        if ensemble.problem.goal.predictor.output == "label" or self.noise or ensemble.extra_test:
            # The curves predict little, so breeding does more.
            effort = replace(effort, generations=effort.generations + 8, patience=effort.patience + 2, polish_rounds=16)
        elif effort is _STANDARD and ensemble.problem.compiled is None:
            effort = _IN_FEW_CALLS
        more = self.effort**0.5
        return replace(
            effort,
            grid_points=round(effort.grid_points * more),
            children=max(round(effort.children * more), 4),
            generations=max(round(effort.generations * more), 1),
            patience=max(round(effort.patience * more), 1),
            polish_rounds=effort.polish_rounds if self.polish else 0,
            prune=self._prunes,
        )

    def _others(self, reference: Reference) -> list[Reference]:
        def attach() -> list[Reference]:
            others = [reference.with_model(model) for model in self.also_valid_for]
            for other in others:
                if set(other.predictor.classes) != set(reference.predictor.classes):
                    raise InputError(
                        f"A model in `also_valid_for` has the classes [{listing(other.predictor.classes)}], and the "
                        f"main one [{listing(reference.predictor.classes)}].",
                        "They must answer the same question.",
                    )
            return others

        return reference.fitted(Ensemble, attach)


def _checked_laws(laws: Any) -> bool | tuple[str, ...]:
    if isinstance(laws, Integral | np.bool_) and laws in (0, 1):
        return bool(laws)
    if isinstance(laws, list | tuple | pd.Series | np.ndarray) and all(isinstance(law, str) for law in laws):
        return tuple(map(str, laws))
    raise InputError("`laws` must be True, False or a list of texts.", "Copy the texts from `explainer.laws().law`.")


_STANDARD = Effort(
    grid_points=120, children=28, parents=6, generations=8, patience=2, enumerate_up_to=256, polish_rounds=4
)
# A call of a black box costs much the same however many rows it holds, and may be a round trip.
_IN_FEW_CALLS = replace(_STANDARD, children=96, generations=3, patience=1, rescue_generations=21)
_THOROUGH = Effort(
    grid_points=500, children=160, parents=12, generations=24, patience=5, enumerate_up_to=4096, polish_rounds=12
)


@dataclass(frozen=True, kw_only=True)
class Pareto(Codice):
    """Up to `n` answers, none of which another beats on diffusion distance, coherence and sparsity at once.

    Parameters
    ----------
    diffusion, categories, realism, sparsity, coherence, nearness, support, l1_mad, distance, further, needless : float
        The weights of `Codice`. They choose which answer comes first, and `support` keeps all answers on the data.
    noise, also_valid_for, effort, polish, laws
        As for `Codice`.

    Examples
    --------
    >>> import elsewise as ew
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = GaussianNB().fit(X, y)
    >>> answers = ew.Explainer(model, X, method=ew.methods.Pareto()).explain(X.tail(1), 1, n=3).counterfactuals
    >>> bool((model.predict(answers) == 1).all())
    True
    """

    @property
    def name(self) -> str:
        return "pareto"

    def propose(self, problem: Problem, n: int) -> Proposals:
        search = self._search(problem)
        return search.proposals(front(search, n))


@dataclass(frozen=True, kw_only=True)
class _Preset(Codice):
    """A preset is a class of its own, so that a variation made with `dataclasses.replace` keeps its name."""

    realism: float = 0.0
    nearness: float = 0.0
    support: float = 0.0
    laws: bool | Sequence[str] = False
    further: float = 0.0
    needless: float = 0.0


@dataclass(frozen=True, kw_only=True)
class CodicePaper(_Preset):
    """The published objective, with diffusion distance."""

    sparsity: float = 0.5

    @property
    def name(self) -> str:
        return "codice-paper"


@dataclass(frozen=True, kw_only=True)
class CodiceL1(CodicePaper):
    """The published objective, with the L1 distance in median absolute deviations."""

    diffusion: float = 0.0
    l1_mad: float = 1.0

    @property
    def name(self) -> str:
        return "codice-l1"


@dataclass(frozen=True, kw_only=True)
class Nearest(_Preset):
    """The search of `Codice`, for the smallest change alone: standard deviations, and 1 for each category.

    Parameters
    ----------
    diffusion, categories, realism, sparsity, coherence, nearness, support, l1_mad, distance, further, needless : float
        The weights of `Codice`. Here `distance` is 1 and the others are 0.
    noise, also_valid_for, effort, polish, laws
        As for `Codice`, but `laws` is false.

    Examples
    --------
    >>> import elsewise as ew
    >>> import pandas as pd
    >>> data = pd.DataFrame({"income": range(1000, 6000, 50)})
    >>> approve = ew.Model(lambda rows: rows["income"] >= 3000, output="label")
    >>> explainer = ew.Explainer(approve, data, method=ew.methods.Nearest())
    >>> explainer.explain({"income": 2500}, True).counterfactuals["income"].item()
    3000
    """

    diffusion: float = 0.0
    categories: float = 0.0
    sparsity: float = 0.0
    coherence: float = 0.0
    distance: float = 1.0

    @property
    def name(self) -> str:
        return "nearest"

    @property
    def _prunes(self) -> bool:
        return True


PRESETS = {preset.name: preset for preset in (Codice(), CodicePaper(), CodiceL1(), Nearest())}
