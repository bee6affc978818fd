"""The names by which some callers still know `unanswered`."""

from elsewise.explaining import unanswered as _module
from elsewise.methods.problem import Problem
from elsewise.presentation.unanswered import ZERO_PREDICTION, model_fails

__all__ = ["ZERO_PREDICTION", "model_failures", "ruled_out", "unanswered"]
ruled_out, unanswered = _module.ruled_out, _module.why_unanswered


def model_failures(problem: Problem) -> dict[int, str]:
    return {row: model_fails(why) for row, why in _module.model_failures(problem).items()}
