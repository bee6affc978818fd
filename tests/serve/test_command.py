"""`elsewise serve`, as a process on loopback."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from serve.lending import DATA, ROW, merit

from elsewise.cli import main
from elsewise.cli import serve as command

# It holds up a row with an age of 99 until the test lets it go.
MODEL = """
import pathlib, time

def decide(rows):
    if (rows["age"] == 99).any():
        pathlib.Path("reached").touch()
        for _ in range(3000):
            if pathlib.Path("opened").exists():
                break
            time.sleep(0.02)
    return (rows["income"] > 4000).map({True: "good", False: "bad"})
"""


@pytest.fixture
def arguments(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ELSEWISE_TOKEN", raising=False)
    DATA.assign(outcome=(merit(DATA) > 0).map({True: "good", False: "bad"})).to_csv("loans.csv")
    return ["serve", "loans.csv", "--label", "outcome", "--target", "good", "--id", "applicant"]


@pytest.mark.parametrize("token", [None, " "])
@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "advice.example"])
def test_another_address_needs_a_token(arguments, monkeypatch, capsys, host, token):
    monkeypatch.setattr(command, "_bound", lambda *_: pytest.fail("it went on to open a socket"))
    if token:
        monkeypatch.setenv("ELSEWISE_TOKEN", token)
    assert main([*arguments, "--host", host]) == 2
    assert "ELSEWISE_TOKEN" in capsys.readouterr().err


def test_a_port_in_use_is_named(arguments, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main([*arguments, "--port", str(taken.getsockname()[1])]) == 2
    assert "Give another --port" in capsys.readouterr().err


def eventually(holds):
    return any(holds() or time.sleep(0.02) for _ in range(3000))


@pytest.mark.skipif(os.name != "posix", reason="needs SIGTERM")
def test_it_serves_the_file_and_sigterm_finishes_the_request_in_flight(arguments, tmp_path):
    (tmp_path / "lender.py").write_text(MODEL)
    flags = ["--model", "lender:decide", "--trust-model", "--immutable", "age", "--port", "0"]
    environment = os.environ | {"ELSEWISE_TOKEN": "made-up", "PYTHONDONTWRITEBYTECODE": "1"}
    line = [sys.executable, "-m", "elsewise", *arguments, *flags]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment) as server:
        try:
            address = next(found[0] for said in server.stdout if (found := re.search(r"http://\S+", said)))
            client = httpx.Client(
                base_url=address, headers={"Authorization": "Bearer made-up"}, trust_env=False, timeout=60
            )
            assert client.get("api/schema", headers={"Authorization": ""}).status_code == 401
            assert client.post("api/find", json={"id": "A0"}).json()["row"] == ROW

            def is_closed():
                with socket.socket() as probe:
                    return probe.connect_ex(("127.0.0.1", client.base_url.port)) != 0

            with ThreadPoolExecutor(1) as pool:
                request = pool.submit(client.post, "api/explain", json={"rows": [ROW | {"age": 99}]})
                assert eventually((tmp_path / "reached").exists)
                server.send_signal(signal.SIGTERM)
                assert eventually(is_closed)
                (tmp_path / "opened").touch()
                assert request.result().json()["rows"][0]["answers"][0]["row"]["income"] > 4000
            assert (server.wait(60), server.stdout.read()) == (0, "")
        finally:
            server.kill()
    assert {path.name for path in tmp_path.iterdir()} == {"loans.csv", "lender.py", "reached", "opened"}


@pytest.mark.skipif(os.name != "posix", reason="needs SIGTERM")
def test_sigterm_ends_a_server_whose_model_hangs(arguments, tmp_path):
    (tmp_path / "lender.py").write_text(f"{MODEL}\nfrom elsewise.serve import limits\nlimits.SECONDS = 1.0")
    line = [sys.executable, "-m", "elsewise", *arguments, "--model", "lender:decide", "--trust-model", "--port", "0"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(found[0] for said in server.stdout if (found := re.search(r"http://\S+", said)))
            hung = httpx.post(f"{address}api/predict", json={"rows": [ROW | {"age": 99}]}, trust_env=False, timeout=30)
            assert hung.status_code == 504
            server.send_signal(signal.SIGTERM)
            assert server.wait(30) == 0
        finally:
            server.kill()
