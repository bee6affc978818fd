"""Models that want their rows in another form, few at a time, or that give more or less than a class's probability."""

import re
from textwrap import dedent

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPClassifier

import elsewise as ew

torch, xgboost = pytest.importorskip("torch"), pytest.importorskip("xgboost")

RNG = np.random.default_rng(5)
DATA = pd.DataFrame({"visits": RNG.integers(0, 40, 300) * 1.0, "spend": RNG.integers(0, 90, 300) * 1.0})


def stays(visits, spend):
    return expit((np.asarray(visits, float) - 20) / 5 + (np.asarray(spend, float) - 45) / 30)


def chance(rows):
    return stays(rows["visits"], rows["spend"])


STAYED = 1 * (chance(DATA) > RNG.random(300))
LEAVING = DATA[chance(DATA) < 0.4][:3]


def answers(model, target=1, data=DATA, **settings):
    found = ew.Explainer(model, data, **settings).explain(LEAVING, target).counterfactuals
    assert len(found) == len(LEAVING)
    return found


def insist(condition):
    if not condition:
        raise TypeError("Not like this")


FORMS = {
    "an array": lambda rows: stays(rows[:, 0], rows[:, 1]),
    "single precision": lambda rows: insist(rows.dtype == "float32") or stays(*rows.T),
    "an array of indices": lambda rows: stays(np.arange(99)[rows[:, 0]], rows[:, 1]),
    "whole numbers": lambda rows: insist((rows.dtypes == "int64").all()) or chance(rows),
    "columns": lambda rows: insist(type(rows) is dict) or chance(rows),
    "records": lambda rows: [float(chance(row)) for row in rows],
    "one named output": lambda rows: {"score": chance(rows)},
    "a list of one output": lambda rows: [chance(rows)[:, None]],
}


@pytest.mark.parametrize("form", FORMS)
def test_a_model_gets_its_rows_in_the_form_that_it_takes(form):
    assert (chance(answers(FORMS[form])) >= 0.5).all()


def test_a_fraction_is_never_cut_off():
    result = ew.Explainer(FORMS["whole numbers"], DATA).explain(LEAVING[:1] + 0.5, 1)
    assert result.status.cause.tolist() == ["model"]


def test_an_array_does_not_smuggle_columns_past_the_models_check():
    model = LogisticRegression().fit(DATA, STAYED)
    with pytest.raises(ew.ModelError, match="feature names"):
        ew.Explainer(lambda rows: model.predict_proba(rows), DATA[["spend", "visits"]])


def test_a_torch_module_that_looks_its_input_up():
    table = torch.stack([torch.zeros(90), torch.arange(90.0) - 33], dim=1)
    module = torch.nn.EmbeddingBag.from_pretrained(table, mode="mean")
    assert (answers(module).mean(axis=1) > 33).all()


@pytest.mark.parametrize(("most", "form"), [(10, "columns"), (100, "single precision"), (700, "an array")])
def test_a_limit_on_rows_is_learnt_once(most, form):
    sizes = []

    def endpoint(rows):
        answer = FORMS[form](rows).astype("float32")
        sizes.append(len(answer))
        insist(len(answer) <= most)
        return answer

    explainer = ew.Explainer(endpoint, DATA, labels=STAYED)
    sizes.clear()
    result = explainer.explain(DATA[chance(DATA) < 0.5][:12], 1)
    assert (chance(result.counterfactuals) > 0.5).sum() == 12
    assert max(sizes) <= most
    assert result.run["cost"]["model_calls"] == len(sizes)


@pytest.mark.parametrize(("target", "labels"), [(1, None), (True, STAYED == 1), (None, STAYED)])
@pytest.mark.parametrize("model", [chance, lambda rows: 1 * (chance(rows) > 0.5)])
def test_one_number_is_a_class_when_the_call_says_so(model, target, labels):
    assert (chance(answers(model, target, labels=labels)) > 0.5).all()


def test_it_is_still_a_regression_for_a_range():
    assert pd.Series(chance(answers(chance, ew.Range(0.7, 0.8), labels=STAYED))).between(0.7, 0.8).all()


def test_whole_numbers_are_classes_when_the_target_names_some():
    def grade(rows):
        return 3 + np.digitize(chance(rows), [0.4, 0.6, 0.9])

    assert (grade(answers(grade, [5, 6], labels=grade(DATA))) >= 5).all()


@pytest.mark.parametrize(
    ("model", "labels"),
    [(lambda rows: 4 * chance(rows) - 2, STAYED), (chance, chance(DATA)), (chance, np.where(STAYED, "in", "out"))],
)
def test_one_number_is_not_guessed_at(model, labels):
    with pytest.raises(ew.InputError, match='output="proba"'):
        answers(model, labels=labels)


BOTH = np.column_stack([chance(DATA) > 0.5, DATA["spend"] > 50]) * 1


class TwoHeads(torch.nn.Module):
    def forward(self, rows):
        return (rows[:, 0] - 20) / 5 + (rows[:, 1] - 45) / 30, rows


SEVERAL = {
    "a module": TwoHeads,
    "a booster": lambda: xgboost.train({}, xgboost.DMatrix(DATA, np.column_stack([chance(DATA), BOTH[:, 1]])), 9),
    "regressions": lambda: LinearRegression().fit(DATA, np.column_stack([chance(DATA), DATA["spend"]])),
    "classifications": lambda: RandomForestClassifier(10, random_state=0).fit(DATA[["spend", "visits"]], BOTH),
    "labels": lambda: MLPClassifier(3, "identity", solver="lbfgs", random_state=0).fit(DATA, BOTH),
    "a mapping": lambda: lambda rows: {"stays": chance(rows), "version": "3"},
    "a pair": lambda: lambda rows: (chance(rows), rows["spend"]),
    "a pair from an array": lambda: lambda rows: (stays(*rows.T), rows[:, :2]),
    "a frame": lambda: lambda rows: pd.DataFrame({"stays": 1 * (chance(rows) > 0.5), "score": chance(rows)}),
    "records": lambda: lambda rows: [{"stays": value, "why": ""} for value in chance(rows)],
}


@pytest.mark.parametrize("kind", SEVERAL)
def test_the_wrapper_that_a_refusal_shows_works(kind):
    program = {"ew": ew, "np": np, "torch": torch, "model": SEVERAL[kind](), "data": DATA}
    with pytest.raises(ew.ModelError) as refusal:
        ew.Explainer(program["model"], DATA)
    lines = re.findall(r"^    .*", str(refusal.value), re.MULTILINE)
    assert len(lines) == 3
    exec(dedent("\n".join(lines)), program)
    result = program["explainer"].explain(LEAVING, ew.Range(0.6) if kind in ("regressions", "a booster") else 1)
    assert (chance(result.counterfactuals) > 0.4).sum() == 3


def test_an_empty_booster():
    with pytest.raises(ew.ModelError, match="Booster is empty"):
        ew.Explainer(xgboost.Booster(), DATA)


def test_a_session_of_onnxruntime():
    runtime, convert = pytest.importorskip("onnxruntime"), pytest.importorskip("skl2onnx").to_onnx
    model = LogisticRegression().fit(DATA.to_numpy(), np.where(STAYED, "in", "out"))
    session = runtime.InferenceSession(convert(model, DATA[:1].to_numpy("float32")).SerializeToString())
    assert set(model.predict(answers(session, "in").to_numpy())) == {"in"}
