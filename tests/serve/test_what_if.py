"""What the page is told of an edited row, against models whose answers are known in closed form."""

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from scipy.special import expit
from serve.lending import DATA, ROW, explainer

import elsewise as ew


def post(client, route, **body):
    reply = client.post(f"/api/{route}", json=body)
    assert reply.status_code == 200, reply.text
    return reply.json()


def turns(client, row, features, edited=None):
    found = post(client, "turning-points", row=row, edited=edited, features=features)["features"]
    return {turn["name"]: turn["zones"] or turn["levels"] for turn in found}


def test_the_distance_from_the_target_follows_an_edit(client):
    reply = post(client, "what-if", row=ROW, edited=ROW | {"income": 5000})
    assert (reply["before"]["outcome"], reply["after"]["outcome"]) == ("Refused", "Approved")
    assert reply["after"]["value"] == pytest.approx(expit(0.9995))
    assert reply["before"]["distance"] == "Probability of approved: 27%. That is 23 points below the 50% needed."
    assert (reply["broken"], reply["unlikely"]) == ([], [])


def test_a_near_miss_is_not_rounded_onto_the_target(client):
    after = post(client, "what-if", row=ROW, edited=ROW | {"income": 4000})["after"]
    assert (after["meets_target"], after["value_text"]) == (False, "49.99%")


def test_among_several_classes_the_distance_is_from_the_likeliest_other():
    def shares(rows):
        first = rows["income"].to_numpy(float) / (2 * DATA.income.max())
        return np.column_stack([first, 0.75 * (1 - first), 0.25 * (1 - first)])

    made = ew.Explainer(ew.Model(shares, output="proba", classes=["a", "b", "c"]), DATA)
    reply = post(TestClient(ew.serve.app(made, "a")), "what-if", row=ROW | {"income": 0.4 * DATA.income.max()})
    assert reply["before"]["distance"].endswith("20%. That is 40 points below the 60% of the likeliest other outcome.")


def test_an_edit_does_not_move_a_target_that_depends_on_the_row():
    client = TestClient(ew.serve.app(explainer()))
    reply = post(client, "what-if", row=ROW, edited=ROW | {"income": 5000})
    assert (reply["goal"], reply["after"]["meets_target"]) == ("approved", True)


def test_turning_points_are_exact_at_the_columns_precision(client):
    assert turns(client, ROW, ["income", "loan", "degree", "term"]) == {
        "income": [[4001, DATA.income.max() // 100 * 100]],
        "loan": [[DATA.loan.min(), 4900]],
        "degree": ["MSc"],
        "term": [],
    }
    assert turns(client, ROW, ["income"], ROW | {"degree": "BSc"})["income"][0][0] == 3201


def test_turning_points_come_with_what_is_ruled_out(client):
    asked = {"row": ROW | {"degree": "BSc"}, "constraints": {"moves": {"income": [0, "10%"]}}}
    income, degree = post(client, "turning-points", **asked, features=["income", "degree"])["features"]
    assert (income["least"], income["most"], degree["closed"]) == (3000, pytest.approx(3300), ["none"])


def test_turning_points_move_every_clock():
    data = pd.DataFrame({"age": range(20, 70), "months": np.arange(50) * 7 % 120})
    stated = ew.Constraints(clocks={"age": 1, "months": 12})
    made = ew.Explainer(lambda rows: rows["months"].to_numpy(float), data, constraints=stated)
    client = TestClient(ew.serve.app(made, ew.Range(40, None)))
    assert turns(client, {"age": 30, "months": 10}, ["age"]) == {"age": [[33, 69]]}


def test_an_edit_has_the_consequences_that_the_search_gives_it():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"age": rng.integers(20, 70, 300), "months": rng.integers(0, 120, 300)})
    data = data.assign(debt=rng.integers(1, 50, 300), double=lambda rows: (2 * rows.debt).mask(rows.index < 30, -9))
    stated = ew.Constraints(
        clocks={"age": 1, "months": 12},
        steps={"months": 6},
        derived={"double": "2 * debt"},
        special_codes={"double": [-9]},
    )
    made = ew.Explainer(lambda rows: rows["months"].to_numpy(float), data, constraints=stated)
    client, row = TestClient(ew.serve.app(made, ew.Range(19, None))), {"age": 30, "months": 7, "debt": 5, "double": -9}
    reply = post(client, "what-if", row=row, edited=row | {"age": 31, "debt": 8})
    assert (reply["row"], reply["broken"]) == ({"age": 31, "months": 18, "debt": 8, "double": -9}, [])
    assert turns(client, row, ["age"])["age"][0][0] == 32  # a year gives 18 months, and not 19
    assert post(client, "what-if", row=row, edited=row | {"age": 29})["broken"]


