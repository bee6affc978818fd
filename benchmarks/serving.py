"""What serving costs beside the library, how it answers beside a long search, and how it holds up under load.

The server is another process on loopback. Every loop has a fixed length.
"""

import json
import multiprocessing
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import uvicorn
from threadpoolctl import threadpool_limits
from workbench import Task, deployed, run_parts

import elsewise as ew
from elsewise.serve import limits

TASKS = ["diabetes/histogram", "german/logistic", "adult/lightgbm"]
CLIENTS, REQUESTS = 8, 5_000


def serve(made: Task, listener: socket.socket) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # uvicorn raises it again, and Python should still tidy up
    with threadpool_limits(1):
        app = ew.serve.app(explainer_of(made), 1)
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


@contextmanager
def served(made: Task) -> Iterator[tuple[Callable[[], HTTPConnection], psutil.Process]]:
    """A way to connect to the server, and its process."""
    with socket.socket(proto=socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        server = multiprocessing.get_context("spawn").Process(target=serve, args=(made, listener))
        server.start()
        try:
            yield lambda: HTTPConnection(*listener.getsockname(), timeout=120), psutil.Process(server.pid)
        finally:
            server.terminate()
            server.join()


def ask(connection: HTTPConnection, path: str, body: Any = None) -> Any:
    """The reply, or None if its status is not 200."""
    sent = None if body is None else json.dumps(body).encode()
    connection.request("POST" if sent else "GET", path, sent, {"Content-Type": "application/json"})
    reply = connection.getresponse()
    content = json.loads(reply.read())
    return content if reply.status == 200 else None


def milliseconds(call: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    if call(*arguments) is None:
        raise RuntimeError("A request was refused.")
    return 1000 * (time.perf_counter() - start)


def explainer_of(made: Task) -> ew.Explainer:
    codes = {"capital_gain": [99_999]} if "capital_gain" in made.train else {}
    return ew.Explainer(
        made.model, made.train, constraints=ew.Constraints(immutable=made.immutable, special_codes=codes)
    )


def overhead(folder: Path, quick: bool) -> Iterator[dict[str, Any]]:
    """Median times for one row, with the calls taken in turn. The library builds a table only when it is read."""
    for name in TASKS[: 1 if quick else None]:
        made = deployed(folder, name)
        explainer, rows = explainer_of(made), made.test.head(3 if quick else 50)

        def in_words(row: Any, explainer: ew.Explainer = explainer) -> Any:
            result = explainer.explain(row, 1)
            return result.counterfactuals, result.describe()

        with served(made) as (connect, _), closing(connect()) as connection, threadpool_limits(1):
            ask(connection, "/healthz")
            times = [
                (
                    milliseconds(explainer.explain, rows.iloc[[position]], 1),
                    milliseconds(in_words, rows.iloc[[position]]),
                    milliseconds(ask, connection, "/api/explain", {"rows": [record]}),
                )
                for position, record in enumerate(rows.to_dict("records"))
            ]
        bare, worded, http = np.median(times, axis=0).tolist()
        yield {
            "Task": name,
            "explain (ms)": bare,
            "With its answers and sentences (ms)": worded,
            "/api/explain (ms)": http,
            "Ratio to explain": http / bare,
            "Ratio, like for like": http / worded,
        }


def beside_a_search(folder: Path, quick: bool) -> Iterator[dict[str, Any]]:
    """The search is the largest that a request may ask for. Only calls that end while it runs are counted."""
    made = deployed(folder, TASKS[0 if quick else -1])
    records = made.test.head(20 if quick else limits.ROWS_TO_EXPLAIN).to_dict("records")
    routes = {"/healthz": None, "/api/predict": {"rows": records[:1]}}
    with served(made) as (connect, _), closing(connect()) as connection, ThreadPoolExecutor(1) as pool:
        ask(connection, "/healthz")
        for path, body in routes.items():
            idle, busy = [milliseconds(ask, connection, path, body) for _ in range(50)], []
            for _ in range(1 if quick else 3):
                with closing(connect()) as other:
                    search = pool.submit(
                        milliseconds, ask, other, "/api/explain", {"rows": records, "n": limits.ANSWERS}
                    )
                    while not search.done():  # the server's time limit bounds it
                        busy.append(milliseconds(ask, connection, path, body))
                        time.sleep(0.02)
            yield {
                "Route": path,
                "Search (s)": search.result() / 1000,
                "Calls": len(busy),
                "Median alone (ms)": float(np.median(idle)),
                "Median beside it (ms)": float(np.median(busy)),
                "Slowest (ms)": max(busy),
            }


def load(folder: Path, quick: bool) -> Iterator[dict[str, Any]]:
    """Half of the requests explain a row and half predict one. The library and the model check each reply."""
    made, requests = deployed(folder, TASKS[0]), 80 if quick else REQUESTS
    rows = made.test.head(5 if quick else 50)
    records, explainer = rows.to_dict("records"), explainer_of(made)
    answers = [explainer.explain(record, 1).counterfactuals.to_dict("records") for record in records]
    chances = made.model.predict_proba(rows)[:, 1]

    def verdict(connection: HTTPConnection, number: int) -> str:
        which, explains = number // 2 % len(records), number % 2
        reply = ask(connection, "/api/explain" if explains else "/api/predict", {"rows": [records[which]]})
        if reply is None:
            return "error"
        line = reply["rows"][0]
        if explains:
            return "right" if [answer["row"] for answer in line["answers"]] == answers[which] else "wrong"
        return "right" if np.isclose(line["value"], chances[which]) and line["decision"] == 0 else "wrong"

    with served(made) as (connect, process), ThreadPoolExecutor(CLIENTS) as pool:

        def client(numbers: np.ndarray) -> list[str]:
            with closing(connect()) as connection:
                return [verdict(connection, number) for number in numbers.tolist()]

        client(np.arange(2))
        for fifth in np.array_split(np.arange(requests), 5):
            start = time.perf_counter()
            verdicts = [entry for share in pool.map(client, np.array_split(fifth, CLIENTS)) for entry in share]
            yield {
                "Requests so far": int(fifth[-1]) + 1,
                "Errors": verdicts.count("error"),
                "Wrong": verdicts.count("wrong"),
                "Per second": len(fifth) / (time.perf_counter() - start),
                "Server's memory (MB)": process.memory_info().rss / 1e6,
            }


PARTS = [overhead, beside_a_search, load]

if __name__ == "__main__":
    run_parts(__doc__, PARTS, digits=2)
