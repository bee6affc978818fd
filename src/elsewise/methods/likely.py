"""Answers that are as likely as real rows that meet the target."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from elsewise.core.arrays import Array, best_per_owner
from elsewise.core.errors import InputError
from elsewise.core.memo import once
from elsewise.core.targets import Change, Probability, is_number
from elsewise.core.text import counted
from elsewise.data.density import Density
from elsewise.methods import no_answer
from elsewise.methods.genetic.codice import Codice
from elsewise.methods.genetic.likelihood import Demand
from elsewise.methods.genetic.search import warm_up
from elsewise.methods.no_answer import Finding
from elsewise.methods.problem import Problem, Proposals
from elsewise.methods.reference import Reference
from elsewise.methods.undoing import undoable
from elsewise.models.goal import Goal

MAX_QUANTILE = 0.9
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 10, 10_000, 500_000  # that a density is fitted to
_ASKED_ROWS = 50_000  # of the data, among which those are looked for
_STARTS, _CLIMBS, _SWEEPS = 32, 4, 3  # of the search for the likeliest row with some fixed features


@dataclass(frozen=True)
class Likely(Codice):
    """Answers that are at least as likely, among the rows that meet the target, as a stated share of real ones.

    A density is fitted to the rows of the data for which the model meets the target. `result.details["likelihood"]` is
    the share of such rows, unseen by the density, that are no likelier than the answer.

    Parameters
    ----------
    quantile : float, default 0.25
        The least such share, from 0 to 0.9. The search goes somewhat past it where that is cheap, since other
        estimates of the density would differ from this one.
    diffusion, categories, realism, sparsity, coherence, nearness, support, l1_mad, distance, further, needless : float
        The weights of the cost's terms, as in `Codice`. Here `sparsity` is 8 and `distance` is 0.3, since nearly any
        further change could add some likelihood.
    noise, also_valid_for, effort, polish, laws
        As in `Codice`.

    Examples
    --------
    >>> import elsewise as ew
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> explainer = ew.Explainer(GaussianNB().fit(X, y), X, method=ew.methods.Likely(quantile=0.25))
    >>> bool(explainer.explain(X.tail(1), target=1).details["likelihood"].item() >= 0.25)
    True
    """

    quantile: float = 0.25
    sparsity: float = 8.0
    distance: float = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        if not is_number(self.quantile) or not 0 <= self.quantile <= MAX_QUANTILE:
            raise InputError(
                f"`quantile` must be from 0 to {MAX_QUANTILE}, not {self.quantile!r}.", "Write 25 % as 0.25."
            )

    @property
    def name(self) -> str:
        return "likely"

    @property
    def kernel_warm_up(self) -> Callable[[], None]:
        return partial(warm_up, self.keeps_laws, likely=True)

    def prepare(self, reference: Reference) -> None:
        super().prepare(reference)
        _asked(reference)

    def propose(self, problem: Problem, n: int) -> Proposals:
        owner, codes, reasons = [np.zeros(0, np.int64)], [problem.rows[:0]], {}
        details: list[dict[str, Any]] = []
        for rows, density in densities(problem.reference, problem.goal):
            within_reach = _best_quantiles(problem.take(rows), density, self.quantile)
            for row, best in zip(rows.tolist(), within_reach.tolist(), strict=True):
                unlikely = Finding(no_answer.UNLIKELY_ROW, (self.quantile, best))
                reasons[row] = unlikely if best < self.quantile else Finding(no_answer.NONE_LIKELY, (self.quantile,))
            if not len(rows := rows[within_reach >= self.quantile]):
                continue
            part = problem if len(rows) == len(problem.rows) else problem.take(rows)
            search = self._search(part, Demand.of(density, self.quantile))
            found = search.proposals(search.distinct(n))
            owner.append(rows[found.owner])
            codes.append(found.codes)
            details += self._details(part, density, found)
        return Proposals(np.concatenate(owner), np.vstack(codes), details, reasons, repaired=True)

    def _details(self, problem: Problem, density: Density, found: Proposals) -> list[dict[str, Any]]:
        names, details = problem.constraints.feature_names, []
        quantiles = density.quantile(density.parts(found.codes)).tolist()
        for quantile, spare in zip(quantiles, self._for_likelihood(problem, found.owner, found.codes), strict=True):
            listed = [str(names[feature]) for feature in np.flatnonzero(spare).tolist()]
            details.append({"likelihood": quantile} | ({"for_likelihood": listed} if listed else {}))
        return details

    def _for_likelihood(self, problem: Problem, owner: Array, codes: Array) -> Array:
        """(answers, features): changes that the model and the laws would do without, all at once."""
        lines, bare = np.arange(len(owner)), codes.copy()
        lawful = problem.laws.holds(owner, codes) & self.keeps_laws
        while len(lines):
            found = undoable(problem, owner[lines], bare[lines], lawful[lines], partial(self.accepts, problem))
            found = found.take(best_per_owner(found.line, -found.features.sum(axis=1)))
            lines = lines[found.line]
            bare[lines] = found.codes
        return problem.constraints.changed(bare, codes) & ~problem.constraints.changed(problem.rows[owner], bare)


def densities(reference: Reference, goal: Goal) -> Iterator[tuple[Array, Density]]:
    """The positions of some rows that share a target, with the density of the real rows that meet it."""
    if isinstance(goal.target, Change):
        # Each row has a range of its own. Widened to tenths of the data, few differ, and each holds enough rows.
        predictions = _asked(reference)[0][:, 0]
        parts = int(np.clip(len(predictions) // (4 * _FEWEST_ROWS), 1, 10))
        edges = np.concatenate([[-np.inf], np.nanquantile(predictions, np.arange(1, parts) / parts), [np.inf]])
        low, high = np.searchsorted(edges[1:-1], goal.low), np.searchsorted(edges[1:-1], goal.high, "right") + 1
        goal = replace(goal, low=edges[low], high=edges[high])
    targets, which = np.unique(np.column_stack([goal.wanted, goal.low, goal.high]), axis=0, return_inverse=True)
    at_least = goal.target.at_least if isinstance(goal.target, Probability) else None
    for number, target in enumerate(targets):
        rows = np.flatnonzero(which.ravel() == number)
        yield rows, reference.fitted((Density, target.tobytes(), at_least), partial(_fitted, reference, goal, rows[0]))


@once
def _asked(reference: Reference) -> tuple[Array, Array]:
    return reference.scorer().ask(reference.sample(_ASKED_ROWS))


def _fitted(reference: Reference, goal: Goal, row: int) -> Density:
    outputs, decisions = _asked(reference)
    members = reference.shuffled[: len(outputs)][goal.predictions(np.full(len(outputs), row), outputs, decisions).valid]
    if len(members) < _FEWEST_ROWS:
        raise InputError(
            f"The model meets the target for {counted(len(members), 'row')} of the data, and telling what is likely "
            f"among them needs {_FEWEST_ROWS}.",
            "Give more such rows, or an easier target.",
        )
    affordable = min(_MOST_ROWS, max(_MOST_CELLS // reference.codes.shape[1], 1_000))
    return Density(reference.schema, reference.codes[members[:affordable]])


def _best_quantiles(problem: Problem, density: Density, enough: float) -> Array:
    """The highest quantile that was found within each row's bounds, whatever the model says. It stops at `enough`.

    The likeliest real rows are given the row's fixed features, and the best of them are improved a column at a time.
    """
    starts = density.rows[np.argsort(-density.held_out.sum(axis=1), kind="stable")[:_STARTS]]
    bins, best = density.tables.bins, np.empty(len(problem.rows))
    typical, column = bins.typical, bins.column
    follows = problem.constraints.is_derived | problem.constraints.is_clock  # not free, and yet not fixed
    for row in range(len(best)):
        codes = np.where(follows, starts, problem.bounds.snap(np.full(len(starts), row), starts))
        parts = density.parts(codes)
        codes, best[row] = codes[np.argsort(-parts.sum(axis=1))[:_CLIMBS]], density.quantile(parts).max()
        for position in np.tile(np.flatnonzero(problem.bounds.free[row]), _SWEEPS).tolist():
            if best[row] >= enough:
                break
            problem.budget.check_time()
            values = typical[column == position]  # NaN is snapped to the row's own value
            values = problem.bounds.snap_cells(np.full(len(values), row), np.full(len(values), position), values)
            tried = codes[:, None].repeat(len(values) + 1, axis=1)
            tried[:, 1:, position] = values
            parts = density.parts(tried.reshape(-1, codes.shape[1]))
            codes = tried[np.arange(len(codes)), parts.sum(axis=1).reshape(len(codes), -1).argmax(axis=1)]
            best[row] = density.quantile(parts).max()
    return best
