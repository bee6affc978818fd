"""What every command starts from: the data, the model, the target and the constraints, checked against each other."""

import sys
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from warnings import simplefilter, warn

import numpy as np
import pandas as pd

from elsewise.cli import display, loading, settings, training
from elsewise.cli.constraints import read_constraints
from elsewise.cli.inputs import Data, column, read_data, read_rows
from elsewise.cli.names import find_label
from elsewise.cli.options import Options
from elsewise.cli.policy import read_policy, trains
from elsewise.cli.spelling import with_categories
from elsewise.cli.tables.reading import Table
from elsewise.cli.targets import among_classes, stated_target
from elsewise.constraints.assumptions import AssumedLimitsWarning
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.spec import Constraints
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, ModelError, listing
from elsewise.core.targets import Change, Range, Target
from elsewise.explaining.explainer import Explainer
from elsewise.methods.reference import Reference
from elsewise.presentation.glossary import PREDICTION, Glossary


@dataclass(frozen=True)
class Setup:
    options: Options
    data: Data
    features: list[str]
    table: pd.DataFrame  # the features, as the model takes them
    rows: Table | None  # of --rows
    model: Any
    trained: Any  # the model that was trained just now, if one was
    held_out: dict[str, Any] | None  # its score
    target: Target
    constraints: Constraints
    categorical: list[str]
    labels: Any  # as `Explainer` takes them
    reference: Reference
    graph: settings.Graph | None
    glossary: Glossary | None  # also of the columns that the model does not take

    def explainer(self, method: str | None = None) -> Explainer:
        """With the method of that name, or else the one that the flags choose."""
        options, known = self.options, {*self.features, *self.constraints.one_hot, PREDICTION}
        words = self.glossary and self.glossary._renamed(lambda name: name if name in known else None)
        return Explainer(
            self.model,
            self.table,
            method=settings.method_with_settings(method or settings.method_names(options)[0], options, self.graph),
            n_jobs=options.jobs,
            glossary=words,
            **self.settings,
        )

    @property
    def words(self) -> dict[str, Any]:
        """The whole glossary for the record of a run, since pages also name the --id and --group columns."""
        return {"glossary": self.glossary and self.glossary._as_json()}

    @property
    def search(self) -> dict[str, Any]:
        """The arguments that `Engine.explain` and `Engine.follow_up` share."""
        options = self.options
        limits = {"n": options.n, "time_limit": options.time_limit, "reasons": options.reason_count}
        return limits | {"progress": sys.stderr.isatty()}

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that `Explainer` and `evaluate` share."""
        shared = {name: getattr(self, name) for name in ("constraints", "categorical", "labels")}
        return shared | {"random_state": self.options.seed}


def prepare(options: Options, trained_earlier: Path | None = None, default_target: Target = None) -> Setup:
    """Whatever can be refused without a model is refused before one is trained."""
    policy, is_trained = read_policy(options), trains(options) and trained_earlier is None
    target = stated_target(options) if policy is None else policy.own and policy.models[policy.own].target
    if target is None and policy is None:
        target = default_target
    if options.model == "":
        raise InputError("--model is empty.", "Give a file, or leave the flag out to train a model.")
    if options.classes and options.model is None:
        raise InputError("--class names the classes of a model that you bring.", "Add --model, or leave it out.")
    if options.label is None and (policy is None or is_trained):
        raise InputError("--label is missing.", "Name the column of DATA that holds the outcome.")
    settings.method_names(options)
    data = read_data(options, partial(loading.check_width, options))
    regression = isinstance(target, Range | Change)
    own, held_out, features, in_policy = None, None, list[str](), list[str]()
    if source := options.model or trained_earlier:
        own, features, data = loading.load(source, data, options)
    if policy is not None:
        policy, in_policy, data = policy.loaded(data, options)
    data = replace(data, table=replace(data.table, written={}))  # as large as the file, and of no further use
    constraints, named = read_constraints(options, data.frame)
    categorical = [column("--categorical", name, data.frame) for name in options.categorical or ()]
    # Codes such as 007 stay categories, even if the model takes them as numbers.
    categorical += [name for name in data.codes if name not in named]
    if is_trained:
        data.table.require(data.candidates)
        to_learn = training.classes_to_learn(data, regression, policy is not None)
        if policy is None:
            among_classes(target, to_learn)
        else:
            policy.check_own(to_learn)
        features = training.learnable(data, {*named, *categorical, *in_policy})
    elif policy is not None:
        features = [name for name in data.candidates if name in {*features, *in_policy}]
    graph = settings.read_graph(options, features)
    constraints = _on_features(constraints, named, data, features)
    categorical = [name for name in dict.fromkeys(categorical) if name in features]
    display.show_columns(data, features, _held_fixed(constraints, features), categorical)
    rows = read_rows(data, features, options)
    glossary = settings.read_glossary(
        options, data, [*constraints.one_hot, *(rows.frame if rows else ())], regression and not policy
    )
    # With a stand-in, the limits on the data and any fault in the constraints show before the training.
    refer, table = partial(Reference, constraints=constraints, categorical=categorical), data.frame[features]
    simplefilter("ignore", AssumedLimitsWarning)
    reference = refer(_no_model, table)
    display.show_assumed(CompiledConstraints(constraints, reference.schema, reference.codes).assumed)
    if is_trained:
        own, held_out = training.train(data, features, categorical, regression, options.seed)

    def attached(stand_in: Reference) -> tuple[Any, Reference]:
        model = own if policy is None else policy.policy(own, stand_in)
        return model, stand_in.with_model(model)

    try:
        model, reference = attached(reference)
    except ModelError as refusal:
        table = with_categories(table, categorical)
        try:
            model, reference = attached(refer(_no_model, table))
        except ModelError:
            raise ModelError(refusal.cause, _codes_hint(data, features) + refusal.cure, column=refusal.column) from None
    if policy is None:
        reference = reference.for_target(target)
        target, labels = _spelt_as_the_model_does(target, data, reference.predictor.classes)
    else:
        target, labels = True, None
        if data.label is not None and (part := policy.own or next(iter(policy.models), None)):
            labelled, wanted = model.parts[part]
            classes = reference.with_model(labelled).for_target(wanted).predictor.classes
            spelt = _spelt_as_the_model_does(wanted, data, classes)[1]
            labels = None if spelt is None else {part: spelt}
    return Setup(
        options=options,
        data=data,
        features=features,
        table=table,
        rows=rows,
        model=model,
        trained=own if is_trained else None,
        held_out=held_out,
        target=target,
        constraints=constraints,
        categorical=categorical,
        labels=labels,
        reference=reference,
        graph=graph,
        glossary=glossary,
    )


def _spelt_as_the_model_does(
    target: Target, data: Data, classes: Sequence[Hashable]
) -> tuple[Target, pd.Series | None]:
    """The target and the true outcomes."""
    labels = _labels(data, classes)
    hint = " To name the model's classes, give --class once for each, in order." if labels is None and classes else ""
    target = among_classes(target, classes, hint)
    if labels is None:
        warn(
            f"The label {data.label!r} holds {listing(data.labels.unique(), 4) or 'nothing'}, and the model gives "
            f"{listing(classes) or 'numbers'}, so its predictions stand in for the true outcomes.{hint}",
            stacklevel=1,
        )
    return target, labels


def _held_fixed(constraints: Constraints, features: list[str]) -> list[Hashable]:
    listed = [part for name in constraints.mutable or features for part in constraints.one_hot.get(name, [name])]
    free = {*listed, *constraints.derived, *constraints._timed()}
    return [*constraints.immutable, *(name for name in features if name not in free)]


def _codes_hint(data: Data, features: list[str]) -> str:
    if all(read.kind in ("text", "number") for read in data.table.columns if read.name in features):
        return ""
    return "If it was fitted on codes or on true and false as text, name those columns with --text. "


def _no_model(rows: pd.DataFrame) -> Array:
    return np.zeros(len(rows))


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
