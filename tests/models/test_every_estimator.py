"""One contract for scikit-learn's estimators and the three boosters, through every way in that each supports.

The fitted model is the reference: it must accept every answer, as pandas reads the command's file. A seeded part runs
by default, and everything with ELSEWISE_EVERY_ESTIMATOR=1.
"""

import importlib
import inspect
import os
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import all_estimators, get_tags

import elsewise as ew
from elsewise.cli import explain, main
from elsewise.cli.model_files.loading import save_model

pytestmark = pytest.mark.filterwarnings("ignore")
ROWS = 4

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.uniform(0, 3, (150, 3)).round(2), columns=["income", "savings", "debt"])
DATA["job"] = RNG.choice(["clerk", "baker", "nurse"], len(DATA))
NUMBERS = ["income", "savings", "debt"]
MERIT = (DATA["income"] + DATA["savings"] / 2 - DATA["debt"] + (DATA["job"] == "baker") / 2 + 4).round(2).to_numpy()
LABELS = {
    "two": np.where(np.median(MERIT) < MERIT, "good", "bad").astype(object),
    "three": np.array([30, 10, 20])[np.digitize(MERIT, np.quantile(MERIT, [1 / 3, 2 / 3]))],
    "0 and 1": 1 * (np.median(MERIT) < MERIT),
    "0 to 2": np.digitize(MERIT, np.quantile(MERIT, [1 / 3, 2 / 3])),
    "value": MERIT,
    "share": MERIT / 10,
    "none": None,
}

# These predict several outputs at once, or from one column, or are the wrappers that every estimator is put in.
LEFT_OUT = ("Multi", "Chain", "Isotonic", "Pipeline", "GridSearchCV", "Halving", "Frozen", "Dummy")
SETTINGS = {
    "random_state": 0,
    "n_estimators": 10,
    "n_components": 2,
    "n_clusters": 3,
    "cv": 2,
    "contamination": 0.3,
    "novelty": True,
    "hidden_layer_sizes": (8,),
    "learning_rate_init": 0.05,
    "max_subpopulation": 100,
    "radius": 1.5,
    "param_distributions": {},
    "n_iter": 1,
}
# Their defaults would predict the same for every row of this table.
OWN_SETTINGS = {
    **{name: {"alpha": 0.01} for name in ["Lasso", "LassoLars", "ElasticNet", "QuantileRegressor"]},
    "BernoulliNB": {"binarize": 0.9},
    "MeanShift": {"bandwidth": 1.0},
    "SGDOneClassSVM": {"nu": 0.5},
    **{name: {"n_components": 1} for name in ["CCA", "PLSCanonical", "LinearDiscriminantAnalysis"]},
    "HistGradientBoostingClassifier": {"max_iter": 10},
    "HistGradientBoostingRegressor": {"max_iter": 10},
}


class Case(NamedTuple):
    name: str
    make: object  # gives the estimator, not fitted
    task: str
    wrapper: str  # "bare", "pipeline", "search"; for a booster also "categories", which it takes natively


def built(kind):
    parameters = inspect.signature(kind).parameters
    numbers = "Regressor" in kind.__name__
    first, second = (Ridge(), DecisionTreeRegressor()) if numbers else (LogisticRegression(), DecisionTreeClassifier())
    inner = {"estimator": first, "estimators": [("a", first), ("b", second.set_params(max_depth=3, random_state=0))]}
    needed = {
        name: value
        for name, value in inner.items()
        if name in parameters and (parameters[name].default is inspect.Parameter.empty or "SelfTraining" in str(kind))
    }
    settings = {name: value for name, value in SETTINGS.items() if name in parameters}
    return kind(**needed, **settings | OWN_SETTINGS.get(kind.__name__, {}))


def scikit_learn_cases():
    for name, kind in all_estimators():
        if not hasattr(kind, "predict") or (any(part in name for part in LEFT_OUT) and name != "MultinomialNB"):
            continue
        tags = get_tags(built(kind))
        if tags.estimator_type == "classifier":
            tasks = ["two", "three"] if tags.classifier_tags.multi_class and "Threshold" not in name else ["two"]
        else:
            tasks = ["value" if tags.estimator_type == "regressor" else "none"]
        for task in tasks:
            for wrapper in ("bare", "pipeline", "search"):
                yield Case(name, partial(built, kind), task, wrapper)


