"""A lender whose rule is known in closed form, and a server for it on loopback."""

import socket
import threading
from contextlib import contextmanager
from functools import cache

import numpy as np
import uvicorn
from loans import DEGREES, loans
from scipy.special import expit

import elsewise as ew
from elsewise.serve.server import configuration

DATA = loans()[0].rename(lambda position: f"A{position}").rename_axis("applicant")
DATA["loan"] = DATA["loan"].round(-2).astype(int)
ROW = {"income": 3000, "loan": 10000, "age": 40, "term": 180, "degree": "none", "sex": "f"}
DATA.loc["A0"] = ROW
GLOSSARY = ew.Glossary(
    names={"income": "monthly income"},
    units={"income": "${:,.0f}", "loan": "${:,.0f}"},
    values={"degree": {"none": "<b>no</b> degree"}},
    outcomes={"good": "approved", "bad": "refused"},
)
LIMITS = ew.Constraints(immutable=["age", "sex"], increase=["degree"], order={"degree": DEGREES})


def merit(rows):
    """ROW scores -1.0005. It is approved from an income of 4,001, up to a loan of 4,900, and with an MSc."""
    degree = rows["degree"].map(DEGREES.index).astype(float)
    return (rows["income"] - 4000.5) / 1000 - (rows["loan"] - 10000) / 5000 + 0.8 * degree + (rows["age"] - 40) / 40


def chances(rows):
    good = expit(merit(rows).to_numpy(float))
    return np.column_stack([1 - good, good])


def explainer_of(function=chances, constraints=LIMITS, **settings):
    model = ew.Model(function, output="proba", classes=["bad", "good"])
    return ew.Explainer(model, DATA, constraints=constraints, **settings)


@cache
def explainer():
    return explainer_of(glossary=GLOSSARY)


@cache
def first_visit():
    """A0 is told to reach an income of 4,001, and can add 1,200 at most."""
    limits = ew.Constraints(mutable=["income"], moves={"income": (0, 1200)})
    made = explainer_of(constraints=limits, glossary=GLOSSARY, method="nearest")
    return made, made.explain(DATA.head(3), "good")


@cache
def returning_app():
    """A0 is back, with an income of 3,600."""
    made, earlier = first_visit()
    return ew.serve.app(made, rows=DATA.assign(income=DATA.income.mask(DATA.index == "A0", 3600)), earlier=earlier)


class Gate:
    """The same model, which holds up any call with an age of 99 until it is opened, and fails on an age of 98."""

    def __init__(self):
        self.reached, self.opened = threading.Semaphore(0), threading.Event()

    def __call__(self, rows):
        if (rows["age"] == 99).any():
            self.reached.release()
            assert self.opened.wait(60)
        if (rows["age"] == 98).any():
            raise RuntimeError(f"no score for an income of {rows['income'].iloc[0]}")
        return chances(rows)


@contextmanager
def running(app):
    """The app's address."""
    with socket.socket(proto=socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        server = uvicorn.Server(configuration(app))
        thread = threading.Thread(target=server.run, args=([listener],))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()
