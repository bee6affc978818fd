"""Samples of the model's own idea of a target: its energy, the region that is sampled, and two samplers.

400 chains start uniformly within 3 standard deviations of the mean and within the data's range, and take 500 steps. The
200 that end lowest are kept, except any that the model cannot score.

The energy is minus the target's logit or score, where a single logit f counts as (-f/2, f/2). With probabilities alone
it is minus the target's log-probability, centred over the classes. For labels or a regression it is flat where the
target is met and high elsewhere, and only chains that meet the target are kept.

Langevin dynamics has the rate of 2 and the noise of 0.01 that ECCCo uses. If the chains do not settle, the rate is
divided by 10, up to three times.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from elsewise.core.arrays import Array
from elsewise.evaluation.metrics.inputs import FeatureSpace
from elsewise.methods.reference import Reference
from elsewise.models.adapters.torch import TorchCall, evaluating
from elsewise.models.goal import Goal
from elsewise.models.scorer import ModelScorer

FAILED_ENERGY = 1e300  # of a point that the model cannot score; finite, so that two of them can be compared
_OUTSIDE_ENERGY = 20.0  # the energy outside the target, per standard deviation for a regression
_WORDING = {
    "logits": "minus the target's logit",
    "score": "minus the target's decision score",
    "proba": "minus the target's log-probability, centred over the classes, since the model shows no logits",
    "label": "flat where the model gives the target's label, and a wall elsewhere",
    "value": "flat where the prediction is in the range, and rising with the distance from it",
}
REACH = 3.0  # standard deviations from the mean
_STRIDES = np.array([0.1, 0.3, 1.0, 3.0])  # in standard deviations


@dataclass(frozen=True)
class Energy:
    """`goal` is that of one row."""

    reference: Reference
    goal: Goal

    @property
    def wording(self) -> str:
        return _WORDING[self.goal.predictor.output]

    @property
    def is_flat(self) -> bool:
        """Whether it only tells inside the target, where it is 0, from outside."""
        return self.goal.predictor.output in ("label", "value")

    @property
    def has_gradient(self) -> bool:
        return isinstance(self.goal.predictor.call, TorchCall) and not self.is_flat

    def __call__(self, codes: Array) -> Array:
        predictor = self.goal.predictor
        # Logits are asked for as scores, since a softmax would lose their common level.
        asked = replace(predictor, output="score") if predictor.output == "logits" else predictor
        raw = ModelScorer(asked, self.reference.schema).outputs(codes)
        if predictor.output == "proba":
            raw = np.log(np.maximum(raw, self.reference.profile.floor))
            raw -= raw.mean(axis=1, keepdims=True)
        if self.is_flat:
            energies = _OUTSIDE_ENERGY * self.goal.predictions(np.zeros(len(codes), np.intp), raw).miss
        else:
            energies = -logsumexp(raw[:, self.goal.wanted[0]], axis=1)
        return np.where(np.isnan(raw[:, 0]), FAILED_ENERGY, energies)

    def gradient(self, codes: Array) -> Array | None:
        """By code, for a torch module on numbers; None if the module cuts its gradient off."""
        import torch

        predictor = self.goal.predictor
        assert isinstance(predictor.call, TorchCall)
        with evaluating(predictor.model), torch.enable_grad():
            inputs = predictor.call.placed(torch.from_numpy(codes)).requires_grad_()
            try:
                raw = predictor.model(inputs).reshape(len(codes), -1)
                if raw.shape[1] == 1:
                    raw = torch.hstack([1 - raw, raw] if predictor.output == "proba" else [-raw / 2, raw / 2])
                if predictor.output == "proba":
                    raw = raw.clamp(min=self.reference.profile.floor).log()
                    raw = raw - raw.mean(dim=1, keepdim=True)
                energies = -raw[:, np.flatnonzero(self.goal.wanted[0]).tolist()].logsumexp(dim=1)
                (slope,) = torch.autograd.grad(energies.sum(), inputs)
            except RuntimeError:
                return None
        return np.nan_to_num(slope.cpu().numpy().astype(float))


class SamplingRegion:
    """A point has a coordinate per feature. A number's is its z-score, kept within the data's range, where the model
    is sure to be defined. A category's is rounded down to pick one of the levels that the data uses.
    """

    def __init__(self, reference: Reference, space: FeatureSpace) -> None:
        self.schema = schema = reference.schema
        constraints, data = space.constraints, reference.codes[reference.shuffled]
        self.unordered, self._template = space.categorical, data[0]
        features = np.flatnonzero(space.measured)
        self.numbers = numbers = constraints.lead[features[~self.unordered]]
        self._levels = []
        for axis, levels in zip(np.flatnonzero(self.unordered), space.standard(data).T[self.unordered], strict=True):
            columns = np.flatnonzero(constraints.feature == features[axis])
            self._levels.append((axis, columns, data[np.unique(levels, return_index=True)[1]][:, columns]))
        # Half a unit more for whole numbers, so that rounding gives the ends their fair share.
        margin = np.array([0.499 * column.whole for column in schema.columns])
        self.low, self.high = np.zeros((2, len(features)))
        self.low[~self.unordered] = np.maximum(schema.standardise(schema.low - margin)[numbers], -REACH)
        self.high[~self.unordered] = np.minimum(schema.standardise(schema.high + margin)[numbers], REACH)
        self.high[self.unordered] = [len(choices) for _, _, choices in self._levels]

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return rng.uniform(self.low, self.high, (count, len(self.low)))

    def unrounded(self, points: Array) -> Array:
        """Dates and IDs are those of one real row."""
        schema, codes = self.schema, np.tile(self._template, (len(points), 1))
        codes[:, self.numbers] = points[:, ~self.unordered] * schema.scale[self.numbers] + schema.mean[self.numbers]
        for axis, columns, choices in self._levels:
            codes[:, columns] = choices[np.minimum(points[:, axis].astype(np.intp), len(choices) - 1)]
        return codes

    def codes(self, points: Array) -> Array:
        return self.schema.representable(self.unrounded(points))


def langevin(
    gradient: Callable[[Array], Array],
    start: Array,
    low: Array,
    high: Array,
    rng: np.random.Generator,
    *,
    steps: int,
    rate: float,
    noise: float,
) -> Array:
    """SGLD: u ← u − (rate/2)·∇E(u) + noise·N(0, I), clipped to the box.

    With noise² = rate, both small, it samples exp(−E). Less noise gathers the chains where the energy is least.
    """
    points = start
    for _ in range(steps):
        points = np.clip(points - rate / 2 * gradient(points) + noise * rng.standard_normal(points.shape), low, high)
    return points


def metropolis(
    energy: Callable[[Array], Array],
    start: Array,
    low: Array,
    high: Array,
    rng: np.random.Generator,
    *,
    steps: int,
    unordered: Array,
) -> Array:
    """Samples exp(−E) with one call of `energy` a step. Coordinates that are `unordered` are drawn afresh, not nudged.

    Proposals vary in stride and in how many coordinates they move, so that no tuning is needed. All are symmetric.
    """
    points, current = start, energy(start)
    chains, size = start.shape
    width = np.where(high > low, high - low, 1.0)
    for _ in range(steps):
        moved = rng.random(start.shape) < rng.choice([0.0, 0.1, 0.3], (chains, 1))
        moved[np.arange(chains), rng.integers(size, size=chains)] = True
        nudged = points + rng.choice(_STRIDES, (chains, 1)) * rng.standard_normal(start.shape)
        reflected = high - np.abs((nudged - low) % (2 * width) - width)
        drawn = np.where(unordered, rng.uniform(low, high, start.shape), reflected)
        proposal = np.where(moved & (high > low), drawn, points)
        proposed = energy(proposal)
        accepted = rng.exponential(size=chains) >= proposed - current
        points, current = np.where(accepted[:, None], proposal, points), np.where(accepted, proposed, current)
    return points
