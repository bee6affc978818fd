import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.neighbors import KernelDensity

import elsewise as ew
from elsewise.methods import Face
from elsewise.methods.face import RowGraph

RADIUS = 0.45
START = pd.DataFrame({"x": [0.02], "y": [3.9]})


def horseshoe():
    """Two upright arms, 2 apart, that join at the bottom."""
    rng = np.random.default_rng(0)
    along = np.linspace(0, 10, 240)
    points = np.column_stack([np.clip(along - 4, 0, 2), np.maximum(np.abs(along - 5) - 1, 0)])
    return pd.DataFrame(points + rng.normal(0, 0.06, points.shape), columns=["x", "y"])


def top_right(rows):
    chance = expit(4 * np.minimum(rows.x - 1, rows.y - 3)).to_numpy()
    return np.column_stack([1 - chance, chance])


DATA = horseshoe()


@pytest.mark.parametrize("graph", ["knn", "kde", "epsilon"])
def test_the_path_goes_round_the_gap_at_the_least_cost(graph):
    explainer = ew.Explainer(top_right, DATA, method=Face(graph=graph, neighbors=12, radius=RADIUS))
    result = explainer.explain(START, 1)
    path, cost = result.details.path[0], result.details.cost[0]
    points = ((pd.concat([DATA, START]) - DATA.mean()) / DATA.std()).to_numpy()
    lengths = cdist(points, points)
    assert result.counterfactuals.iloc[0].equals(DATA.iloc[path[-1]])
    assert DATA.y[path].min() < 0.5
    assert lengths[[-1, *path[:-1]], path].max() <= RADIUS

    lengths[:, -1] = np.inf
    np.fill_diagonal(lengths, np.inf)
    start, end = np.nonzero(lengths <= RADIUS)
    log_z = -np.log(lengths[start, end])
    if graph == "kde":
        schema, codes = explainer._engine.reference.schema, explainer._engine.reference.codes
        width = RowGraph(schema, codes, kde=True, radius=RADIUS, neighbours=12).kernels.bandwidth
        log_z = KernelDensity(bandwidth=width).fit(points[:-1]).score_samples((points[start] + points[end]) / 2)
    weights = np.zeros_like(lengths)
    weights[start, end] = lengths[start, end] * (1 + np.maximum(log_z[start < len(DATA)].max() - log_z, 0))
    if graph == "knn":
        weights[lengths.argsort(axis=1).argsort(axis=1) >= 12] = 0
    least = dijkstra(weights, indices=len(DATA))[:-1][top_right(DATA)[:, 1] >= 0.6].min()
    assert cost == pytest.approx(least, rel=1e-4)
    assert cost == pytest.approx(weights[[-1, *path[:-1]], path].sum(), rel=1e-4)


def test_every_step_keeps_to_a_one_way_rule():
    explainer = ew.Explainer(top_right, DATA, method=Face(radius=RADIUS))
    low = pd.DataFrame({"x": [2.0], "y": [0.5]})
    rising = ew.Constraints(increase=["y"])
    assert DATA.y[explainer.explain(low, 1, constraints=rising).details.path[0]].is_monotonic_increasing
    # The far tip is higher than this row, but the only way there leads down first.
    blocked = explainer.explain(START.assign(y=2.0), 1, constraints=rising)
    assert "No real row that can be reached" in blocked.status.reason[0]


def test_a_row_far_from_the_data_is_told_which_setting_to_raise():
    result = ew.Explainer(top_right, DATA, method="face").explain(START - 50, 1)
    assert "Raise `radius`" in result.status.reason[0]


def test_an_answer_is_confident_and_has_the_target_as_its_label():
    sure = ew.Explainer(top_right, DATA, method=Face(confidence=0.9)).explain(START, 1, n=3)
    assert len(sure.summary) == 3 and (sure.summary.after >= 0.9).all()
    assert sure.details.cost.is_monotonic_increasing
    labelled = ew.Explainer(top_right, DATA, method="face", labels=((DATA.x > 1) & (DATA.y > 3.7)).astype(int))
    assert labelled.explain(START, 1).counterfactuals.y[0] > 3.7
    unsure = ew.Explainer(top_right, DATA, method=Face(confidence=0.999)).explain(START, 1)
    assert "Lower `confidence`" in unsure.status.reason[0]


def test_the_path_counts_positions_in_the_data_when_the_graph_holds_a_sample():
    data = pd.concat([DATA, DATA + 0.01]).set_axis(range(1000, 1480))
    result = ew.Explainer(top_right, data, method=Face(max_rows=200)).explain(START, 1)
    assert result.counterfactuals.iloc[0].tolist() == data.iloc[result.details.path[0][-1]].tolist()


def test_the_row_keeps_its_own_date():
    data = DATA.assign(seen=pd.date_range("2020-01-01", periods=len(DATA)))
    result = ew.Explainer(top_right, data, method="face").explain(START.assign(seen=pd.Timestamp("2031-05-05")), 1)
    assert result.counterfactuals.iloc[0].tolist() == [
        *DATA.iloc[result.details.path[0][-1]],
        pd.Timestamp("2031-05-05"),
    ]


@pytest.mark.parametrize(
    "settings", [{"graph": "kdee"}, {"radius": 0}, {"neighbors": 500}, {"confidence": 2}, {"max_rows": 10**6}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ew.InputError, match=next(iter(settings))):
        Face(**settings)


def test_confidence_is_refused_without_probabilities():
    labels = ew.Model(lambda rows: top_right(rows).argmax(axis=1), output="label")
    with pytest.raises(ew.InputError, match="probabilities"):
        ew.Explainer(labels, DATA, method=Face(confidence=0.9))
