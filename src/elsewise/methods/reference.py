"""The model and the data together, with everything that is fitted once and then reused."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd

from elsewise.constraints.compilation import infer_schema
from elsewise.constraints.laws import Laws, learn_laws
from elsewise.constraints.spec import Constraints
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, ModelError, listing, suggestion
from elsewise.core.memo import Memo, once
from elsewise.core.targets import Change, Range, Target, named_classes
from elsewise.core.text import counted
from elsewise.data.frames import Table
from elsewise.data.geometry import Geometry
from elsewise.data.schema import Schema
from elsewise.models.budget import EvaluationBudget
from elsewise.models.calls import blank_hint, no_answer
from elsewise.models.compiled import CompiledModel, NotCompiled, check_every_leaf, compile_model
from elsewise.models.goal import AS_CLASSIFIER, Goal, OutputProfile
from elsewise.models.model import Model
from elsewise.models.policy import Policy, policy_predictor
from elsewise.models.predictor import NO_LABEL, Predictor
from elsewise.models.profiling import observe, whole_columns
from elsewise.models.recognition import recognise
from elsewise.models.scorer import ModelScorer

_PROBE_ROWS = 256  # on which a model is recognised
_OBSERVED_ROWS = 2_000  # from which its scale is learnt
_MIXED_ROWS = 1_000
_MOST_ROWS, _MOST_CELLS = 50_000, 5_000_000  # of the data, looked at during set-up
_LONGEST_FAILURE = 200  # characters of a model's own message in a reason


class Reference(Memo):
    """`codes` holds the data's rows. `shuffled` lists those that the model takes, in a fixed random order."""

    predictor: Predictor

    def __init__(
        self,
        model: Any,
        data: Table,
        *,
        constraints: Constraints,
        categorical: Iterable[Hashable] | None = None,
        labels: Any = None,
        random_state: int | None = 0,
        n_jobs: int = 1,
    ) -> None:
        self.seed, self.n_jobs = checked_seed(random_state), n_jobs
        named = (
            [] if categorical is None else [categorical] if isinstance(categorical, str | int) else list(categorical)
        )
        self.categorical, self._constraints = named, constraints
        self.schema, self.codes = infer_schema(data, constraints, named)
        self._attach(model)
        self.labelled_parts: dict[str, Reference] = {}  # of a policy
        if self.predictor.is_policy and labels is not None:
            self.labelled_parts, labels = self._with_labels_of_parts(labels), None
        outcomes = set() if labels is None else _numbers_among(labels)
        if self.predictor.could_be_regressor and len(outcomes) > 2:
            self._attach(replace(self.stated, output="value"))
        elif outcomes == {0, 1} and (output := self.predictor.output_as_classifier):
            self._attach(replace(self.stated, output=output))
            self.predictor = replace(self.predictor, could_be_regressor=True)
        self._labels = None if labels is None else self._read_labels(labels)

    def with_model(self, model: Any) -> "Reference":
        """The same data under another model, with no labels."""
        other = copy(self)
        other._attach(model)
        other._labels, other.labelled_parts = None, {}
        vars(other).pop("labels", None)
        return other

    def for_target(self, target: Target) -> "Reference":
        """Itself, unless the target shows that the guess of what the model's one number means was wrong."""
        output: Any = self.predictor.output_as_classifier
        if isinstance(target, Range | Change):
            output = "value" if self.predictor.could_be_regressor else None
        elif target is None or (output == "proba" and (self.has_labels or not _is_binary(target))):
            output = None
        return self if output is None else self._read_as(output)

    @once
    def _read_as(self, output: Any) -> "Reference":
        other = self.with_model(replace(self.stated, output=output))
        if self._labels is not None:
            positions = {label: position for position, label in enumerate(other.predictor.classes)}
            other._labels = pd.Series(self._labels).map(positions).to_numpy(float) if positions else self._labels
        return other

    def _attach(self, model: Any) -> None:
        vars(self).pop("_fitted", None)
        self.stated = model if isinstance(model, Model) else Model(model)
        self.shuffled = np.random.default_rng(0).permutation(len(self.codes))
        self.predictor = self.recognise(model)
        self._set_aside_blanks()
        budget = EvaluationBudget()
        self.profile = self.observe(self.predictor, budget)
        self.seconds_per_evaluation = budget.seconds / budget.evaluations
        if budget.failures:
            self._set_aside_failures()

    def observe(self, predictor: Predictor, budget: EvaluationBudget | None = None) -> OutputProfile:
        """What a model does on the data."""
        seen = self.sample(_OBSERVED_ROWS)
        outputs, decisions = ModelScorer(predictor, self.schema, budget).ask(seen, exact=False)
        if predictor.is_policy:  # each of its models has been observed
            return OutputProfile()
        scored = ~np.isnan(outputs[:, 0])
        return observe(predictor, self.schema, seen[scored], outputs[scored], decisions[scored])

    def _set_aside_blanks(self) -> None:
        """Leaves out the data's incomplete rows if the model cannot take them."""
        blank = np.isnan(self.codes)
        complete: Array = ~np.any(blank, axis=1)
        if complete.all() or not complete.any():
            return
        one_for_each_column = self.codes[np.unique(blank.argmax(axis=0)[blank.any(axis=0)])]
        if np.isnan(self.scorer().outputs(one_for_each_column)).any():
            self.shuffled = self.shuffled[complete[self.shuffled]]

    def _set_aside_failures(self) -> None:
        budget = EvaluationBudget()
        outputs, decisions = self.scorer(budget=budget).ask(self.codes[self.shuffled], exact=False)
        failed = np.isnan(outputs[:, 0]) | (decisions == NO_LABEL)
        if failed.all():
            raise ModelError(budget.failure, "It must answer for the rows of the data.")
        if failed.any():
            self.shuffled = self.shuffled[~failed]
            rows = counted(int(failed.sum()), "row")
            warnings.warn(f"Set aside {rows} of the data that the model cannot score. {budget.failure}", stacklevel=5)

    def sample(self, count: int) -> Array:
        """The codes of up to `count` rows, at random but always the same."""
        return self.codes[self.shuffled[:count]]

    def probes(self) -> Array:
        """Rows of the data, then mixtures of them, which are always the same.

        Two models may agree on every row that they were fitted on, and a rule may hold for every real row.
        """
        rows, rng = self.sample(_OBSERVED_ROWS), np.random.default_rng(0)
        shape = _MIXED_ROWS, rows.shape[1]
        start, end = (np.take_along_axis(rows, rng.integers(len(rows), size=shape), axis=0) for _ in range(2))
        between = start + rng.random(shape) * (end - start)
        between = np.where(whole_columns(rows), np.rint(between), between)
        # Every other mixture keeps to the values that the data has, since the model may take no others.
        blended = self.schema.numeric & ~np.isnan(between) & (np.arange(_MIXED_ROWS) % 2 == 0)[:, None]
        return np.vstack([rows, self.schema.representable(np.where(blended, between, start))])

    def recognise(self, model: Any, *, check: bool = True) -> Predictor:
        """How to call a model that takes this data. With `check`, one that could verify no answer is refused."""
        stated = model if isinstance(model, Model) else Model(model)
        if isinstance(stated.model, Policy):
            sample = self.sample(_OBSERVED_ROWS)
            predictor = policy_predictor(stated.model, self._constraints, self.schema, sample, self._goal_of_part)
            return replace(predictor, compile=stated.compile)
        blank = np.isnan(self.codes)[self.shuffled]
        rows = np.union1d(np.arange(min(_PROBE_ROWS, len(blank))), blank.argmax(axis=0))
        predictor = recognise(model, self.schema, self.codes[self.shuffled[rows]], check=check)
        if predictor.output == "label" and len(rows) < len(blank):
            # Its classes are known only from its answers, and one may be rare.
            return recognise(model, self.schema, self.sample(self.affordable_rows), check=check)
        return predictor

    def _goal_of_part(self, model: Any, target: Target) -> Goal:
        part = self.with_model(model).for_target(target)
        return part.goal(target, part.sample(1))

    def _with_labels_of_parts(self, labels: Any) -> dict[str, "Reference"]:
        """Labels that name no part are those of the policy's first model."""
        models = {name: part for name, part in self.predictor.model.parts.items() if not isinstance(part, str)}
        found = {}
        for name, own in (labels if isinstance(labels, Mapping) else dict.fromkeys(list(models)[:1], labels)).items():
            if name not in models:
                raise InputError(f"`labels` names {name!r}, which is no model of the policy.", suggestion(name, models))
            found[name] = part = self.with_model(models[name][0]).for_target(models[name][1])
            part._labels = part._read_labels(own)
        return found

    def scorer(self, schema: Schema | None = None, budget: EvaluationBudget | None = None) -> ModelScorer:
        """The user's own model, for codes in `schema`, which is the data's by default."""
        return ModelScorer(self.predictor, schema or self.schema, budget)

    def failure(self, row: Array, schema: Schema | None = None) -> str:
        """Why the model cannot score a row, given as codes, in a sentence or two."""
        table = (schema or self.schema).decode(row.reshape(1, -1))
        try:
            self.predictor.outputs(table), self.predictor.decide(table)
        except InputError as error:
            first_line = shorten(error.cause.partition("\n")[0], _LONGEST_FAILURE, placeholder="…")
            return f"{first_line} {blank_hint(table)}".strip()
        return f"{no_answer(table).cause} {blank_hint(table)}".strip()

    def goal(
        self, target: Target, rows: Array, schema: Schema | None = None, budget: EvaluationBudget | None = None
    ) -> Goal:
        return Goal.of(target, self.predictor, self.profile, *self.scorer(schema, budget).ask(rows))

    @cached_property
    def geometry(self) -> Geometry:
        return Geometry(self.schema, self.sample(self.affordable_rows))

    @cached_property
    def laws(self) -> Laws:
        return learn_laws(self.schema, self.codes)

    @property
    def compiled(self) -> CompiledModel | None:
        """The model's compiled copy, if it has one."""
        return self._compilation()[0]

    @property
    def compiled_note(self) -> str:
        """Why the model has no compiled copy; empty if it has one."""
        return self._compilation()[1]

    @property
    @once
    def proof_note(self) -> str:
        """Why no proof may rest on the compiled copy; empty if one may. The first call checks every leaf."""
        if (copy := self.compiled) is None:
            return self.compiled_note
        return check_every_leaf(copy, self.predictor, self.schema, self.sample(_OBSERVED_ROWS))

    @once
    def _compilation(self) -> tuple[CompiledModel | None, str]:
        try:
            return compile_model(self.predictor, self.schema, self.sample(self.affordable_rows)), ""
        except NotCompiled as refusal:
            return None, str(refusal)

    @property
    def affordable_rows(self) -> int:
        return max(min(_MOST_ROWS, _MOST_CELLS // self.codes.shape[1]), _OBSERVED_ROWS)

    @property
    def has_labels(self) -> bool:
        return self._labels is not None

    @cached_property
    def labels(self) -> Array:
        """For each row of `codes`, the position of its class or its true number; NaN where unknown.

        Without the user's labels they are the model's predictions.
        """
        if self._labels is not None:
            return self._labels
        labels = np.full(len(self.codes), np.nan)
        outputs, decisions = self.scorer().ask(self.codes[self.shuffled])
        labels[self.shuffled] = (
            outputs[:, 0] if self.predictor.is_regressor else np.where(decisions < 0, np.nan, decisions)
        )
        return labels

    def _read_labels(self, labels: Any) -> Array:
        given = np.asarray(labels, dtype=object)
        if given.shape not in ((len(self.codes),), (len(self.codes), 1)):
            raise InputError(
                f"`labels` has shape {given.shape}, and the data has {len(self.codes):,} rows.", "Give one per row."
            )
        values = pd.Series(given.ravel(), dtype=object)
        if self.predictor.is_regressor:
            read, cure = (
                pd.to_numeric(values, errors="coerce"),
                f"The model is a regression: give numbers. {AS_CLASSIFIER}",
            )
        else:
            read = values.map({label: self.predictor.find_class(label) for label in values.dropna().unique()}.get)
            cure = f"Spell them as the model does: {listing(self.predictor.classes)}."
        if (unread := read.isna() & values.notna()).any():
            raise InputError(f"`labels` holds {listing(values[unread].unique(), 3)}.", cure)
        return read.to_numpy(float, na_value=np.nan)


def _numbers_among(labels: Any) -> set[float]:
    """The distinct outcomes, if they are numbers or booleans."""
    values = pd.Series(np.asarray(labels, dtype=object).ravel()).dropna().infer_objects()
    return set(values.unique().astype(float).tolist()) if values.dtype.kind in "biuf" else set()


def _is_binary(target: Target) -> bool:
    """Whether the target names only the classes 0 and 1, perhaps as they were typed."""
    return all(str(label).lower() in ("0", "1", "0.0", "1.0", "false", "true") for label in named_classes(target))


def checked_seed(random_state: int | None) -> int:
    """None draws a seed, so that even then the run can be repeated from its record."""
    if random_state is None:
        return int(np.random.default_rng().integers(2**32))
    if not isinstance(random_state, Integral) or not 0 <= random_state < 2**63:
        raise InputError(f"`random_state` must be a whole number, 0 or more, not {random_state!r}.")
    return int(random_state)
