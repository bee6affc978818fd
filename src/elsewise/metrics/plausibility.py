"""How like a crowd each point is. Against real rows this is plausibility; against the model's samples, faithfulness."""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.metrics.audit import Audit, DoesNotApply
from elsewise.metrics.cloud import Cloud
from elsewise.metrics.cohort import Cohort
from elsewise.metrics.crowd import OUTLIER_ROWS, Crowd

DIFFUSION_NEIGHBOURS = 10
_EMBEDDED_ROWS = 10_000


def implausibility(cohort: Cohort) -> Array:
    return mean_distance(cohort, cohort.peers, cohort.own)


def diffusion_plausibility(cohort: Cohort) -> Array:
    return diffusion_gap(cohort, cohort.peers, cohort.own)


def lof(cohort: Cohort, gower: bool = False) -> Array:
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


def diffusion_gap(cohort: Cohort, crowd: Crowd, own: Array) -> Array:
    """The distance to the crowd's nearest rows along the data, plus that straight through space.

    The Nyström extension puts any point on the data, so the first alone cannot see a point leave it. In both, a
    typical pair of rows is 1 apart.
    """
    audit, geometry = cohort.audit, cohort.audit.problem.reference.geometry
    if geometry.diffusion_map is None:
        raise DoesNotApply("The diffusion map is made of numeric features, and the data has none.")

    def embedded() -> Cloud:
        coordinates = geometry.embed(crowd.codes[:_EMBEDDED_ROWS])
        return Cloud(coordinates, np.zeros(coordinates.shape[1], bool))

    along = crowd.fitted("diffusion", embedded).mean_distance(geometry.embed(cohort.codes), own, DIFFUSION_NEIGHBOURS)
    gap = crowd.cloud(2).mean_distance(crowd.space.standard(cohort.codes), own, DIFFUSION_NEIGHBOURS)
    return along + gap / _typical_gap(audit)


def _typical_gap(audit: Audit) -> float:
    """The median distance between two rows of the data."""
    reference, space = audit.problem.reference, audit.space

    def measure() -> float:
        points = space.standard(reference.sample(200))
        gaps = Cloud(points, space.categorical).nearest(points, len(points) - 1, np.arange(len(points)))[0]
        return float(np.median(gaps)) or 1.0

    return reference.fitted(("typical gap", space.key), measure)
