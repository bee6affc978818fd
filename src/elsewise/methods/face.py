"""FACE: Poyiadzi et al. 2020."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra
from scipy.special import logit

from elsewise.constraints.domain import Domain
from elsewise.core.arrays import Array, blocks, differs, first_of_each, memory_blocks, rank_within
from elsewise.core.errors import InputError
from elsewise.data.neighbours.euclidean import nearest_by_distance
from elsewise.data.neighbours.incremental import NeighbourIndex
from elsewise.data.schema import Schema
from elsewise.methods import no_answer
from elsewise.methods.base import EVERYTHING, Method, check_choice, check_counts, check_numbers
from elsewise.methods.no_answer import Finding
from elsewise.methods.problem import Problem, Proposals
from elsewise.methods.reference import Reference
from elsewise.methods.steps import at_stated_steps

MAX_EDGES = 128  # from one row
_RADIUS_QUANTILE = 0.95  # of nodes have their full number of neighbours within the default radius
_KERNELS = 1_000
_BANDWIDTHS = np.geomspace(0.01, 1, 20)
_NAMES = {"knn": "face", "kde": "face-kde", "epsilon": "face-epsilon"}
_CONFIDENCE = 0.6
_SPARSEST_SHARE = 0.05  # of rows are too isolated to be answers on the density graph
_ROWS_SCANNED = 100_000


class Edges(NamedTuple):
    """Sorted by `start`, then by `length`."""

    start: Array
    end: Array
    length: Array
    log_density: Array  # up to a constant


class Walks(NamedTuple):
    """Each is (rows, nodes)."""

    cost: Array  # infinite where there is no walk
    previous: Array

    def path(self, row: int, node: int) -> list[int]:
        """The nodes that a row passes through, ending with `node`."""
        nodes = []
        while node < self.cost.shape[1]:
            nodes.append(node)
            node = int(self.previous[row, node])
        return nodes[::-1]


class KernelDensity:
    """A Gaussian kernel density that needs only squared distances, so that categories need no coordinates."""

    def __init__(self, to_centres: Array, dimensions: int) -> None:
        """`to_centres` holds the squared distances from each node to the first nodes, on which the kernels sit."""
        self.count = to_centres.shape[1]
        others = np.where(to_centres > 0, to_centres, np.finfo(np.float32).max / 1e6)  # leave one out
        likelihoods = [
            _log_kernel_sum(others[: self.count], width).mean(dtype=float) - dimensions * np.log(width)
            for width in _BANDWIDTHS
        ]
        self.bandwidth = float(_BANDWIDTHS[np.argmax(likelihoods)])
        self.at_nodes = _log_kernel_sum(others, self.bandwidth)

    def midway(self, from_starts: Array, from_nodes: Array, edges: Edges) -> Array:
        """The log density at each edge's midpoint, whose distances follow from its ends' by Apollonius's theorem."""
        found = np.zeros(len(edges.start))
        for block in memory_blocks(len(found), self.count):
            mean = (from_starts[edges.start[block]] + from_nodes[edges.end[block]]) / 2
            found[block] = _log_kernel_sum(mean, self.bandwidth)
        return found + edges.length**2 / (8 * self.bandwidth**2)


class RowGraph:
    """Joins `nodes`, codes in random order, that are within `radius`: numbers as z-scores, other categories 1 apart.

    An edge of length l costs l·(1 + max log z − log z). z is the kernel density at its midpoint if `kde`, else ∝ 1/l.
    Without a `radius`, it is chosen from the distances to the `neighbours`-th nearest node.
    """

    def __init__(self, schema: Schema, nodes: Array, *, kde: bool, radius: float | None, neighbours: int) -> None:
        self.nodes, self._schema = nodes, schema
        self._measured = schema.numeric | schema.categorical
        self._index = NeighbourIndex(self._points(nodes), schema.categorical[self._measured])
        parts = [_nearest(self._squared(nodes[block])) for block in blocks(len(nodes), 256)]
        ends, lengths = map(np.vstack, zip(*parts, strict=True))
        self.radius = _usual_radius(lengths, neighbours) if radius is None else radius
        self.kernels = None
        if kde:
            self._to_centres = np.vstack(
                [self._squared(nodes[block])[:, :_KERNELS].copy() for block in blocks(len(nodes), 256)]
            )
            self.kernels = KernelDensity(self._to_centres, int(self._measured.sum()))
        self._edges = self._within_radius(nodes, ends, lengths)
        self._densest = self._edges.log_density.max(initial=-np.inf)

    def walks(self, domain: Domain, rows: Array, most_edges: int) -> Walks:
        """The cheapest walks from `rows`, by the `most_edges` shortest permitted edges of each row and node.

        No edge leads to one of `rows`, so they cannot affect each other.
        """
        size, squared = len(self.nodes), self._squared(rows)
        unknown = np.isnan(self._schema.amounts(rows))
        for line, row in enumerate(rows):
            start = np.where(unknown[line], self.nodes, row)  # what is not known of a row bars no step
            squared[line, ~_permitted(domain, np.vstack([start, self.nodes]), *np.arange(2 * size).reshape(2, -1))] = 0
        first = self._within_radius(rows, *_nearest(squared))
        permitted = _permitted(domain, self.nodes, self._edges.start, self._edges.end)
        start, end, length, log_density = (
            np.concatenate([inner[permitted], outer])
            for inner, outer in zip(self._edges, first._replace(start=first.start + size), strict=True)
        )
        weight = length * (1 + np.maximum(self._densest - log_density, 0))
        kept, total = rank_within(start) < most_edges, size + len(rows)
        graph = csr_matrix((weight[kept], (start[kept], end[kept])), shape=(total, total))
        cost, previous = dijkstra(graph, indices=np.arange(size, total), return_predecessors=True)
        return Walks(cost[:, :size], previous[:, :size])

    def _points(self, codes: Array) -> Array:
        return self._schema.standardise(codes)[:, self._measured]

    def _squared(self, codes: Array) -> Array:
        return self._index.around(self._points(codes)).squared[:, : len(self.nodes)]

    def _within_radius(self, codes: Array, ends: Array, lengths: Array) -> Edges:
        start, place = np.nonzero(lengths <= self.radius)
        edges = Edges(start, ends[start, place], lengths[start, place], -np.log(lengths[start, place]))
        if self.kernels is None:
            return edges
        to_centres = self._to_centres if codes is self.nodes else self._squared(codes)[:, :_KERNELS]
        return edges._replace(log_density=self.kernels.midway(to_centres, self._to_centres, edges))


