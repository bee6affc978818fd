"""Refits: models trained again by the same recipe, which stand for the model that will decide in future."""

from elsewise.refits.fitting import METRIC_REFITS, Refit, check_refit, fit_refits, is_cheap
from elsewise.refits.scoring import RefitGoals

__all__ = ["METRIC_REFITS", "Refit", "RefitGoals", "check_refit", "fit_refits", "is_cheap"]
