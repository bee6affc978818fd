"""Calls the model on codes, counting the cost, watching the clock, and setting aside what the model fails on."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from elsewise.core.arrays import CELLS_AT_ONCE, Array, blocks
from elsewise.core.errors import InputError, ModelError
from elsewise.data.frames import Table
from elsewise.data.schema import Schema
from elsewise.models.calls import NO_ANSWER, no_answer
from elsewise.models.failures import passing_rows
from elsewise.models.predictor import NO_LABEL, Predictor

_ROWS_PER_CALL = 65_536
_PADDING = 64
_TRIES = 3  # before a model counts as out of order, since a remote one may fail now and then
_SMALL_CALL = 256  # candidates; to look up more would take longer than the call that it might save
_MOST_CELLS = 250_000

Call = Callable[[Table], Array]  # gives a matrix, in which a row that the model cannot score is NaN


class TimeUp(Exception):
    """The call's time limit has passed."""


@dataclass
class EvaluationBudget:
    deadline: float = np.inf  # by `time.time`, which other processes share
    calls: int = 0
    evaluations: int = 0
    seconds: float = 0.0
    failures: int = 0  # rows that the model could not score
    failure: str = ""  # what it did on the first of them, without any row's values

    def check_time(self) -> None:
        if time.time() > self.deadline:
            raise TimeUp

    @contextmanager
    def without_deadline(self) -> Iterator[None]:
        deadline, self.deadline = self.deadline, np.inf
        try:
            yield
        finally:
            self.deadline = deadline

    def add(self, other: "EvaluationBudget") -> None:
        self.calls += other.calls
        self.evaluations += other.evaluations
        self.seconds += other.seconds
        self.failures += other.failures
        self.failure = self.failure or other.failure

    def outputs(self, predictor: Predictor, schema: Schema, codes: Array, *, exact: bool = False) -> Array:
        """As `Predictor.outputs`, with a NaN row wherever the model fails. It raises if the model fails on everything.

        Unless `exact`, rows that resemble those on which the model raised may be given up untried, to bound the cost.
        """
        return self._ask(predictor.outputs, max(len(predictor.classes), 1), predictor, schema, codes, exact)

    def decisions(
        self, predictor: Predictor, schema: Schema, codes: Array, outputs: Array, *, exact: bool = False
    ) -> Array:
        """The position of the model's own decision for codes whose `outputs` are known; 0 for a regressor."""
        decisions = predictor.likeliest(outputs)
        if predictor.own_decision is not None:
            scored = ~np.isnan(outputs[:, 0])
            own = self._ask(partial(_decided, predictor), 1, predictor, schema, codes[scored], exact)[:, 0]
            decisions[scored] = np.where(np.isnan(own), NO_LABEL, own)
        return decisions

    def _ask(self, call: Call, width: int, predictor: Predictor, schema: Schema, codes: Array, exact: bool) -> Array:
        answers = np.full((len(codes), width), np.nan)
        size = max(min(CELLS_AT_ONCE // codes.shape[1], _ROWS_PER_CALL) // _PADDING, 1) * _PADDING
        for block in blocks(len(codes), min(size, predictor.call_size.most)):
            try:
                answers[block] = self._call(call, predictor, schema, codes[block])
            except InputError:
                self._salvage(call, predictor, schema, codes[block], answers[block], exact)
        if failures := int(np.isnan(answers[:, 0]).sum()):
            self.failures += failures
            self.failure = self.failure or NO_ANSWER
        return answers

    def _call(self, call: Call, predictor: Predictor, schema: Schema, codes: Array) -> Array:
        """One call, which raises unless the model scores at least one of the rows."""
        self.check_time()
        count = len(codes)
        if predictor.single_precision and count + -count % _PADDING <= predictor.call_size.most:
            # Matrix kernels treat a ragged last tile differently, which shows in single precision.
            codes = np.vstack([codes, np.repeat(codes[:1], -count % _PADDING, axis=0)])
        table = _narrowest(schema, predictor.schema, codes).decode(codes)
        start = time.perf_counter()
        try:
            answer = call(table)[:count]
        finally:
            self.seconds += time.perf_counter() - start
            self.calls += 1
            self.evaluations += len(codes)
        if np.isnan(answer[:, 0]).all():
            raise no_answer(table)
        return answer

    def _salvage(
        self, call: Call, predictor: Predictor, schema: Schema, codes: Array, answers: Array, exact: bool
    ) -> None:
        """Fills in `answers` for those rows of a failed call that the model can score."""

        def attempt(group: Array) -> bool:
            try:
                answers[group] = self._call(call, predictor, schema, codes[group])
            except InputError as error:
                self.failure = self.failure or (_without_values(error) if len(group) == 1 else "")
                return False
            return True

        check_model = partial(self._check_model, call, predictor)
        check_model()
        passing_rows(attempt, codes, predictor.scored, exact=exact, check_model=check_model)

    def _check_model(self, call: Call, predictor: Predictor) -> None:
        for _ in range(_TRIES):
            try:
                self._call(call, predictor, predictor.schema, predictor.scored)
                return
            except InputError as error:
                last = error
        raise ModelError(f"{last.cause} It now fails even on rows of the data that it scored before.") from last


class OutputMemo:
    """Remembers what the model said of a few candidates, since a small call costs nearly as much as a large one.

    Polishing, coherence and `needed` ask about many of the same variations of an answer.
    """

    def __init__(self) -> None:
        self._known: dict[bytes, Array] = {}

    def outputs(self, codes: Array, ask: Callable[[Array], Array]) -> Array:
        """`ask(codes)`, without the call if every candidate has been scored before."""
        if not 0 < len(codes) <= _SMALL_CALL:
            return ask(codes)
        keys = [line.tobytes() for line in codes]
        if all(key in self._known for key in keys):
            return np.array([self._known[key] for key in keys])
        outputs = ask(codes)
        if len(self._known) * codes.shape[1] < _MOST_CELLS and not np.isnan(outputs).any():
            self._known.update(zip(keys, outputs.copy(), strict=True))
        return outputs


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
