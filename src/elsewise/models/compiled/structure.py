"""What a model computes, in terms of the data's own columns. The scoring kernels and the exact solver both read this.

Each column's codes are divided into *cells* by its sorted `cuts`: cell 0 is the blank, cell 1 holds the codes up to and
including the first cut, and so on. A model adds up *raw scores* from an intercept, one term per column that is linear
within each cell, and trees whose nodes ask which cell a column is in. Stages then turn the raw scores into outputs.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel

BLANK_CELL = 0
LEAF = -1  # in place of a node's column
LIKELIEST = -1  # in place of a decision's position

# The fields of a node. A cell is inside if it lies from FIRST to LAST and `Trees.sets[SET + cell]` is true.
COLUMN, FIRST, LAST, SET, OUTSIDE, INSIDE, TREE = range(7)
NODE_FIELDS = 7


class NotCompiled(Exception):
    """The model has no compiled copy. The message is a sentence that says why."""


class Operation(IntEnum):
    """What a stage does to a vector."""

    AFFINE = 0  # vector @ parameters[:-1] + parameters[-1]
    DIVIDE = 1  # by parameters[0]
    RELU = 2
    TANH = 3
    LOGISTIC = 4
    EXP = 5
    LOG = 6  # of each entry plus parameters[0]
    SOFTMAX = 7
    NORMALISE = 8  # divides by the sum
    INTERPOLATE = 9  # the entry at `position`, along the points (parameters[0], parameters[1])
    CLIP = 10  # to at least parameters[0] from 0 and from 1
    LOGIT = 11


class Stage(NamedTuple):
    operation: Operation
    parameters: Array = np.zeros(0)
    position: int = 0


class Head(NamedTuple):
    """Turns the raw scores from `start` to `stop` into outputs. The heads, one per calibration fold, are averaged."""

    start: int
    stop: int
    stages: tuple[Stage, ...]
    hidden: int = 0  # so many of the stages are a network's layers, and the rest its link and calibration


class Decision(NamedTuple):
    """Of two classes, the one at `position` is decided if its output is at least `threshold`."""

    position: int = LIKELIEST
    threshold: float = 0.0


class Trees(NamedTuple):
    """All the trees' nodes in one table, where a child always comes after its parent."""

    nodes: Array  # (nodes, NODE_FIELDS)
    sets: Array  # starts with a run of trues, which serves the nodes that test only a range of cells
    leaves: Array  # (nodes, scores per leaf)
    roots: Array
    first_score: Array  # per tree: the first of the raw scores to which its leaves add


@dataclass(frozen=True, eq=False)
class Structure:
    """Arrays by cell hold every column's cells in turn, from `cell_start[column]`."""

    cuts: tuple[Array, ...]
    declined: Array  # by cell: the model refuses it, or the copy was never checked on it
    intercept: Array
    offsets: Array  # (cells, raw scores): a column's term is offset + slope × code
    slopes: Array
    trees: Trees
    heads: tuple[Head, ...]
    decision: Decision
    single_precision: bool  # the model itself adds up its scores in float32
    has_hidden_layers: bool
    lacks_levels: Array  # by column: the model may know a category that has no cell, since the data lacks it

    @cached_property
    def cell_start(self) -> Array:
        return cell_starts(self.cuts)

    def cells(self, column: int) -> slice:
        return slice(self.cell_start[column], self.cell_start[column + 1])


def cell_starts(cuts: tuple[Array, ...]) -> Array:
    return np.cumsum([0, *(len(column_cuts) + 2 for column_cuts in cuts)], dtype=np.int64)


def cell_of(cuts: Array, codes: Array) -> Array:
    return np.where(np.isnan(codes), BLANK_CELL, np.searchsorted(cuts, codes) + 1)


@inner_kernel
def child_of(nodes: Array, sets: Array, node: int, cell: int) -> int:
    """It has no branch for a processor to mispredict, and unsigned indices spare numba's test for negative ones."""
    at = np.uint32(node)
    inside = (cell >= nodes[at, FIRST]) & (cell <= nodes[at, LAST]) & sets[np.uint32(nodes[at, SET] + cell)]
    return nodes[at, np.uint32(OUTSIDE + inside)]


def code_in_each_cell(cuts: Array) -> Array:
    return np.concatenate([[np.nan], cuts, [np.nextafter(cuts[-1], np.inf) if len(cuts) else 0.0]])


def affine(weights: Array | list[list[float]], bias: Array | list[float] | float = 0.0) -> Stage:
    weights = np.asarray(weights, dtype=float)
    return Stage(Operation.AFFINE, np.vstack([weights, np.broadcast_to(bias, weights.shape[1])]))
