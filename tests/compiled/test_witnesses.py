"""The check before a proof reaches every leaf, and so notices a misreading that few rows would show."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, TargetEncoder
from sklearn.tree import DecisionTreeRegressor

import elsewise as ew
from elsewise.models.compiled import check_every_leaf, witnesses
from tests.compiled.tables import TEXTS, compiled_copy, table

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize(
    ("texts", "numbers", "forest"),
    [
        (OneHotEncoder(), "passthrough", RandomForestClassifier),
        (TargetEncoder(), SimpleImputer(), ExtraTreesClassifier),
    ],
)
def test_by_the_forests_own_account_every_leaf_is_reached(texts, numbers, forest, large, monkeypatch):
    if large:
        monkeypatch.setattr(witnesses, "MOST_WORK_FOR_CORNERS", 0)
        monkeypatch.setattr(witnesses, "_ROWS_AT_ONCE", 50)
    data, labels = table(blanks=True, texts=object)
    steps = make_column_transformer((texts, TEXTS), remainder=numbers, sparse_threshold=0).fit(data, labels["two"])
    model = make_pipeline(steps, forest(6, random_state=0).fit(steps.transform(data), labels["two"]))
    copy, reference = compiled_copy(model, data)
    rows = reference.schema.decode(np.vstack([*witnesses.witnesses(copy, reference.schema, reference.codes[:1])]))
    reached = model[-1].apply(steps.transform(rows))
    assert [len(set(leaves)) for leaves in reached.T] == [tree.get_n_leaves() for tree in model[-1]]


def deep_tree(offset=0.0):
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 60, (3000, 4)), columns=list("abcd"))
    return DecisionTreeRegressor(random_state=0).fit(data, offset + np.sin(data @ [1, 2, 3, 4.5])), data


@pytest.mark.parametrize("offset", [0, 1e6])
def test_one_leaf_that_is_a_little_off_is_noticed_whatever_the_size_of_the_outputs(offset):
    tree, data = deep_tree(offset)
    copy, reference = compiled_copy(tree, data)
    arguments = copy, reference.predictor, reference.schema, reference.codes[:50]
    assert check_every_leaf(*arguments) == ""
    tree.tree_.value[tree.apply(data[-1:])] += 1e-4
    assert "outputs differ" in check_every_leaf(*arguments)


def test_one_threshold_that_is_a_step_off_is_noticed():
    tree, data = deep_tree()
    copy, reference = compiled_copy(tree, data)
    thresholds = tree.tree_.threshold
    for node in np.flatnonzero(tree.tree_.feature >= 0)[::300]:
        for step in (-1, 1):
            thresholds[node] += step
            assert "outputs differ" in check_every_leaf(copy, reference.predictor, reference.schema, reference.codes)
            thresholds[node] -= step


def test_a_copy_that_fails_in_one_leaf_serves_searches_and_no_proof(monkeypatch):
    tree, data = deep_tree()
    leaf, predict = tree.apply(data[-1:]), DecisionTreeRegressor.predict
    monkeypatch.setattr(DecisionTreeRegressor, "predict", lambda self, x: predict(self, x) + (self.apply(x) == leaf))
    assert ew.Explainer(tree, data[:-1], method="nearest").explain(data[:1], ew.Range(0.99, None)).run["compiled"]
    with pytest.raises(ew.InputError, match='(?s)can prove nothing.*method="nearest"'):
        ew.Explainer(tree, data[:-1], method="exact")
