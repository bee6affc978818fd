"""Proofs of boxes, judged by the user's own model on a fine grid."""

import numpy as np
import pandas as pd
import pytest
from checker import Case, meets
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer
from sklearn.svm import LinearSVC

import elsewise as ew
from elsewise.explaining.explainer import engine_of

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore::FutureWarning")

RNG = np.random.default_rng(5)
DATA = pd.DataFrame(RNG.uniform(-2, 2, (400, 3)), columns=["float_a", "float_b", "float_c"])
SIGNAL = (DATA.float_a + np.sin(2 * DATA.float_b) + 0.3 * DATA.float_c + RNG.normal(0, 0.3, 400)).to_numpy()
TWO = (SIGNAL > 0).astype(int)
THREE = np.where(SIGNAL > 0.3, 1, np.where(DATA.float_b > 0, 2, 0))
BOXES = 9


def network(kind, **settings):
    return kind(hidden_layer_sizes=(12, 6), solver="lbfgs", max_iter=60, random_state=0, **settings)


def forest():
    return RandomForestClassifier(9, max_depth=5, random_state=0)


def binned():
    return make_pipeline(KBinsDiscretizer(6, strategy="uniform", encode="onehot-dense"), LogisticRegression())


CASES = {
    "linear": (LogisticRegression(), TWO, 1),
    "scores": (LinearSVC(), THREE, 1),
    "softmax": (LogisticRegression(), THREE, 2),
    "a list": (LogisticRegression(), THREE, [0, 2]),
    "a chance": (LogisticRegression(), THREE, ew.Probability(1, 0.6)),
    "one against all": (SGDClassifier("log_loss", random_state=0), THREE, ew.Probability(1, 0.6)),
    "above a threshold": (FixedThresholdClassifier(forest(), threshold=0.7), TWO, 1),
    "below a threshold": (FixedThresholdClassifier(LogisticRegression(), threshold=0.7), TWO, 0),
    "bins": (binned(), TWO, 0),
    "forest": (forest(), THREE, 1),
    "boosted": (HistGradientBoostingClassifier(max_iter=15), THREE, [1, 2]),
    "isotonic": (CalibratedClassifierCV(forest(), method="isotonic", cv=2), THREE, 1),
    "sigmoid": (CalibratedClassifierCV(LinearSVC(), cv=3), TWO, ew.Probability(1, 0.8)),
    "relu": (network(MLPClassifier), THREE, 1),
    "tanh": (network(MLPClassifier, activation="tanh"), TWO, 0),
    "logistic layers": (network(MLPRegressor, activation="logistic"), SIGNAL, ew.Range(-0.5, 1.5)),
    "two ends": (GradientBoostingRegressor(n_estimators=30, random_state=0), SIGNAL, ew.Range(-1, 1)),
}


@pytest.mark.parametrize("name", CASES)
def test_a_box_is_proved_only_if_it_holds_and_nearly_always_then(name):
    model, labels, target = CASES[name]
    case, rng = Case(DATA, model.fit(DATA, labels), target, predict=model.predict), np.random.default_rng(0)
    inside = DATA[meets(case, DATA, DATA)][:12]
    problem = engine_of(ew.Explainer(model, DATA, method="nearest")).problem(inside, target)
    # Two columns vary, each towards one side or both, by whole eighths of their reach.
    reach = rng.uniform(0.2, 1.5, (2, 12, 1, 3)) * (rng.random((2, 12, 1, 3)) < 0.7) * [1, 1, 0]
    codes, shares = problem.rows, np.linspace(0, 1, BOXES)[:, None]
    low, high = codes[:, None] - reach[0] * shares, codes[:, None] + reach[1] * shares
    proved = problem.reference.compiled.boxes_proved(problem.goal, np.arange(12), codes, low, high)

    along = np.stack(np.meshgrid(*[np.linspace(0, 1, 15)] * 2, [0]), axis=-1).reshape(-1, 3)
    points = pd.DataFrame((low[:, :, None] + along * (high - low)[:, :, None]).reshape(-1, 3), columns=DATA.columns)
    holds = meets(case, points, points).reshape(12, BOXES, -1).all(axis=2)
    held = np.logical_and.accumulate(holds, axis=1).sum(axis=1)
    assert (proved <= held).all()
    assert 12 < 0.9 * held.sum() <= proved.sum() < 12 * BOXES


def test_a_hole_that_is_narrower_than_any_grid_is_found():
    data = pd.DataFrame({"a": [0.0, 1, 2, 3, 3.0001, 3.0002, 5, 6]})
    model = RandomForestClassifier(1, bootstrap=False).fit(data, [0, 1, 1, 1, 0, 1, 1, 1])
    problem = engine_of(ew.Explainer(model, data)).problem(data[1:2], 1)
    high = np.array([[[1.0], [2.0], [3.0], [4.0], [6.0]]])
    assert problem.reference.compiled.boxes_proved(problem.goal, np.array([0]), problem.rows, 1 + 0 * high, high) == 3
