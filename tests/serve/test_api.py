"""The API gives what the library and the model give."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from serve.lending import DATA, LIMITS, ROW, chances, explainer, explainer_of, merit
from sklearn.linear_model import LinearRegression

import elsewise as ew

ROWS = DATA.head(8)
RECORDS = ROWS.to_dict("records")


def explained(client, rows=(ROW,), **body):
    reply = client.post("/api/explain", json={"rows": list(rows), **body})
    assert reply.status_code == 200, reply.text
    return reply.json()["rows"]


def answers_of(lines):
    return [answer["row"] for line in lines for answer in line["answers"]]


def test_predictions_are_the_models(client):
    lines = pd.DataFrame(client.post("/api/predict", json={"rows": RECORDS}).json()["rows"])
    np.testing.assert_allclose(lines["value"], chances(ROWS)[:, 1])
    assert lines["meets_target"].tolist() == (merit(ROWS) > 0).tolist()
    assert lines["decision"].tolist() == np.where(merit(ROWS) > 0, "good", "bad").tolist()


def test_answers_are_the_librarys(client):
    result, lines = explainer().explain(ROWS, "good", n=2), explained(client, RECORDS, n=2)
    assert {"found", "already_met"} == set(result.status["status"])
    assert [(line["status"], line["cause"], line["reason"]) for line in lines] == list(
        result.status[["status", "cause", "reason"]].itertuples(index=False)
    )
    assert answers_of(lines) == result.counterfactuals.to_dict("records")
    changes = [change for line in lines for answer in line["answers"] for change in answer["changes"]]
    assert [(change["feature"], change["new"]) for change in changes] == list(
        result.changes[["feature", "new"]].itertuples(index=False)
    )


def test_reasons_are_the_models_terms_and_an_answer_has_every_column(client):
    (line,) = explained(client, reasons=4)
    shortfalls = {reason["feature"]: reason["shortfall"] for reason in line["reasons"]}
    assert shortfalls["income"] == pytest.approx((DATA.income[merit(DATA) > 0].mean() - ROW["income"]) / 1000, rel=0.1)
    assert list(shortfalls.values()) == sorted(shortfalls.values(), reverse=True)
    assert {"ranges_proved", "possible"} < set(line["answers"][0]["summary"])
    assert explained(client)[0]["reasons"] == []


def test_sentences_use_the_glossary(client):
    (answer,) = explained(client, constraints={"immutable": ["loan", "degree"]})[0]["answers"]
    assert answer["row"] == ROW | {"income": answer["row"]["income"]}
    assert answer["text"].startswith("Raise monthly income from $3,000 to")
    # Staying on the data may be worth a few dollars more than the least that works.
    assert 4001 <= answer["changes"][0]["works_from"] <= answer["row"]["income"] <= 4010


def test_requests_at_once_do_not_mix(client):
    bodies = [{"constraints": {"immutable": [name]}, "n": 2} for name in ("income", "loan", "degree")] + [{}]
    alone = [explained(client, RECORDS[:2], **body) for body in bodies]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda body: explained(client, RECORDS[:2], **body), bodies * 4)) == alone * 4


@pytest.fixture(scope="module")
def strict():
    stated = replace(LIMITS, ranges={"income": (None, 3500)}, moves={"loan": (-4000, 0)}, allowed={"degree": ["BSc"]})
    with TestClient(ew.serve.app(explainer_of(constraints=replace(stated, max_changes=2)), "good")) as client:
        yield client


@pytest.mark.parametrize(
    "constraints",
    [
        {"immutable": []},
        {"increase": ["age"]},
        {"ranges": {"income": [0, 100_000]}, "immutable": ["loan", "degree"]},
        {"ranges": {"income": [None, None]}, "moves": {"loan": [None, None]}, "immutable": ["degree"]},
        {"allowed": {"degree": ["BSc", "MSc"]}, "immutable": ["income", "loan"]},
        {"max_changes": 6, "weights": {"age": 0}},
        {"derived": {"age": "income / 10"}},
        {"order": {"degree": ["MSc", "BSc", "none"]}},
        {"clocks": {"age": 1}},
        {"special_codes": {"income": [3000]}},
    ],
)
def test_a_request_lifts_none_of_the_servers_constraints(strict, constraints):
    reply = strict.post("/api/explain", json={"rows": [ROW], "n": 3, "constraints": constraints})
    assert reply.status_code in (200, 422)
    for row in answers_of(reply.json().get("rows", [])):
        assert (row["age"], row["sex"]) == (40, "f")
        assert row["income"] <= 3500
        assert 6000 <= row["loan"] <= 10000
        assert row["degree"] != "MSc"
        assert sum(row[name] != ROW[name] for name in ROW) <= 2


def test_a_requests_constraints_bind_that_request_alone(strict):
    (line,) = explained(strict, constraints={"ranges": {"income": [None, 3100]}, "immutable": ["loan"]})
    assert (line["status"], line["answers"]) == ("not_found", [])
    assert line["cause"]
    assert answers_of(explained(strict))


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"rows": [ROW | {"income": "3000"}]}, "rows[0]['income']: '3000' is not a finite number"),
        ({"rows": [ROW | {"income": True}]}, "True is not a finite number"),
        ({"rows": [ROW | {"income": 10**400}]}, "is not a finite number"),
        ({"rows": [ROW | {"age": 40.5}]}, "'age'"),
        ({"rows": [ROW, ROW | {"degree": "msc"}]}, "Did you mean 'MSc'?"),
        ({"rows": [ROW | {"incme": 1}]}, "Did you mean 'income'?"),
        ({"rows": [{"income": 1}]}, "rows[0]['loan'] is missing"),
        ({"rows": []}, "at least 1"),
        ({"rows": [ROW] * 101}, "limit of 100"),
        ({"rows": [ROW], "n": 21}, "less than or equal to 20"),
        ({"rows": [ROW], "model": "os:system"}, "model: Extra inputs"),
        ({"rows": [ROW], "constraints": "constraints.toml"}, "constraints: Input should be a valid dictionary"),
        ({"rows": [ROW], "constraints": {"imutable": ["age"]}}, "Did you mean 'immutable'?"),
        ({"rows": [ROW], "constraints": {"immutable": ["agee"]}}, "Did you mean 'age'?"),
        ({"rows": [ROW], "constraints": {"allowed": {"degree": ["PhD"]}}}, "'PhD' is not one of its categories"),
        ({"rows": [ROW], "constraints": {"ranges": {"loan": [9, 1]}}}, "Swap them"),
        ({"rows": [ROW], "constraints": {"rules": ["loan > 0"] * 51}}, "limit of 50"),
        ({"rows": [ROW], "constraints": {"rules": ["print(loan) > 0"]}}, "a formula cannot hold"),
    ],
)
def test_bad_input_is_named(client, body, named):
    reply = client.post("/api/explain", json=body)
    assert reply.status_code == 422
    assert named in reply.json()["detail"]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"{", "not JSON"),
        (b"[]", "must be a JSON object"),
        (b'{"rows": "\xff"}', "UTF-8"),
        (b"[" * 100_000, "cannot be read"),
        (b'{"rows": [{"income": NaN}]}', "nan is not a finite number"),
        (b'{"rows": [{"\\ud800": 1}]}', "rows[0]"),
    ],
    ids=lambda case: str(case)[:20],
)
def test_a_body_that_is_not_json_is_named(client, content, named):
    reply = client.post("/api/predict", content=content, headers={"Content-Type": "application/json"})
    assert reply.status_code == 422
    assert named in reply.json()["detail"]


def test_the_schema_describes_the_data(client):
    columns = {column["name"]: column for column in client.get("/api/schema").json()["columns"]}
    assert list(columns) == list(DATA)
    assert (columns["income"]["low"], columns["income"]["high"]) == (700, 9100)  # 678 and 9,160 are one person's each
    assert (columns["income"]["label"], columns["income"]["unit"]["before"]) == ("Monthly income", "$")
    assert (columns["loan"]["step"], columns["term"]["values"]) == (100, [120, 180, 360])
    assert (columns["degree"]["kind"], columns["degree"]["levels"]) == ("category", ["none", "BSc", "MSc"])
    assert columns["age"]["constraints"] == {"immutable": True}
    row = client.get("/openapi.json").json()["components"]["schemas"]["Row"]
    assert row["required"] == list(DATA)
    assert row["properties"]["sex"]["enum"] == ["f", "m", None]


def test_cases_are_found_by_id(client):
    def find(text):
        return client.post("/api/find", json={"id": text}).json()

    assert (find(" a7 ")["title"], find("a7")["row"]) == ("Applicant A7", DATA.loc["A7"].to_dict())
    assert find("A39")["ids"] == ["A39", *(f"A39{digit}" for digit in range(9))]
    assert find("B")["row"] is None
    assert find("")["ids"] == DATA.index[merit(DATA) <= 0][:10].tolist()
    assert client.post("/api/predict", json={"rows": [ROW | {"applicant": "A0"}]}).status_code == 200


def test_without_rows_no_row_of_the_data_can_be_found(strict):
    assert strict.post("/api/find", json={"id": "A0"}).json() == {"id": None, "title": None, "row": None, "ids": []}


def test_every_kind_of_column_goes_there_and_back():
    size, rng = 60, np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "rate": rng.uniform(0, 1, size).round(2).astype(np.float32),
            "gap": np.where(np.arange(size) % 3, rng.integers(0, 50, size), np.nan),
            "owner": rng.random(size) < 0.5,
            "band": pd.cut(rng.uniform(0, 2, size), [0, 1, 2]),
            "opened": pd.date_range("2020-01-01", periods=size),
            "account": 2**60 + np.arange(size),
        },
        index=["twin", "twin", *map(str, range(2, size))],
    )
    made = ew.Explainer(
        lambda rows: rows["rate"].to_numpy(float), data, constraints=ew.Constraints(immutable="account")
    )
    client = TestClient(ew.serve.app(made, ew.Range(0.895, None), rows=data))
    row = client.post("/api/find", json={"id": "twin"}).json()["row"]
    assert row == {
        "rate": 0.64,
        "gap": None,
        "owner": bool(data["owner"].iloc[0]),
        "band": str(data["band"].iloc[0]),
        "opened": "2020-01-01 00:00:00",
        "account": 2**60,
    }
    assert client.post("/api/find", json={"id": "twin (2)"}).json()["row"]["account"] == 2**60 + 1
    unseen = row | {"opened": "2031-05-06 00:00:00", "account": 2**60 + 1001}
    for asked in (row, unseen):
        assert answers_of(explained(client, [asked])) == [asked | {"rate": 0.9}]
    assert str(2**60) not in client.get("/api/schema").text + client.get("/openapi.json").text


def test_the_package_loads_without_the_extra():
    program = """