def _nearest(squared: Array) -> tuple[Array, Array]:
    """The positions of, and distances to, each line's nearest nodes in order. A distance of 0 counts as infinite."""
    lengths, ends = nearest_by_distance(np.where(squared > 0, squared, np.inf), MAX_EDGES)
    return ends, lengths


def _usual_radius(lengths: Array, neighbours: int) -> float:
    reach = np.where(np.isfinite(lengths), lengths, 0)[:, :neighbours].max(axis=1)
    return float(np.quantile(reach, _RADIUS_QUANTILE, method="higher"))


def _permitted(domain: Domain, codes: Array, start: Array, end: Array) -> Array:
    """Whether the steps between lines of `codes` keep to the immutable and the one-way columns."""
    permitted = np.ones(len(start), bool)
    frozen = domain.fixed & (domain.schema.numeric | domain.schema.categorical)
    for position in np.flatnonzero(frozen | (domain.way != 0)).tolist():
        fine = ~differs(codes[start, position], codes[end, position])
        if not frozen[position]:
            height = domain.height(position, codes[:, position])
            fine |= (height[end] - height[start]) * domain.way[position] > 0
        permitted &= fine
    return permitted


def _log_kernel_sum(squared: Array, bandwidth: float) -> Array:
    least = squared.min(axis=1, keepdims=True)
    rate = np.float32(0.5 / bandwidth**2)
    # The floor keeps the exponential out of the denormal numbers, which are many times slower.
    return np.log(np.exp(np.maximum((least - squared) * rate, -60)).sum(axis=1), dtype=float) - least[:, 0] * rate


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

    may_reach_extremes: ClassVar[bool] = True  # its answers are real rows

    serves = EVERYTHING - {"weights", "clocks", "windows"}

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

    def _choose(self, problem: Problem, fitted: _Fitted, row: int, nodes: Array, n: int) -> tuple[Array, Finding]:
        """The first `n` of `nodes` that are answers; failing any, the nearest miss and the reason."""
        if not len(nodes):
            return nodes, Finding(no_answer.NO_NEIGHBOUR, (float(fitted.graph.radius),))
        goal, codes = problem.goal, _as_answers(problem, row, fitted.graph.nodes[nodes])
        permitted = problem.bounds.holds(np.full(len(nodes), row), codes)
        nodes, codes = nodes[permitted], codes[permitted]
        if not len(nodes):
            return nodes, Finding(no_answer.BARRED_NEIGHBOURS)
        outputs, decisions = fitted.outputs[nodes], fitted.decisions[nodes]
        edited = differs(codes, fitted.graph.nodes[nodes]).any(axis=1)
        outputs[edited], decisions[edited] = problem.model.ask(codes[edited])
        predictions = goal.predictions(np.full(len(nodes), row), outputs, decisions)
        fit = goal.firm(np.full(len(nodes), row), predictions) & fitted.dense[nodes]
        if not goal.predictor.is_regressor:
            fit &= np.isin(fitted.labels[nodes], np.flatnonzero(goal.wanted[row])) | np.isnan(fitted.labels[nodes])
        if goal.by_decision and goal.predictor.gives_probabilities:
            fit &= predictions.score >= logit(self.confidence) - 1e-9
        if fit.any():
            return nodes[fit][first_of_each(np.zeros(fit.sum()), codes[fit])[:n]], Finding(no_answer.NONE_FOUND)
        misses = np.flatnonzero(~predictions.valid)
        finding = Finding(no_answer.DOUBTFUL_NEIGHBOURS if predictions.valid.any() else no_answer.REFUSED_NEIGHBOURS)
        return nodes[misses[np.argsort(predictions.miss[misses], kind="stable")[:1]]], finding

    def _fitted(self, reference: Reference) -> _Fitted:
        key = (RowGraph, self.graph == "kde", self.neighbors, self.radius, self.max_rows)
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
        return _Fitted(graph, positions, *reference.scorer().ask(nodes), labels[positions], dense)


def _as_answers(problem: Problem, row: int, real: Array) -> Array:
    """Real rows at any stated `steps`, but for the row's own IDs, dates, blanks and special codes, which all stay."""
    own, schema = problem.rows[row], problem.schema
    kept = np.isnan(schema.amounts(own[None])[0]) | ~(schema.numeric | schema.categorical)
    return at_stated_steps(problem.constraints.domain, own, np.where(kept, own, real))
