"""An estimator as it is first read: in terms of its own features, not yet of the data's columns."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from elsewise.core.arrays import Array
from elsewise.models.compiled.reading.features import Feature, as_float_matrix
from elsewise.models.compiled.structure import Decision, NotCompiled, Operation, Stage, affine

Response = Literal["predict_proba", "decision_function", "predict"]
MAX_NODES = 20_000_000  # a forest of 500 fully grown trees on 100,000 rows, or about 2 GB while it is read

LOGISTIC = (Stage(Operation.LOGISTIC),)
SOFTMAX = (Stage(Operation.SOFTMAX),)
ONE_AGAINST_ALL = (Stage(Operation.LOGISTIC), Stage(Operation.NORMALISE))
EXP = (Stage(Operation.EXP),)
BOTH_CLASSES = affine([[-1, 1]], [1, 0])


class FeatureTrees(NamedTuple):
    """Every tree's nodes in turn. A value goes left if it is at most the threshold or, at a NaN threshold, listed."""

    sizes: Array  # the number of nodes in each tree, whose root is its first
    first_score: Array  # per tree: the first of the raw scores to which its leaves add
    feature: Array  # negative for a leaf
    threshold: Array
    blank_left: Array
    left: Array  # counted from the tree's root
    right: Array
    leaves: Array  # (nodes, scores per leaf)
    listed: Array = np.zeros((0, 2), int)  # pairs of a node and a category that goes left there


@dataclass(frozen=True, eq=False)
class Member:
    """One estimator. With two classes its stages give one number, which belongs to the second class."""

    features: list[Feature]
    intercept: Array
    stages: tuple[Stage, ...] = ()
    weights: Array | None = None  # (features, raw scores)
    trees: FeatureTrees | None = None
    takes_blanks: bool = False
    single_precision: bool = False
    hidden: int = 0  # as in `Head`
    decision: Decision = field(default_factory=Decision)

    def then(self, *stages: Stage) -> "Member":
        return replace(self, stages=(*self.stages, *stages))


def weighted_sum(features: list[Feature], weights: Array, intercept: Array, stages: tuple[Stage, ...]) -> Member:
    features = as_float_matrix(features)
    single = any(feature.precision > np.finfo(float).eps for feature in features) or weights.dtype == np.float32
    return Member(features, intercept.astype(float), stages, weights.astype(float), single_precision=single)


def check_size(nodes: int) -> None:
    if nodes > MAX_NODES:
        raise NotCompiled(f"The trees have {nodes:,} nodes, and the limit for a compiled copy is {MAX_NODES:,}.")


def scaled_by(factor: float, width: int = 1) -> Stage:
    return affine(factor * np.eye(width))


def divided_by(count: float) -> Stage:
    return Stage(Operation.DIVIDE, np.array([count], float))


def listed_in_bitsets(nodes: Array, words: Array, lengths: Array) -> Array:
    """`FeatureTrees.listed`, from each node's run of 32-bit words in which bit c stands for category c."""
    word, bit = np.nonzero((words.astype(np.uint32)[:, None] >> np.arange(32, dtype=np.uint32)) & 1)
    owner = np.repeat(np.arange(len(nodes)), lengths)[word]
    return np.column_stack([nodes[owner], 32 * (word - (np.cumsum(lengths) - lengths)[owner]) + bit])
