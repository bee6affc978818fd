"""Whatever the copy cannot vouch for is left to the model itself."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from elsewise.models.compiled import NotCompiled
from elsewise.models.compiled.reading import kinds, scikit
from tests.compiled.tables import compiled_copy, table

DATA, LABELS = table(texts=None)


class Cautious(DecisionTreeClassifier):
    pass


@pytest.fixture(scope="module")
def boosted():
    return GradientBoostingClassifier(n_estimators=10, random_state=0).fit(DATA, LABELS["two"])


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (Cautious(), "subclass of DecisionTreeClassifier"),
        (KNeighborsClassifier(), "KNeighborsClassifier cannot be read"),
        (make_pipeline(StandardScaler(), PCA(2), LogisticRegression()), "PCA cannot be read"),
        (make_pipeline(FunctionTransformer(np.tanh), LogisticRegression()), "FunctionTransformer"),
    ],
)
def test_what_cannot_be_read_is_named(model, reason):
    with pytest.raises(NotCompiled, match=reason):
        compiled_copy(model.fit(DATA, LABELS["two"]), DATA)


def test_a_function_and_a_replaced_method_are_not_read():
    model = DecisionTreeClassifier().fit(DATA, LABELS["two"])
    with pytest.raises(NotCompiled, match="function"):
        compiled_copy(lambda rows: model.predict_proba(rows), DATA)
    model.predict = lambda rows: (rows["age"] > 40).astype(int)
    with pytest.raises(NotCompiled, match="`predict` has been replaced"):
        compiled_copy(model, DATA)


def test_a_tree_whose_branches_share_a_node_is_not_read():
    model = DecisionTreeClassifier(max_depth=3).fit(DATA, LABELS["two"])
    model.tree_.children_right[0] = model.tree_.children_left[0]
    with pytest.raises(NotCompiled, match="each under one parent"):
        compiled_copy(model, DATA)


def test_the_check_notices_thresholds_that_ignore_single_precision(boosted, monkeypatch):
    monkeypatch.setattr(scikit, "last_double_up_to", lambda thresholds: thresholds)
    with pytest.raises(NotCompiled, match="outputs differ"):
        compiled_copy(boosted, DATA)


def test_the_check_notices_a_changed_decision(boosted, monkeypatch):
    monkeypatch.setattr(GradientBoostingClassifier, "predict", lambda self, x: 1 * (self.decision_function(x) > 0.5))
    with pytest.raises(NotCompiled, match="decisions differ"):
        compiled_copy(boosted, DATA)


def test_a_blank_that_the_data_lacks_is_not_covered(boosted):
    copy, reference = compiled_copy(boosted, DATA)
    rows = reference.codes[:2].copy()
    rows[1, 0] = np.nan
    assert copy.covers(rows).tolist() == [True, False]
    assert copy.decisions(copy.outputs(rows))[1] == -1


def test_a_pickled_copy_scores_alike(boosted):
    copy, reference = compiled_copy(boosted, DATA)
    assert_array_equal(pickle.loads(pickle.dumps(copy)).outputs(reference.codes), copy.outputs(reference.codes))


def test_breakpoints_are_where_the_models_output_jumps(boosted):
    copy, reference = compiled_copy(boosted, DATA)
    columns = np.array([0, 2, 3, 0])
    which, found = copy.breakpoints(reference.codes[:4], columns)
    for row, column in enumerate(columns):
        cuts = copy.thresholds(column)
        below, above = np.tile(reference.codes[row], (2, len(cuts), 1))
        below[:, column], above[:, column] = cuts, np.nextafter(cuts, np.inf)
        jumps = (reference.scorer().ask(below)[0] != reference.scorer().ask(above)[0]).any(axis=1)
        assert_array_equal(found[which == row], cuts[jumps])


def test_an_unknown_option_costs_the_copy_only_when_it_is_set(monkeypatch):
    known = kinds._KNOWN["LogisticRegression"].replace("intercept_scaling", "")
    monkeypatch.setitem(kinds._KNOWN, "LogisticRegression", known)
    compiled_copy(LogisticRegression().fit(DATA, LABELS["two"]), DATA)
    with pytest.raises(NotCompiled, match="`intercept_scaling`"):
        compiled_copy(LogisticRegression(intercept_scaling=2).fit(DATA, LABELS["two"]), DATA)


def test_an_unknown_field_of_a_node_costs_the_copy_only_when_it_is_in_use(monkeypatch):
    monkeypatch.setattr(scikit, "_HISTOGRAM_NODE_FIELDS", scikit._HISTOGRAM_NODE_FIELDS.replace("is_categorical", ""))
    compiled_copy(HistGradientBoostingClassifier(max_iter=3).fit(DATA, LABELS["two"]), DATA)
    with pytest.raises(NotCompiled, match="`is_categorical`"):
        compiled_copy(HistGradientBoostingClassifier(max_iter=3).fit(table()[0], LABELS["two"]), table()[0])


def test_lightgbm_may_be_given_any_option_of_the_fit_and_none_of_the_prediction():
    lightgbm = pytest.importorskip("lightgbm")
    model = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, min_data=5, max_bin=31, metric="auc", own_note="x")
    compiled_copy(model.fit(DATA, LABELS["two"]), DATA)
    with pytest.raises(NotCompiled, match="`pred_early_stop`"):
        compiled_copy(model.set_params(pred_early_stop=True), DATA)
