import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.neighbors import LocalOutlierFactor

import elsewise as ew
from elsewise.data.neighbours.mixed import MixedKDTree
from elsewise.evaluation.metrics.interpretability import disagreement, error_ratio
from elsewise.evaluation.metrics.reference_set import OutlierFactor


def z_scored(case, *tables):
    return [((table - case.data.mean()) / case.data.std()).to_numpy() for table in tables]


@pytest.mark.parametrize("norm", [1, 2])
def test_the_pruned_search_is_exact(norm):
    rng = np.random.default_rng(norm)
    points = np.column_stack([rng.normal(size=(1500, 2)), rng.integers(0, 2, 1500), rng.integers(0, 9, 1500)])
    queries, own = points[:80], np.arange(80)
    gaps = np.abs(queries[:, None] - points)
    gaps[..., 2:] = gaps[..., 2:] > 0
    expected = np.sort(np.linalg.norm(gaps, norm, axis=2), axis=1)[:, 1:]
    index = MixedKDTree(points, np.array([False, False, True, True]), norm)
    assert index.nearest(queries, 20, own)[0] == pytest.approx(expected[:, :20])
    assert index.mean_distance(queries, own) == pytest.approx(expected.mean(axis=1))


def test_worked_examples():
    index = MixedKDTree(np.array([[3.0, 4], [6, 8]]), np.zeros(2))
    assert index.mean_distance(np.zeros((1, 2)), np.array([-1])) == pytest.approx([7.5])
    factor = OutlierFactor(MixedKDTree(np.array([[0.0], [1], [3], [7]]), np.zeros(1)), 2)
    assert factor.own_scores == pytest.approx([11 / 12, 1.2, 11 / 12, 11 / 6])
    assert factor.score(np.array([[2.2], [12]]), np.array([-1, -1])) == pytest.approx([11 / 12, 2.25])
    point = np.array([[3.0, 1]])
    assert error_ratio(point, lambda u: u * [1, 0], lambda u: u * [0, 1]) == pytest.approx([1 / 9])
    assert disagreement(point, lambda u: u * [1, 0], lambda u: u) == pytest.approx([1 / 4])


@pytest.mark.parametrize("labelled", [False, True])
def test_lof_and_implausibility_equal_scikit_learn_and_scipy(numeric, labelled):
    labels = numeric.labels if labelled else numeric.model.predict(numeric.data)
    found = ew.evaluate(*numeric.given, metrics=["lof", "implausibility"], labels=labels if labelled else None)
    real, answers = z_scored(numeric, numeric.data[labels == 1], numeric.answers)
    fitted = LocalOutlierFactor(novelty=True).fit(real)
    assert found.scores["lof"].to_numpy() == pytest.approx(-fitted.score_samples(answers))
    assert found.scores["implausibility"].to_numpy() == pytest.approx(cdist(answers, real).mean(axis=1))
    shown = np.searchsorted(np.flatnonzero(labels == 1), found.baseline.index)
    assert found.baseline["lof"].to_numpy() == pytest.approx(-fitted.negative_outlier_factor_[shown])
    others = cdist(real[shown], real).sum(axis=1) / (len(real) - 1)
    assert found.baseline["implausibility"].to_numpy() == pytest.approx(others)


def test_the_options_of_lof_and_implausibility(numeric):
    real, answers = z_scored(numeric, numeric.data[numeric.model.predict(numeric.data) == 1], numeric.answers)
    fitted = LocalOutlierFactor(n_neighbors=5, novelty=True).fit(real)
    raw, own = -fitted.score_samples(answers), -fitted.negative_outlier_factor_
    nearest = np.sort(cdist(answers, real, "cityblock"), axis=1)[:, :7].mean(axis=1)
    options = {"metrics": ["lof", "implausibility"], "lof_neighbors": 5, "norm": 1, "nearest": 7}
    for scaling, expected, better in (
        ("minmax", np.clip((raw - own.min()) / np.ptp(own), 0, 1), "lower"),
        ("reciprocal", 1 / raw, "higher"),
    ):
        found = ew.evaluate(*numeric.given, lof_scaling=scaling, **options)
        assert found.scores.to_numpy() == pytest.approx(np.column_stack([expected, nearest]))
        assert found.summary().loc["lof", "better"] == better


