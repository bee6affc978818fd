"""ECCCo: answers of low energy and small conformal sets, which the model itself would find typical."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal

import numpy as np
from scipy.special import softmax

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.core.memo import once
from elsewise.methods.base import check_numbers
from elsewise.methods.gradient.autodiff import Tensor
from elsewise.methods.gradient.descent import Objective
from elsewise.methods.gradient.generic import BY_REPAIR, Generic
from elsewise.methods.gradient.runs import ParallelRuns
from elsewise.methods.gradient.sources import ask_logits
from elsewise.methods.reference import Reference
from elsewise.models.budget import EvaluationBudget

_CALIBRATION_ROWS = 2_000
_TEMPERATURE = 0.1


@dataclass(frozen=True, kw_only=True)
class Eccco(Generic):
    """Find answers that the model itself would take as typical and unambiguous members of the target class.

    It adds two terms to the objective of `Generic`. One is the energy E, which is minus the target's logit. The other
    is how far the conformal set exceeds one class. That set holds the classes that cannot be ruled out at the error
    rate `alpha`. The model must give logits or probabilities.

    Parameters
    ----------
    rate, steps, rounds, gradients, start_noise, tolerance
        As for `Generic`.
    distance : float, default 0.2
        The weight of the distance from the row.
    stop : {"valid", "converged"}, default "converged"
        Whether to stop at the first valid row, or to go on until the point has stopped moving as well.
    set_size : float, default 0.4
        The weight of the conformal set's excess size.
    energy : float, default 0.4
        The weight of E + `ridge` × E² at the first step.
    ridge : float, default 0.1
        Keeps the energy from falling without end.
    decay : float, default 0.1
        The energy's weight is multiplied by exp(−`decay` × step).
    alpha : float, default 0.05
        The share of rows whose conformal set may miss their true class.

    References
    ----------
    Altmeyer, Farmanbar, van Deursen and Liem (2024), Faithful Model Explanations through Energy-Constrained Conformal
    Counterfactuals.

    Examples
    --------
    >>> import elsewise as ew
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LogisticRegression(max_iter=500).fit(X, y)
    >>> result = ew.Explainer(model, X, method=ew.methods.Eccco(steps=20)).explain(X[-1:], target=1)
    >>> model.predict(result.counterfactuals).tolist()
    [1]
    """

    distance: float = 0.2
    set_size: float = 0.4
    energy: float = 0.4
    ridge: float = 0.1
    decay: float = 0.1
    alpha: float = 0.05
    stop: Literal["valid", "converged"] = "converged"

    serves: ClassVar[frozenset[str]] = BY_REPAIR | {"weights"}

    def __post_init__(self) -> None:
        super().__post_init__()
        check_numbers(self, "set_size", "energy", "ridge", "decay")
        check_numbers(self, "alpha", above_zero=True, at_most=1)

    @property
    def name(self) -> str:
        return "eccco"

    def prepare(self, reference: Reference) -> None:
        if reference.predictor.output == "label":
            raise InputError(
                "The method 'eccco' needs logits or probabilities, and the model gives only labels.",
                'Use method="generic" or method="codice", which can do without.',
            )
        super().prepare(reference)
        self._quantile(reference)

    def _quantile(self, reference: Reference) -> float:
        return conformal_quantile(_scores(reference), self.alpha)

    def _objective(self, runs: ParallelRuns) -> Objective:
        terms = partial(self._terms, runs, self._quantile(runs.problem.reference))
        return replace(super()._objective(runs), on_logits=terms)

    def _terms(self, runs: ParallelRuns, quantile: float, logits: Tensor, step: int) -> Tensor:
        targets, chances = runs.targets(), logits.softmax(1)
        energy = -runs.target_logit(logits)
        excess = set_excess(chances, quantile) * ((chances * targets).sum(1) >= 0.5)
        return self.set_size * excess + self.energy * math.exp(-self.decay * step) * (energy + self.ridge * energy**2)


def conformal_quantile(scores: Array, alpha: float) -> float:
    """1, which admits every class, if there are too few scores to promise the error rate."""
    rank = max(math.ceil((len(scores) + 1) * (1 - alpha)), 1)
    return float(np.sort(scores)[rank - 1]) if rank <= len(scores) else 1.0


def set_excess(chances: Tensor, quantile: float) -> Tensor:
    inside = quantile - 1 + chances
    members = (inside / _TEMPERATURE).sigmoid()
    return (members.where((inside >= 0).any(1, keepdim=True), 1 - members).sum(1) - 1).relu()


@once
def _scores(reference: Reference) -> Array:
    """1 − the probability of each reference row's label."""
    lines = reference.shuffled[:_CALIBRATION_ROWS]
    codes = reference.codes[lines]
    labels = reference.labels[lines] if reference.has_labels else reference.scorer().ask(codes)[1]
    chances = softmax(ask_logits(reference, reference.schema, EvaluationBudget(), codes)[0], axis=1)
    known = np.flatnonzero((labels >= 0) & ~np.isnan(chances[:, 0]))
    return 1 - chances[known, labels[known].astype(int)]
