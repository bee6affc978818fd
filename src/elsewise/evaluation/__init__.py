"""Scores any counterfactuals, whoever made them."""

from elsewise.evaluation.entry import evaluate, evaluate_result
from elsewise.evaluation.outcome import Evaluation

__all__ = ["Evaluation", "evaluate", "evaluate_result"]
