"""IM1 and IM2 (Van Looveren and Klaise 2021): how well autoencoders of each class reconstruct a point."""

from collections.abc import Callable, Hashable

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.text import counted
from elsewise.generative.reconstruction import Autoencoder
from elsewise.manifold.onehot import OneHotSpace
from elsewise.metrics.audit import DoesNotApply
from elsewise.metrics.cohort import FEWEST_ROWS, Cohort, class_members
from elsewise.metrics.faithfulness import samples

Reconstruct = Callable[[Array], Array]
_EPSILON = 1e-7
_BOTTLENECK = 6
_TRAINING_ROWS = 10_000
_MOST_AXES = 2_000


def error_ratio(points: Array, target: Reconstruct, source: Reconstruct) -> Array:
    """IM1."""
    return _squared(points - target(points)) / (_squared(points - source(points)) + _EPSILON)


def disagreement(points: Array, target: Reconstruct, everything: Reconstruct) -> Array:
    """IM2."""
    return _squared(target(points) - everything(points)) / (np.abs(points).sum(axis=1) + _EPSILON)


def im1(cohort: Cohort) -> Array:
    reference = cohort.audit.problem.reference

    def source(position: int) -> Reconstruct:
        if reference.predictor.is_regressor:
            known = reference.shuffled[~np.isnan(reference.labels[reference.shuffled])]
            return _trained(cohort, ("missing", cohort.key), reference.codes[known[~np.isin(known, cohort.members)]])
        if position == cohort.goal.position[0]:
            return _of_peers(cohort)
        return _trained(cohort, ("class", position), reference.codes[class_members(cohort.audit, position)])

    return _by_source(cohort, _of_peers(cohort), source)


def im2(cohort: Cohort) -> Array:
    reference, target = cohort.audit.problem.reference, _of_peers(cohort)
    seen = reference.shuffled[~np.isin(reference.shuffled, cohort.members[: cohort.held_out])]
    everything = _trained(cohort, ("all", cohort.key), reference.codes[seen])
    return disagreement(_space(cohort).encode(cohort.codes), target, everything)


def im1_faithfulness(cohort: Cohort) -> Array:
    if cohort.goal.predictor.is_regressor:
        raise DoesNotApply("It sets the model's samples of two classes against each other, and a regression has none.")
    _space(cohort)  # refuses before anything is sampled

    def source(position: int) -> Reconstruct:
        return _trained(cohort, ("samples", position), samples(cohort, position).codes)

    return _by_source(cohort, _trained(cohort, ("samples", cohort.key[0]), samples(cohort).codes), source)


def _by_source(cohort: Cohort, target: Reconstruct, source: Callable[[int], Reconstruct]) -> Array:
    """IM1 of each line, against the class that the model gives its row."""
    points, audit = _space(cohort).encode(cohort.codes), cohort.audit
    decision, scores = audit.problem.goal.decision[audit.owner[cohort.like]], np.zeros(len(points))
    if (decision < 0).any():
        raise DoesNotApply("The model gives a row a label that is not among its classes.")
    for position in np.unique(decision):
        scores[decision == position] = error_ratio(points[decision == position], target, source(int(position)))
    return scores


def _of_peers(cohort: Cohort) -> Reconstruct:
    cohort.require_shared_target()
    cohort.require_peers(FEWEST_ROWS, "an autoencoder")
    return _trained(cohort, ("peers", cohort.key), cohort.peers.codes[cohort.held_out :], fewest=1)


def _trained(cohort: Cohort, key: Hashable, codes: Array, fewest: int = FEWEST_ROWS) -> Autoencoder:
    audit, space = cohort.audit, _space(cohort)
    if len(codes) < fewest:
        raise DoesNotApply(
            f"The data has {counted(len(codes), 'row')} of the outcome being left, and an autoencoder needs {fewest}."
        )
    bottleneck = min(_BOTTLENECK, len(audit.space.categorical) - 1)
    return audit.problem.reference.fitted(
        ("autoencoder", key, audit.space.key),
        lambda: Autoencoder(space.encode(codes[:_TRAINING_ROWS]), bottleneck, audit.rng(4)),
    )


def _space(cohort: Cohort) -> OneHotSpace:
    schema = cohort.audit.problem.reference.schema
    axes = schema.numeric.sum() + sum(column.known_levels for column in schema.columns if column.kind == "category")
    if len(cohort.audit.space.categorical) < 2:
        raise DoesNotApply("An autoencoder must be narrower than the data, which has fewer than two features.")
    if axes > _MOST_AXES:
        raise DoesNotApply(f"One-hot coding gives {axes:,} columns, and the autoencoders' limit is {_MOST_AXES:,}.")
    return OneHotSpace(schema)


def _squared(gaps: Array) -> Array:
    return (gaps**2).sum(axis=1)
