"""How like the model's own idea of the target each point is (Altmeyer et al. 2024)."""

from dataclasses import replace

import numpy as np

from elsewise.core.arrays import Array
from elsewise.evaluation.metrics.inputs import DoesNotApply, MetricInputs
from elsewise.evaluation.metrics.plausibility import diffusion_gap, diffusion_geometry, mean_distance
from elsewise.evaluation.metrics.reference_set import FEWEST_ROWS, ReferenceSet, TargetGroup
from elsewise.evaluation.metrics.sampling import FAILED_ENERGY, REACH, Energy, SamplingRegion, langevin, metropolis
from elsewise.methods.objectives import step_sizes

CHAINS, STEPS = 400, 500
_RATES, _NOISE = (2.0, 0.2, 0.02, 0.002), 0.01  # the first rate and the noise are ECCCo's
_SETTLED = 0.1  # standard deviations of drift in one step
CURVE_PERCENTS = (1, 5, 10, 20, 50)


def unfaithfulness(group: TargetGroup) -> Array:
    return mean_distance(group, samples(group), np.full(len(group.codes), -1))


def diffusion_faithfulness(group: TargetGroup) -> Array:
    geometry = diffusion_geometry(group)
    reference_set = samples(group)
    return diffusion_gap(
        group, reference_set, np.full(len(group.codes), -1), lambda: geometry.embed(reference_set.codes)
    )


def samples(group: TargetGroup, position: int | None = None) -> ReferenceSet:
    """The model's samples of the group's target, or of the class at `position`."""
    group.require_shared_target()
    inputs, reference, space = group.inputs, group.inputs.problem.reference, group.real_rows.space
    goal = group.goal
    if position is not None:
        goal = replace(goal, wanted=np.eye(goal.wanted.shape[1], dtype=bool)[[position]])
    energy = Energy(reference, goal)
    key = _sample, goal.wanted.tobytes(), *group.key[1:], space.key
    reference_set = reference.fitted(key, lambda: _sample(inputs, energy))
    if position is None:
        inputs.notes["sampler"] = reference_set.origin
        inputs.notes["energy"] = (
            f"{energy.wording.capitalize()}; within {REACH:g} standard deviations of the mean and the data's range."
        )
    if len(reference_set.codes) < FEWEST_ROWS:
        raise DoesNotApply(
            f"Only {len(reference_set.codes)} of {CHAINS} chains found a point that the model gives the outcome."
        )
    return reference_set


def _sample(inputs: MetricInputs, energy: Energy) -> ReferenceSet:
    """The half of the chains that end lowest, as in ECCCo."""
    region, rng = SamplingRegion(energy.reference, inputs.space), inputs.rng(3)
    start = region.draw(CHAINS, rng)
    smooth = energy.has_gradient and len(region.numbers) == len(region.schema.columns)
    if smooth and energy.gradient(region.unrounded(start)) is not None:
        points, sampler = _sgld(energy, region, start, rng)
    else:
        points = metropolis(
            lambda u: energy(region.codes(u)),
            start,
            region.low,
            region.high,
            rng,
            steps=STEPS,
            unordered=region.unordered,
        )
        cause = "categories have" if energy.has_gradient and not smooth else "the model shows"
        sampler = f"Metropolis, because {cause} no gradient"
    codes = region.codes(points)
    energies = energy(codes)
    kept = np.sort(np.argsort(energies, kind="stable")[: CHAINS // 2])
    kept = kept[energies[kept] == 0 if energy.is_flat else energies[kept] < FAILED_ENERGY]
    origin = f"{sampler}: {CHAINS} chains of {STEPS} steps, of which the {len(kept)} of least energy are kept."
    return ReferenceSet(codes[kept], inputs.space, origin)


def _sgld(energy: Energy, region: SamplingRegion, start: Array, rng: np.random.Generator) -> tuple[Array, str]:
    """On a steep energy ECCCo's rate throws chains from wall to wall, so it is lowered until they settle."""

    def gradient(points: Array) -> Array:
        by_code = energy.gradient(region.unrounded(points))
        assert by_code is not None
        return (by_code * region.schema.scale)[:, region.numbers]

    for rate in _RATES:
        points = langevin(gradient, start, region.low, region.high, rng, steps=STEPS, rate=rate, noise=_NOISE)
        drift = langevin(gradient, points, region.low, region.high, rng, steps=1, rate=rate, noise=0.0) - points
        if np.median(np.abs(drift).max(axis=1)) < _SETTLED:
            break
    return points, f"SGLD at rate {rate:g} with noise {_NOISE:g}"


def erased(group: TargetGroup, *, keep: bool, curve: bool = False) -> Array:
    """The fall in the target's probability when the changed features, or with `keep` all others, become typical.

    With `curve`, the mean of that over rationales made of only the largest changes.
    """
    inputs, problem = group.inputs, group.inputs.problem
    if not group.goal.predictor.gives_probabilities:
        raise DoesNotApply("It is a fall in the target's probability, and the model gives no probabilities.")
    changed = inputs.changed[group.paired]
    rationales = [changed]
    if curve:
        sizes = step_sizes(problem.constraints, inputs.origin[group.paired], inputs.codes[group.paired])
        place = np.argsort(np.argsort(-sizes, axis=1, kind="stable"), axis=1)
        rationales = [changed & (place < np.ceil(percent * changed.shape[1] / 100)) for percent in CURVE_PERCENTS]
    typical = problem.reference.fitted((_typical_row, inputs.space.key), lambda: _typical_row(inputs))

    def chance(codes: Array) -> Array:
        return inputs.outputs(codes)[:, group.goal.wanted[0]].sum(axis=1)

    removed = [
        ((rationale != keep) & inputs.space.measured)[:, problem.constraints.feature] for rationale in rationales
    ]
    return chance(group.codes) - np.mean([chance(np.where(gone, typical, group.codes)) for gone in removed], axis=0)


def _typical_row(inputs: MetricInputs) -> Array:
    """The mean of each number, as its dtype can hold it, and the commonest level of each category."""
    reference, constraints = inputs.problem.reference, inputs.problem.constraints
    codes = reference.codes[reference.shuffled]
    typical = reference.schema.representable(reference.schema.mean[None])[0]
    features = np.flatnonzero(inputs.space.measured)[inputs.space.categorical]
    for feature, levels in zip(features, inputs.space.standard(codes).T[inputs.space.categorical], strict=True):
        _, first, counts = np.unique(levels, return_index=True, return_counts=True)
        columns = constraints.feature == feature
        typical[columns] = codes[first[counts.argmax()], columns]
    return typical
