"""The model that --model names, and DATA as that model takes it."""

from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from elsewise.cli import terminal
from elsewise.cli.inputs import Data, column
from elsewise.cli.model_files.loading import load_model
from elsewise.cli.names import find_label, fold_header
from elsewise.cli.options import Options
from elsewise.cli.spelling import as_the_model_knows
from elsewise.core.errors import InputError
from elsewise.data.schema import MAX_COLUMNS
from elsewise.models.model import Model


def check_width(options: Options, names: list[str]) -> None:
    """Refuses DATA by its header if it has too many features, since reading such a file takes long."""
    others = {fold_header(name) for name in (options.label or "", options.id or "", *(options.ignore or ()))} | {""}
    features = [name.strip() for name in names if fold_header(name) not in others]
    if len(features) > MAX_COLUMNS and options.model:
        no_rows = pd.DataFrame(columns=features)
        try:  # The model may take only a few of them.
            features = load_model(options.model, no_rows, trust=options.trust_model).features or features
        except InputError:  # It is loaded again once there are rows, and the error is then the right one.
            return
    if len(features) > MAX_COLUMNS:
        raise InputError(
            f"There are {len(features):,} features; the limit is {MAX_COLUMNS:,}.",
            "Keep the columns that matter, or give a --model that names those that it takes.",
        )


def load(source: str | Path, data: Data, options: Options) -> tuple[Any, list[str], Data]:
    """The model, the columns that it takes, and DATA with those columns spelt as the model knows them."""
    terminal.say(f"Loading {source}")
    refusal, fallback = None, None
    # A model that was fitted on `pandas.read_csv` knows the header with its stray spaces.
    for spelt in filter(None, (data, data.with_header_as_written())):
        try:
            model, features = _loaded(source, spelt, options)
        except InputError as error:
            refusal = refusal or error
            continue
        spelt.table.require(features)
        if respelt := _respelt(model, features, spelt, options):
            return model, features, respelt
        fallback = fallback or (model, features, spelt)
    if fallback is None:
        assert refusal is not None
        raise refusal
    return fallback  # The model takes no reading of the rows, and calling it will say why.


def _respelt(model: Any, features: list[str], data: Data, options: Options) -> Data | None:
    text = [column("--text", name, data.frame) for name in options.text or ()]
    categorical = [column("--categorical", name, data.frame) for name in options.categorical or ()]
    known = as_the_model_knows(data.table, features, model, text, categorical)
    return None if known is None else replace(data, table=known[0], codes=known[1])


def _loaded(source: str | Path, data: Data, options: Options) -> tuple[Any, list[str]]:
    others = [name for name in data.frame if name not in data.candidates]
    try:
        loaded = load_model(source, data.frame[data.candidates], trust=options.trust_model)
    except InputError as error:
        data.table.require([str(error.column)])
        if error.column in others:
            raise InputError(
                error.cause, "What --label, --id or --ignore names is not given to the model.", column=error.column
            ) from error
        raise
    model = loaded.model
    if options.classes:
        classes = [_class(typed, data) for typed in options.classes]
        model = replace(model if isinstance(model, Model) else Model(model), classes=classes)
    return model, loaded.features or data.candidates


def _class(typed: str, data: Data) -> Hashable:
    try:
        return find_label(typed, data.labels)
    except InputError:  # The data may lack a class, or spell them all otherwise.
        return int(typed) if typed.isdecimal() else typed
