"""Assumed limits are the server's own, and no reply holds what only a few other people have."""

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

import elsewise as ew

RNG = np.random.default_rng(2)
DATA = pd.DataFrame(
    {
        "salary": [*RNG.integers(20_000, 60_000, 199), 987_653],
        "age": RNG.integers(20, 70, 200),
        "gender": RNG.choice(["female", "male"], 200),
        "cars": [*RNG.integers(0, 3, 198), 17, 41],
        "trade": [*RNG.choice(["baker", "nurse"], 198), "lion tamer", "lion tamer"],
        "account": range(7_654_321, 7_654_521),
    }
)
ROW = {"salary": 30_000, "age": 60, "gender": "female", "cars": 1, "trade": "baker", "account": 1}
SECRETS = ("lion", "987653", "987,653", "76543", "76544", "76545")


def decide(rows):
    return (rows["gender"] == "male") | (rows["age"] < 30) | (rows["trade"] == "lion tamer") | (rows["cars"] > 10)


def served(**stated):
    explainer = ew.Explainer(ew.Model(decide, output="label"), DATA, constraints=ew.Constraints(**stated))
    return TestClient(ew.serve.app(explainer, True, rows=DATA))


@pytest.fixture(scope="module")
def client():
    return served()


def columns(client):
    return {column["name"]: column for column in client.get("/api/schema").json()["columns"]}


@pytest.mark.parametrize(
    "asked",
    [
        {"mutable": ["gender"]},
        {"decrease": ["age"]},
        {"ranges": {"age": [20, 25]}},
        {"moves": {"age": [-40, 0]}},
        {"allowed": {"age": [25]}},
        {"allowed": {"gender": ["male"]}},
        {"allowed": {"trade": ["lion tamer"]}},
    ],
    ids=str,
)
def test_a_request_lifts_no_assumed_limit(client, asked):
    reply = client.post("/api/explain", json={"rows": [ROW], "constraints": asked | {"immutable": ["cars"]}})
    assert reply.status_code == 422 or reply.json()["rows"][0]["status"] == "not_found"


def test_the_page_is_told_of_assumed_limits_and_words_them(client):
    described = columns(client)
    assert (
        described["gender"]["constraints"] == {"immutable": True} and described["age"]["notes"] == "It can only rise."
    )
    edit = {"row": ROW, "edited": ROW | {"gender": "male", "age": 25}}
    assert client.post("/api/what-if", json=edit).json()["broken"] == ["Gender cannot change.", "Age can only rise."]
    assert client.post("/api/letter", json=edit).status_code == 422
    (age,) = client.post("/api/turning-points", json={"row": ROW, "features": ["age"]}).json()["features"]
    assert (age["least"], age["most"]) == (60, None)


def test_what_mutable_leaves_out_is_locked():
    client = served(mutable=["gender", "salary"])
    locked = {name for name, column in columns(client).items() if column["constraints"].get("immutable")}
    assert locked == {"age", "cars", "trade", "account"}
    asked = {"row": ROW, "constraints": {"immutable": ["gender"]}}
    assert client.post("/api/diagnose", json=asked).json()["row"] == ROW | {"gender": "male"}


def test_no_reply_holds_what_few_others_have(client):
    stuck = {"constraints": {"immutable": ["cars"]}}
    turns = client.post("/api/turning-points", json={"row": ROW, "features": list(ROW)})
    refused = [
        client.post("/api/predict", json={"rows": [ROW | bad]}) for bad in ({"trade": "li0n tamer"}, {"account": "x"})
    ]
    assert [reply.status_code for reply in refused] == [422, 422]
    others = [client.get("/api/schema"), client.get("/openapi.json")]
    for reply in (
        turns,
        *refused,
        *others,
        client.post("/api/explain", json=stuck | {"rows": [ROW], "reasons": 4}),
        *(client.post(f"/api/{way}", json=stuck | {"row": ROW}) for way in ("options", "diagnose")),
    ):
        assert not [secret for secret in SECRETS if secret in reply.text], reply.url
    described = columns(client)
    assert described["cars"]["values"] in ([0, 1, 2], None)
    assert described["salary"]["typical"] % 1000 == described["salary"]["low"] % 1000 == 0


def test_a_persons_own_rare_category_is_taken_and_shown(client):
    own = client.post("/api/find", json={"id": "198"}).json()["row"]
    (trade,) = client.post("/api/turning-points", json={"row": own, "features": ["trade"]}).json()["features"]
    assert own["trade"] == "lion tamer" and "lion tamer" in trade["levels"]


def test_no_letter_is_served_without_a_target():
    explainer = ew.Explainer(ew.Model(lambda rows: rows["salary"] > 25_000, output="label"), DATA)
    body = {"row": ROW, "edited": ROW | {"salary": 24_000}}
    reply = TestClient(ew.serve.app(explainer)).post("/api/letter", json=body)
    assert reply.status_code == 422 and "needs a named target" in reply.text
    assert TestClient(ew.serve.app(explainer, False)).post("/api/letter", json=body).status_code == 200
