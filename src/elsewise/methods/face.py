"""FACE: Poyiadzi et al. 2020."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import logit

from elsewise.core.arrays import Array, differs, first_of_each
from elsewise.core.errors import InputError
from elsewise.core.text import number
from elsewise.methods.base import EVERYTHING, Method, check_choice, check_counts, check_numbers
from elsewise.problem import Problem, Proposals
from elsewise.reference import Reference
from elsewise.search.graph import MAX_EDGES, RowGraph
from elsewise.search.steps import at_stated_steps

_NAMES = {"knn": "face", "kde": "face-kde", "epsilon": "face-epsilon"}
_CONFIDENCE = 0.6
_SPARSEST_SHARE = 0.05  # of rows are too isolated to be answers on the density graph
_ROWS_SCANNED = 100_000


class _Fitted(NamedTuple):
    """Each array has one entry per node of the graph."""

    graph: RowGraph
    positions: Array  # in the data
    outputs: Array
    decisions: Array
    labels: Array  # NaN where the user gave none
    dense: Array


@dataclass(frozen=True, kw_only=True)
class Face(Method):
    """Walk in short steps through real rows to the cheapest one that meets the target, and return that row.

    A step is cheap where the data is dense. `details.path` lists the rows walked through, and `details.cost` their
    cost.

    Parameters
    ----------
    graph : {"knn", "kde", "epsilon"}, default "knn"
        Which steps there are, and what they cost. With "knn" a step leads to one of the nearest rows. With "epsilon" it
        leads to any row within `radius`. With "kde" it does too, and is cheaper where a kernel density is high.
    neighbors : int, default 20
        The steps from each row in the "knn" graph, at most 128. In every graph it sets the default `radius`.
    radius : float, optional
        The longest step. Numbers count in standard deviations, and a differing category as 1. By default 95 % of rows
        have `neighbors` rows within it.
    confidence : float, default 0.6
        For a class target, the answer's probability against the next likeliest class. A model without probabilities has
        no such test, and a `Probability` target takes its place.
    max_rows : int, default 5000
        The most rows in the graph, up to 20,000. Larger data is sampled.

    References
    ----------
    Poyiadzi et al. (2020), FACE: Feasible and Actionable Counterfactual Explanations.

    Examples
    --------
    >>> import elsewise as ew
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LogisticRegression(max_iter=500).fit(X, y)
    >>> result = ew.Explainer(model, X, method=ew.methods.Face(graph="kde")).explain(X[-1:], target=1)
    >>> model.predict(result.counterfactuals).tolist()
    [1]
    """

    graph: Literal["knn", "kde", "epsilon"] = "knn"
    neighbors: int = 20
    radius: float | None = None
    confidence: float = _CONFIDENCE
    max_rows: int = 5_000

    serves = EVERYTHING - {"weights", "clocks"}

    def __post_init__(self) -> None:
        check_choice(self, "graph", _NAMES)
        check_counts(self, "neighbors", at_most=MAX_EDGES)
        check_counts(self, "max_rows", at_least=2, at_most=20_000)
        check_numbers(self, "confidence", at_most=1)
        if self.radius is not None:
            check_numbers(self, "radius", above_zero=True)

    @property
    def name(self) -> str:
        return _NAMES[self.graph]

    def prepare(self, reference: Reference) -> None:
        if self.confidence != _CONFIDENCE and not reference.predictor.gives_probabilities:
            raise InputError("`confidence` needs a model that gives probabilities.", "Leave it out.")
        self._fitted(reference)

    def propose(self, problem: Problem, n: int) -> Proposals:
        fitted = self._fitted(problem.reference)
        most_edges = self.neighbors if self.graph == "knn" else MAX_EDGES
        walks = fitted.graph.walks(problem.constraints.domain, problem.rows, most_edges)
        owner, codes, reasons = [], [], {}
        details: list[dict[str, Any]] = []
        for row, cost in enumerate(walks.cost):
            problem.budget.check_time()
            reached = np.argsort(cost, kind="stable")[: np.isfinite(cost).sum()]
            nodes, reasons[row] = self._choose(problem, fitted, row, reached, n)
            owner += [row] * len(nodes)
            codes.append(_as_answers(problem, row, fitted.graph.nodes[nodes]))
            details += [
                {"path": fitted.positions[walks.path(row, node)].tolist(), "cost": float(cost[node])} for node in nodes
            ]
        return Proposals(np.array(owner, np.int64), np.vstack(codes), details, reasons, repaired=True)

    def _choose(self, problem: Problem, fitted: _Fitted, row: int, nodes: Array, n: int) -> tuple[Array, str]:
        """The first `n` of `nodes` that are answers; failing any, the nearest miss and the reason."""
        if not len(nodes):
            radius = number(fitted.graph.radius)
            return nodes, f"No real row that the constraints permit is within one step. Raise `radius` from {radius}."
        goal, codes = problem.goal, _as_answers(problem, row, fitted.graph.nodes[nodes])
        permitted = problem.bounds.holds(np.full(len(nodes), row), codes)
        nodes, codes = nodes[permitted], codes[permitted]
        if not len(nodes):
            return nodes, "Every real row that can be reached breaks a constraint, and FACE returns only real rows."
        outputs, decisions = fitted.outputs[nodes], fitted.decisions[nodes]
        edited = differs(codes, fitted.graph.nodes[nodes]).any(axis=1)
        outputs[edited], decisions[edited] = problem.reference.ask(codes[edited], problem.schema, problem.budget)
        predictions = goal.predictions(np.full(len(nodes), row), outputs, decisions)
        fit = goal.firm(np.full(len(nodes), row), predictions) & fitted.dense[nodes]
        if not goal.predictor.is_regressor:
            fit &= np.isin(fitted.labels[nodes], np.flatnonzero(goal.wanted[row])) | np.isnan(fitted.labels[nodes])
        if goal.by_decision and goal.predictor.gives_probabilities:
            fit &= predictions.score >= logit(self.confidence) - 1e-9
        if fit.any():
            return nodes[fit][first_of_each(np.zeros(fit.sum()), codes[fit])[:n]], ""
        misses = np.flatnonzero(~predictions.valid)
        return nodes[misses[np.argsort(predictions.miss[misses], kind="stable")[:1]]], (
            "The real rows within reach that meet the target fall short of `confidence`, have another label or are "
            "isolated. Lower `confidence` or raise `radius`."
            if predictions.valid.any()
            else "No real row that can be reached within the constraints meets the target."
        )

    def _fitted(self, reference: Reference) -> _Fitted:
        key = ("face", self.graph == "kde", self.neighbors, self.radius, self.max_rows)
        return reference.fitted(key, lambda: self._fit(reference))

    def _fit(self, reference: Reference) -> _Fitted:
        schema, positions = reference.schema, reference.shuffled[:_ROWS_SCANNED]
        labels = reference.labels if reference.has_labels else np.full(len(reference.codes), np.nan)
        features = reference.codes[positions][:, schema.numeric | schema.categorical]
        positions = positions[first_of_each(labels[positions], features)[: self.max_rows]]
        nodes = reference.codes[positions]
        graph = RowGraph(schema, nodes, kde=self.graph == "kde", radius=self.radius, neighbours=self.neighbors)
        density = np.zeros(len(nodes)) if graph.kernels is None else graph.kernels.at_nodes
        dense = density >= np.quantile(density, _SPARSEST_SHARE)
        return _Fitted(graph, positions, *reference.ask(nodes), labels[positions], dense)


def _as_answers(problem: Problem, row: int, real: Array) -> Array:
    """Real rows at any stated `steps`, but for the row's own IDs, dates, blanks and special codes, which all stay."""
    own, schema = problem.rows[row], problem.schema
    kept = np.isnan(schema.amounts(own[None])[0]) | ~(schema.numeric | schema.categorical)
    return at_stated_steps(problem.constraints.domain, own, np.where(kept, own, real))
