"""A graph of real rows, whose edges are cheap where the data is dense, and the cheapest walks through it."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from elsewise.constraints.domain import Domain
from elsewise.core.arrays import Array, blocks, differs, memory_blocks, rank_within
from elsewise.core.schema import Schema
from elsewise.manifold.neighbours.euclidean import nearest_by_distance
from elsewise.manifold.neighbours.incremental import NeighbourIndex

MAX_EDGES = 128  # from one row
_RADIUS_QUANTILE = 0.95  # of nodes have their full number of neighbours within the default radius
_KERNELS = 1_000
_BANDWIDTHS = np.geomspace(0.01, 1, 20)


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
