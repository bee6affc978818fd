"""A program written against a release still runs. Each file in `released` records one release, and is never edited."""

import inspect
import json
from operator import attrgetter
from pathlib import Path

import pytest
import typer.main
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LogisticRegression

import elsewise as ew
from elsewise.cli.app import app

RELEASES = {path.stem: json.loads(path.read_text()) for path in sorted(Path(__file__).parent.glob("released/*.json"))}


def released(part):
    return [
        pytest.param(name, facts, id=f"{version}-{name}")
        for version, release in RELEASES.items()
        for name, facts in release[part].items()
    ]


def breaks(old, new):
    """How a call that the signature `old` accepted would fail, or mean something else, under `new`."""
    for position, was in enumerate(old.parameters.values()):
        now = new.parameters.get(was.name)
        if now is None:
            yield f"{was.name} is gone"
        elif was.kind is was.POSITIONAL_OR_KEYWORD and (now.kind, list(new.parameters).index(now.name)) != (
            was.kind,
            position,
        ):
            yield f"{was.name} has moved"
        elif was.default is not was.empty and (now.default is now.empty or was.default not in (..., now.default)):
            yield f"{was.name} has another default"
    for now in new.parameters.values():
        gathers = now.kind in (now.VAR_POSITIONAL, now.VAR_KEYWORD)
        if now.name not in old.parameters and now.default is now.empty and not gathers:
            yield f"{now.name} is required"


def signature(text):
    return inspect.signature(eval(f"lambda {text[1:-1]}: None"))


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("(a, b=1, d=0, *, e=0, c=2)", []),
        ("(a=0, b=1, c=2)", []),
        ("(a, d=0, b=1, *, c=2)", ["b has moved"]),
        ("(a, *, b=1, c=2)", ["b has moved"]),
        ("(a, b=1, *, c=3, d)", ["c has another default", "d is required"]),
        ("(a, b=1)", ["c is gone"]),
    ],
)
def test_a_break_is_seen(new, expected):
    assert list(breaks(signature("(a, b=1, *, c=2)"), signature(new))) == expected


@pytest.mark.parametrize(("name", "parameters"), released("calls"))
def test_released_calls_are_accepted(name, parameters):
    thing = attrgetter(name.removeprefix("ew."))(ew)
    if parameters is not None:  # Users receive the others, and do not call them.
        assert not list(breaks(signature(parameters), inspect.signature(thing)))


@pytest.mark.parametrize(("command", "flags"), released("commands"))
def test_released_flags_are_accepted(command, flags):
    options = {flag: option for option in typer.main.get_command(app).commands[command].params for flag in option.opts}
    assert {flag for flag, option in options.items() if option.required} <= {
        flag for flag, was in flags.items() if was["required"]
    }
    for flag, was in flags.items():
        now = options[flag]
        assert (0 if getattr(now, "is_flag", False) else now.nargs) == was["values"], flag
        assert now.multiple or not was["repeatable"], flag
        assert was["default"] in (None, str(now.default)), flag


@pytest.mark.parametrize("version", RELEASES)
def test_released_methods_and_columns_stay(version):
    release = RELEASES[version]
    assert set(release["methods"]) <= set(ew.methods.names())
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    result = ew.Explainer(LogisticRegression().fit(X, y > 140), X).explain(X.head(1))
    for table, columns in release["columns"].items():
        assert list(getattr(result, table))[: len(columns)] == columns
    assert set(release["run"]) <= set(result.run)
