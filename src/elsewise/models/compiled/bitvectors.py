"""Finds the leaves of small trees without walking them.

Every leaf has one bit. A cell's bitvector marks the leaves that a row with that cell can still reach, so the AND over a
candidate's cells leaves one bit in each tree. That takes a few vector instructions for each column, and no branch.
"""

from typing import NamedTuple

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel, kernel
from elsewise.models.compiled.structure import COLUMN, INSIDE, LEAF, OUTSIDE, TREE, Structure, child_of

_WORD, _ALL = 64, ~np.uint64(0)
MOST_WORDS = 2**19  # 4 MB. The table grows with cells times leaves, and must stay in the processor's cache.
_WORDS_PER_WALK = 100  # as many can be combined in the time that one tree is walked


class Bitvectors(NamedTuple):
    """Each tree has `width` bits, in the order of its leaves from left to right."""

    reachable: Array  # (cells, words)
    leaves: Array  # (bits, scores per leaf)
    width: int
    columns: Array  # those that some tree tests


def bitvectors_of(structure: Structure) -> Bitvectors:
    """With no columns, if walking the trees is the better way."""
    trees, cells = structure.trees, int(structure.cell_start[-1])
    tested, count = trees.nodes[:, COLUMN], len(trees.roots)
    most_leaves = int(np.bincount(trees.nodes[tested == LEAF, TREE]).max(initial=1))
    # So that a small tree lies within one word, and a large one starts a word.
    width = min(1 << (most_leaves - 1).bit_length(), -(-most_leaves // _WORD) * _WORD)
    words, columns = -(-count * width // _WORD), np.unique(tested[tested != LEAF]).astype(np.int64)
    if cells * words > MOST_WORDS or len(columns) * words > _WORDS_PER_WALK * count or not len(columns):
        return Bitvectors(np.zeros((0, 0), np.uint64), trees.leaves[:0], width, columns[:0])
    reachable, leaf_at = np.full((cells, words), _ALL), np.zeros(count * width, np.int64)
    spans = np.full((len(tested), 2), -1, np.int64)
    spans[trees.roots, 0] = np.arange(count) * width
    _rule_out(trees.nodes, trees.sets, structure.cell_start, spans, reachable, leaf_at)
    return Bitvectors(reachable, trees.leaves[leaf_at], width, columns)


@kernel
def _rule_out(nodes: Array, sets: Array, cell_start: Array, spans: Array, reachable: Array, leaf_at: Array) -> None:
    """For each split and cell, clears the leaves on the side not taken. `spans` gets each node's bits."""
    for node in range(len(nodes) - 1, -1, -1):
        is_leaf = nodes[node, COLUMN] == LEAF
        spans[node, 1] = 1 if is_leaf else spans[nodes[node, INSIDE], 1] + spans[nodes[node, OUTSIDE], 1]
    for node in range(len(nodes)):
        column, left, right, first = nodes[node, COLUMN], nodes[node, INSIDE], nodes[node, OUTSIDE], spans[node, 0]
        if first < 0:  # pruned from its tree
            continue
        if column == LEAF:
            leaf_at[first] = node
            continue
        spans[left, 0], spans[right, 0] = first, first + spans[left, 1]
        for line in range(cell_start[column], cell_start[column + 1]):
            other = left + right - child_of(nodes, sets, node, line - cell_start[column])
            _clear(reachable[line], spans[other, 0], spans[other, 1])


@inner_kernel
def _clear(bits: Array, start: int, count: int) -> None:
    while count:
        here = min(count, _WORD - start % _WORD)
        bits[start // _WORD] &= ~(_ALL >> np.uint64(_WORD - here) << np.uint64(start % _WORD))
        start, count = start + here, count - here


@inner_kernel
def add_leaves(
    bitvectors: Bitvectors, cell_start: Array, cells: Array, first_score: Array, bits: Array, scores: Array
) -> None:
    """Adds to `scores` the leaf that a candidate with these cells reaches in each tree. `bits` is scratch space."""
    for word in range(len(bits)):
        bits[word] = _ALL
    for column in bitvectors.columns:
        reachable = bitvectors.reachable[cell_start[column] + cells[column]]
        for word in range(len(bits)):
            bits[word] &= reachable[word]
    leaves = bitvectors.leaves
    if len(scores) == 1:  # the usual case, in which the sum can stay in a register
        total = 0.0
        for tree in range(len(first_score)):
            total += leaves[_first_set(bits, tree * bitvectors.width), 0]
        scores[0] += total
        return
    for tree in range(len(first_score)):
        leaf = _first_set(bits, tree * bitvectors.width)
        for score in range(leaves.shape[1]):
            scores[first_score[tree] + score] += leaves[leaf, score]


@inner_kernel
def _first_set(bits: Array, start: int) -> np.uint64:
    at = np.uint64(start)
    word = bits[at >> np.uint64(6)] >> (at & np.uint64(63))
    while not word:
        at += np.uint64(_WORD)
        word = bits[at >> np.uint64(6)]
    # The exponent of the lowest bit, as a float, is its position.
    return at + (np.float64(word & (~word + np.uint64(1))).view(np.uint64) >> np.uint64(52)) - np.uint64(1023)