BOOSTERS = {
    "lightgbm": {
        "n_estimators": 15,
        "learning_rate": 0.3,
        "min_child_samples": 5,
        "min_data_per_group": 5,
        "n_jobs": 1,
        "verbose": -1,
    },
    "xgboost": {"n_estimators": 15, "max_depth": 3, "enable_categorical": True, "n_jobs": 1},
    "catboost": {
        "iterations": 15,
        "learning_rate": 0.4,
        "depth": 3,
        "thread_count": 1,
        "verbose": 0,
        "allow_writing_files": False,
    },
}
# By estimator: the setting that names its objective, and the objectives for each task.
OBJECTIVES = {
    "lightgbm.LGBMClassifier": ("objective", {"0 and 1": "binary cross_entropy", "0 to 2": "multiclass multiclassova"}),
    "lightgbm.LGBMRegressor": (
        "objective",
        {
            "value": "regression l1 huber fair poisson quantile mape gamma tweedie",
            "share": "cross_entropy cross_entropy_lambda",
        },
    ),
    "xgboost.XGBClassifier": (
        "objective",
        {
            "0 and 1": "binary:logistic binary:logitraw binary:hinge reg:logistic",
            "0 to 2": "multi:softprob multi:softmax",
        },
    ),
    "xgboost.XGBRegressor": (
        "objective",
        {
            "value": "reg:squarederror reg:squaredlogerror reg:absoluteerror count:poisson reg:gamma reg:tweedie",
            "share": "reg:logistic binary:logistic",
        },
    ),
    "catboost.CatBoostClassifier": (
        "loss_function",
        {"two": "Logloss", "0 and 1": "CrossEntropy", "three": "MultiClass MultiClassOneVsAll"},
    ),
    "catboost.CatBoostRegressor": (
        "loss_function",
        {"value": "RMSE MAE Quantile Poisson Huber:delta=1 Tweedie:variance_power=1.5"},
    ),
}
OPTIONS = [
    ("lightgbm.LGBMClassifier", "0 and 1", {"boosting_type": "dart"}),
    ("lightgbm.LGBMClassifier", "0 and 1", {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}),
    ("lightgbm.LGBMClassifier", "0 and 1", {"sigmoid": 0.5, "is_unbalance": True}),
    ("lightgbm.LGBMRegressor", "value", {"linear_tree": True}),
    ("lightgbm.LGBMRegressor", "value", {"reg_sqrt": True, "zero_as_missing": True}),
    ("xgboost.XGBClassifier", "0 and 1", {"booster": "dart", "rate_drop": 0.2}),
    ("xgboost.XGBClassifier", "0 to 2", {"num_parallel_tree": 2, "subsample": 0.8}),
    ("xgboost.XGBRFClassifier", "0 and 1", {}),
    ("catboost.CatBoostClassifier", "two", {"grow_policy": "Lossguide"}),
    ("catboost.CatBoostClassifier", "two", {"class_names": ["good", "bad"]}),
]


def booster(name, settings):
    library, _, kind = name.partition(".")
    return getattr(importlib.import_module(library), kind)(**BOOSTERS[library] | settings)


def booster_cases():
    for name, (setting, tasks) in OBJECTIVES.items():
        for task, objectives in tasks.items():
            for position, objective in enumerate(objectives.split()):
                for wrapper in ["categories", *(["bare", "pipeline", "search"] if position == 0 else [])]:
                    yield Case(f"{name}-{objective}", partial(booster, name, {setting: objective}), task, wrapper)
    for name, task, settings in OPTIONS:
        yield Case(f"{name}-{'-'.join(settings)}", partial(booster, name, settings), task, "categories")


def chosen(cases, count):
    cases = list(cases)
    if os.environ.get("ELSEWISE_EVERY_ESTIMATOR"):
        return cases
    return [cases[position] for position in sorted(np.random.default_rng(0).permutation(len(cases))[:count])]


