"""The method, its graph and the glossary, as the flags and their files state them."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import replace
from typing import Any
from warnings import warn

from elsewise import methods
from elsewise.cli.inputs import Data, column
from elsewise.cli.names import Spellings, fold, fold_header
from elsewise.cli.options import Options
from elsewise.core.errors import InputError
from elsewise.core.settings_file import read_settings
from elsewise.methods.base import Method
from elsewise.presentation.glossary import PREDICTION, Glossary

Graph = dict[Hashable, list[str]]
# By method, the option that chooses it, and the setting that the option gives.
_SETTINGS = {"durable": ("survive", "survive"), "likely": ("likely", "quantile")}


def method_names(options: Options) -> list[str]:
    """The methods that were asked for. `compare` may have none, and then chooses its own."""
    names = [fold(name) for name in ((options.methods or ()) if options.command == "compare" else [options.method])]
    if options.survive is not None and not 0 < options.survive < 1:
        raise InputError(f"--survive must lie between 0 and 1, and is {options.survive:g}.", "Write 90 % as 0.9.")
    for method, (option, _) in _SETTINGS.items():
        if getattr(options, option) is None:
            continue
        if options.command != "compare" and names[0] not in ("codice", method):
            cure = "Leave out --method." if names[0] == fold(options.method) else "Keep one of the two flags."
            raise InputError(f"--{option} is a setting of the method {method}, not of {names[0]}.", cure)
        names = [*(names or ["codice"]), method] if options.command == "compare" else [method]
        try:
            method_with_settings(method, options, None)
        except InputError as error:
            raise error._within(f"--{option}") from error
    presets = [methods.get(name) for name in names]
    is_causal = any(isinstance(preset, methods.Causal) for preset in presets)
    if is_causal and options.graph is None and options.command != "compare":
        raise InputError(f"{names[0]} needs to know which columns cause which.", "Give them with --graph FILE.")
    if options.graph is not None and not is_causal:
        raise InputError("Only the causal methods use --graph.", "Add --method causal-gp or --method causal-cate.")
    return list(dict.fromkeys(names))


def read_graph(options: Options, features: Collection[str]) -> Graph | None:
    """Each child's parents, spelt as the data spells them."""
    if options.graph is None:
        return None
    where, graph = str(options.graph), Graph()
    for child, given in read_settings(dict, options.graph, "graph").items():
        parents = [given] if isinstance(given, str) else given
        if not isinstance(parents, list):
            raise InputError(
                f"{where}: {child!r} has no list of parents.", 'Write a line such as savings = ["income", "age"].'
            )
        if (name := column(where, child, features)) in graph:
            raise InputError(f"{where} names {name!r} twice, in two spellings.", "Merge the entries.")
        graph[name] = [column(where, str(parent), features) for parent in parents]
    if not graph:
        raise InputError(f"{where} states no cause.", 'Write a line such as savings = ["income", "age"].')
    try:
        methods.Causal(graph)
    except InputError as error:
        raise error._within(where) from error
    return graph


def method_with_settings(name: str, options: Options, graph: Graph | None) -> str | Method:
    method: Any = methods.get(name)
    if graph is not None and isinstance(method, methods.Causal):
        return replace(method, graph=graph)
    option, setting = _SETTINGS.get(name, ("", ""))
    return name if (value := getattr(options, option, None)) is None else replace(method, **{setting: value})


def read_glossary(options: Options, data: Data, others: Iterable[str], regression: bool) -> Glossary | None:
    """Under the data's spelling of its columns. `others` are further names that it may have words for."""
    if options.glossary is None:
        return None
    known = [*data.frame, *others]
    as_prediction = Spellings([PREDICTION, data.label or PREDICTION] if regression else [], fold_header)

    def name(typed: Any) -> str:
        return PREDICTION if as_prediction.get(str(typed)) else column(str(options.glossary), str(typed), known)

    glossary = Glossary.from_file(options.glossary)._renamed(name)
    if glossary == Glossary():
        warn(f"{options.glossary} holds no words.", stacklevel=1)
    return glossary
