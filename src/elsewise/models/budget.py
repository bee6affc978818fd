"""Calls the model on codes, counting the cost and watching the clock."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from elsewise.core.arrays import Array, blocks
from elsewise.core.frames import Table
from elsewise.core.schema import Schema
from elsewise.models.predictor import Predictor

_CELLS_PER_CALL = 2_000_000
_ROWS_PER_CALL = 65_536
_PADDING = 64


class TimeUp(Exception):
    """The call's time limit has passed."""


@dataclass
class EvaluationBudget:
    deadline: float = np.inf  # by `time.time`, which other processes share
    calls: int = 0
    evaluations: int = 0
    seconds: float = 0.0

    def check_time(self) -> None:
        if time.time() > self.deadline:
            raise TimeUp

    def add(self, other: "EvaluationBudget") -> None:
        self.calls += other.calls
        self.evaluations += other.evaluations
        self.seconds += other.seconds

    def outputs(self, predictor: Predictor, schema: Schema, codes: Array) -> Array:
        empty = np.zeros((0, max(len(predictor.classes), 1)))
        return self._ask(predictor.outputs, predictor, schema, codes) if len(codes) else empty

    def decisions(self, predictor: Predictor, schema: Schema, codes: Array, outputs: Array) -> Array:
        """The position of the model's own decision for codes whose `outputs` are known; 0 for a regressor."""
        if predictor.own_decision is None or not len(codes):
            return predictor.likeliest(outputs)
        return self._ask(predictor.decide, predictor, schema, codes)

    def _ask(self, call: Callable[[Table], Array], predictor: Predictor, schema: Schema, codes: Array) -> Array:
        answers = []
        size = max(min(_CELLS_PER_CALL // codes.shape[1], _ROWS_PER_CALL) // _PADDING, 1) * _PADDING
        for block in blocks(len(codes), size):
            self.check_time()
            part = codes[block]
            if predictor.single_precision:
                # Matrix kernels treat a ragged last tile differently, which shows in single precision.
                part = np.vstack([part, np.repeat(part[:1], -len(part) % _PADDING, axis=0)])
            table = schema.decode(part)
            start = time.perf_counter()
            answers.append(call(table)[: block.stop - block.start])
            self.seconds += time.perf_counter() - start
            self.calls += 1
            self.evaluations += len(part)
        return np.concatenate(answers)
