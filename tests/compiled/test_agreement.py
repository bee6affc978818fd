"""The copy gives what the real model gives."""

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model, preprocessing, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, OrdinalEncoder, StandardScaler, TargetEncoder
from sklearn.svm import LinearSVC

from elsewise.models.compiled import bitvectors
from tests.compiled.tables import NUMBERS, TEXTS, assert_copied, compiled_copy, table

pytestmark = pytest.mark.filterwarnings("ignore")
FEW = {"n_estimators": 8, "random_state": 0}


def encoded(estimator, numbers=None, texts=None, **options):
    parts = [("numbers", numbers or StandardScaler(), NUMBERS), ("texts", texts or OneHotEncoder(), TEXTS)]
    return make_pipeline(ColumnTransformer(parts, **options), estimator)


def boosted():
    return ensemble.GradientBoostingClassifier(**FEW)


CLASSIFIERS = [
    LogisticRegression(),
    LinearDiscriminantAnalysis(),
    LinearSVC(),
    linear_model.RidgeClassifier(),
    linear_model.SGDClassifier(loss="log_loss", alpha=0.1, random_state=0),
    tree.DecisionTreeClassifier(random_state=0),
    ensemble.RandomForestClassifier(**FEW),
    ensemble.ExtraTreesClassifier(**FEW),
    boosted(),
    ensemble.HistGradientBoostingClassifier(max_iter=8),
    MLPClassifier((6, 4), max_iter=15, random_state=0),
]
REGRESSORS = [
    linear_model.Ridge(),
    linear_model.PoissonRegressor(),
    tree.DecisionTreeRegressor(random_state=0),
    ensemble.RandomForestRegressor(**FEW),
    ensemble.GradientBoostingRegressor(loss="huber", **FEW),
    ensemble.HistGradientBoostingRegressor(loss="gamma", max_iter=8),
    MLPRegressor(hidden_layer_sizes=(5,), activation="tanh", max_iter=15, random_state=0),
    TransformedTargetRegressor(linear_model.Ridge(), func=np.log, inverse_func=np.exp),
    TransformedTargetRegressor(linear_model.Ridge(), func=np.log1p, inverse_func=np.expm1),
    TransformedTargetRegressor(linear_model.Ridge(), transformer=StandardScaler()),
]


@pytest.mark.parametrize(
    ("estimator", "task"),
    [*((model, task) for model in CLASSIFIERS for task in ("two", "three")), *((m, "value") for m in REGRESSORS)],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_scikit_learn_estimators(estimator, task):
    data, labels = table()
    assert_copied(encoded(estimator).fit(data, labels[task]), data)


@pytest.mark.parametrize("task", ["two", "three"])
@pytest.mark.parametrize("walked", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.GradientBoostingClassifier(n_estimators=70, max_depth=1),
        ensemble.HistGradientBoostingClassifier(max_iter=9, max_leaf_nodes=5),
        ensemble.RandomForestClassifier(max_leaf_nodes=64, **FEW),
        ensemble.ExtraTreesClassifier(max_leaf_nodes=65, **FEW),
        ensemble.ExtraTreesClassifier(max_features=1, **FEW),
    ],
    ids=["stumps", "5 leaves", "up to a word", "just over a word", "several words"],
)
def test_trees_of_every_size_with_bitvectors_and_without(estimator, walked, task, monkeypatch):
    if walked:
        monkeypatch.setattr(bitvectors, "MOST_WORDS", 0)
    data, labels = table(blanks=isinstance(estimator, ensemble.HistGradientBoostingClassifier))
    model = encoded(estimator).fit(data, labels[task])
    assert_copied(model, data)
    assert bool(len(bitvectors.bitvectors_of(compiled_copy(model, data)[0].structure).columns)) != walked


STEPS = {
    "min-max, ordinal": (preprocessing.MinMaxScaler(clip=True), OrdinalEncoder()),
    "robust, dropped level": (preprocessing.RobustScaler(), OneHotEncoder(drop="first", sparse_output=False)),
    "max-abs, rare levels": (preprocessing.MaxAbsScaler(), OneHotEncoder(max_categories=3)),
    "bins, target": (KBinsDiscretizer(4, strategy="uniform"), TargetEncoder()),
    "numbered bins, scaled codes": (
        make_pipeline(StandardScaler(), KBinsDiscretizer(6, encode="ordinal")),
        make_pipeline(OrdinalEncoder(), StandardScaler()),
    ),
    "union, dropped": (make_union(StandardScaler(), preprocessing.Binarizer(threshold=0.5)), "drop"),
    "selection, ignored": (make_pipeline(StandardScaler(), SelectKBest(k=2)), OneHotEncoder(handle_unknown="ignore")),
}


