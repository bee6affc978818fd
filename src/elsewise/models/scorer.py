"""The one way to ask a model about codes: through its compiled copy, or by calling the model itself."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np

from elsewise.core.arrays import CELLS_AT_ONCE, Array, blocks
from elsewise.core.errors import InputError, ModelError
from elsewise.data.frames import Table
from elsewise.data.schema import Schema
from elsewise.models.budget import EvaluationBudget
from elsewise.models.calls import NO_ANSWER, no_answer
from elsewise.models.compiled import CompiledModel
from elsewise.models.failures import passing_rows
from elsewise.models.goal import Goal, Predictions, safety_margin
from elsewise.models.predictor import NO_LABEL, Predictor

_ROWS_PER_CALL = 65_536
_PADDING = 64
_TRIES = 3  # before a model counts as out of order, since a remote one may fail now and then
_SMALL_CALL = 256  # candidates; to look up more would take longer than the call that it might save
_MOST_CELLS = 250_000  # that are remembered
_DIGITS = 9  # a model's last bits vary with the batch, and must not steer a search

Call = Callable[[Table], Array]  # gives a matrix, in which a row that the model cannot score is NaN


class Scorer(ABC):
    """It holds scratch space, so one thread may use it at a time.

    Where `owner` is given, candidate i changes the row at `owner[i]` among those that the scorer was made for.
    """

    @abstractmethod
    def outputs(self, codes: Array, owner: Array | None = None) -> Array:
        """Probabilities, scores or predictions, as (candidates, classes) or (candidates, 1); NaN for a failure."""

    @abstractmethod
    def decisions(self, codes: Array, outputs: Array) -> Array:
        """The position of the model's own decision for codes whose `outputs` are known; 0 for a regressor."""

    def ask(self, codes: Array, owner: Array | None = None) -> tuple[Array, Array]:
        """The outputs and the decisions, for every candidate that can be scored at all."""
        outputs = self.outputs(codes, owner)
        return outputs, self.decisions(codes, outputs)

    def assess(self, goal: Goal, owner: Array, codes: Array) -> Predictions:
        """For a search: a candidate that meets the goal only in its last bits is not valid."""
        outputs = self.outputs(codes, owner)
        decisions = self.decisions(codes, outputs) if self._must_decide(goal) else None
        value, score, miss, _ = predictions = goal.predictions(owner, outputs, decisions)
        # A tree's vote can sit exactly on the edge, and does so in every batch.
        clear = (score == 0) | (np.abs(score) > safety_margin(goal))
        return Predictions(value, score.round(_DIGITS), miss.round(_DIGITS), goal.firm(owner, predictions) & clear)

    def _must_decide(self, goal: Goal) -> bool:
        return True


def scorer_for(
    predictor: Predictor, copy: CompiledModel | None, rows: Array, schema: Schema, budget: EvaluationBudget
) -> Scorer:
    """A scorer for changes to `rows`, on the copy if one is given."""
    return ModelScorer(predictor, schema, budget, remembers=True) if copy is None else CopyScorer(copy, rows, budget)


class CopyScorer(Scorer):
    """Scores candidates by how they differ from their rows. Nothing is counted, since the model is not called."""

    def __init__(self, copy: CompiledModel, rows: Array, budget: EvaluationBudget) -> None:
        self._copy, self._around, self._budget = copy, copy.around(rows), budget

    def outputs(self, codes: Array, owner: Array | None = None) -> Array:
        self._budget.check_time()
        return self._copy.outputs(codes) if owner is None else self._around.outputs(owner, codes)

    def decisions(self, codes: Array, outputs: Array) -> Array:
        return self._copy.decisions(outputs)


