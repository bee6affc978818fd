"""The search over boxes, alone, against every candidate of a grid."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import elsewise as ew
from elsewise.methods.exact import boxes
from elsewise.methods.exact.program import Program

AXES = dict.fromkeys("abcd", range(7)) | {"town": list("pqrst")}
GRID = pd.MultiIndex.from_product(AXES.values(), names=list(AXES)).to_frame(index=False).astype({"town": "category"})
DATA = GRID.sample(700, random_state=0)
SIGNAL = DATA.a - abs(DATA.b - 4) + DATA.c * DATA.d / 6 + 2 * DATA.town.isin(["q", "s"])
SIGNAL += np.random.default_rng(0).normal(size=len(DATA))


def forest(labels, **options):
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    return make_pipeline(encoder, RandomForestClassifier(16, random_state=0, **options)).fit(DATA, labels)


@pytest.fixture(scope="module", params=["votes", "shares", "classes", "range"])
def problem(request):
    if request.param == "range":
        model = LGBMRegressor(n_estimators=20, num_leaves=8, min_data_per_group=5, verbose=-1, n_jobs=1)
        values = model.fit(DATA, SIGNAL).predict(GRID)
        return model, ew.Range(7, 7.2), (values >= 7) & (values <= 7.2)
    labels = np.digitize(SIGNAL, [2, 6] if request.param == "classes" else [6])
    model = forest(labels, min_samples_leaf=3 if request.param == "shares" else 1)
    return model, int(labels.max()), model.predict(GRID) == labels.max()


def solved(problem, **stated):
    """The result for some rows, and their least costs."""
    model, target, works = problem
    rows = GRID[~works].sample(8, random_state=0)
    if "max_changes" in stated:
        rows = rows[[((GRID[works] != row).sum(axis=1) <= stated["max_changes"]).any() for _, row in rows.iterrows()]]
    result = ew.Explainer(model, DATA, method="exact", constraints=ew.Constraints(**stated)).explain(rows, target)
    good, least = GRID[works & GRID.a.between(*stated.get("ranges", {"a": (0, 6)})["a"])], []
    for _, row in rows.iterrows():
        sizes = ((good.iloc[:, :4] - row.iloc[:4]).abs() / DATA.iloc[:, :4].std()).assign(town=good.town != row.town)
        costs = sizes.astype(float) @ [stated.get("weights", {}).get(name, 1) for name in sizes]
        least.append(costs[(sizes > 0).sum(axis=1) <= stated.get("max_changes", 5)].min())
    return result, least


@pytest.mark.parametrize(
    "stated", [{}, {"max_changes": 2}, {"weights": {"c": 0, "town": 0.2, "a": 30}}, {"ranges": {"a": (2, 4)}}], ids=str
)
def test_boxes_need_no_solver(problem, stated, monkeypatch):
    monkeypatch.delattr(Program, "minimise")
    monkeypatch.setattr(boxes, "_LITTLE_WORK", 300)
    result, least = solved(problem, **stated)
    assert_allclose(result.details["lower_bound"], least, rtol=2e-6)
    assert set(result.details["proof"]) == {"optimal"}


@pytest.mark.parametrize(("limit", "value"), [("_MOST_CELLS", 200), ("_MOST_DEPTH", 2)])
@pytest.mark.parametrize("problem", ["votes"], indirect=True)
def test_the_solver_takes_over_where_boxes_give_up(problem, limit, value, monkeypatch):
    monkeypatch.setattr(boxes, limit, value)
    result, least = solved(problem)
    assert_allclose(result.summary["distance"], least, rtol=2e-6)
    assert set(result.details["proof"]) == {"optimal"}
