"""One equation as a Gaussian process with additive noise, which can infer a row's own noise."""

import warnings

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from elsewise.core.arrays import Array

_ROWS = 250
_STARTS = 5


class GaussianEquation:
    """child = g(parents) + noise. Parents and child are standardised, and the child is (rows, 1)."""

    noises = 1

    def __init__(self, parents: Array, child: Array, seed: int) -> None:
        self._parents = parents[:_ROWS]
        smooth = ConstantKernel(1.0, (1e-2, 1e3)) * RBF(np.ones(parents.shape[1]), (1e-1, 1e2))
        kernel = smooth + WhiteKernel(0.1, (1e-5, 2.0))
        process = GaussianProcessRegressor(kernel, n_restarts_optimizer=_STARTS - 1, random_state=seed)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # a straight line drives the length scale to its bound
            process.fit(self._parents, child[:_ROWS, 0])
        self._kernel, self._noise = process.kernel_.k1, process.kernel_.k2.noise_level
        self._weights = process.alpha_
        self._whiten = solve_triangular(process.L_, np.eye(len(self._parents)), lower=True)

    def sample(self, own_parents: Array, own_child: Array, parents: Array, noise: Array) -> Array:
        """What one row's child would be under each line of `parents`. Standard normal `noise`; 0 gives the mean.

        The row joins the training rows by one step of Gaussian conditioning, which equals fitting with it.
        """
        fresh = np.append(
            True, (parents[1:] != parents[:-1]).any(axis=1)
        )  # an action's draws often share their parents
        points = np.vstack([own_parents, parents[fresh]])
        cross = self._kernel(points, self._parents)
        mean = cross @ self._weights
        own = self._whiten @ cross[0]
        with_own = self._kernel(points, points[:1])[:, 0] - cross @ (self._whiten.T @ own)
        observed = with_own[0] + self._noise  # the variance of the row's child, before it is seen
        mean += (with_own + self._noise) * (own_child[0] - mean[0]) / observed
        line = np.cumsum(fresh)
        if not noise.any():
            return mean[line, None]
        unsure = self._kernel.diag(points) - ((cross @ self._whiten.T) ** 2).sum(axis=1) - with_own**2 / observed
        variance = np.maximum(unsure, 0) + self._noise * max(with_own[0], 0) / observed
        return mean[line, None] + np.sqrt(variance)[line, None] * noise
