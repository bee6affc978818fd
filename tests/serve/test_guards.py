"""Who is refused, what is limited, and what a failure shows. Every request here stays in this process."""

import logging
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from serve.lending import DATA, ROW, Gate, chances, explainer, explainer_of, running

import elsewise as ew
from elsewise.serve import limits, queues, server

TOKEN = "made-up-for-this-test"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
ONE = {"rows": [ROW]}
HELD_UP = {"rows": [ROW | {"age": 99}]}


@pytest.fixture(scope="module")
def locked():
    return ew.serve.app(explainer(), "good", rows=DATA, token=TOKEN)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example:8000"}, 403),
        ({"Host": "other.example@localhost"}, 403),
        ({"Host": "[other.example"}, 403),
        ({"Host": "other.example:8000", "Origin": "http://other.example:8000"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://localhost:8001"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_loopback_refuses_other_sites(app, locked, headers, status):
    for served in (app, locked):
        client = TestClient(served, "http://127.0.0.1:8000", headers=BEARER | headers)
        assert client.post("/api/predict", json=ONE).status_code == client.get("/").status_code == status


def test_beyond_loopback_only_a_token_is_answered(app, locked):
    def status(served, headers):
        async def as_if_public(scope, receive, send):
            await served(scope | {"server": ("192.0.2.1", 80)}, receive, send)

        return TestClient(as_if_public, "http://advice.example").get("/api/schema", headers=headers).status_code

    assert [status(app, {"Host": "localhost"}), status(locked, {}), status(locked, BEARER)] == [403, 401, 200]


@pytest.mark.parametrize("prefix", ["", "/advice"])
def test_with_a_token_all_data_needs_it(locked, prefix):
    host = FastAPI(openapi_url=None)
    host.mount(prefix, locked)
    client = TestClient(host)
    paths = client.get(f"{prefix}/openapi.json", headers=BEARER).json()["paths"]
    guarded = [(method, path) for path in paths for method in paths[path] if path != "/healthz"]
    assert len(guarded) == 9
    for method, path in [*guarded, ("get", "/openapi.json")]:
        for wrong in ("", "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer é".encode()):
            assert (
                client.request(method, prefix + path, content=b"{", headers={"Authorization": wrong}).status_code == 401
            )
    assert client.post(f"{prefix}/api/predict", json=ONE, headers=BEARER).status_code == 200
    assert [client.get(prefix + path).status_code for path in ("/", "/healthz", "/page/main.js")] == [200] * 3


def test_every_reply_has_the_policy_and_none_is_kept(client):
    replies = client.get("/"), client.get("/absent"), client.get("/", headers={"Host": "other.example"})
    for reply in (*replies, client.post("/api/predict", json=ONE)):
        policy = reply.headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'; script-src 'self';")
        assert "unsafe" not in policy
        assert reply.headers["Cache-Control"] == "no-store"


def test_no_path_leads_to_another_file(client):
    for path in ("/page/%2e%2e/routes.py", "/page/", "/docs", "/redoc"):
        assert client.get(path).status_code == 404


def test_a_large_body_is_refused_whether_or_not_it_says_its_size(client):
    body, kind = b" " * limits.BODY_BYTES, {"Content-Type": "application/json"}
    for content in (body + b" ", iter([body, b" "])):
        reply = client.post("/api/predict", content=content, headers=kind)
        assert (reply.status_code, "2,000,000 bytes" in reply.json()["detail"]) == (413, True)
    assert client.post("/api/predict", content=body, headers=kind).status_code == 422


@pytest.fixture
def gated(monkeypatch):
    monkeypatch.setattr(limits, "WAITING", 0)
    gate = Gate()
    with TestClient(ew.serve.app(explainer_of(gate), "good")) as client, ThreadPoolExecutor(queues.THREADS) as pool:
        yield client, gate, pool
        gate.opened.set()


def test_a_full_queue_of_searches_refuses_more_and_holds_up_nothing_else(gated):
    client, gate, pool = gated
    held = [pool.submit(client.post, "/api/explain", json=HELD_UP) for _ in range(queues.THREADS)]
    assert all(gate.reached.acquire(timeout=30) for _ in held)
    refused = client.post("/api/explain", json=ONE)
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert client.get("/healthz").status_code == client.post("/api/predict", json=ONE).status_code == 200
    gate.opened.set()
    assert [request.result().status_code for request in held] == [200] * len(held)
    assert client.post("/api/explain", json=ONE).status_code == 200


def test_a_model_that_hangs_gets_its_request_refused_in_time(gated, monkeypatch):
    monkeypatch.setattr(limits, "SECONDS", 0.2)
    reply = gated[0].post("/api/predict", json=HELD_UP)
    assert (reply.status_code, reply.json()) == (504, {"detail": "The request passed the time limit of 0.2 seconds."})


def test_health_fails_while_hung_calls_hold_every_thread(gated, monkeypatch):
    client, gate, pool = gated
    monkeypatch.setattr(limits, "SECONDS", 1.0)
    held = [pool.submit(client.post, "/api/predict", json=HELD_UP) for _ in range(queues.THREADS)]
    assert [request.result().status_code for request in held] == [504] * len(held)
    for reply in (client.get("/healthz"), client.post("/api/predict", json=ONE)):
        assert reply.status_code == 503 and "hung" in reply.json()["detail"]
    gate.opened.set()
    assert any(client.get("/healthz").status_code == 200 or time.sleep(0.02) for _ in range(1000))


@pytest.mark.parametrize(
    "sent", [b"", b"GET /healthz HTTP/1.1\r\nHo", b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\nGE"]
)
def test_a_connection_that_sends_no_whole_request_is_closed(app, monkeypatch, sent):
    monkeypatch.setattr(server, "HEADER_SECONDS", 0.2)
    with running(app) as address, socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])), 4) as idle:
        idle.sendall(sent)
        assert idle.makefile("rb").read().count(b"200 OK") == sent.count(b"\r\n\r\n")


def test_a_row_that_the_model_cannot_score_fails_alone(gated, caplog, recwarn):
    client, rows = gated[0], [ROW, ROW | {"age": 98, "income": 3456}]
    predicted, explained = (client.post(f"/api/{route}", json={"rows": rows}) for route in ("predict", "explain"))
    assert (predicted.status_code, predicted.json()["detail"]) == (
        422,
        "The model cannot score this row at position 1.",
    )
    assert [(line["status"], line["cause"]) for line in explained.json()["rows"]] == [
        ("found", ""),
        ("not_found", "model"),
    ]
    assert "no score" not in explained.text + caplog.text + str([str(warning.message) for warning in recwarn])


def test_a_model_that_breaks_down_shows_and_logs_nothing_of_the_row(caplog):
    broken = []

    def model(rows):
        if broken:
            raise RuntimeError(f"cannot take {rows['income'].iloc[0]}")
        return chances(rows)

    client = TestClient(ew.serve.app(explainer_of(model), "good"))
    broken.append(True)
    with caplog.at_level(logging.DEBUG):
        for route in ("predict", "explain"):
            reply = client.post(f"/api/{route}", json={"rows": [ROW | {"income": 345678}]})
            assert (reply.status_code, reply.json()) == (500, {"detail": "The model failed on this request."})
    assert "RuntimeError" in caplog.text
    assert "345678" not in caplog.text
    broken.clear()
    assert client.post("/api/explain", json=ONE).json()["rows"][0]["status"] == "found"