@pytest.mark.parametrize("estimator", [LogisticRegression(), boosted()], ids=["linear", "trees"])
@pytest.mark.parametrize("steps", STEPS)
def test_pipeline_steps(steps, estimator):
    data, labels = table(texts=object)
    assert_copied(encoded(estimator, *STEPS[steps]).fit(data, labels["two"]), data)


def test_target_encoding_of_many_classes():
    data, labels = table()
    assert_copied(encoded(LogisticRegression(), texts=TargetEncoder()).fit(data, labels["three"]), data)


@pytest.mark.parametrize("texts", [object, "category", "str"])
def test_imputed_blanks(texts):
    data, labels = table(blanks=True, texts=texts)
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    levels = make_pipeline(SimpleImputer(strategy="constant", fill_value="none"), OneHotEncoder())
    assert_copied(encoded(LogisticRegression(), numbers, levels).fit(data, labels["two"]), data)


def test_blanks_that_reach_the_trees():
    data, labels = table(blanks=True)
    forest = encoded(ensemble.RandomForestClassifier(**FEW), texts=OrdinalEncoder())
    assert_copied(forest.fit(data, labels["two"]), data)
    assert_copied(ensemble.HistGradientBoostingClassifier(max_iter=8).fit(data, labels["three"]), data)


def test_frames_between_steps_and_a_remainder():
    data, labels = table()
    steps = make_column_transformer((OneHotEncoder(sparse_output=False), [*TEXTS, "age"]), remainder="passthrough")
    steps.set_params(onehotencoder__handle_unknown="ignore").set_output(transform="pandas")
    assert_copied(make_pipeline(steps, StandardScaler(), boosted()).fit(data, labels["two"]), data)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_arrays_in_either_precision(dtype):
    data, labels = table(texts=None)
    data = data.to_numpy(dtype)
    assert_copied(make_pipeline(StandardScaler(), boosted()).fit(data, labels["two"]), data)
    assert_copied(make_pipeline(StandardScaler(), LogisticRegression()).fit(data, labels["two"]), data)


@pytest.mark.parametrize("task", ["two", "three"])
@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
@pytest.mark.parametrize(
    "estimator", [LinearSVC(), ensemble.RandomForestClassifier(**FEW), boosted()], ids=["scores", "votes", "both"]
)
def test_calibration(estimator, method, task):
    if method == "temperature" and "temperature" not in CalibratedClassifierCV.__doc__:
        pytest.skip("this scikit-learn has no temperature scaling")
    data, labels = table()
    assert_copied(CalibratedClassifierCV(encoded(estimator), method=method, cv=2).fit(data, labels[task]), data)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: FixedThresholdClassifier(model, threshold=0.8),
        lambda model: FixedThresholdClassifier(model, threshold=0.8, pos_label="no"),
        lambda model: FixedThresholdClassifier(model, threshold=1.0, response_method="decision_function"),
        lambda model: TunedThresholdClassifierCV(model, cv=2, thresholds=7),
        lambda model: GridSearchCV(model, {"logisticregression__C": [0.1, 1]}, cv=2),
        lambda model: CalibratedClassifierCV(FrozenEstimator(model)),
    ],
)
def test_wrappers(wrap):
    data, labels = table()
    words = np.where(labels["two"], "yes", "no")
    assert_copied(wrap(encoded(LogisticRegression()).fit(data, words)).fit(data, words), data)


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("two", {}),
        ("two", {"zero_as_missing": True, "sigmoid": 2}),
        ("two", {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}),
        ("three", {}),
        ("value", {"boosting_type": "dart"}),
        ("value", {"objective": "poisson"}),
    ],
    ids=str,
)
def test_lightgbm(task, options):
    lightgbm = pytest.importorskip("lightgbm")
    data, labels = table(blanks=True)
    kind = lightgbm.LGBMRegressor if task == "value" else lightgbm.LGBMClassifier
    model = kind(min_child_samples=5, min_data_per_group=5, verbose=-1, n_jobs=1, **FEW, **options)
    assert_copied(model.fit(data, labels[task]), data)
    if not options:
        assert_copied(model.booster_, data)


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("two", {}),
        ("two", {"max_cat_to_onehot": 10, "missing": 0.0}),
        ("two", {"booster": "dart", "rate_drop": 0.3}),
        ("three", {}),
        ("value", {"num_parallel_tree": 2}),
        ("value", {"objective": "reg:gamma"}),
    ],
    ids=str,
)
def test_xgboost(task, options):
    xgboost = pytest.importorskip("xgboost")
    data, labels = table(blanks="missing" not in options)
    kind = xgboost.XGBRegressor if task == "value" else xgboost.XGBClassifier
    model = kind(enable_categorical=True, n_jobs=1, **FEW, **options)
    assert_copied(model.fit(data, labels[task]), data)


