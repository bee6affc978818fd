"""A case with earlier advice is followed up, on every route that the page uses."""

import pytest
from fastapi.testclient import TestClient
from serve.lending import DATA, ROW, first_visit, returning_app

import elsewise as ew

TODAY = ROW | {"income": 3600}


def post(route, **body):
    return TestClient(returning_app()).post(f"/api/{route}", json={"row": TODAY} | body)


def test_limits_count_from_the_first_visit():
    too_far = TODAY | {"income": 4500}
    for name, most, status in (("A0", 4200, 422), ("A9", 4800, 200), (None, 4800, 200)):
        assert post("turning-points", id=name, features=["income"]).json()["features"][0]["most"] == pytest.approx(most)
        assert bool(post("what-if", id=name, edited=too_far).json()["broken"]) == (status == 422)
        assert post("letter", id=name, edited=too_far).status_code == status


def test_only_the_persons_own_plan_is_shown():
    (step,) = post("options", id="A0").json()["progress"]["steps"]
    assert step["share"] == pytest.approx(600 / 1001)
    assert [post("options", id=name).json()["progress"] for name in ("A9", "../A0", None)] == [None] * 3


def test_a_wish_holds_for_someone_who_is_back():
    wishes = {"ranges": {"income": [None, 3900]}}
    assert post("options", id="A0", constraints=wishes).json()["options"] == []
    assert post("diagnose", id="A0", constraints=wishes).json() == {"row": ROW | {"income": 4001}, "broken": []}


def test_a_stored_result_gives_the_cases_and_the_target(tmp_path):
    made, earlier = first_visit()
    earlier.save(tmp_path / "advice")
    client = TestClient(ew.serve.app(made, earlier=tmp_path / "advice"))
    assert client.post("/api/find", json={"id": "a0"}).json()["row"] == ROW
    assert [client.get("/api/schema").json()[key] for key in ("rows", "target")] == [3, earlier.run["target"]]


def test_advice_that_fits_none_of_the_rows_is_refused_at_once():
    made, earlier = first_visit()
    with pytest.raises(ew.InputError, match="None of the rows"):
        ew.serve.app(made, rows=DATA.reset_index(drop=True), earlier=earlier)