@pytest.mark.parametrize(
    ("moves", "sentence"),
    [
        ({"income": [0, 500]}, "Monthly income can only rise, by at most $500."),
        ({"income": ["-20%", 0]}, "Monthly income can only fall, by at most 20%."),
        ({"income": [None, 0]}, "Monthly income can only fall."),
        ({"income": [0, 0]}, "Monthly income cannot change."),
        ({"income": [-100, "5%"]}, "Monthly income can fall by at most $100 and rise by at most 5%."),
        ({"degree": [0, 1]}, "Degree can only rise, by at most 1 level."),
    ],
)
def test_moves_are_worded(client, moves, sentence):
    edited = ROW | {"income": 5000, "degree": "MSc"}
    assert post(client, "what-if", row=ROW, edited=edited, constraints={"moves": moves})["broken"] == [sentence]


def test_broken_constraints_are_worded(client):
    row, wishes = ROW | {"degree": "BSc"}, {"ranges": {"income": [None, 3500]}, "rules": ["loan <= 2 * income"]}
    reply = post(client, "what-if", row=row, edited=ROW | {"age": 50, "income": 4000}, constraints=wishes)
    assert set(reply["broken"]) == {
        "Age cannot change.",
        "Degree can only rise.",
        "Monthly income must be at most $3,500.",
        "The rule loan <= 2 * monthly income must hold.",
    }


@pytest.fixture(scope="module")
def workshop():
    """Output is the area, and 100 more in the north. The largest part is never below the mean one."""
    rng, size = np.random.default_rng(0), 400
    data = pd.DataFrame({name: rng.integers(1, 41, size) for name in ("width", "height", "mean_part")})
    north = rng.integers(0, 2, size)
    data = data.assign(area=data.width * data.height, largest_part=data.mean_part + rng.integers(0, 9, size))
    data = data.assign(site_north=north, site_south=1 - north)
    stated = ew.Constraints(derived={"area": "width * height"}, one_hot={"site": ["site_north", "site_south"]})
    made = ew.Explainer(lambda rows: (rows.area + 100.0 * rows.site_north).to_numpy(), data, constraints=stated)
    row = {
        "width": 10,
        "height": 10,
        "mean_part": 20,
        "area": 100,
        "largest_part": 25,
        "site_north": 0,
        "site_south": 1,
    }
    return TestClient(ew.serve.app(made, ew.Range(195, 305))), row


def test_derived_columns_follow_an_edit(workshop):
    client, row = workshop
    reply = post(client, "what-if", row=row, edited=row | {"width": 40})
    assert (reply["row"]["area"], reply["broken"]) == (400, [])
    assert reply["after"]["distance"] == "Prediction: 400. That is 95 above the 305 allowed."
    assert turns(client, row, ["width", "site"]) == {"width": [[20, 30]], "site": ["site_north"]}


def test_an_edit_that_breaks_a_law_says_so(workshop):
    client, row = workshop
    (sentence,) = post(client, "what-if", row=row, edited=row | {"mean_part": 30})["unlikely"]
    assert "mean part" in sentence
    assert "largest part" in sentence


def test_the_requests_own_limit_is_loosened_first(client):
    wishes = {"immutable": ["loan", "degree", "term"], "ranges": {"income": [None, 3500]}}
    obstacle = post(client, "diagnose", row=ROW, constraints=wishes)
    assert obstacle["broken"] == []
    assert post(client, "predict", rows=[obstacle["row"]])["rows"][0]["meets_target"]
    assert obstacle["row"]["age"] == ROW["age"]


def test_a_limit_of_the_server_is_named_when_nothing_else_helps():
    model = ew.Model(lambda rows: rows["age"] >= 50, output="label")
    client = TestClient(ew.serve.app(ew.Explainer(model, DATA, constraints=ew.Constraints(immutable="age")), True))
    blocked, met = (
        post(client, "diagnose", row=ROW | {"age": age}, constraints={"immutable": ["loan"]}) for age in (40, 60)
    )
    assert blocked == {"row": ROW | {"age": 50}, "broken": ["Age cannot change."]}
    assert met == {"row": None, "broken": []}


def test_a_blank_is_held_where_it_is():
    data = DATA.assign(loan=DATA.loan.mask(DATA.age > 50))
    client = TestClient(
        ew.serve.app(ew.Explainer(lambda rows: rows["income"].to_numpy(float), data), ew.Range(4000, None))
    )
    found = post(client, "turning-points", row=ROW | {"loan": None}, features=["income", "loan"])["features"]
    assert [turn["held"] for turn in found] == [False, True]


def test_only_a_plan_that_works_is_printed(client):
    page = post(client, "letter", row=ROW, edited=ROW | {"income": 4750}, id="A0")["html"]
    assert "$4,750" in page
    assert "A0" in page and "Monthly income: $3,000" in page and "corrected" not in page
    for edited in (ROW | {"income": 4000}, ROW | {"income": 4750, "age": 41}):
        assert client.post("/api/letter", json={"row": ROW, "edited": edited}).status_code == 422
