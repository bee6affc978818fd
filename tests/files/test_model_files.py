"""Each model format, against the predictions of the model that was saved."""

import pickle
import sys

import cloudpickle
import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import (
    GammaRegressor,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    TweedieRegressor,
)
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import elsewise as ew
from elsewise.cli.model_files.loading import load_model, save_model
from elsewise.core.errors import InputError

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {"income": RNG.normal(size=200), "job": RNG.choice(["clerk", "baker", "nurse"], 200), "age": RNG.normal(size=200)}
)
NUMBERS = DATA[["income", "age"]]
# Not in alphabetical order, so that codes taken from the rows would be wrong.
TYPED = DATA.astype({"job": pd.CategoricalDtype(["nurse", "baker", "clerk"])})
VALUE = DATA["income"] + 2 * (DATA["job"] == "baker") - DATA["age"]
TARGETS = {"two": (VALUE > 0.5).astype(int), "three": np.digitize(VALUE, [0, 1.5]), "value": VALUE}
WORDS = np.where(VALUE > 0.5, "good", "bad")


def answers(model, rows):
    return model.predict_proba(rows) if hasattr(model, "predict_proba") else model.predict(rows)


def assert_same(loaded, rows, expected):
    """Also in a worker process's copy, and for one row with its columns in another order."""
    for model in (loaded.model, pickle.loads(cloudpickle.dumps(loaded.model))):
        got = model(rows)
        wanted = expected[:, 1] if got.ndim < expected.ndim else expected
        assert model.output == ("proba" if expected.ndim == 2 else "value")
        assert_allclose(got, wanted, atol=1e-5)
        if loaded.features:
            assert_allclose(model(rows.iloc[[7], ::-1]), wanted[[7]], atol=1e-5)


def encoded(estimator):
    columns = make_column_transformer(
        (OneHotEncoder(), ["job"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
    )
    return make_pipeline(columns, estimator)


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (DecisionTreeClassifier(), NUMBERS),
        (ensemble.RandomForestClassifier(3), NUMBERS),
        (ensemble.ExtraTreesRegressor(3), NUMBERS),
        (ensemble.AdaBoostClassifier(n_estimators=3), NUMBERS),
        (ensemble.GradientBoostingClassifier(n_estimators=3), NUMBERS),
        (ensemble.GradientBoostingRegressor(n_estimators=3), NUMBERS),
        (ensemble.HistGradientBoostingClassifier(max_iter=3), TYPED),
        (ensemble.HistGradientBoostingRegressor(max_iter=3), NUMBERS),
        (encoded(ensemble.RandomForestClassifier(3)), DATA),
        (CalibratedClassifierCV(SVC(), cv=2), NUMBERS),
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.7), NUMBERS),
        (GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2, scoring="accuracy"), NUMBERS),
    ],
    ids=lambda value: type(value).__name__,
)
def test_ordinary_skops_models_need_no_trust(tmp_path, model, rows):
    model.fit(rows, WORDS if is_classifier(model) else VALUE)
    save_model(model, tmp_path / "m.skops")
    loaded = load_model(tmp_path / "m.skops", rows.assign(other=1))
    assert (loaded.format, loaded.features) == ("skops", list(rows))
    assert_array_equal(answers(pickle.loads(cloudpickle.dumps(loaded.model)), rows), answers(model, rows))


@pytest.mark.parametrize(
    ("model", "part"),
    [(make_pipeline(FunctionTransformer(np.copy), LogisticRegression()), "copy"), (KNeighborsClassifier(), "KDTree")],
)
def test_other_parts_of_a_skops_file_need_trust(tmp_path, model, part):
    save_model(model.fit(NUMBERS, WORDS), tmp_path / "m.skops")
    with pytest.raises(InputError, match=f"{part}.*--trust-model"):
        load_model(tmp_path / "m.skops", NUMBERS)
    assert_array_equal(
        answers(load_model(tmp_path / "m.skops", NUMBERS, trust=True).model, NUMBERS), answers(model, NUMBERS)
    )


