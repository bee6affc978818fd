"""DiCE: a row's answers are searched for together, and pushed apart by a determinant."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.memo import once
from elsewise.methods.base import check_choice, check_numbers
from elsewise.methods.gradient.autodiff import Tensor, tensor
from elsewise.methods.gradient.descent import Objective, Schedule
from elsewise.methods.gradient.generic import Generic, per_mad
from elsewise.methods.gradient.runs import ParallelRuns
from elsewise.methods.gradient.sources import source_for
from elsewise.methods.problem import Problem, Proposals
from elsewise.methods.reference import Reference

_DIAGONAL = 1e-4
_STOP_SHARE = 0.75 + 1e-9  # more than three quarters
_WALK = np.linspace(0, 1, 11)[1:]
_SMALL_QUANTILE = 0.1


@dataclass(frozen=True, kw_only=True)
class Dice(Generic):
    """Search for a row's `n` answers together, and push them apart.

    It lowers the answers' mean loss, plus `distance` times their mean distance from the row, less `diversity` times det
    K. The matrix K holds 1 / (1 + distance) for each pair of answers, so its determinant grows as they spread out.

    Parameters
    ----------
    rate : float, default 0.05
        Adam's step size, as a share of each feature's range.
    steps, rounds, gradients
        As for `Generic`.
    distance : float, default 0.5
        The weight of the distance from the row. It is in median absolute deviations, and is divided by the number of
        one-hot columns.
    start_noise : float, default 0.01
        The standard deviation of the noise that sets the answers apart at the start.
    stop : {"valid", "converged"}, default "converged"
        Whether to stop once the answers are valid, or to go on until they have stopped moving as well.
    tolerance : float, default 0.001
        With ``stop="converged"``, the steepest slope at which an answer counts as having stopped.
    diversity : float, default 1.0
        The weight of det K.
    form : {"authors", "julia"}, default "authors"
        The authors' form has a hinge loss, Adam, and a last step that undoes small changes. For the other, see `julia`.

    References
    ----------
    Mothilal, Sharma and Tan (2020), Explaining Machine Learning Classifiers through Diverse Counterfactual
    Explanations.

    Examples
    --------
    >>> import elsewise as ew
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LogisticRegression(max_iter=500).fit(X, y)
    >>> result = ew.Explainer(model, X, method=ew.methods.Dice(diversity=0.5, steps=20)).explain(X[-1:], target=1)
    >>> model.predict(result.counterfactuals).tolist()
    [1]
    """

    diversity: float = 1.0
    form: Literal["authors", "julia"] = "authors"
    distance: float = 0.5
    rate: float = 0.05
    start_noise: float = 0.01
    stop: Literal["valid", "converged"] = "converged"
    tolerance: float = 1e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_numbers(self, "diversity")
        check_choice(self, "form", ("authors", "julia"))

    @classmethod
    def julia(cls, diversity: float = 0.1) -> "Dice":
        """Give the settings of DiCE as CounterfactualExplanations.jl has it.

        That form has the loss, start, steps and stop of `Generic`, and Euclidean distances in K.

        Parameters
        ----------
        diversity : float, default 0.1
            The weight of det K.

        Returns
        -------
        Dice
            The settings.

        Examples
        --------
        >>> import elsewise as ew
        >>> ew.methods.Dice.julia(0.5).stop
        'valid'
        """
        return cls(form="julia", diversity=diversity, **vars(Generic()))

    @property
    def name(self) -> str:
        return "dice"

    def propose(self, problem: Problem, n: int) -> Proposals:
        found = super().propose(problem, n)
        return found if self.form == "julia" else replace(found, codes=_walked_back(problem, found))

    def _runs(self, problem: Problem, n: int) -> ParallelRuns:
        return ParallelRuns(problem, source_for(problem.reference, self.gradients), n, independent=False)

    def _objective(self, runs: ParallelRuns) -> Objective:
        # All times the number of runs, so that a run's step does not shrink as they grow in number.
        weight = -self.diversity * runs.count
        if self.form == "julia":
            return replace(super()._objective(runs), on_points=lambda points: weight * determinant(points, 2))
        units = per_mad(runs)
        return Objective(
            runs.loss if runs.problem.reference.predictor.is_regressor else partial(_hinge, runs),
            self.distance * runs.weights * units / len(runs.space.column),
            on_points=lambda points: weight * determinant(points * tensor(units), 1),
        )

    def _schedule(self) -> Schedule:
        julia = self.form == "julia"
        return replace(super()._schedule(), adam=not julia, stop_share=_STOP_SHARE if julia else 1.0)


def determinant(points: Tensor, norm: int, diagonal: float = _DIAGONAL) -> Tensor:
    """det K for each row of (rows, runs, axes), where K is 1 / (1 + the distance between two runs)."""
    import torch

    gaps = torch.cdist(points, points, p=norm, compute_mode="donot_use_mm_for_euclid_dist")
    return (1 / (1 + gaps) + diagonal * tensor(np.eye(points.shape[1]))).det()


def _hinge(runs: ParallelRuns, logits: Tensor) -> Tensor:
    return runs.hinge(1 + runs.edge() - runs.log_odds(logits))


def _walked_back(problem: Problem, found: Proposals) -> Array:
    """The method's own last step: each small change to a number is undone for as long as the answer stays valid."""
    codes, rows = found.codes.copy(), problem.rows[found.owner]
    small = _small_changes(problem.reference)
    for column in np.argsort(-small / problem.schema.scale, kind="stable"):
        change = codes[:, column] - rows[:, column]
        lines = np.flatnonzero((change != 0) & (np.abs(change) <= small[column]))
        if not len(lines):
            continue
        owner, trials = np.repeat(found.owner[lines], len(_WALK)), np.repeat(codes[lines], len(_WALK), axis=0)
        trials[:, column] = (rows[lines, column, None] + change[lines, None] * (1 - _WALK)).ravel()
        trials = problem.repair(owner, trials)
        holds = problem.assess(owner, trials).valid & problem.bounds.holds(owner, trials)
        reached = holds.reshape(len(lines), -1).cumprod(axis=1).sum(axis=1)
        moved = np.flatnonzero(reached)
        codes[lines[moved]] = trials[moved * len(_WALK) + reached[moved] - 1]
    return codes


@once
def _small_changes(reference: Reference) -> Array:
    """Per column: the lesser of its MAD and the 10 % quantile of its distinct values' distances from their median."""
    amounts, small = reference.schema.amounts(reference.codes), np.zeros(reference.codes.shape[1])
    for position in np.flatnonzero(reference.schema.numeric).tolist():
        values = np.unique(amounts[:, position])
        if len(values := values[~np.isnan(values)]):
            near = np.quantile(np.abs(values - np.median(values)), _SMALL_QUANTILE)
            small[position] = min(reference.schema.columns[position].mad, near)
    return small
