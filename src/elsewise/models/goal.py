"""A target, worked out for each row, and how near the model's outputs come to it."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from pandas.api.types import is_list_like

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, listing
from elsewise.core.targets import Change, Probability, Range, Target, named_classes, with_classes
from elsewise.models.predictor import NO_LABEL, OTHER_LABEL, Predictor

AS_CLASSIFIER = (
    'If the numbers are the probabilities of the second of two classes, pass ew.Model(model, output="proba", '
    'classes=[first, second]). For its log odds write output="logits", and for labels output="label".'
)
_SINGLE_MARGIN, _NOISES = 2e-5, 16  # a margin is at least so wide, and so many times the rounding error
POLICY_MARGIN = 1e-9  # a policy that is passed only in the last bits of one of its models scores less
FAILED_MISS = 1e12  # of a candidate that the model cannot score: finite, and worse than any other


class Predictions(NamedTuple):
    """One entry per candidate."""

    value: Array  # what is reported: the target's probability, or the prediction
    score: Array  # rises towards the target and is 0 at its edge: log odds, or standard deviations of the prediction
    miss: Array  # how far from the target, on the score's scale; 0 inside it
    valid: Array


@dataclass(frozen=True)
class OutputProfile:
    """What the model was seen to do on the data."""

    floor: float = 1e-20  # stands in for a probability of 0, so that it has a logarithm
    spread: float = 1.0  # of a regressor's predictions
    decides_apart: bool = False  # its `predict` does not always pick the likeliest class
    threshold: float = 0.0  # the score of the second of two classes at which `predict` turns
    noise: float = 0.0  # how far rounding moves a score; 0 for trees, and for a model in double precision


@dataclass(frozen=True)
class Goal:
    """Each array has one entry per row. A class goal uses `wanted`; a regression uses `low` and `high`."""

    predictor: Predictor
    profile: OutputProfile
    target: Target
    wanted: Array  # (rows, classes): true for each class that will do
    low: Array
    high: Array
    toward: Array  # 1 if the value must rise, -1 if it must fall
    before: Array
    decision: Array  # the position of each row's class now; 0 for a regression
    met: Array
    failed: Array  # the model cannot score the row

    @classmethod
    def of(
        cls, target: Target, predictor: Predictor, profile: OutputProfile, outputs: Array, decisions: Array
    ) -> "Goal":
        """The goal of rows for which the model gives `outputs` and `decisions`."""
        check_target(target, predictor)
        target, count = spelt_target(target, predictor), len(outputs)
        wanted, low, high = np.zeros(outputs.shape, bool), np.full(count, -np.inf), np.full(count, np.inf)
        if isinstance(target, Range | Change):
            wanted[:] = True
            base, unit = (outputs[:, 0], np.abs(outputs[:, 0])) if isinstance(target, Change) else (0.0, 1.0)
            for bounds, bound in ((low, target.low), (high, target.high)):
                bounds[:] = bounds if bound is None or np.isinf(bound) else base + bound * unit
        elif target is None:
            wanted[np.arange(count), 1 - np.maximum(decisions, 0)] = True
        else:
            wanted[:, [predictor.class_position(label) for label in named_classes(target)]] = True
        toward = np.where(outputs[:, 0] > high, -1.0, 1.0)
        failed, decision = np.isnan(outputs[:, 0]) | (decisions == NO_LABEL), np.maximum(decisions, OTHER_LABEL)
        goal = cls(predictor, profile, target, wanted, low, high, toward, toward, decision, failed, failed)
        now = goal.predictions(np.arange(count), outputs, decisions)
        goal = replace(goal, before=now.value)
        return replace(goal, met=now.valid & ~goal.undefined)

    @property
    def threshold(self) -> Array:
        """For each row, how far a tuned `predict` moves the edge of its class."""
        return np.where(self.wanted[:, -1], self.profile.threshold, -self.profile.threshold)

    @property
    def margin(self) -> float:
        """How far inside the target, on the score's scale, the model's rounding can no longer change its verdict."""
        if self.predictor.is_policy:
            return POLICY_MARGIN
        if not self.profile.noise:
            return 0.0
        # The output itself is rounded too, which counts for more near a probability of 1.
        at_least = self.target.at_least if isinstance(self.target, Probability) else 0.5
        spacing = self.predictor.precision / (1 - at_least) if at_least < 1 else 0.0
        return max(_SINGLE_MARGIN, _NOISES * self.profile.noise, 2 * spacing)

    def firm(self, owner: Array, predictions: Predictions) -> Array:
        """Which candidates meet the target by the margin, at both of its ends, and so in any batch."""
        if not (margin := self.margin) or getattr(self.target, "at_least", None) == 1:  # nothing lies beyond certainty
            return predictions.valid
        value, depth = predictions.value, np.abs(predictions.score)
        if self.predictor.is_regressor:
            depth = np.minimum(value - self.low[owner], self.high[owner] - value) / self.profile.spread
        return np.asarray(predictions.valid & (depth > margin))

    @property
    def by_decision(self) -> bool:
        """Whether the model's own `predict` has the last word."""
        return not isinstance(self.target, Probability | Range | Change)

    @property
    def undefined(self) -> Array:
        """Rows for which a relative change means nothing."""
        return (self.before == 0) & isinstance(self.target, Change)

    def classes(self, row: int) -> list[Hashable]:
        """The labels that will do for one row."""
        return [self.predictor.classes[position] for position in np.flatnonzero(self.wanted[row])]

    def take(self, rows: Array | slice) -> "Goal":
        names = ("wanted", "low", "high", "toward", "before", "decision", "met", "failed")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def under(self, other: "Goal") -> "Goal":
        """This goal under another model, whose own goal for the same rows and target is `other`.

        The wanted class stays the same. A `Change` is relative to that model's own prediction for the row. The model
        is always asked for its own decision, since nothing verifies that later.
        """
        other = replace(other, profile=replace(other.profile, decides_apart=True))
        if other.predictor.is_regressor:
            return other
        wanted = np.zeros(other.wanted.shape, bool)
        wanted[:, [other.predictor.class_position(label) for label in self.predictor.classes]] = self.wanted
        return replace(other, wanted=wanted)

    def predictions(self, owner: Array, outputs: Array, decisions: Array | None = None) -> Predictions:
        """Exact if `decisions` are given, or if the model picks its likeliest class."""
        value, score, miss, valid = self._predictions(owner, outputs, decisions)
        if np.count_nonzero(failed := np.isnan(score)):
            score, miss = np.where(failed, -FAILED_MISS, score), np.where(failed, FAILED_MISS, miss)
            valid = valid & ~failed
        return Predictions(value, score, miss, valid)

    def _predictions(self, owner: Array, outputs: Array, decisions: Array | None) -> Predictions:
        if self.predictor.is_regressor:
            value = outputs[:, 0]
            above_low, below_high = value - self.low[owner], self.high[owner] - value
            inside = np.minimum(above_low, below_high)
            score = np.where(self.toward[owner] > 0, above_low, below_high) / self.profile.spread
            return Predictions(value, score, np.maximum(-inside, 0) / self.profile.spread, inside >= 0)
        wanted = self.wanted.take(owner, axis=0)
        value, best, rival = _standing(wanted, outputs)
        if isinstance(self.target, Probability):
            score = self._log_odds(value, 1 - value) - self._log_odds(self.target.at_least, 1 - self.target.at_least)
            return Predictions(value, score, np.maximum(-score, 0), value >= self.target.at_least)
        if self.predictor.output == "label":
            score = 2 * value - 1
        else:
            score = self._log_odds(best, rival) if self.predictor.gives_probabilities else best - rival
        value = score if self.predictor.output == "score" else value
        score = score - self.threshold[owner] if self.profile.threshold else score
        decided = self.predictor.likeliest(outputs) if decisions is None else decisions
        return Predictions(value, score, np.maximum(-score, 0), wanted[np.arange(len(owner)), decided] & (decided >= 0))

    def _log_odds(self, chance: Array | float, against: Array | float) -> Array:
        return np.log(np.maximum(chance, self.profile.floor) / np.maximum(against, self.profile.floor))


