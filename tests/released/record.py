"""Records the public interface of the present version beside this file. Run it once, when that version is released."""

import inspect
import json
import sys
from pathlib import Path

import typer.main
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LogisticRegression

import elsewise as ew
from elsewise.cli.app import app

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from docs._public import members, modules, names

# Users receive these and do not build them, or may not yet rely on how they are built.
NOT_CALLED = {"Evaluation", "InputError", "Job", "Method", "Problem", "Proposals", "Result", "SharedActions"}
PROVISIONAL = {"Method", "Problem", "Proposals"}


def parameters(thing):
    """The signature without its types. A default that is no plain value is written as `...`."""

    def bare(parameter):
        default = parameter.default
        is_plain = default is parameter.empty or default == () or isinstance(default, str | int | float | None)
        return parameter.replace(annotation=parameter.empty, default=default if is_plain else ...)

    public = [bare(item) for name, item in inspect.signature(thing).parameters.items() if not name.startswith("_")]
    return str(inspect.Signature(public)).replace("=Ellipsis", "=...")


def calls():
    yield "ew.__version__", None
    for module in modules():
        for name, thing in names(module).items():
            path = f"{module.__name__}.{name}".replace("elsewise", "ew", 1)
            yield path, None if name in NOT_CALLED else parameters(thing)
            if inspect.isclass(thing) and name not in PROVISIONAL:
                yield from ((f"{path}.{key}", parameters(method)) for key, method in members(thing).items())


def flags(command):
    return {
        flag: {
            "required": option.required,
            "values": 0 if getattr(option, "is_flag", False) else option.nargs,
            "repeatable": option.multiple,
            "default": None if option.default is None else str(option.default),
        }
        for option in command.params
        for flag in option.opts
    }


def surface():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    result = ew.Explainer(LogisticRegression().fit(X, y > 140), X).explain(X.head(1))
    return {
        "calls": dict(calls()),
        "commands": {name: flags(command) for name, command in typer.main.get_command(app).commands.items()},
        "methods": ew.methods.names(),
        "columns": {
            name: list(getattr(result, name)) for name in ("summary", "changes", "status", "details", "outcomes")
        },
        "run": list(result.run),
    }


def compact(value, depth=0):
    """JSON with a line for each call and each flag."""
    if not isinstance(value, dict) or "required" in value:
        return json.dumps(value)
    lines = [f"{' ' * (depth + 1)}{json.dumps(key)}: {compact(item, depth + 1)}" for key, item in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{' ' * depth}}}"


if __name__ == "__main__":
    text = compact(surface()) + "\n"
    with Path(__file__).with_name(f"{ew.__version__}.json").open("x", encoding="utf-8") as file:
        file.write(text)
