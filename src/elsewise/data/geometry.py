"""The data's shape as the search and the metrics see it: diffusion distance and support, on codes."""

from functools import cached_property

import numpy as np

from elsewise.core.arrays import Array, blocks, first_of_each
from elsewise.data.diffusion import DiffusionMap, extend
from elsewise.data.neighbours.incremental import Neighbourhood, NeighbourIndex
from elsewise.data.schema import Schema

SUPPORT_NEIGHBOURS = 20
ON_DATA_SHARE = 0.95  # of real rows count as on the data
_SUPPORT_ROWS = 10_000
_DIFFUSION_ROWS = 4_000
_CELLS = 1_500_000  # wide data gets fewer landmarks, so that their table stays this small
_FEWEST_ROWS = 1_000


class Geometry:
    def __init__(self, schema: Schema, shuffled: Array) -> None:
        """`shuffled` holds the codes of reference rows in random order; the first distinct ones become landmarks."""
        self.schema = schema
        self.measured = schema.numeric | schema.categorical
        affordable = max(_CELLS // len(schema.columns), _FEWEST_ROWS)
        distinct = first_of_each(np.zeros(len(shuffled)), shuffled[:, self.measured])
        self.landmarks = shuffled[distinct[: min(_SUPPORT_ROWS, affordable)]]
        self.index = NeighbourIndex(self.mixed(self.landmarks), schema.categorical[self.measured])
        self._own_radius, self.own_support = self._own_values()
        self.diffusion_map: DiffusionMap | None = None
        if schema.numeric.any():
            self.diffusion_map = DiffusionMap(n_landmarks=min(_DIFFUSION_ROWS, affordable)).fit(self.numbers(shuffled))
            fitted = self.diffusion_map.landmarks_
            self.diffusion_index = NeighbourIndex(fitted, np.zeros(fitted.shape[1], bool))
            self.diffusion_unit = _typical_distance(self.diffusion_map.embedding_)

    def mixed(self, codes: Array) -> Array:
        return self.schema.standardise(codes)[:, self.measured]

    def numbers(self, codes: Array) -> Array:
        return self.schema.standardise(codes)[:, self.schema.numeric]

    def around(self, rows: Array) -> "LocalGeometry":
        return LocalGeometry(self, rows)

    def embed(self, codes: Array) -> Array:
        """Diffusion coordinates, scaled so that a typical pair of rows is 1 apart. All 0 without numeric features."""
        if self.diffusion_map is None or not len(codes):
            return np.zeros((len(codes), 1 if self.diffusion_map is None else len(self.diffusion_map.eigenvalues_)))
        return np.vstack([self.around(codes[block]).origin for block in blocks(len(codes), 256)])

    def diffusion(self, rows: Array, changed: Array) -> Array:
        """The diffusion distance between each row and its changed version."""
        distances = np.zeros(len(rows))
        for block in blocks(len(rows), 256):
            distances[block] = self.around(rows[block]).diffusion(np.arange(len(rows[block])), changed[block])
        return distances

    def support(self, codes: Array) -> Array:
        """How sparse the data is at each point, against how sparse it is at its neighbours. About 1 is typical."""
        return (
            self.sparseness(*self.index.nearest(self.mixed(codes), SUPPORT_NEIGHBOURS)) if len(codes) else np.zeros(0)
        )

    def sparseness(self, gaps: Array, near: Array) -> Array:
        return np.add.reduce(gaps, 1) / np.add.reduce(self._own_radius[near], 1)

    @cached_property
    def on_data_limit(self) -> float:
        return float(np.quantile(self.own_support, ON_DATA_SHARE))

    def _own_values(self) -> tuple[Array, Array]:
        """Each landmark's mean distance to its neighbours, and its support, leaving the landmark itself out."""
        if len(self.landmarks) == 1:
            return np.ones(1), np.ones(1)
        gaps, near = self.index.nearest(self.index.points, SUPPORT_NEIGHBOURS + 1)
        self._own_radius = np.maximum(gaps[:, 1:].mean(axis=1), 1e-12)
        return self._own_radius, self.sparseness(gaps[:, 1:], near[:, 1:])


class LocalGeometry:
    """The geometry seen from a batch of rows, which makes their candidates cheap to measure."""

    def __init__(self, geometry: Geometry, rows: Array) -> None:
        self.geometry = geometry
        self.rows = rows

    @cached_property
    def mixed(self) -> Neighbourhood:
        return self.geometry.index.around(self.geometry.mixed(self.rows))

    @cached_property
    def origin(self) -> Array:
        return self._coordinates(np.arange(len(self.rows)), self._numeric.anchors)

    def support(self, owner: Array, codes: Array) -> Array:
        return self.support_at(owner, self.geometry.schema.standardise(codes))

    def diffusion(self, owner: Array, codes: Array) -> Array:
        return self.diffusion_to(owner, self.geometry.schema.standardise(codes))

    def support_at(self, owner: Array, standardised: Array) -> Array:
        points = standardised.compress(self.geometry.measured, axis=1)
        return self.geometry.sparseness(*self.mixed.nearest(owner, points, SUPPORT_NEIGHBOURS))

    def diffusion_to(self, owner: Array, standardised: Array) -> Array:
        if self.geometry.diffusion_map is None:
            return np.zeros(len(owner))
        # A candidate that changes no number finds its row's neighbours, and so lies at exactly 0.
        shift = self._coordinates(owner, standardised.compress(self.geometry.schema.numeric, axis=1))
        shift -= self.origin[owner]
        return np.sqrt(np.add.reduce(shift * shift, 1))

    @cached_property
    def _numeric(self) -> Neighbourhood:
        return self.geometry.diffusion_index.around(self.geometry.numbers(self.rows))

    def _coordinates(self, owner: Array, points: Array) -> Array:
        # Always the smooth extension, even for a landmark: its exact coordinates would make the first step a jump.
        fitted = self.geometry.diffusion_map
        assert fitted is not None
        gaps, near = self._numeric.nearest(owner, points, fitted.n_neighbors + 1)
        return extend(gaps, near, fitted._widths, fitted._density, fitted._averaged) / self.geometry.diffusion_unit


def _typical_distance(coordinates: Array) -> float:
    """The median distance between two different landmarks."""
    first, second = np.random.default_rng(0).integers(len(coordinates), size=(2, 10_000))
    distances = np.linalg.norm(coordinates[first] - coordinates[second], axis=1)[first != second]
    return float(np.median(distances)) or 1.0 if len(distances) else 1.0
