"""What every command starts from: the data, the model, the target and the constraints, checked against each other."""

import sys
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from warnings import warn

import numpy as np
import pandas as pd

from elsewise.cli import display, terminal, training
from elsewise.cli.constraints import read_constraints
from elsewise.cli.inputs import Data, column, read_data, read_rows
from elsewise.cli.options import Options
from elsewise.cli.targets import among_classes, stated_target
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.spec import Constraints
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, ModelError, listing
from elsewise.core.targets import Change, Range, Target
from elsewise.explaining.explainer import Explainer
from elsewise.io.models.loading import load_model
from elsewise.io.names import find_label
from elsewise.models.model import Model
from elsewise.reference import Reference
from elsewise.result import Result


@dataclass(frozen=True)
class Job:
    options: Options
    data: Data
    features: list[str]
    table: pd.DataFrame  # the features, as the model takes them
    rows: pd.DataFrame | None
    model: Any
    held_out: dict[str, Any] | None  # the score of a model that was trained just now
    target: Target
    constraints: Constraints
    categorical: list[str]
    labels: pd.Series | None
    reference: Reference

    def explainer(self, method: str) -> Explainer:
        return Explainer(self.model, self.table, method=method, n_jobs=self.options.jobs, **self.settings)

    def explain(self, explainer: Explainer, rows: pd.DataFrame) -> Result:
        options = self.options
        return explainer.explain(
            rows, self.target, n=options.n, time_limit=options.time_limit, progress=sys.stderr.isatty()
        )

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that `Explainer` and `evaluate` share."""
        shared = {name: getattr(self, name) for name in ("constraints", "categorical", "labels")}
        return shared | {"random_state": self.options.seed}


def prepare(options: Options, trained_earlier: Path | None = None) -> Job:
    """Whatever can be refused without a model is refused before one is trained."""
    target = stated_target(options)
    if options.model == "":
        raise InputError("--model is empty.", "Give a file, or leave the flag out to train a model.")
    if options.classes and options.model is None:
        raise InputError("--class names the classes of a model that you bring.", "Add --model, or leave it out.")
    data = read_data(options)
    constraints, named = read_constraints(options, data.frame)
    categorical = [column("--categorical", name, data.frame) for name in options.categorical or ()]
    regression, held_out = isinstance(target, Range | Change), None
    if source := options.model or trained_earlier:
        model, features = _load(source, data, options)
    else:
        among_classes(target, training.classes_to_learn(data, regression))
        features = training.learnable(data, {*named, *categorical})
    constraints = _on_features(constraints, named, data, features)
    categorical = [name for name in categorical if name in features]
    display.show_columns(data, features, constraints.immutable, categorical)
    rows = read_rows(data, features, options)
    # With a stand-in, the limits on the data and any fault in the constraints show before the training.
    refer, table = partial(Reference, constraints=constraints, categorical=categorical), data.frame[features]
    reference = refer(_no_model, table)
    CompiledConstraints(constraints, reference.schema, reference.codes)
    if not source:
        model, held_out = training.train(data, features, categorical, regression, options.seed)
    try:
        reference = reference.with_model(model)
    except ModelError as refusal:
        # LightGBM and XGBoost estimators take text only in the category dtype, which a text file cannot state.
        table = table.astype(
            {name: "category" for name in features if table[name].dtype.kind == "O" or name in categorical}
        )
        try:
            reference = refer(model, table)
        except ModelError:
            raise refusal from None
    classes = reference.predictor.classes
    labels = _labels(data, classes)
    hint = " To name the model's classes, give --class once for each, in order." if labels is None and classes else ""
    target = among_classes(target, classes, hint)
    if labels is None:
        warn(
            f"The label {data.label!r} holds {listing(data.labels.unique(), 4) or 'nothing'}, and the model gives "
            f"{listing(classes) or 'numbers'}, so its predictions stand in for the true outcomes.{hint}",
            stacklevel=1,
        )
    return Job(
        options, data, features, table, rows, model, held_out, target, constraints, categorical, labels, reference
    )


def _no_model(rows: pd.DataFrame) -> Array:
    return np.zeros(len(rows))


def _load(source: str | Path, data: Data, options: Options) -> tuple[Any, list[str]]:
    terminal.say(f"Loading {source}")
    others = [name for name in data.frame if name not in data.candidates]
    try:
        loaded = load_model(source, data.frame[data.candidates], trust=options.trust_model)
    except InputError as error:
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


def _on_features(constraints: Constraints, named: Collection[str], data: Data, features: list[str]) -> Constraints:
    """A column that is no feature never changes anyway. Nor does a date, which is text here, unless it is `named`."""
    if idle := sorted(set(named) - set(features)):
        raise InputError(f"The constraints name {listing(idle)}, which the model does not take.", "Remove that entry.")
    fixed = [*constraints.immutable, *(name for name in data.table.dates if name not in named)]
    taken = {*features, *constraints.one_hot}
    return replace(constraints, immutable=[name for name in dict.fromkeys(fixed) if name in taken])


def _labels(data: Data, classes: Collection[Hashable]) -> pd.Series | None:
    """The true outcomes as the model spells them, unless it has other outcomes than the data."""
    labels = data.labels
    if labels.empty or (not classes and labels.dtype.kind not in "iuf"):
        return None
    if classes:
        try:
            spelt = {label: label if label in classes else find_label(str(label), classes) for label in labels.unique()}
        except InputError:
            return None
        labels = labels.map(spelt)
    return labels.astype(object).reindex(data.frame.index)
