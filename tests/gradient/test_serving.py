"""What the gradient and latent methods promise alike: sources of gradients, targets, constraints and independence."""

import sys
from dataclasses import replace
from functools import cache

import cloudpickle
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

import elsewise as ew
from elsewise.methods import Dice, Generic, Greedy, Nae, Prototypes, Revise

NAMES = ["generic", "dice", "eccco", "prototypes", "greedy", "diffeomorphic", "revise", "nae"]


def brief(name):
    method = ew.methods.get(name)
    method = replace(method, epochs=20) if hasattr(method, "epochs") else method
    return replace(method, steps=25) if name not in ("nae", "generic") else method


@pytest.fixture(scope="module")
def explainer(loans):
    return cache(lambda name: ew.Explainer(*loans, method=brief(name)))


@pytest.fixture(scope="module")
def refused(loans):
    model, data = loans
    rows = data[(model(data)[:, 1] < 0.4) & (model(data)[:, 1] > 0.05)]
    return pd.concat([rows.dropna().head(3), rows[rows["debt"].isna()].head(1)])


@pytest.mark.parametrize("name", NAMES)
def test_constraints_given_per_call_still_leave_answers(explainer, refused, name):
    rules = ew.Constraints(immutable=["owner"], ranges={"age": (66, 69)}, increase=["income"], max_changes=2)
    result = explainer(name).explain(refused, ew.Probability(1, at_least=0.7), constraints=rules)
    assert (result.status["status"] == "found").all()
    assert result.counterfactuals["age"].between(66, 69).all()
    assert result.counterfactuals["debt"].isna().tolist() == [False, False, False, True]


@pytest.mark.parametrize("name", NAMES)
def test_answers_are_several_and_the_same_alone_and_after_pickling(explainer, refused, name):
    together = explainer(name).explain(refused, 1, n=3)
    alone = cloudpickle.loads(cloudpickle.dumps(explainer(name))).explain(refused.iloc[[2]], 1, n=3)
    assert len(together.summary) > len(refused)
    pd.testing.assert_frame_equal(alone.counterfactuals, together.counterfactuals.loc[[refused.index[2]]])


@pytest.mark.parametrize("name", NAMES)
def test_a_row_with_no_answer_reports_how_close_it_came(explainer, refused, name):
    rules = ew.Constraints(immutable=["income", "job", "debt", "owner"])
    result = explainer(name).explain(refused.head(1), ew.Probability(1, at_least=0.999), constraints=rules)
    assert result.status["status"].item() == "not_found"
    assert result.outcomes["closest"].item() > result.outcomes["before"].item()


@pytest.mark.parametrize("name", NAMES)
def test_dummy_columns_and_rules(loans, name):
    model, data = loans
    dummies = pd.get_dummies(data, columns=["job"], prefix="", prefix_sep="")
    jobs = ["clerk", "manager", "none"]
    rules = ew.Constraints(one_hot={"job": jobs}, immutable=["income", "owner"], rules=["age <= 60"])

    def approve(rows):
        return model(rows.assign(job=np.array(jobs)[rows[jobs].to_numpy().argmax(axis=1)]))

    rows = dummies[dummies["none"] & dummies["income"].between(2700, 3000)].head(3)
    result = ew.Explainer(approve, dummies, method=brief(name), constraints=rules).explain(rows, 1)
    assert result.status["status"].tolist() == ["found"] * 3


@pytest.mark.parametrize("name", ["generic", "prototypes-kdtree", "greedy", "revise"])
def test_only_categories_and_three_classes(name):
    data = pd.DataFrame(np.random.default_rng(0).choice(list("abc"), (150, 3)), columns=list("xyz"))

    def vote(rows):
        return 2.0 * (rows.to_numpy()[:, :, None] == np.array(list("abc"), object)).sum(axis=1)

    result = ew.Explainer(ew.Model(vote, "logits"), data, method=brief(name)).explain(data.head(8), 2)
    assert set(result.status["status"]) - {"already_met"} == {"found"}


@pytest.mark.parametrize("method", [Generic(), Dice(), Revise(epochs=20), Nae(epochs=10)], ids=lambda m: m.name)
def test_a_narrow_range_of_a_regression(cloud, method):
    explainer = ew.Explainer(lambda rows: 500 + rows @ [200, 100, 50], cloud, method=method)
    predictions = 500 + explainer.explain(cloud[:5], ew.Range(600, 602)).counterfactuals @ [200, 100, 50]
    assert len(predictions) == 5
    assert np.abs(predictions - 601).max() <= 1


