"""How like the model's own idea of the target each point is (Altmeyer et al. 2024)."""

from dataclasses import replace

import numpy as np

from elsewise.core.arrays import Array
from elsewise.generative.sampling import langevin, metropolis
from elsewise.metrics.energy import FAILED_ENERGY, Energy
from elsewise.metrics.inputs import DoesNotApply, MetricInputs
from elsewise.metrics.plausibility import diffusion_gap, diffusion_geometry, mean_distance
from elsewise.metrics.reference_set import ReferenceSet
from elsewise.metrics.sampling_region import REACH, SamplingRegion
from elsewise.metrics.target_group import FEWEST_ROWS, TargetGroup

CHAINS, STEPS = 400, 500
_RATES, _NOISE = (2.0, 0.2, 0.02, 0.002), 0.01  # the first rate and the noise are ECCCo's
_SETTLED = 0.1  # standard deviations of drift in one step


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
    key = "samples", goal.wanted.tobytes(), *group.key[1:], space.key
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
