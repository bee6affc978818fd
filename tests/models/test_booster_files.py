"""What boosters' and ONNX files store beside their trees, and what they leave open."""

import json
from codecs import BOM_UTF8

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import elsewise as ew
from elsewise.cli.model_files.loading import load_model

catboost, lightgbm, xgboost = map(pytest.importorskip, ["catboost", "lightgbm", "xgboost"])

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.normal(size=(300, 3)).round(2), columns=["a", "b", "c"])
LABELS = 1 * (DATA["a"] + DATA["b"] + RNG.normal(size=300) > 0)
HINT = LABELS ^ (RNG.random(300) < 0.2)  # 0 or 1, and mostly the label


def fitted_catboost(data, **options):
    settings = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return catboost.CatBoostClassifier(15, learning_rate=0.3, **settings).fit(data, LABELS, **options)


def loaded(model, path, data):
    getattr(model, "booster_", model).save_model(str(path))
    return load_model(path, data).model


def assert_accepted(given, predict, data=DATA):
    rows = data[predict(data) == 0][:5]
    assert predict(ew.Explainer(given, data).explain(rows, 1).counterfactuals).tolist() == [1] * 5


def test_catboost_keeps_its_threshold(tmp_path):
    model = fitted_catboost(DATA)
    model.set_probability_threshold(0.8)
    assert_accepted(loaded(model, tmp_path / "model.cbm", DATA), model.predict)


@pytest.mark.parametrize(
    ("trained", "read"),
    [
        (HINT == 1, HINT == 1),
        ((HINT == 1).astype(str), HINT == 1),
        (HINT + 3, HINT + 3.0),
        ((HINT + 3.0).astype(str), HINT + 3.0),
        ((HINT + 3.0).astype(str), HINT + 3),
    ],
    ids=["booleans", "booleans as text", "codes read as floats", "floats as text", "floats read as codes"],
)
def test_catboost_gets_its_categories_as_they_were_spelt_in_training(tmp_path, trained, read):
    model = fitted_catboost(DATA.assign(hint=trained), cat_features=["hint"])
    data = DATA.assign(hint=read)
    assert_allclose(loaded(model, tmp_path / "model.cbm", data)(data), model.predict_proba(DATA.assign(hint=trained)))


def test_lightgbm_pairs_its_lists_of_categories_with_the_right_columns(tmp_path):
    data = DATA.assign(branch=np.arange(300) % 4, grade=10 + 10 * HINT)
    typed = data.astype({"grade": pd.CategoricalDtype([20, 10], ordered=True)})
    model = lightgbm.LGBMClassifier(n_estimators=10, verbose=-1).fit(typed, LABELS, categorical_feature=["branch"])
    assert_allclose(loaded(model, tmp_path / "model.txt", data)(data), model.predict_proba(typed)[:, 1])


def test_native_boosters():
    light = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(DATA, LABELS), 10)
    assert_accepted(light, lambda rows: 1 * (light.predict(rows) > 0.5))
    extreme = xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(DATA, LABELS), 10)
    assert_accepted(extreme, lambda rows: 1 * (extreme.inplace_predict(rows) > 0.5))


def test_names_that_look_made_up_are_followed_if_the_data_has_them():
    named = DATA.set_axis(["f0", "f1", "f2"], axis=1)
    booster = xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(named, LABELS), 10)
    assert_accepted(booster, lambda rows: 1 * (booster.inplace_predict(rows[list(named)]) > 0.5), named.iloc[:, ::-1])


def test_a_booster_is_not_given_another_column_in_place_of_one_that_it_names():
    booster = xgboost.train({}, xgboost.DMatrix(DATA, LABELS), 2)
    with pytest.raises(ew.InputError, match="needs 'a'"):
        ew.Explainer(booster, DATA.rename(columns={"a": "z"}).iloc[:, ::-1])


def test_several_labels_at_once_are_not_taken_for_classes():
    matrix = xgboost.DMatrix(DATA, np.column_stack([LABELS, HINT]))
    with pytest.raises(ew.InputError, match="several outputs"):
        ew.Explainer(xgboost.train({"objective": "binary:logistic"}, matrix, 2), DATA)


def test_an_xgboost_file_that_stopped_early_must_accept_both_ways(tmp_path):
    model = xgboost.XGBClassifier(n_estimators=60, early_stopping_rounds=20, n_jobs=1)
    model.fit(DATA[:200], LABELS[:200], eval_set=[(DATA[200:], LABELS[200:])], verbose=False)
    booster = model.get_booster()
    with pytest.warns(UserWarning, match="stopped early"):
        given = loaded(booster, tmp_path / "model.json", DATA)
    assert_accepted(given, lambda rows: model.predict(rows) & (booster.predict(xgboost.DMatrix(rows)) > 0.5))


def test_an_xgboost_file_does_not_store_its_code_for_missing_values(tmp_path):
    data = DATA.abs().assign(a=np.where(RNG.random(300) < 0.3, -999, DATA["a"] + 5))
    model = xgboost.XGBClassifier(n_estimators=20, missing=-999, n_jobs=1).fit(data, LABELS)
    with pytest.raises(ew.InputError, match="-999 may stand for them"):
        loaded(model, tmp_path / "model.json", data)


def test_text_files_as_windows_saves_them(tmp_path):
    model = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1).fit(DATA, LABELS)
    path = tmp_path / "model.txt"
    path.write_bytes(BOM_UTF8 + model.booster_.model_to_string().replace("\n", "\r\n").encode())
    assert_allclose(load_model(path, DATA).model(DATA), model.predict_proba(DATA)[:, 1])
    path.write_text(json.dumps(model.booster_.dump_model()))
    with pytest.raises(ew.InputError, match="as text for LightGBM"):
        load_model(path, DATA)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["a label apart from the probabilities", "labels in one line"])
def test_the_label_of_an_onnx_graph_decides(tmp_path, name):
    from skl2onnx import to_onnx
    from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
    from sklearn.svm import SVC

    data = DATA.astype("float32")
    apart = SVC(probability=True, kernel="linear", class_weight={0: 3}, random_state=0)
    model = (QuadraticDiscriminantAnalysis() if "line" in name else apart).fit(data, LABELS)
    (tmp_path / "model.onnx").write_bytes(to_onnx(model, data.to_numpy()).SerializeToString())
    assert_accepted(load_model(tmp_path / "model.onnx", data).model, model.predict, data)


def test_onnx_weights_are_found_beside_the_model(tmp_path):
    onnx = pytest.importorskip("onnx")
    weights, helper = RNG.normal(size=(3, 1)).astype("float32"), onnx.helper
    given, taken = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, size]) for name, size in [("x", 3), ("y", 1)]
    )
    product = helper.make_node("MatMul", ["x", "w"], ["y"])
    graph = helper.make_graph([product], "line", [given], [taken], [onnx.numpy_helper.from_array(weights, "w")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    assert_allclose(load_model(tmp_path / "model.onnx", DATA).model(DATA), DATA @ weights[:, 0], atol=1e-5)
