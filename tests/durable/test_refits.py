"""How the refits are made, and how they travel."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import elsewise as ew
from elsewise.methods import Durable
from elsewise.methods.durable.refits import fit_refits

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.normal(size=(200, 3)).round(2), columns=["a", "b", "c"])
LABELS = 1 * (DATA["a"] + DATA["b"] + RNG.normal(size=200) > 0).to_numpy()
MODEL = LogisticRegression().fit(DATA, LABELS)
ROWS = DATA[MODEL.predict(DATA) == 0][:5]


class Counting(LogisticRegression):
    fits = 0

    def fit(self, rows, labels):
        Counting.fits += 1
        return super().fit(rows, labels)


def refits(model, data=DATA, labels=LABELS, count=3, **settings):
    return fit_refits(ew.Explainer(model, data, labels=labels, **settings)._engine.reference, None, count, 0)


def test_the_refits_are_fitted_once_and_travel_with_the_explainer():
    explainer = ew.Explainer(Counting().fit(DATA, LABELS), DATA, labels=LABELS, method="durable")
    fits = Counting.fits
    here, there = explainer.explain(ROWS, 1), pickle.loads(pickle.dumps(explainer)).explain(ROWS, 1)
    assert Counting.fits == fits == 1 + 64
    assert len(here.counterfactuals) == len(ROWS)
    pd.testing.assert_frame_equal(here.counterfactuals, there.counterfactuals)
    pd.testing.assert_frame_equal(here.details, there.details)


def test_workers_fit_the_same_refits():
    alone, shared = ([refit.predictor.model.coef_ for refit in refits(MODEL, n_jobs=jobs)] for jobs in (1, 2))
    np.testing.assert_array_equal(alone, shared)
    assert len(np.unique(alone, axis=0)) == 3


def test_each_refit_has_its_own_seed_and_a_compiled_copy():
    made = refits(make_pipeline(ExtraTreesClassifier(5, random_state=0)).fit(DATA, LABELS))
    assert len({refit.predictor.model[-1].random_state for refit in made}) == 3
    assert all(refit.compiled for refit in made)
    assert not any(refit.compiled for refit in refits(ew.Model(MODEL, compile=False)))


def test_a_class_of_one_row_is_in_every_sample():
    labels = np.where(np.arange(200) == 0, 2, LABELS)
    made = refits(LogisticRegression().fit(DATA, labels), labels=labels, count=8)
    assert {refit.predictor.classes for refit in made} == {(0, 1, 2)}


@pytest.mark.parametrize("named_in", ["settings", "fit", "a pipeline"])
def test_catboost_keeps_its_categories(named_in):
    catboost, data = pytest.importorskip("catboost"), DATA.assign(branch=np.arange(200) % 3)
    settings, named = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}, {"cat_features": ["branch"]}
    model = catboost.CatBoostClassifier(5, **settings, **({} if named_in == "fit" else named))
    whole = make_pipeline(FunctionTransformer(), model) if named_in == "a pipeline" else model
    whole.fit(data, LABELS, **(named if named_in == "fit" else {}))
    made = [refit.predictor.model for refit in refits(whole, data)]
    boosters = [refit[-1] if whole is not model else refit for refit in made]
    assert [booster.get_cat_feature_indices() for booster in boosters] == [[3]] * 3
    assert len({booster.random_seed_ for booster in boosters}) == 3


def test_a_recipe_that_cloning_loses_is_warned_of():
    weighted = LogisticRegression().fit(DATA, LABELS, sample_weight=1 + 9 * LABELS)
    with pytest.warns(UserWarning, match="sample_weight"):
        refits(weighted, count=12)


def test_outcomes_that_are_amounts_show_that_one_number_is_a_regression():
    xgboost = pytest.importorskip("xgboost")
    shares = MODEL.predict_proba(DATA)[:, 1]
    booster = xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(DATA, shares), 10)
    answers = ew.Explainer(booster, DATA, labels=shares).explain(ROWS, ew.Range(0.7)).counterfactuals
    assert (booster.inplace_predict(answers) >= 0.7).tolist() == [True] * len(ROWS)


def failing(seed):
    raise OSError("no training server")


@pytest.mark.parametrize(
    ("model", "labels", "settings", "message"),
    [
        (MODEL, None, {}, "true outcomes"),
        (MODEL, np.zeros(200, int), {}, "lacks one of the model's classes"),
        (MODEL.predict_proba, LABELS, {}, "cannot be cloned"),
        (CalibratedClassifierCV(FrozenEstimator(MODEL)).fit(DATA, LABELS), LABELS, {}, "frozen"),
        (MODEL, None, {"survive": 90}, "Write 90 % as 0.9"),
        (MODEL, None, {"refit": MODEL}, "a list of fitted models"),
        (MODEL, None, {"refit": [MODEL]}, "at least two"),
        (MODEL, None, {"refit": failing}, "OSError: no training server"),
        (MODEL, None, {"refit": lambda seed: LogisticRegression()}, "Model 1 of `refit`.*not fitted"),
        (MODEL, None, {"refit": [MODEL, lambda rows: rows["a"] * 1.0]}, "Model 2 of `refit`.*a regression"),
    ],
)
def test_what_cannot_be_retrained_is_refused(model, labels, settings, message):
    with pytest.raises(ew.InputError, match=message):
        ew.Explainer(model, DATA, labels=labels, method=Durable(**settings))