def test_each_model_gets_the_source_that_suits_it(cloud, linear):
    labels = cloud @ [2, 1, 0.5] > 0
    models = [
        (linear([2, 1, 0.5]), "autograd"),
        (LogisticRegression().fit(cloud, labels), "finite differences"),
        (GradientBoostingClassifier(n_estimators=20, random_state=0).fit(cloud, labels), "distilled network"),
        (ew.Model(lambda rows: rows @ [2, 1, 0.5] > 0, "label"), "distilled network"),
    ]
    for model, source in models:
        result = ew.Explainer(model, cloud, method="generic").explain(cloud[:10])
        assert result.details["gradients"].tolist() == [source] * 10


@pytest.mark.parametrize("method", [Generic(), Prototypes(guide="kdtree", theta=0)], ids=lambda m: m.name)
def test_a_probability_that_has_rounded_to_one_still_gives_a_slope(cloud, method):
    def sure(rows):
        chance = 1 / (1 + np.exp(-20 * rows[:, 0]))
        return np.column_stack([1 - chance, chance])

    row = cloud[[cloud[:, 0].argmax()]]
    assert sure(row)[0, 0] == 0
    result = ew.Explainer(sure, cloud, method=replace(method, gradients="differences")).explain(row)
    assert result.status["status"].item() == "found"


@pytest.mark.parametrize("name", ["greedy", "diffeomorphic", "revise", "nae"])
def test_training_is_seeded_and_disturbs_nothing(cloud, linear, name):
    module, method = linear([2, 1, 0.5]).train(), replace(brief(name), epochs=3)
    state = torch.get_rng_state()
    first = ew.Explainer(module, cloud, method=method).explain(cloud[:2]).counterfactuals
    assert torch.equal(torch.get_rng_state(), state)
    assert module.training
    assert module.weight.grad is None
    with torch.random.fork_rng(), torch.inference_mode():
        torch.manual_seed(1)
        second = ew.Explainer(module, cloud, method=method).explain(cloud[:2]).counterfactuals
    assert len(first) == 2
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("name", NAMES)
def test_without_torch_it_says_how_to_install(loans, monkeypatch, name):
    for module in [module for module in sys.modules if module.startswith("elsewise.methods.networks.")]:
        monkeypatch.setitem(sys.modules, module, None)
    reference = ew.Explainer(*loans, method="growing-spheres")._engine.reference
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ew.InputError, match=r"elsewise\[torch\]"):
        ew.methods.get(name).prepare(reference)


@pytest.mark.parametrize(
    ("make", "setting", "value"),
    [(Generic, "rate", 0), (Generic, "stop", "never"), (Dice, "diversity", -1), (Prototypes, "neighbors", 0)],
)
def test_bad_settings_are_named(make, setting, value):
    with pytest.raises(ew.InputError, match=setting):
        make(**{setting: value})


@pytest.mark.parametrize("method", [Generic(gradients="autograd"), Greedy(uncertainty="dropout")])
def test_a_source_that_the_model_lacks_is_refused(loans, method):
    with pytest.raises(ew.InputError, match="needs a torch module"):
        ew.Explainer(*loans, method=method)


@pytest.mark.filterwarnings("ignore:.*score")
@pytest.mark.parametrize(
    "method",
    [Generic(gradients="differences"), Generic(gradients="distilled"), brief("eccco"), brief("prototypes-kdtree")],
    ids=["differences", "distilled", "eccco", "prototypes"],
)
def test_a_model_that_fails_in_a_band_is_learnt_and_crossed(cloud, method):
    def patchy(rows):
        chance = np.where(np.abs(rows[:, 0] + 0.3) < 0.15, np.nan, 1 / (1 + np.exp(-3 * rows[:, 0])))
        return np.column_stack([1 - chance, chance])

    answers = ew.Explainer(patchy, cloud, method=method).explain(cloud[cloud[:, 0] < -0.5][:4], 1).counterfactuals
    assert (patchy(answers)[:, 1] > 0.5).tolist() == [True] * 4
