import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn.datasets import make_swiss_roll
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import elsewise as ew
from elsewise.data.neighbours.incremental import NeighbourIndex

POINTS = np.random.default_rng(0).normal(size=(60, 3))


def dense_walk(points, k=10, alpha=1.0):
    gaps = cdist(points, points)
    width = np.sort(gaps, axis=1)[:, k]
    kernel = np.exp(-(gaps**2) / np.outer(width, width)) * (gaps <= width[:, None])
    kernel = np.maximum(kernel, kernel.T)
    kernel /= np.outer(kernel.sum(axis=1), kernel.sum(axis=1)) ** alpha
    return kernel / kernel.sum(axis=1, keepdims=True), kernel.sum(axis=1) / kernel.sum()


def squared_walk_distances(walk, stationary, t):
    spread = np.linalg.matrix_power(walk, t) / np.sqrt(stationary)
    return cdist(spread, spread, "sqeuclidean")


@pytest.mark.parametrize(("t", "alpha"), [(1, 1.0), (3, 1.0), (8, 0.5), (2, 0.0)])
def test_distance_equals_the_dense_matrix_power(t, alpha):
    coordinates = ew.DiffusionMap(t=t, alpha=alpha, n_components=59).fit_transform(POINTS)
    expected = squared_walk_distances(*dense_walk(POINTS, alpha=alpha), t)
    np.testing.assert_allclose(cdist(coordinates, coordinates, "sqeuclidean"), expected, atol=1e-9)


def test_no_time_means_the_sum_over_all_times():
    coordinates = ew.DiffusionMap(n_components=59).fit_transform(POINTS)
    expected = sum(squared_walk_distances(*dense_walk(POINTS), t) for t in range(300))
    np.testing.assert_allclose(cdist(coordinates, coordinates, "sqeuclidean"), expected, rtol=1e-7, atol=1e-7)


def test_the_sparse_solver_finds_the_dense_spectrum():
    points = np.random.default_rng(1).normal(size=(500, 4))
    expected = np.sort(np.linalg.eigvals(dense_walk(points)[0]).real)[::-1][1:33]
    np.testing.assert_allclose(ew.DiffusionMap().fit(points).eigenvalues_, expected, atol=1e-8)


def test_a_new_point_is_the_weighted_mean_of_its_neighbours():
    fitted, point = ew.DiffusionMap().fit(POINTS), np.array([[0.1, 0.2, -0.3]])
    between = cdist(POINTS, POINTS)
    width = np.sort(between, axis=1)[:, 10]
    kernel = np.exp(-(between**2) / np.outer(width, width)) * (between <= width[:, None])
    gaps = cdist(point, POINTS)[0]
    near = np.argsort(gaps)[:11]
    weights = np.exp(-(gaps[near] ** 2) / (gaps[near].max() * width[near])) / np.maximum(kernel, kernel.T).sum(1)[near]
    np.testing.assert_allclose(fitted.transform(point)[0], weights @ fitted.transform(POINTS[near]) / weights.sum())


def test_duplicate_rows_change_nothing():
    copies = np.vstack([POINTS, np.repeat(POINTS[:3], 30, axis=0)])
    np.testing.assert_allclose(ew.DiffusionMap().fit(copies).transform(POINTS), ew.DiffusionMap().fit_transform(POINTS))


def test_a_graph_in_pieces_is_joined():
    fitted = ew.DiffusionMap().fit(np.vstack([POINTS, POINTS + 100, POINTS - 1e4]))
    within, across = fitted.distance(POINTS[[0, 0]], [POINTS[1], POINTS[0] + 100])
    assert fitted.eigenvalues_.max() < 1 - 1e-6
    assert within < across < 100 * within


def test_landmarks_still_unroll_a_swiss_roll():
    points, along = make_swiss_roll(6000, random_state=0)
    first = ew.DiffusionMap(n_landmarks=1500).fit_transform(points)[:, 0]
    assert abs(spearmanr(first, along).statistic) > 0.98


def test_it_is_a_transformer():
    frame = pd.DataFrame(POINTS, columns=list("abc"))
    steps = make_pipeline(StandardScaler(), ew.DiffusionMap(n_components=2)).set_output(transform="pandas")
    assert list(steps.fit_transform(frame)) == ["diffusionmap0", "diffusionmap1"]


@pytest.mark.parametrize("size", [1, 2, 5])
def test_a_handful_of_rows(size):
    assert np.isfinite(ew.DiffusionMap().fit(POINTS[:size]).transform(POINTS)).all()


@pytest.mark.parametrize("settings", [{"n_neighbors": 0}, {"t": 0.5}, {"alpha": 2}])
def test_bad_settings(settings):
    with pytest.raises(ew.InputError, match=next(iter(settings))):
        ew.DiffusionMap(**settings).fit(POINTS)


@pytest.mark.parametrize("size", [5, 70, 900])
def test_neighbours_of_edited_rows_equal_brute_force(size):
    rng = np.random.default_rng(size)
    points = np.column_stack([rng.normal(size=(size, 3)), rng.integers(3, size=(size, 2))])
    owner = rng.integers(4, size=50)
    edits = np.where(rng.random((50, 5)) < 0.5, points[rng.integers(size, size=50)], points[owner])
    gaps, _ = NeighbourIndex(points, np.arange(5) > 2).around(points[:4]).nearest(owner, edits, 20)
    squared = cdist(edits[:, :3], points[:, :3], "sqeuclidean") + 2 * cdist(edits[:, 3:], points[:, 3:], "hamming")
    np.testing.assert_allclose(np.sort(gaps), np.sqrt(np.sort(squared)[:, :20]), atol=1e-5)