class ModelScorer(Scorer):
    """Calls the user's model, counts the cost in `budget`, and sets aside the candidates on which the model fails.

    It raises if the model fails on everything. Outside `ask`, candidates that resemble those on which the model raised
    may be given up untried, to bound the cost. If it `remembers`, it repeats no small call: polishing, coherence and
    verification ask about many of the same variations of an answer, and a small call costs as much as a large one.
    """

    def __init__(
        self,
        predictor: Predictor,
        schema: Schema | None = None,
        budget: EvaluationBudget | None = None,
        *,
        remembers: bool = False,
    ) -> None:
        self.predictor, self.schema, self.budget = predictor, schema or predictor.schema, budget or EvaluationBudget()
        self._known: dict[bytes, Array] | None = {} if remembers else None

    def outputs(self, codes: Array, owner: Array | None = None, *, exact: bool = False) -> Array:
        ask = partial(self._ask, self.predictor.outputs, max(len(self.predictor.classes), 1), codes, exact)
        if self._known is None or not 0 < len(codes) <= _SMALL_CALL:
            return ask()
        keys = [line.tobytes() for line in codes]
        if all(key in self._known for key in keys):
            return np.array([self._known[key] for key in keys])
        outputs = ask()
        if len(self._known) * codes.shape[1] < _MOST_CELLS and not np.isnan(outputs).any():
            self._known.update(zip(keys, outputs.copy(), strict=True))
        return outputs

    def decisions(self, codes: Array, outputs: Array, *, exact: bool = False) -> Array:
        decisions = self.predictor.likeliest(outputs)
        if self.predictor.own_decision is not None:
            scored = ~np.isnan(outputs[:, 0])
            own = self._ask(partial(_decided, self.predictor), 1, codes[scored], exact)[:, 0]
            decisions[scored] = np.where(np.isnan(own), NO_LABEL, own)
        return decisions

    def ask(self, codes: Array, owner: Array | None = None, *, exact: bool = True) -> tuple[Array, Array]:
        outputs = self.outputs(codes, exact=exact)
        return outputs, self.decisions(codes, outputs, exact=exact)

    def _must_decide(self, goal: Goal) -> bool:
        """It costs a second call, so only where the model's `predict` was seen to depart from its outputs."""
        return goal.by_decision and goal.profile.decides_apart

    def _ask(self, call: Call, width: int, codes: Array, exact: bool) -> Array:
        answers = np.full((len(codes), width), np.nan)
        size = max(min(CELLS_AT_ONCE // codes.shape[1], _ROWS_PER_CALL) // _PADDING, 1) * _PADDING
        for block in blocks(len(codes), min(size, self.predictor.call_size.most)):
            try:
                answers[block] = self._call(call, codes[block])
            except InputError:
                self._salvage(call, codes[block], answers[block], exact)
        if failures := int(np.isnan(answers[:, 0]).sum()):
            self.budget.failures += failures
            self.budget.failure = self.budget.failure or NO_ANSWER
        return answers

    def _call(self, call: Call, codes: Array) -> Array:
        """One call, which raises unless the model scores at least one of the rows."""
        self.budget.check_time()
        count = len(codes)
        if self.predictor.single_precision and count + -count % _PADDING <= self.predictor.call_size.most:
            # Matrix kernels treat a ragged last tile differently, which shows in single precision.
            codes = np.vstack([codes, np.repeat(codes[:1], -count % _PADDING, axis=0)])
        table = _narrowest(self.schema, self.predictor.schema, codes).decode(codes)
        start = time.perf_counter()
        try:
            answer = call(table)[:count]
        finally:
            self.budget.seconds += time.perf_counter() - start
            self.budget.calls += 1
            self.budget.evaluations += len(codes)
        if np.isnan(answer[:, 0]).all():
            raise no_answer(table)
        return answer

    def _salvage(self, call: Call, codes: Array, answers: Array, exact: bool) -> None:
        """Fills in `answers` for those rows of a failed call that the model can score."""

        def attempt(group: Array) -> bool:
            try:
                answers[group] = self._call(call, codes[group])
            except InputError as error:
                self.budget.failure = self.budget.failure or (_without_values(error) if len(group) == 1 else "")
                return False
            return True

        check_model = partial(self._check_model, call)
        check_model()
        passing_rows(attempt, codes, self.predictor.scored, exact=exact, check_model=check_model)

    def _check_model(self, call: Call) -> None:
        for _ in range(_TRIES):
            try:
                self._call(call, self.predictor.scored)
                return
            except InputError as error:
                last = error
        raise ModelError(f"{last.cause} It now fails even on rows of the data that it scored before.") from last


def _without_values(error: InputError) -> str:
    """An exception's message may quote the row, which warnings and a server's replies must not."""
    if error.cause == NO_ANSWER:
        return NO_ANSWER
    return f"The model raised {type(error.__cause__ or error).__name__}."


def _decided(predictor: Predictor, rows: Table) -> Array:
    decisions = predictor.decide(rows)
    return np.where(decisions == NO_LABEL, np.nan, decisions)[:, None]


def _narrowest(schema: Schema, own: Schema, codes: Array) -> Schema:
    """The data's `own` schema if it can hold `codes`.

    One row's blank or unseen level changes its column's dtype in `schema`, for which a model may refuse every row.
    """
    if schema is own:
        return own
    widened = [column is not known for column, known in zip(schema.columns, own.columns, strict=True)]
    limits = [np.inf if known.kind == "number" else len(known.levels) for known in own.columns]
    held = (codes < limits) & (own.representable(codes) == codes)
    return own if held[:, widened].all() else schema