def test_xgboost_stopped_early_and_behind_a_sparse_matrix():
    xgboost = pytest.importorskip("xgboost")
    data, labels = table()
    sparse = encoded(xgboost.XGBClassifier(n_jobs=1, **FEW), "passthrough", sparse_threshold=1)
    assert_copied(sparse.fit(data, labels["two"]), data)
    stopped = xgboost.XGBClassifier(learning_rate=1, early_stopping_rounds=3, n_jobs=1)
    data, two = data[NUMBERS], labels["two"]
    stopped.fit(data[:200], two[:200], eval_set=[(data[200:], two[200:])], verbose=False)
    assert stopped.best_iteration + 1 < stopped.get_booster().num_boosted_rounds()
    assert_copied(stopped, data)


@pytest.mark.parametrize(
    ("task", "options"),
    [("two", {}), ("two", {"nan_mode": "Max", "grow_policy": "Lossguide"}), ("three", {}), ("value", {})],
    ids=str,
)
def test_catboost(task, options):
    catboost = pytest.importorskip("catboost")
    data, labels = table(blanks=True, texts=None)
    kind = catboost.CatBoostRegressor if task == "value" else catboost.CatBoostClassifier
    model = kind(iterations=8, depth=4, verbose=0, thread_count=1, allow_writing_files=False, **options)
    assert_copied(model.fit(data, labels[task]), data)


def test_a_bare_xgboost_booster_keeps_the_trees_after_its_best_round():
    xgboost = pytest.importorskip("xgboost")
    data, labels = table(texts=None)
    fit, held = (xgboost.DMatrix(data[part], 5e4 + labels["value"][part]) for part in (slice(200), slice(200, None)))
    booster = xgboost.train({"eta": 0.8}, fit, 99, evals=[(held, "held")], early_stopping_rounds=4, verbose_eval=False)
    copy, reference = compiled_copy(booster, data)
    assert len(copy.structure.trees.roots) == booster.num_boosted_rounds() > booster.best_iteration + 1
    assert reference.proof_note == ""


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_lightgbm_on_whole_numbers_that_single_precision_cannot_hold(form):
    lightgbm = pytest.importorskip("lightgbm")
    cents = np.random.default_rng(0).integers(3 * 10**8, 3 * 10**8 + 9000, (300, 2))
    model = lightgbm.LGBMRegressor(verbose=-1, **FEW).fit(form(cents), np.sin(cents.sum(axis=1) / 999))
    assert_copied(model, form(cents))
    assert_copied(model.booster_, form(cents))


def test_early_stopping_by_a_score():
    data, labels = table()
    model = ensemble.HistGradientBoostingClassifier(max_iter=8, early_stopping=True, scoring="roc_auc")
    assert_copied(model.fit(data, labels["two"]), data)


@pytest.mark.parametrize("dtype", ["Float32", "float32", "float32[pyarrow]"])
@pytest.mark.parametrize("step", [StandardScaler(), preprocessing.Binarizer(threshold=0.3)], ids=str)
def test_single_precision_columns_of_every_kind(dtype, step):
    data, labels = table(texts=None)
    assert_copied(make_pipeline(step, boosted()).fit(data.astype(dtype), labels["two"]), data.astype(dtype))


@pytest.mark.parametrize("kind", [tree.DecisionTreeClassifier, ensemble.RandomForestClassifier])
def test_trees_that_split_on_categories(kind):
    if "categorical_features" not in kind().get_params():
        pytest.skip("this scikit-learn's trees take only numbers")
    data, labels = table(blanks=True)
    assert_copied(kind(categorical_features=["age", *TEXTS], random_state=0).fit(data, labels["two"]), data)
