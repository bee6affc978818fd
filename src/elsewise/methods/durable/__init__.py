"""Answers that a retrained model accepts too, at a stated rate."""

import warnings
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.core.targets import is_number
from elsewise.methods.durable.refits import check_refit, fit_refits
from elsewise.methods.durable.search import Assess, DurableSearch
from elsewise.methods.durable.survival import SplitRefits, SurvivalTest, held_out_count
from elsewise.methods.genetic.codice import Codice
from elsewise.methods.problem import Problem, Proposals
from elsewise.methods.reference import Reference

MAX_SURVIVE = 0.99
_GUIDING = 30
_STREAM = 0  # of the refits' seeds


@dataclass(frozen=True, kw_only=True)
class _OneSearch(Codice):
    test: Assess
    guide: Assess

    def _extra_test(self, problem: Problem) -> Assess:
        return self.test

    def _guide(self, problem: Problem) -> Assess:
        return self.guide


@dataclass(frozen=True)
class Durable(Codice):
    """Answers that are valid now, and that a retrained model accepts with a stated probability.

    The model is retrained several dozen times when the explainer is made. Some of these refits guide the search. The
    others are held out to check each answer, and `result.details["survival"]` is their estimate of its rate. The rate
    covers the chance in sampling and seeds, but not drift in the data or a new kind of model.

    Parameters
    ----------
    survive : float, default 0.9
        The probability to ask for, above 0 and at most 0.99.
    refit : callable or list of models, optional
        A function from a seed to a fitted model, or at least two fitted models. By default the estimator is cloned,
        given other seeds, and fitted on bootstrap samples of the explainer's `data` and `labels`.
    diffusion, categories, realism, sparsity, coherence, nearness, support, l1_mad, distance, further, needless : float
        The weights of the cost's terms, as in `Codice`.
    noise, also_valid_for, effort, polish, laws
        As in `Codice`.

    Examples
    --------
    >>> import elsewise as ew
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> X = X.iloc[:, :3]
    >>> explainer = ew.Explainer(GaussianNB().fit(X, y), X, labels=y, method=ew.methods.Durable(survive=0.9))
    >>> bool(explainer.explain(X.head(1), target=1).details["survival"].item() >= 0.9)
    True
    """

    survive: float = 0.9
    refit: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not is_number(self.survive) or not 0 < self.survive <= MAX_SURVIVE:
            raise InputError(
                f"`survive` must be above 0 and at most {MAX_SURVIVE}, not {self.survive!r}.", "Write 90 % as 0.9."
            )
        check_refit(self.refit)
        if isinstance(self.refit, list | tuple):
            if len(self.refit) < 2:
                raise InputError(
                    "`refit` needs at least two models: one to guide the search, and one to check it.",
                    "For one other model, use `also_valid_for`.",
                )
            object.__setattr__(self, "refit", tuple(self.refit))

    @property
    def name(self) -> str:
        return "durable"

    @property
    def promises_more(self) -> bool:
        return True

    def prepare(self, reference: Reference) -> None:
        refits = self._refits(reference)
        if (count := len(refits.held_out)) / (count + 1) < self.survive:
            warnings.warn(
                f"{len(self.refit)} models are too few to establish a rate of {self.survive:g}. An answer must be "
                f"accepted by all {count} that are held out, and a further model like them may still refuse 1 such "
                f"answer in {count + 1}. Read `survival` as a rough guide.",
                stacklevel=4,
            )
        super().prepare(reference)

    def propose(self, problem: Problem, n: int) -> Proposals:
        settings = {setting.name: getattr(self, setting.name) for setting in fields(Codice) if setting.init}

        def search(part: Problem, test: Assess, guide: Assess, count: int) -> Proposals:
            return _OneSearch(**settings, test=test, guide=guide).propose(part, count)

        accepts = partial(self.accepts, problem) if self.polish and self._prunes else None
        return DurableSearch(problem, self._test(problem), search, n).proposals(accepts, self.keeps_laws)

    def accepts(self, problem: Problem, owner: Array, codes: Array) -> Array:
        test, accepted = self._test(problem), super().accepts(problem, owner, codes).copy()
        asked = np.flatnonzero(accepted)
        accepted[asked] = test.assess(owner[asked], codes[asked]).valid
        asked = np.flatnonzero(accepted)
        accepted[asked] = test.verdict(owner[asked], codes[asked]).durable
        return accepted

    def _test(self, problem: Problem) -> SurvivalTest:
        """It is kept, since verification asks about a problem many times."""
        return problem.fitted(SurvivalTest, lambda: SurvivalTest(problem, self._refits(problem.reference)))

    def _refits(self, reference: Reference) -> SplitRefits:
        def fit() -> SplitRefits:
            refits = fit_refits(reference, self.refit, _GUIDING + held_out_count(self.survive), _STREAM)
            if isinstance(self.refit, tuple):  # in turn, so that each half spans a list that is in order of time
                return SplitRefits(refits[::2], refits[1::2], self.survive, listed=True)
            return SplitRefits(refits[:_GUIDING], refits[_GUIDING:], self.survive, listed=False)

        return reference.fitted(SplitRefits, fit)