def fitted(case):
    """The model, and the data that it takes."""
    model, labels, options = case.make(), LABELS[case.task], {}
    data = DATA if case.wrapper in ("pipeline", "categories") else DATA[NUMBERS]
    if case.wrapper == "pipeline":
        encoder = make_column_transformer(
            (OneHotEncoder(drop="first"), ["job"]), ("passthrough", NUMBERS), sparse_threshold=0
        )
        model = make_pipeline(encoder, model)
    elif case.wrapper == "search":
        once = [(np.arange(100), np.arange(100, len(data)))]
        scoring = {"none": None, "value": "r2"}.get(case.task, "accuracy")
        if not scoring and not hasattr(model, "score"):
            pytest.skip("it has no score to search by")
        model = GridSearchCV(model, {}, cv=once, scoring=scoring)
    elif case.wrapper == "categories":
        data = data.astype({"job": pd.CategoricalDtype(["nurse", "baker", "clerk"])})  # not in the order of a file's
        options = {"cat_features": ["job"]} if case.name.startswith("catboost") else {}
    return model.fit(data, labels, **options), data


def saved(case, model, data, folder):
    """Each file that the model can be saved as."""
    if "." in case.name:  # a booster
        if case.wrapper in ("bare", "categories"):
            suffix = {"lightgbm": "txt", "xgboost": "json", "catboost": "cbm"}[case.name.partition(".")[0]]
            getattr(model, "booster_", model).save_model(str(folder / f"model.{suffix}"))
            yield folder / f"model.{suffix}"
        if case.wrapper == "bare" and case.name.startswith("catboost"):
            model.save_model(str(folder / "model.onnx"), format="onnx")
            yield folder / "model.onnx"
    if case.name.startswith(("catboost", "Birch")):  # skops cannot store a compiled part, or a tree with back links
        return
    save_model(model, folder / "model.skops")
    yield folder / "model.skops"
    if graph := converted(model, data):
        (folder / "model.onnx").write_bytes(graph)
        yield folder / "model.onnx"


def converted(model, data):
    """None unless skl2onnx converts the model into a graph that predicts as it does on the data."""
    from onnxruntime import InferenceSession
    from skl2onnx import to_onnx

    single = data.astype(dict.fromkeys(NUMBERS, "float32"))
    feed = {name: single[[name]].to_numpy() for name in single} if "job" in data else {"X": single.to_numpy()}
    try:
        graph = to_onnx(
            model,
            single.astype({"job": object}) if "job" in data else feed["X"],
            target_opset={"": 18, "ai.onnx.ml": 3},
        )
        given = InferenceSession(graph.SerializeToString()).run(None, feed)[0].ravel()
    except Exception:
        return None
    own = model.predict(data).ravel()
    agrees = np.allclose(given, own, atol=1e-4) if own.dtype.kind == "f" else np.array_equal(given, own)
    return graph.SerializeToString() if agrees else None


@pytest.mark.parametrize(
    "case",
    chosen(scikit_learn_cases(), 10) + chosen(booster_cases(), 6),
    ids=lambda case: f"{case.name}-{case.task}-{case.wrapper}",
)
def test_the_fitted_model_accepts_every_answer(case, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ew.Result, "to_html", lambda *_, **__: None)
    monkeypatch.setattr(explain, "is_cheap", lambda *_: False)
    model, data = fitted(case)
    now = np.ravel(model.predict(data))
    if case.task in ("value", "share"):
        low = float(np.quantile(now, 0.6).round(3))
        target, flag, accepts = ew.Range(low), ["--range", str(low), "none"], lambda given: given >= low
    else:
        label = pd.Series(now).value_counts().index[0]
        target, flag, accepts = label, [f"--target={label}"], lambda given: given == label
    rows = data[~accepts(now)][:ROWS]
    assert len(rows), "the model predicts the same for every row, so this case shows nothing"

    def check(way, answers):
        assert len(answers) == len(rows), way
        assert accepts(np.ravel(model.predict(answers[list(data)].astype(data.dtypes)))).all(), way

    check("in memory", ew.Explainer(model, data).explain(rows, target).counterfactuals)
    data.assign(outcome=now if case.task == "none" else LABELS[case.task]).to_csv("data.csv", index=False)
    rows.to_csv("rows.csv", index=False)
    for path in saved(case, model, data, tmp_path):
        out = path.suffix[1:]
        words = ["explain", "data.csv", "--model", path.name, "--rows", "rows.csv", *flag, "--out", out]
        assert main([*words, "--label", "outcome", "--trust-model"]) == 0, capsys.readouterr().err
        check(path.name, pd.read_csv(f"{out}/counterfactuals.csv"))