import pydoc, sys
sys.modules.update(fastapi=None, starlette=None, pydantic=None, uvicorn=None)
from elsewise import *
import elsewise as ew
assert "serve" in dir(ew) and "ASGI" in pydoc.render_doc(serve)
serve.app(Explainer.__new__(Explainer))
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "InputError: Serving needs FastAPI and uvicorn. Install the extra `serve`" in ran.stderr


def test_an_arrays_columns_are_named_by_their_numbers():
    data = np.random.default_rng(0).integers(0, 100, (200, 2)).astype(float)
    made = ew.Explainer(LinearRegression().fit(data, data.sum(axis=1)), data)
    client, row = TestClient(ew.serve.app(made, ew.Range(99.5, None), rows=data)), {"0": 10, "1": 20}
    assert answers_of(explained(client, [row], constraints={"immutable": ["0"]})) == [{"0": 10, "1": 90}]
    (line,) = client.post("/api/predict", json={"rows": [row]}).json()["rows"]
    assert line == {"decision": None, "value": pytest.approx(30), "meets_target": False}


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"target": "god"}, "Did you mean 'good'?"),
        ({"rows": DATA.drop(columns="age")}, "'age'"),
        ({"token": ""}, "`token` must be text"),
        ({"token": "two words"}, "`token` must be text"),
    ],
)
def test_a_bad_set_up_is_refused_before_any_request(settings, named):
    with pytest.raises(ew.InputError, match=named):
        ew.serve.app(explainer(), **settings)
