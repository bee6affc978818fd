"""How like a crowd each point is. Against real rows this is plausibility; against the model's samples, faithfulness."""

from collections.abc import Callable

import numpy as np

from elsewise.core.arrays import Array
from elsewise.manifold.geometry import Geometry
from elsewise.metrics.audit import Audit, DoesNotApply
from elsewise.metrics.cloud import Cloud
from elsewise.metrics.cohort import Cohort
from elsewise.metrics.crowd import OUTLIER_ROWS, Crowd

DIFFUSION_NEIGHBOURS = 10
_EMBEDDED_ROWS = 10_000


def implausibility(cohort: Cohort) -> Array:
    return mean_distance(cohort, cohort.peers, cohort.own)


def diffusion_plausibility(cohort: Cohort) -> Array:
    reference, geometry = cohort.audit.problem.reference, diffusion_geometry(cohort)

    def coordinates() -> Array:
        # Kept by row of the data, because the ranges of a Change overlap.
        width = geometry.embed(reference.codes[:0]).shape[1]
        known = reference.fitted("diffusion coordinates", lambda: np.full((len(reference.codes), width), np.nan))
        rows = cohort.members[:_EMBEDDED_ROWS]
        new = rows[np.isnan(known[rows, 0])]
        known[new] = geometry.embed(reference.codes[new])
        return known[rows]

    return diffusion_gap(cohort, cohort.peers, cohort.own, coordinates)


def lof(cohort: Cohort, gower: bool = False) -> Array:
    cohort.require_peers(cohort.audit.settings.lof_neighbors + 1, "the local outlier factor")
    audit, peers = cohort.audit, cohort.peers
    factor = peers.outlier_factor(audit.settings.lof_neighbors, gower)
    if len(peers.codes) > OUTLIER_ROWS:
        audit.notes["lof"] = f"Fitted on a random {OUTLIER_ROWS:,} of the rows that meet the target."
    if factor.neighbours < audit.settings.lof_neighbors:
        audit.notes["lof"] = "Few distinct rows meet the target, so all of them are each other's neighbours."
    points = audit.space.by_range(cohort.codes) if gower else audit.space.standard(cohort.codes)
    scores = factor.score(points, np.where(cohort.own < 0, -1, peers.distinct[1][cohort.own]))
    if audit.settings.lof_scaling == "minmax":
        least, spread = factor.own_scores.min(), np.ptp(factor.own_scores)
        return np.clip((scores - least) / max(spread, 1e-9), 0, 1)
    return 1 / scores if audit.settings.lof_scaling == "reciprocal" else scores


def mean_distance(cohort: Cohort, crowd: Crowd, own: Array) -> Array:
    settings = cohort.audit.settings
    return crowd.cloud(settings.norm).mean_distance(crowd.space.standard(cohort.codes), own, settings.nearest)


def diffusion_geometry(cohort: Cohort) -> Geometry:
    if not cohort.audit.problem.schema.numeric.any():
        raise DoesNotApply("The diffusion map is made of numeric features, and the data has none.")
    return cohort.audit.problem.reference.geometry


def diffusion_gap(cohort: Cohort, crowd: Crowd, own: Array, coordinates: Callable[[], Array]) -> Array:
    """The distance to the crowd's nearest rows along the data, plus that straight through space.

    The Nyström extension puts any point on the data, so the first alone cannot see a point leave it. In both, a
    typical pair of rows is 1 apart.
    """
    points = diffusion_geometry(cohort).embed(cohort.codes)
    embedded = crowd.fitted("diffusion", lambda: Cloud(coordinates(), np.zeros(points.shape[1], bool)))
    along = embedded.mean_distance(points, own, DIFFUSION_NEIGHBOURS)
    gap = crowd.cloud(2).mean_distance(crowd.space.standard(cohort.codes), own, DIFFUSION_NEIGHBOURS)
    return along + gap / _typical_gap(cohort.audit)


def _typical_gap(audit: Audit) -> float:
    """The median distance between two rows of the data."""
    reference, space = audit.problem.reference, audit.space

    def measure() -> float:
        points = space.standard(reference.sample(200))
        gaps = Cloud(points, space.categorical).nearest(points, len(points) - 1, np.arange(len(points)))[0]
        return float(np.median(gaps)) or 1.0

    return reference.fitted(("typical gap", space.key), measure)