@pytest.mark.parametrize("field", ["children_left", "feature"])
def test_a_damaged_tree_is_refused(tmp_path, field):
    model = ensemble.RandomForestClassifier(2).fit(NUMBERS, WORDS)
    getattr(model.estimators_[1].tree_, field)[0] = 10_000
    save_model(model, tmp_path / "m.skops")
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path / "m.skops", NUMBERS)


@pytest.mark.parametrize("name", ["m.pkl", "m.joblib", "m.joblib.gz", "renamed.skops"])
def test_pickles_load_only_with_trust(tmp_path, name):
    model = LogisticRegression().fit(NUMBERS, WORDS)
    joblib.dump(model, tmp_path / name)
    with pytest.raises(InputError, match="runs whatever code.*--trust-model"):
        load_model(tmp_path / name, NUMBERS)
    assert_array_equal(load_model(tmp_path / name, NUMBERS, trust=True).model.coef_, model.coef_)


@pytest.mark.parametrize(
    "model", [PoissonRegressor(), GammaRegressor(), TweedieRegressor(), TweedieRegressor(power=1.5)]
)
def test_generalised_linear_models_need_no_trust(tmp_path, model):
    save_model(model.fit(NUMBERS, np.exp(VALUE / 4)), tmp_path / "model.skops")
    assert_array_equal(load_model(tmp_path / "model.skops", NUMBERS).model.predict(NUMBERS), model.predict(NUMBERS))


def test_a_refused_pickle_has_not_run(tmp_path, capsys):
    class Greeting:
        def __reduce__(self):
            return print, ("ran",)

    (tmp_path / "m.pkl").write_bytes(pickle.dumps(Greeting()))
    for trust, printed in [(False, ""), (True, "ran\n")]:
        with pytest.raises(InputError):
            load_model(tmp_path / "m.pkl", NUMBERS, trust=trust)
        assert capsys.readouterr().out == printed


@pytest.mark.parametrize("task", TARGETS)
def test_lightgbm(tmp_path, task):
    import lightgbm

    kind = lightgbm.LGBMRegressor if task == "value" else lightgbm.LGBMClassifier
    typed, rows = (frame.rename(columns={"income": "net income"}) for frame in (TYPED, DATA))
    model = kind(n_estimators=8, min_data_per_group=5, n_jobs=1, verbose=-1).fit(typed, TARGETS[task])
    assert model.feature_importances_[1] > 0
    model.booster_.save_model(tmp_path / "m.txt")
    assert_same(load_model(tmp_path / "m.txt", rows), rows, answers(model, typed))


@pytest.mark.parametrize(("task", "name"), [("two", "m.json"), ("three", "m.ubj"), ("value", "m.json")])
def test_xgboost(tmp_path, task, name):
    import xgboost

    kind = xgboost.XGBRegressor if task == "value" else xgboost.XGBClassifier
    model = kind(n_estimators=5, enable_categorical=True, n_jobs=1).fit(TYPED, TARGETS[task])
    assert model.feature_importances_[1] > 0
    model.save_model(tmp_path / name)
    assert_same(load_model(tmp_path / name, DATA), DATA, answers(model, TYPED))


def test_a_lightgbm_file_that_an_editor_has_touched(tmp_path):
    booster = pytest.importorskip("lightgbm").LGBMRegressor(n_estimators=3, verbose=-1).fit(NUMBERS, VALUE).booster_
    (tmp_path / "model.txt").write_text(booster.model_to_string().replace("\n", " \n"))
    assert_array_equal(load_model(tmp_path / "model.txt", NUMBERS).model(NUMBERS), booster.predict(NUMBERS))


def test_a_file_without_labels_numbers_its_classes(tmp_path):
    import xgboost

    xgboost.XGBClassifier(n_estimators=1, n_jobs=1).fit(NUMBERS.to_numpy(), TARGETS["two"]).save_model(
        tmp_path / "m.json"
    )
    loaded = load_model(tmp_path / "m.json", NUMBERS)
    assert loaded.features is None
    assert (loaded.model(ew.Explainer(loaded.model, NUMBERS).explain(NUMBERS[:9], 1).counterfactuals) > 0.5).all()
    with pytest.raises(InputError, match="takes 2 columns"):
        load_model(tmp_path / "m.json", DATA)