def safety_margin(goal: Goal) -> float:
    """How far a search keeps from the edge, so that a model's last bits do not steer it."""
    return max(goal.margin, 2e-5 if goal.predictor.single_precision else 1e-8)


def _standing(wanted: Array, outputs: Array) -> tuple[Array, Array, Array]:
    """The wanted classes' outputs together, the greatest of them, and the greatest of the others."""
    if outputs.shape[1] == 2:  # the usual case, and several times as fast
        wants_second, first, second = wanted[:, 1], outputs[:, 0], outputs[:, 1]
        own = np.where(wants_second, second, first)
        return own, own, np.where(wants_second, first, second)
    best, rival = (np.where(part, outputs, -np.inf).max(axis=1) for part in (wanted, ~wanted))
    # The probabilities of a one-against-all model can add up to more than 1.
    return np.clip(np.where(wanted, outputs, 0).sum(axis=1), None, np.maximum(best, 1)), best, rival


def spelt_target(target: Target, predictor: Predictor) -> Target:
    """The target with any collection of classes as a list of the model's own labels, in the model's order."""
    if predictor.is_policy:
        return True
    labels: Any = target.label if isinstance(target, Probability) else target
    if not is_list_like(labels) or predictor.find_class(labels) is not None:
        return target
    positions = sorted({predictor.class_position(label) for label in labels})
    if not positions or len(positions) == len(predictor.classes) > 1:
        raise InputError(
            "The target lists every class, so every row meets it." if positions else "The target lists no class.",
            f"List some of {listing(predictor.classes)}.",
        )
    return with_classes(target, [predictor.classes[position] for position in positions])


def check_target(target: Target, predictor: Predictor) -> None:
    if predictor.is_policy and target is not None and predictor.find_class(target) != 1:
        raise InputError(f"A policy's target is True, not {target!r}.", "Leave it out: each part has its own.")
    wants_number = isinstance(target, Range | Change)
    if predictor.is_regressor and not wants_number:
        raise InputError(
            "The model gives one number per row, which is read as a regression: give ew.Range(low, high) or "
            "ew.Change(low, high) as the target.",
            AS_CLASSIFIER,
        )
    if wants_number and not predictor.is_regressor:
        raise InputError(
            f"{type(target).__name__} is a target for a regression, and the model is a classifier.",
            f"Give one of its classes ({listing(predictor.classes)}), or ew.Probability(label, at_least=...)."
            + (' If it predicts amounts, pass ew.Model(model, output="value").' if predictor.output == "label" else ""),
        )
    if target is None and len(predictor.classes) != 2:
        raise InputError(f"Name the target: one of the model's classes, {listing(predictor.classes)}.")
    if isinstance(target, Probability) and not predictor.gives_probabilities:
        raise InputError("The model gives no probabilities.", "Give a label as the target, or calibrate the model.")
