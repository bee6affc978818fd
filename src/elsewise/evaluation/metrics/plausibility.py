"""How near each point is to a reference set: plausibility for real rows, faithfulness for the model's samples."""

from collections.abc import Callable

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.core.memo import once
from elsewise.data.geometry import Geometry
from elsewise.data.neighbours.mixed import MixedKDTree
from elsewise.evaluation.metrics.inputs import DoesNotApply, MetricInputs
from elsewise.evaluation.metrics.reference_set import OUTLIER_ROWS, ReferenceSet, TargetGroup
from elsewise.methods.likely import densities
from elsewise.methods.reference import Reference

DIFFUSION_NEIGHBOURS = 10
_EMBEDDED_ROWS = 10_000


def implausibility(group: TargetGroup) -> Array:
    return mean_distance(group, group.real_rows, group.own)


@once
def _known_coordinates(reference: Reference, width: int) -> Array:
    return np.full((len(reference.codes), width), np.nan)


def diffusion_plausibility(group: TargetGroup) -> Array:
    reference, geometry = group.inputs.problem.reference, diffusion_geometry(group)

    def coordinates() -> Array:
        # Kept by row of the data, because the ranges of a Change overlap.
        known = _known_coordinates(reference, geometry.embed(reference.codes[:0]).shape[1])
        rows = group.members[:_EMBEDDED_ROWS]
        new = rows[np.isnan(known[rows, 0])]
        known[new] = geometry.embed(reference.codes[new])
        return known[rows]

    return diffusion_gap(group, group.real_rows, group.own, coordinates)


def lof(group: TargetGroup, gower: bool = False) -> Array:
    group.require_real_rows(group.inputs.settings.lof_neighbors + 1, "the local outlier factor")
    inputs, real_rows = group.inputs, group.real_rows
    factor = real_rows.outlier_factor(inputs.settings.lof_neighbors, gower)
    if len(real_rows.codes) > OUTLIER_ROWS:
        inputs.notes["lof"] = f"Fitted on a random {OUTLIER_ROWS:,} of the rows that meet the target."
    if factor.neighbours < inputs.settings.lof_neighbors:
        inputs.notes["lof"] = "Few distinct rows meet the target, so all of them are each other's neighbours."
    points = inputs.space.by_range(group.codes) if gower else inputs.space.standard(group.codes)
    scores = factor.score(points, np.where(group.own < 0, -1, real_rows.distinct[1][group.own]))
    if inputs.settings.lof_scaling == "minmax":
        least, spread = factor.own_scores.min(), np.ptp(factor.own_scores)
        return np.clip((scores - least) / max(spread, 1e-9), 0, 1)
    return 1 / scores if inputs.settings.lof_scaling == "reciprocal" else scores


def likelihood(group: TargetGroup) -> Array:
    try:
        [(_, density)] = densities(group.inputs.problem.reference, group.goal)
    except InputError as error:
        raise DoesNotApply(error.cause) from None
    answers, real = np.split(group.codes, [len(group.lines)])
    return density.quantile(np.vstack([density.parts(answers), density.unseen_parts(real)]))


def mean_distance(group: TargetGroup, reference_set: ReferenceSet, own: Array) -> Array:
    settings = group.inputs.settings
    return reference_set.index(settings.norm).mean_distance(
        reference_set.space.standard(group.codes), own, settings.nearest
    )


def diffusion_geometry(group: TargetGroup) -> Geometry:
    if not group.inputs.problem.schema.numeric.any():
        raise DoesNotApply("The diffusion map is made of numeric features, and the data has none.")
    return group.inputs.problem.reference.geometry


def diffusion_gap(
    group: TargetGroup, reference_set: ReferenceSet, own: Array, coordinates: Callable[[], Array]
) -> Array:
    """The distance to the set's nearest rows along the data, plus that straight through space.

    The Nyström extension puts any point on the data, so the first alone cannot see a point leave it. In both, a
    typical pair of rows is 1 apart.
    """
    points = diffusion_geometry(group).embed(group.codes)
    embedded = reference_set.fitted(diffusion_gap, lambda: MixedKDTree(coordinates(), np.zeros(points.shape[1], bool)))
    along = embedded.mean_distance(points, own, DIFFUSION_NEIGHBOURS)
    gap = reference_set.index(2).mean_distance(reference_set.space.standard(group.codes), own, DIFFUSION_NEIGHBOURS)
    return along + gap / _typical_gap(group.inputs)


def _typical_gap(inputs: MetricInputs) -> float:
    """The median distance between two rows of the data."""
    reference, space = inputs.problem.reference, inputs.space

    def measure() -> float:
        points = space.standard(reference.sample(200))
        gaps = MixedKDTree(points, space.categorical).nearest(points, len(points) - 1, np.arange(len(points)))[0]
        return float(np.median(gaps)) or 1.0

    return reference.fitted((_typical_gap, space.key), measure)