def test_gower_lof_equals_scikit_learn_with_dummies_as_one_feature(mixed):
    def gower(a, b):
        spans = np.ptp(mixed.data[["income", "debt"]].to_numpy(), axis=0)
        numbers = cdist(a[["income", "debt"]] / spans, b[["income", "debt"]] / spans, "cityblock")
        return (numbers + sum(a[[c]].to_numpy() != b[c].to_numpy() for c in ("home", "insured", "grade"))) / 5

    real = mixed.data[mixed.model(mixed.data).argmax(axis=1) == 1]
    fitted = LocalOutlierFactor(novelty=True, metric="precomputed").fit(gower(real, real))
    expected = np.column_stack(
        [-fitted.score_samples(gower(mixed.answers, real)), np.diag(gower(mixed.rows, mixed.answers))]
    )
    options = {"metrics": ["lof_gower", "gower"], "categorical": ["grade"]}
    assert ew.evaluate(*mixed.given, **options).scores.to_numpy() == pytest.approx(expected)

    homes = ["own", "rent", "other"]
    tables = [t.assign(**{h: t["home"] == h for h in homes}).drop(columns="home") for t in mixed.given[1:]]
    found = ew.evaluate(
        lambda rows: mixed.model(rows.assign(home=np.where(rows["own"], "own", ""))),
        *tables,
        constraints=ew.Constraints(one_hot={"home": homes}),
        **options,
    )
    assert found.scores.to_numpy() == pytest.approx(expected)


def test_copies_of_a_row_do_not_make_lof_explode(numeric):
    copied = pd.concat([numeric.data, *[numeric.answers.head(3)] * 40], ignore_index=True)
    near_copies = numeric.answers + 0.01
    found = ew.evaluate(numeric.model, copied, numeric.rows, near_copies, 1, metrics=["lof"], labels=[1] * len(copied))
    assert found.scores["lof"].max() < 2


def test_diffusion_plausibility_sees_a_point_leave_the_data():
    turn = np.random.default_rng(0).uniform(0, np.pi, 400)
    arc = np.column_stack([np.cos(turn), np.sin(turn)])
    on = np.array([np.cos(0.6), np.sin(0.6)])
    answers = np.array([on, 1.3 * on, 2 * on, on * [-1, 1]])
    model = ew.Model(lambda x: x[:, 0] > 0, output="label")
    found = ew.evaluate(model, arc, np.tile([-1.0, 0], (4, 1)), answers, metrics=["diffusion_plausibility"])
    inside, off, far, wrong_side = found.scores["diffusion_plausibility"]
    assert inside < found.baseline["diffusion_plausibility"].max() < off < far
    assert wrong_side > 10 * inside


def test_trained_autoencoders_tell_the_classes_apart():
    rng = np.random.default_rng(0)
    along, labels = rng.uniform(1, 4, (200, 1)), np.arange(200) % 2
    data = along * np.where(labels[:, None], [1, 1, 0], [1, -1, 1]) + rng.normal(0, 0.03, (200, 3))
    model = ew.Model(lambda x: x[:, 1] > 0, output="label")
    answers = np.array([[2.5, 2.5, 0], [2.5, -2.5, 2.5]])
    found = ew.evaluate(model, data, data[[0, 2]], answers, metrics=["im1", "im2"])
    like_target, like_source = found.scores.to_dict("records")
    assert like_target["im1"] < 0.1 < 10 < like_source["im1"]
    assert like_target["im2"] < like_source["im2"] / 10
    assert found.baseline["im1"].max() < 0.1
