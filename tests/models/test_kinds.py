import numpy as np
import pandas as pd
import pytest
from loans import loan_model, loans, pipeline
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, LinearSVC

import elsewise as ew


def booster(name):
    if name == "lightgbm":
        return pytest.importorskip(name).LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1)
    if name == "xgboost":
        return pytest.importorskip(name).XGBClassifier(n_estimators=20, enable_categorical=True, n_jobs=1)
    if name == "catboost":
        settings = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
        return pytest.importorskip(name).CatBoostClassifier(20, cat_features=["degree", "sex"], **settings)
    return HistGradientBoostingClassifier(max_iter=20, categorical_features="from_dtype")


def all_flip(model, data, rows, predict=None):
    predict, answers = predict or model.predict, ew.Explainer(model, data).explain(rows).counterfactuals
    assert len(answers) == len(rows)
    assert (predict(answers) != predict(rows)).all()
    return answers


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost", "histogram"])
def test_boosters_with_native_categories_and_blanks(name):
    data, labels = loans()
    data = data.astype({"degree": "category", "sex": "category"})
    data.loc[::7, "loan"] = np.nan
    answers = all_flip(booster(name).fit(data, (labels == "good").astype(int)), data, data[:15])
    assert answers.dtypes.equals(data.dtypes)
    assert answers.isna().equals(data[:15].isna())


@pytest.mark.parametrize(
    "final",
    [
        LinearSVC(),
        RidgeClassifier(),
        SVC(),
        KNeighborsClassifier(4),
        RandomForestClassifier(10, random_state=0),
        CalibratedClassifierCV(LinearSVC(), cv=2, method="isotonic"),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.9),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.501),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.8, pos_label="bad"),
        TunedThresholdClassifierCV(LogisticRegression(), cv=2),
    ],
    ids=repr,
)
def test_the_models_own_decision_turns(final):
    data, labels = loans()
    all_flip(pipeline(final).fit(data, labels), data, data[:12])


@pytest.mark.parametrize("threshold", [0.2, 0.9])
def test_answers_sit_just_past_a_tuned_threshold(threshold):
    data, labels = loans()
    model = pipeline(FixedThresholdClassifier(LogisticRegression(), threshold=threshold)).fit(data, labels)
    fixed = ew.Constraints(immutable=["degree", "sex", "term", "age"])
    after = ew.Explainer(model, data, method="nearest", constraints=fixed).explain(data[:20], "good").summary["after"]
    assert after.between(threshold, threshold + 0.005).all()


def test_a_rule_hidden_in_predict_is_respected():
    model, data, rows = loan_model(1)

    class WithVeto:
        classes_, predict_proba = model.classes_, staticmethod(model.predict_proba)

        def predict(self, frame):
            return np.where(frame["age"] == 99, "bad", model.predict(frame))

    explainer = ew.Explainer(WithVeto(), data, method="nearest", constraints=ew.Constraints(mutable=list(data)))
    answers = explainer.explain(rows.assign(age=99), "good").counterfactuals
    assert WithVeto().predict(answers).tolist() == ["good"]


def test_a_label_is_not_a_position():
    data, labels = loans()
    model = pipeline().fit(data, np.where(labels == "good", 1, 2))
    assert set(model.predict(ew.Explainer(model, data).explain(data[:20], 1).counterfactuals)) == {1}


def test_one_class_of_ten():
    data, labels = load_digits(return_X_y=True)
    model = LogisticRegression(max_iter=300, C=0.001).fit(data[:600], labels[:600])
    explainer = ew.Explainer(model, data[:600])
    result = explainer.explain(data[:10], 7)
    assert result.status["status"].tolist() == ["found"] * 7 + ["already_met"] + ["found"] * 2
    assert set(model.predict(result.counterfactuals)) == {7}
    with pytest.raises(ew.InputError, match="Name the target"):
        explainer.explain(data[:1])


