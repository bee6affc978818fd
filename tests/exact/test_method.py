"""The exact method against brute force, closed forms and the user's own model."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from small_problems import check

import elsewise as ew

CELLS, BENIGN = load_breast_cancer(return_X_y=True, as_frame=True)
CELLS = CELLS.iloc[:, :8]
LOGISTIC = make_pipeline(StandardScaler(), LogisticRegression()).fit(CELLS, BENIGN)
WHOLE = pd.DataFrame(np.random.default_rng(0).integers(0, 101, (400, 3)), columns=list("abc"))
SUM = LinearRegression().fit(WHOLE, 3 * WHOLE.a + WHOLE.b)
ROW = dict.fromkeys("abc", 50)


def exact(model, data, seconds=10, gap=0, **stated):
    return ew.Explainer(
        model, data, method=ew.methods.Exact(seconds=seconds, gap=gap), constraints=ew.Constraints(**stated)
    )


def test_it_agrees_with_brute_force():
    counts = sum(map(check, range(26)), check(300, "tree"))
    assert min(counts[outcome] for outcome in ("optimal", "impossible", "data_limits")) > 0


@pytest.mark.parametrize("seed", [734, 764])
def test_a_proof_ends_where_the_program_lets_a_clock_lag_by_a_whole_step(seed):
    assert check(seed)["optimal"]


def test_a_linear_model_costs_what_linear_programming_says_but_for_rounding():
    rows = CELLS[LOGISTIC.predict(CELLS) == 0].head(6)
    result = exact(LOGISTIC, CELLS).explain(rows, 1)
    weights, scale = LOGISTIC[-1].coef_[0] / LOGISTIC[0].scale_, CELLS.std().to_numpy()
    for (_, row), score, found in zip(
        rows.iterrows(), LOGISTIC.decision_function(rows), result.summary["distance"], strict=True
    ):
        room = np.where(weights > 0, CELLS.max() - row, row - CELLS.min())
        least = linprog(1 / scale, [-np.abs(weights)], [score], bounds=[(0, most) for most in room]).fun
        assert least <= found <= least + 2e-3
    assert (result.details["proof"] == "optimal").all()
    assert result.run["compiled"]
    assert (LOGISTIC.predict(result.counterfactuals) == 1).all()


def test_the_knapsack_and_the_general_solver_agree_on_fine_grids():
    data = CELLS.assign(pair=np.arange(len(CELLS)) % 2, twin=np.arange(len(CELLS)) % 2)
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(data, BENIGN)
    rows, explainer = data.head(8), exact(model, data, immutable=["pair", "twin"])
    grouped = ew.Constraints(immutable=["pair", "twin"], together=[["pair", "twin"]])  # which the knapsack leaves alone
    quick, general = explainer.explain(rows), explainer.explain(rows, constraints=grouped)
    assert_allclose(general.summary["distance"], quick.summary["distance"], rtol=2e-6)
    assert (general.details["proof"] == "optimal").all()


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_value_on_a_single_precision_split_falls_where_the_tree_puts_it(dtype):
    tenths = pd.DataFrame({"x": np.arange(60) / 10}, dtype=dtype)
    for gap in range(3, 50, 4):  # the split falls at the value that is left out, or a hair to either side of it
        known = tenths.drop(gap)
        tree = DecisionTreeClassifier().fit(known, known.index > gap)
        found = exact(tree, tenths).explain(tenths.iloc[[0, -1]]).counterfactuals["x"]
        accepted = tree.predict(tenths)
        assert found.tolist() == [tenths.x[accepted].min(), tenths.x[~accepted].max()]


def test_a_probability_among_three_classes_is_proved():
    wines, kind = load_wine(return_X_y=True, as_frame=True)
    wines = wines[["alcohol", "flavanoids"]]
    model = LogisticRegression(max_iter=1000).fit(wines, kind)
    axes = [np.arange(round(100 * wines[name].min()), round(100 * wines[name].max()) + 1) / 100 for name in wines]
    grid = pd.MultiIndex.from_product(axes, names=list(wines)).to_frame(index=False)
    good, rows = grid[model.predict_proba(grid)[:, 1] >= 0.8], wines.iloc[[0, 10, -1]]
    result = exact(model, wines).explain(rows, ew.Probability(1, at_least=0.8))
    least = [((good - row).abs() / wines.std()).sum(axis=1).min() for _, row in rows.iterrows()]
    assert_allclose(result.summary["distance"], least, rtol=1e-9)
    assert (result.details["proof"] == "optimal").all()


@pytest.fixture(scope="module")
def boosted():
    model = GradientBoostingClassifier(n_estimators=25, random_state=0).fit(CELLS, BENIGN)
    return model, exact(model, CELLS).explain(CELLS.head(3), 1).summary["distance"]


def test_without_time_it_gives_a_true_bound_and_is_no_worse_than_nearest(boosted):
    model, least = boosted
    hurried = exact(model, CELLS, seconds=1e-9).explain(CELLS.head(3), 1)
    nearest = ew.Explainer(model, CELLS, method="nearest").explain(CELLS.head(3), 1)
    assert (hurried.details["proof"] == "bounded").all()
    assert (hurried.details["lower_bound"] <= least).all()
    assert (hurried.summary["distance"] <= nearest.summary["distance"] + 1e-12).all()
    assert "not proved" in hurried.describe(row=0)


def test_a_gap_bounds_the_excess(boosted):
    model, least = boosted
    rough = exact(model, CELLS, gap=0.3).explain(CELLS.head(3), 1)
    assert (rough.details["proof"] == "optimal").all()
    assert (rough.details["lower_bound"] <= least).all()
    assert (0.7 * rough.summary["distance"] <= rough.details["lower_bound"] + 1e-6).all()


@pytest.mark.parametrize(
    ("stated", "cause", "closest"),
    [
        ({"immutable": ["a"]}, "data_limits", 250),
        ({"immutable": ["a"], "ranges": {"b": (0, 80), "c": (0, 100)}}, "impossible", 230),
        ({"moves": {"a": (0, "10%"), "b": (0, 5)}, "immutable": ["c"]}, "impossible", 220),
    ],
)
def test_no_answer_has_a_cause_and_the_best_prediction(stated, cause, closest):
    result = exact(SUM, WHOLE, **stated).explain(ROW, ew.Range(300, None))
    assert result.status["cause"].tolist() == [cause]
    assert f"closest prediction reached was {closest}" in result.status["reason"].item()


def test_trees_are_impossible_whatever_the_range_of_the_other_columns():
    tree = DecisionTreeClassifier().fit(WHOLE, (WHOLE.a > 70) & (WHOLE.b > 60))
    assert exact(tree, WHOLE, immutable=["a"]).explain(ROW, True).status["cause"].item() == "impossible"
    narrow = WHOLE[WHOLE.b <= 55]
    assert exact(tree, narrow).explain(ROW, True).status["cause"].item() == "data_limits"


@pytest.mark.parametrize("final", [LogisticRegression(), DecisionTreeClassifier(random_state=0)], ids=str)
@pytest.mark.parametrize("texts", [OneHotEncoder(drop="first"), OrdinalEncoder()], ids=str)
def test_a_category_that_the_model_knows_and_the_data_lacks_is_a_limit_of_the_data(texts, final):
    homes = WHOLE.assign(home=np.array(["flat", "house", "yacht"])[WHOLE.c % 3])[["a", "home"]]
    steps = make_column_transformer((texts, ["home"]), remainder="passthrough")
    model, flats = make_pipeline(steps, final).fit(homes, homes.home == "yacht"), homes[homes.home == "flat"]

    def cause(data, **stated):
        result = exact(model, data, **{"immutable": ["a"]} | stated).explain(flats.head(1), True)
        return result.status["cause"].item(), "'home' keeps to the categories" in result.status["reason"].item()

    assert cause(flats) == cause(homes[homes.home != "yacht"]) == ("data_limits", True)
    assert cause(flats, immutable=["a", "home"]) == ("impossible", False)
    assert cause(homes[homes.home != "yacht"], allowed={"home": ["house"]}) == ("impossible", False)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (LogisticRegression(max_iter=999), [0, 3]),
        (RandomForestClassifier(4, max_depth=5, random_state=0), [0, 3]),
        (RandomForestClassifier(4, max_depth=5, random_state=0), ew.Probability([0, 3], at_least=0.7)),
    ],
)
def test_any_of_several_classes_costs_what_brute_force_says(model, target):
    data = WHOLE[["a", "b"]]
    model.fit(data, np.digitize(data.a + data.b / 2, [40, 75, 110]))
    grid = pd.MultiIndex.from_product([range(101)] * 2, names=list(data)).to_frame(index=False)
    works = np.isin(model.predict(grid), [0, 3])
    works = works if isinstance(target, list) else model.predict_proba(grid)[:, [0, 3]].sum(axis=1) >= 0.7
    rows = grid[~works].sample(12, random_state=0)
    result = exact(model, data).explain(rows, target)
    least = [((grid[works] - row).abs() / data.std()).sum(axis=1).min() for _, row in rows.iterrows()]
    assert_allclose(result.details["lower_bound"], least, rtol=2e-6)
    assert_allclose(result.summary["distance"], least, rtol=2e-6)
    assert set(model.predict(result.counterfactuals)) == {0, 3}


def test_a_bound_holds_though_single_precision_loses_small_leaves():
    xgboost = pytest.importorskip("xgboost")
    data = WHOLE[["a"]]
    model = xgboost.XGBRegressor(n_estimators=300, learning_rate=0.01, n_jobs=1).fit(data, 1e5 + data.a / 100)
    line = model.predict(pd.DataFrame({"a": range(101)}))
    result = exact(model, data, seconds=1).explain({"a": 100}, ew.Range(None, float(line[30])))
    assert result.details["lower_bound"].item() <= (100 - np.flatnonzero(line <= line[30]).max()) / data.a.std() + 1e-9


def test_an_answer_of_a_linear_model_in_single_precision_clears_its_rounding():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=list("abc"), dtype="float32")
    model = LogisticRegression().fit(data, data.a > data.b)
    model.coef_, model.intercept_ = model.coef_.astype("float32"), model.intercept_.astype("float32")
    result = exact(model, data, seconds=2).explain(data[~model.predict(data)].head(3), True)
    assert (model.decision_function(result.counterfactuals) > 2e-5).sum() == 3
    assert_allclose(result.details["lower_bound"], result.summary["distance"], atol=1e-3)


@pytest.mark.parametrize("model", [LinearRegression(), DecisionTreeRegressor()], ids=str)
def test_a_lone_clock_only_runs_forwards(model):
    model.fit(WHOLE[["a"]], 1.0 * WHOLE.a)
    explainer = exact(model, WHOLE[["a"]], clocks={"a": 1})
    assert explainer.explain({"a": 50}, ew.Range(59.5, None)).counterfactuals["a"].item() == 60
    assert explainer.explain({"a": 50}, ew.Range(None, 40)).status["cause"].item() == "impossible"


def test_a_free_change_is_not_made_for_nothing():
    tree = DecisionTreeClassifier(random_state=0).fit(WHOLE, (WHOLE.a > 70) | ((WHOLE.b > 90) & (WHOLE.a < 10)))
    result = exact(tree, WHOLE, weights={"b": 0, "c": 0}).explain(ROW, True)
    assert result.changes["feature"].tolist() == ["a"]


def test_nothing_is_proved_once_the_model_departs_from_its_copy():
    model = LinearRegression().fit(WHOLE, 3 * WHOLE.a + WHOLE.b)
    explainer = exact(model, WHOLE)
    model.coef_[0], model.intercept_ = 2, 50  # which leaves the row's own prediction as it was
    result = explainer.explain(ROW, ew.Range(260, None))
    assert model.predict(result.counterfactuals).item() >= 260
    assert result.details[["proof", "lower_bound"]].to_numpy().tolist() == [["bounded", 0.0]]


def test_a_blank_stays_and_takes_its_own_branch():
    data = WHOLE.assign(b=WHOLE.b.mask(WHOLE.c < 30))
    tree = DecisionTreeClassifier(random_state=0).fit(data, data.a > np.where(data.b.isna(), 85, 60))
    row = pd.DataFrame([ROW | {"b": np.nan, "c": 10}])
    line = row.loc[[0] * 101].assign(a=range(101))
    result = exact(tree, data, immutable=["c"], rules=["a <= b"]).explain(row, True)
    assert result.counterfactuals["a"].item() == line.a[tree.predict(line)].min() > 80
    assert result.details["proof"].item() == "optimal"


def test_a_row_that_the_copy_does_not_cover_is_answered_without_a_proof():
    forest = RandomForestClassifier(5, random_state=0).fit(WHOLE, WHOLE.a > 70)
    result = exact(forest, WHOLE).explain(pd.DataFrame([ROW, ROW | {"c": np.nan}]), True)
    assert result.details["proof"].tolist() == ["optimal", "bounded"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "words"),
    [
        (GaussianNB(), "GaussianNB"),
        (MLPClassifier((3,), "tanh", max_iter=5, random_state=0), "activation tanh"),
        (MLPClassifier((3,), "logistic", max_iter=5, random_state=0), "activation logistic"),
        (MLPClassifier((1000, 2), max_iter=1, random_state=0), "1,002 hidden units"),
        (CalibratedClassifierCV(LogisticRegression(), cv=2), "several calibrated models"),
        (CalibratedClassifierCV(LogisticRegression(), cv=2, ensemble=False), "calibrated one by one"),
    ],
)
def test_other_models_are_sent_to_nearest(model, words):
    with pytest.raises(ew.InputError, match=f'(?s){words}.*method="nearest"'):
        exact(model.fit(WHOLE, WHOLE.a // 34), WHOLE)


def test_a_probability_that_is_not_convex_in_the_scores_is_refused():
    model = make_pipeline(StandardScaler(), SGDClassifier("log_loss", random_state=0)).fit(WHOLE, WHOLE.a // 34)
    with pytest.raises(ew.InputError, match="Probability target"):
        exact(model, WHOLE).explain(ROW, ew.Probability(2, at_least=0.9))
    with pytest.raises(ew.InputError, match="Probability target"):
        exact(LogisticRegression().fit(WHOLE, WHOLE.a // 34), WHOLE).explain(ROW, ew.Probability([0, 2], 0.9))


def affordable(rows):
    return rows["a"] <= rows["b"] + 40


@pytest.mark.parametrize(
    ("stated", "named"),
    [
        ({"rules": ["a * b <= 9000"]}, r"a \* b <= 9000"),
        ({"rules": [affordable]}, "affordable"),
        ({"derived": {"c": "a * b // 100"}}, "a . b // 100"),
    ],
)
def test_a_formula_that_is_not_linear_is_refused_by_name(stated, named):
    with pytest.raises(ew.InputError, match=named):
        exact(SUM, WHOLE, **stated).explain(ROW, ew.Range(230, None))


@pytest.mark.parametrize("settings", [{"seconds": 0}, {"seconds": "10"}, {"gap": 1}, {"gap": -0.1}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(ew.InputError, match=next(iter(settings))):
        ew.methods.Exact(**settings)


@pytest.mark.parametrize("part", ["proved", "peer", "forests", "networks", "linear"])
def test_the_benchmark_runs(part, data_folder, monkeypatch):
    pytest.importorskip("treecf")
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "benchmarks")
    benchmark = runpy.run_path(Path(__file__).resolve().parents[2] / "benchmarks" / "exact.py")
    (line,) = benchmark[part](data_folder, True)
    assert line["proved"] == 1
    assert line["`nearest`, mean excess %"] > -1e-4
