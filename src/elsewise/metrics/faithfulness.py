"""How like the model's own idea of the target each point is (Altmeyer et al. 2024)."""

from dataclasses import replace

import numpy as np

from elsewise.core.arrays import Array
from elsewise.generative.sampling import langevin, metropolis
from elsewise.metrics.audit import Audit, DoesNotApply
from elsewise.metrics.box import REACH, Box
from elsewise.metrics.cohort import FEWEST_ROWS, Cohort
from elsewise.metrics.crowd import Crowd
from elsewise.metrics.energy import Energy
from elsewise.metrics.plausibility import diffusion_gap, diffusion_geometry, mean_distance

CHAINS, STEPS = 400, 500
_RATES, _NOISE = (2.0, 0.2, 0.02, 0.002), 0.01  # the first rate and the noise are ECCCo's
_SETTLED = 0.1  # standard deviations of drift in one step


def unfaithfulness(cohort: Cohort) -> Array:
    return mean_distance(cohort, samples(cohort), np.full(len(cohort.codes), -1))


def diffusion_faithfulness(cohort: Cohort) -> Array:
    geometry = diffusion_geometry(cohort)
    crowd = samples(cohort)
    return diffusion_gap(cohort, crowd, np.full(len(cohort.codes), -1), lambda: geometry.embed(crowd.codes))


def samples(cohort: Cohort, position: int | None = None) -> Crowd:
    """The model's samples of the cohort's target, or of the class at `position`."""
    cohort.require_shared_target()
    audit, reference, space = cohort.audit, cohort.audit.problem.reference, cohort.peers.space
    goal = cohort.goal if position is None else replace(cohort.goal, position=np.array([position]))
    energy = Energy(reference, goal)
    key = "samples", int(goal.position[0]), *cohort.key[1:], space.key
    crowd = reference.fitted(key, lambda: _sample(audit, energy))
    if position is None:
        audit.notes["sampler"] = crowd.origin
        audit.notes["energy"] = (
            f"{energy.wording.capitalize()}; within {REACH:g} standard deviations of the mean and the data's range."
        )
    if len(crowd.codes) < FEWEST_ROWS:
        raise DoesNotApply(
            f"Only {len(crowd.codes)} of {CHAINS} chains found a point that the model gives the outcome."
        )
    return crowd


def _sample(audit: Audit, energy: Energy) -> Crowd:
    """The half of the chains that end lowest, as in ECCCo."""
    box, rng = Box(energy.reference, audit.space), audit.rng(3)
    start = box.draw(CHAINS, rng)
    smooth = energy.has_gradient and len(box.numbers) == len(box.schema.columns)
    if smooth and energy.gradient(box.unrounded(start)) is not None:
        points, sampler = _sgld(energy, box, start, rng)
    else:
        points = metropolis(
            lambda u: energy(box.codes(u)), start, box.low, box.high, rng, steps=STEPS, unordered=box.unordered
        )
        cause = "categories have" if energy.has_gradient and not smooth else "the model shows"
        sampler = f"Metropolis, because {cause} no gradient"
    codes = box.codes(points)
    energies = energy(codes)
    kept = np.sort(np.argsort(energies, kind="stable")[: CHAINS // 2])
    kept = kept[energies[kept] == 0] if energy.is_flat else kept
    origin = f"{sampler}: {CHAINS} chains of {STEPS} steps, of which the {len(kept)} of least energy are kept."
    return Crowd(codes[kept], audit.space, origin)


def _sgld(energy: Energy, box: Box, start: Array, rng: np.random.Generator) -> tuple[Array, str]:
    """On a steep energy ECCCo's rate throws chains from wall to wall, so it is lowered until they settle."""

    def gradient(points: Array) -> Array:
        by_code = energy.gradient(box.unrounded(points))
        assert by_code is not None
        return (by_code * box.schema.scale)[:, box.numbers]

    for rate in _RATES:
        points = langevin(gradient, start, box.low, box.high, rng, steps=STEPS, rate=rate, noise=_NOISE)
        drift = langevin(gradient, points, box.low, box.high, rng, steps=1, rate=rate, noise=0.0) - points
        if np.median(np.abs(drift).max(axis=1)) < _SETTLED:
            break
    return points, f"SGLD at rate {rate:g} with noise {_NOISE:g}"
