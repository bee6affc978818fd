"""The API reference and the public interface are the same thing."""

import inspect
import re
from pathlib import Path

import pytest

import elsewise as ew

PAGE = (Path(__file__).resolve().parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
HOMES = {"ew": ew, "ew.methods": ew.methods, "ew.plot": ew.plot, "ew.stats": ew.stats, "ew.batch": ew.batch}
PUBLIC = {f"{home}.{name}": getattr(module, name) for home, module in HOMES.items() for name in module.__all__}
CLASSES = [ew.Explainer, ew.Constraints, ew.Result, ew.Evaluation, ew.batch.Job]
MEMBERS = {
    f"{owner.__name__}.{name}": member
    for owner in CLASSES
    for name, member in inspect.getmembers(owner, inspect.isroutine)
    if not name.startswith("_")
} | {"DiffusionMap.distance": ew.DiffusionMap.distance, "Dice.julia": ew.methods.Dice.julia}
CALLS = dict(re.findall(r"`((?:ew|[A-Z]\w+)\.[\w.]+)(\([^`]*\))`", PAGE))


def spelt(function, defaults):
    parameters = [
        parameter.replace(annotation=parameter.empty, default=parameter.default if defaults else parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(parameters)).replace("'", '"')


def test_every_public_name_is_documented():
    documented = set(re.findall(r"`((?:ew|[A-Z]\w+)\.[\w.]+)", PAGE))
    assert documented == {*PUBLIC, *MEMBERS} - set(HOMES)


@pytest.mark.parametrize("name", CALLS)
def test_signatures_are_as_documented(name):
    assert spelt((PUBLIC | MEMBERS)[name], defaults=name != "ew.Constraints") == CALLS[name]
