"""What one call of the explainer spends on the model, and the time that it has left."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np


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