@pytest.mark.parametrize("target", [WORDS, TARGETS["three"], VALUE], ids=list(TARGETS))
def test_catboost(tmp_path, target):
    import catboost

    kind = catboost.CatBoostRegressor if target is VALUE else catboost.CatBoostClassifier
    model = kind(iterations=5, cat_features=["job"], thread_count=1, verbose=False, allow_writing_files=False)
    model.fit(DATA, target).save_model(str(tmp_path / "m.cbm"))
    loaded = load_model(tmp_path / "m.cbm", DATA)
    assert_same(loaded, DATA, answers(model, DATA))
    assert loaded.model.classes == (() if target is VALUE else tuple(sorted(set(target))))


@pytest.mark.parametrize("zipmap", [True, False])
def test_onnx_pipeline_with_one_input_per_column(tmp_path, zipmap):
    from skl2onnx import to_onnx

    columns = make_column_transformer((OneHotEncoder(), ["job"]), (StandardScaler(), ["income", "age"]))
    model = make_pipeline(columns, LogisticRegression()).fit(DATA, WORDS)
    sample = DATA.astype({"income": "float32", "age": "float32", "job": object})
    (tmp_path / "m.onnx").write_bytes(to_onnx(model, sample, options={"zipmap": zipmap}).SerializeToString())
    loaded = load_model(tmp_path / "m.onnx", DATA)
    assert_same(loaded, DATA, model.predict_proba(DATA))
    assert (loaded.model.classes, loaded.features) == (("bad", "good"), list(DATA))


@pytest.mark.parametrize(("model", "task"), [(LogisticRegression(), "three"), (LinearRegression(), "value")])
def test_onnx_with_one_tensor(tmp_path, model, task):
    from skl2onnx import to_onnx

    matrix = NUMBERS.to_numpy("float32")
    (tmp_path / "m.onnx").write_bytes(to_onnx(model.fit(matrix, TARGETS[task]), matrix).SerializeToString())
    assert_same(load_model(tmp_path / "m.onnx", NUMBERS), NUMBERS, answers(model, matrix))


def test_an_object_in_a_module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "loan_rule.py").write_text("LIMIT = 3\ndef score(rows):\n    return rows['income'] * 2\n")
    for spec in ("loan_rule:score", "loan_rule.py:score"):
        assert_array_equal(pickle.loads(cloudpickle.dumps(load_model(spec, DATA).model))(DATA), DATA["income"] * 2)
    for spec, cause in [
        ("loan_rule:scor", "Did you mean 'score'"),
        ("loan_rule:LIMIT", "not a fitted model"),
        ("loan_rule.py", "loan_rule:model"),
        ("no_loan_rule:score", "needs the module 'no_loan_rule'"),
    ]:
        with pytest.raises(InputError, match=cause):
            load_model(spec, DATA)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.csv", b"a,b\n1,2", "known format"),
        ("m.pt", b"PK", "torch"),
        ("m.txt", b"tree\nversion=v4\n", "cut off"),
        ("m.skops", b"PK..", "cannot be loaded"),
        ("m.json", b'{"a": 1}', "not a whole XGBoost model"),
        ("m.onnx", b"nothing", "cannot be loaded"),
    ],
)
def test_a_file_that_is_no_model(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        load_model(tmp_path / name, DATA)


def test_a_column_that_the_model_needs_is_named(tmp_path):
    save_model(LogisticRegression().fit(NUMBERS, WORDS), tmp_path / "m.skops")
    with pytest.raises(InputError, match="needs 'income'.*Did you mean 'incomes'"):
        load_model(tmp_path / "m.skops", NUMBERS.rename(columns={"income": "incomes"}))
    with pytest.raises(InputError, match="spells these columns 'income'"):
        load_model(tmp_path / "m.skops", NUMBERS.rename(columns={"income": "Income"}))
