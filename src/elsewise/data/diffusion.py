"""The diffusion map: coordinates in which distance is measured along the data."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import ArpackNoConvergence, eigsh
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from elsewise.core.arrays import Array, memory_blocks
from elsewise.core.errors import InputError
from elsewise.core.kernels import kernel
from elsewise.core.targets import is_number
from elsewise.data.neighbours.euclidean import EuclideanIndex, closest_pair

_DENSE_UP_TO = 400  # rows; below this a dense solver is quicker than the sparse one
_NO_LINK = 1e-8  # a walk practically never takes a link this weak
_BRIDGE = np.exp(-1.0)  # the weight of an ordinary link to the k-th neighbour


class DiffusionMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A scikit-learn transformer to coordinates in which distance is measured along the data.

    Two points are close if a random walk over the data's nearest neighbours passes easily between them. The kernel's
    width adapts to each point's neighbours. Neither the input nor the output is scaled.

    Parameters
    ----------
    n_neighbors : int, default 10
        The neighbours to which the walk can step from each point.
    alpha : float, default 1.0
        From 0 to 1. At 1 the effect of uneven sampling is removed, so that only the data's shape counts.
    t : int, optional
        The number of steps of the walk. By default the distance sums over all numbers of steps.
    n_components : int, default 32
        The number of coordinates.
    n_landmarks : int, default 4000
        The most distinct rows to fit. Past that a fixed random subset is fitted, and the rest are placed as new points
        are.

    Attributes
    ----------
    landmarks_ : ndarray
        The rows that were fitted.
    embedding_ : ndarray
        Their coordinates.
    eigenvalues_ : ndarray
        The walk's leading eigenvalues, one for each coordinate.

    Examples
    --------
    >>> import elsewise as ew
    >>> import numpy as np
    >>> turn = np.linspace(0, 1.8 * np.pi, 200)
    >>> ring = np.column_stack([np.cos(turn), np.sin(turn)])
    >>> ew.DiffusionMap(n_components=2).fit_transform(ring).shape
    (200, 2)
    """

    def __init__(
        self,
        n_neighbors: int = 10,
        alpha: float = 1.0,
        t: int | None = None,
        n_components: int = 32,
        n_landmarks: int = 4000,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.alpha = alpha
        self.t = t
        self.n_components = n_components
        self.n_landmarks = n_landmarks

    def fit(self, X: Any, y: Any = None) -> "DiffusionMap":
        """Learn the coordinates of the data.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            Finite numbers, on comparable scales.
        y : None
            Ignored. It is here for scikit-learn's pipelines.

        Returns
        -------
        DiffusionMap
            This map, fitted.

        Examples
        --------
        >>> import elsewise as ew
        >>> ew.DiffusionMap().fit([[0.0], [1.0], [1.0], [3.0]]).landmarks_.shape
        (3, 1)
        """
        self._check_settings()
        points = np.unique(self._checked(X, reset=True), axis=0)
        if len(points) > self.n_landmarks:
            points = points[np.random.default_rng(0).choice(len(points), self.n_landmarks, replace=False)]
        self.landmarks_ = points
        self._index = EuclideanIndex(points, self.n_neighbors + 1)
        gaps, near = self._index.nearest(points)
        self._widths = np.maximum(gaps.max(axis=1), 1e-150)
        kernel = _joined(_kernel(gaps, near, self._widths), points - points.mean(axis=0))
        self._density = kernel.sum(axis=1) ** self.alpha
        values, vectors = _spectrum(_scaled(kernel, 1 / self._density), self.n_components)
        self.eigenvalues_ = values
        if self.t is None:
            self.embedding_ = self._averaged = vectors / np.sqrt(np.maximum(1 - values**2, 1e-12))
        else:
            self.embedding_, self._averaged = vectors * values**self.t, vectors * values ** (self.t - 1)
        self._n_features_out = len(values)
        return self

    def transform(self, X: Any) -> Array:
        """Give the coordinates of points.

        A fitted row gets its own. Any other point is placed by the Nyström extension, from its nearest landmarks.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The points.

        Returns
        -------
        ndarray of shape (rows, components)
            Their coordinates.

        Examples
        --------
        >>> import elsewise as ew
        >>> ew.DiffusionMap(n_components=2).fit([[0.0], [1.0], [2.0], [4.0]]).transform([[1.5]]).shape
        (1, 2)
        """
        check_is_fitted(self)
        points = self._checked(X, reset=False)
        coordinates = np.empty((len(points), self._n_features_out))
        for block in memory_blocks(len(points), points.shape[1] * self._index.count):
            gaps, near = self._index.nearest(points[block])
            own = near[np.arange(len(near)), gaps.argmin(axis=1)]
            fitted = gaps.min(axis=1, keepdims=True) == 0
            coordinates[block] = np.where(fitted, self.embedding_[own], self._extend(gaps, near))
        return coordinates

    def distance(self, a: Any, b: Any) -> Array:
        """Give the diffusion distance between each row of `a` and the row of `b` in the same position.

        Parameters
        ----------
        a, b : array-like of shape (rows, features)
            The points, as many in one as in the other.

        Returns
        -------
        ndarray of shape (rows,)
            The distances.

        Examples
        --------
        >>> import elsewise as ew
        >>> import numpy as np
        >>> turn = np.linspace(0, 1.8 * np.pi, 200)
        >>> ring = np.column_stack([np.cos(turn), np.sin(turn)])
        >>> ends, across = ew.DiffusionMap().fit(ring).distance(ring[[0, 0]], ring[[199, 100]])
        >>> bool(ends > across)  # the ends are close in space, but far along the data
        True
        """
        if len(a) != len(b):
            raise InputError(f"`a` has {len(a)} rows and `b` has {len(b)}.", "Distances are row by row: give as many.")
        return np.linalg.norm(np.asarray(self.transform(a)) - np.asarray(self.transform(b)), axis=1)

    def _extend(self, gaps: Array, near: Array) -> Array:
        """Nyström coordinates of points, from their distances to their nearest landmarks."""
        return extend(gaps, near, self._widths, self._density, self._averaged)

    def _checked(self, X: Any, reset: bool) -> Array:
        try:
            return validate_data(self, X, reset=reset, dtype=np.float64)
        except ValueError as error:
            raise InputError(f"DiffusionMap needs a table of finite numbers. {error}") from error

    def _check_settings(self) -> None:
        counts = {"n_neighbors": self.n_neighbors, "n_components": self.n_components, "n_landmarks": self.n_landmarks}
        for name, value in (counts | {"t": 1 if self.t is None else self.t}).items():
            if not isinstance(value, Integral) or value < 1:
                raise InputError(f"`{name}` must be a whole number of at least 1, not {value!r}.")
        if not is_number(self.alpha) or not 0 <= self.alpha <= 1:
            raise InputError(f"`alpha` must be between 0 and 1, not {self.alpha!r}.")


def _links(weights: Array, near: Array, size: int) -> sparse.csr_array:
    starts = np.arange(len(near) + 1) * near.shape[1]
    return sparse.csr_array((weights.ravel(), near.ravel(), starts), shape=(len(near), size))


def _scaled(matrix: sparse.csr_array, factors: Array) -> sparse.csr_array:
    return sparse.diags_array(factors) @ matrix @ sparse.diags_array(factors)


def _kernel(gaps: Array, near: Array, widths: Array) -> sparse.csr_array:
    directed = _links(np.exp(-(gaps**2) / (widths[:, None] * widths[near])), near, len(near))
    return directed.maximum(directed.T)


def _joined(kernel: sparse.csr_array, points: Array) -> sparse.csr_array:
    """Bridges each piece of the graph to its nearest outside point, until there is one piece."""
    while True:
        count, piece = connected_components(kernel > _NO_LINK, directed=False)
        if count == 1:
            return kernel
        ends = []
        for label in np.argsort(np.bincount(piece), kind="stable")[:-1]:
            inside, outside = np.flatnonzero(piece == label), np.flatnonzero(piece != label)
            start, end = closest_pair(points[inside], points[outside])
            ends.append((inside[start], outside[end]))
        bridges = sparse.csr_array((np.full(len(ends), _BRIDGE), np.transpose(ends)), shape=kernel.shape)
        kernel = kernel.maximum(bridges).maximum(bridges.T)


def _spectrum(kernel: sparse.csr_array, components: int) -> tuple[Array, Array]:
    """The walk's leading non-trivial eigenvalues, and right eigenvectors of unit norm under its stationary law."""
    degree = kernel.sum(axis=1)
    size, wanted = len(degree), min(components + 1, len(degree))
    if size == 1:
        return np.zeros(1), np.zeros((1, 1))
    symmetric = _scaled(kernel, degree**-0.5)
    if size <= max(_DENSE_UP_TO, 3 * wanted):
        values, vectors = linalg.eigh(symmetric.toarray(), subset_by_index=(size - wanted, size - 1))
    else:
        start = np.random.default_rng(0).uniform(1, 2, size)
        try:
            values, vectors = eigsh(symmetric, wanted, which="LA", v0=start, maxiter=100)
        except ArpackNoConvergence:
            # Data along a curve crowds the eigenvalues at 1. Its graph is also the kind that factorises cheaply.
            values, vectors = eigsh(symmetric.tocsc(), wanted, sigma=1 + 1e-6, v0=start)
    order = np.argsort(-values)[1:]
    vectors = vectors[:, order] / np.sqrt(degree / degree.sum())[:, None]
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(order))])
    return values[order], np.ascontiguousarray(vectors * signs)


@kernel
def extend(gaps: Array, near: Array, widths: Array, density: Array, coordinates: Array) -> Array:
    """`gaps` are each point's distances to the landmarks at `near`. The other arrays are by landmark."""
    placed, weights = np.empty((len(near), coordinates.shape[1])), np.empty(near.shape[1])
    for i in range(len(near)):
        width, greatest, total, point = 1e-150, -np.inf, 0.0, placed[i]
        for k in range(len(weights)):
            width = max(width, gaps[i, k])
        for k in range(len(weights)):
            weights[k] = -(gaps[i, k] * gaps[i, k]) / (width * widths[near[i, k]])
            greatest = max(greatest, weights[k])
        for k in range(len(weights)):
            # Shifted, or every weight of a far point would underflow to 0.
            weights[k] = np.exp(weights[k] - greatest) / density[near[i, k]]
            total += weights[k]
        for axis in range(len(point)):
            point[axis] = 0.0
        for k in range(len(weights)):
            share, landmark = weights[k] / total, coordinates[near[i, k]]
            for axis in range(len(point)):
                point[axis] += share * landmark[axis]
    return placed