def test_a_probability_also_decides_what_is_already_met():
    model, data, _ = loan_model()
    result = ew.Explainer(model, data).explain(data[:40], ew.Probability("good", at_least=0.9))
    assert (result.status["status"] == "already_met").tolist() == (model.predict_proba(data[:40])[:, 1] >= 0.9).tolist()
    assert model.predict_proba(result.counterfactuals)[:, 1].min() >= 0.9


@pytest.mark.parametrize("unit", [1e-9, -1.0, 1e9])
def test_a_relative_change_at_any_scale_and_sign(unit):
    data = loans()[0]
    model = pipeline(LinearRegression()).fit(data, unit * (data["income"] + 50 * data["age"]))
    result = ew.Explainer(model, data).explain(data[:10], ew.Change(-0.10, -0.05))
    before, after = model.predict(data[:10]), model.predict(result.counterfactuals)
    assert (after - before) / np.abs(before) == pytest.approx(-0.075, abs=0.025 + 1e-12)
    np.testing.assert_allclose(result.summary["after"], after)
    assert result.changes["coherent"].all()


def test_a_relative_change_from_zero_is_undefined():
    data = loans()[0]
    status = (
        ew.Explainer(lambda rows: rows["age"] - 30.0, data)
        .explain(data[:2].assign(age=[30, 50]), ew.Change(0.1, None))
        .status
    )
    assert status["status"].tolist() == ["not_found", "found"]
    assert "prediction is 0" in status["reason"][0]


def test_functions_and_keras_style_objects():
    model, data, rows = loan_model()

    class Keras:
        def predict(self, x, batch_size=None, verbose="auto"):
            assert verbose == 0
            return model.predict_proba(x)[:, 1:].astype("float32")

    named = ew.Model(model.decision_function, output="logits", classes=["bad", "good"])
    for given in (model.predict_proba, model.predict, Keras(), named):
        all_flip(given, data, rows, model.predict)


@pytest.mark.parametrize("outputs", [1, 2])
def test_a_torch_module_is_left_as_it_was(outputs):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    data = np.random.default_rng(0).normal(size=(300, 5)).astype("float32")
    layers = torch.nn.Linear(5, 16), torch.nn.Dropout(), torch.nn.Tanh(), torch.nn.Linear(16, outputs, bias=False)
    network = torch.nn.Sequential(*layers)
    explainer = ew.Explainer(network, data)
    answers = explainer.explain(data[:10]).counterfactuals
    assert network.training
    np.testing.assert_array_equal(explainer.explain(data[3]).counterfactuals[0], answers[3])
    before, after = (
        network.eval()(torch.from_numpy(x)).detach().numpy() @ [-1, 1][-outputs:] for x in (data[:10], answers)
    )
    assert (before * after < 0).all()


def failing(frame):
    raise RuntimeError("no connection")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (pipeline(), "not fitted"),
        (LogisticRegression(), "not fitted"),
        ("model.pkl", "cannot predict"),
        (ew.Model(lambda rows: 1 * (rows["age"] > 40), classes=["no", "yes"]), "List every label"),
        (failing, "RuntimeError: no connection"),
        (lambda rows: np.zeros(3), "one line per row"),
        (lambda rows: np.full(len(rows), np.nan), "NaN"),
        (lambda rows: np.random.default_rng().random(len(rows)), "differently each time"),
        (lambda rows: rows[["age", "term"]].to_numpy(float), "logits"),
    ],
)
def test_a_model_that_misbehaves(model, message):
    with pytest.raises(ew.InputError, match=message):
        ew.Explainer(model, loans()[0])


def test_a_model_that_writes_to_its_input_harms_nothing():
    model, data, rows = loan_model()

    def careless(frame):
        answer = model.predict_proba(frame)
        frame.loc[:, "income"] = 0
        frame["extra"] = 1
        return answer

    all_flip(careless, data, rows, model.predict)
    pd.testing.assert_frame_equal(data, loan_model()[1])
    pd.testing.assert_frame_equal(rows, loan_model()[2])
