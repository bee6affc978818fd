"""Quick passes that rule out pairs of columns which can hold no law.

Each stops reading a pair once it has seen more exceptions than any law could bear, which for unrelated columns is
after a few per cent of the rows. Each gives about how many rows would break the pair's law by chance, or 0 for none.
A pair that passes is then examined in full, so these may let too many through but never too few.

The callers allocate every array, `found` for the results among them, which halves the time to compile.
"""

import numpy as np

from elsewise.constraints.laws.law import tolerated
from elsewise.core.arrays import Array
from elsewise.core.kernels import kernel

_FIRST_LOOK = 128  # rows


@kernel
def count_exceeding(ascending: Array, column: Array, smaller: Array, found: Array) -> None:
    """For each pair of columns, the pairs of their values in which the first is greater. All values come pooled."""
    counted = 0
    for place in range(len(ascending)):
        while ascending[counted] < ascending[place]:
            smaller[column[counted]] += 1
            counted += 1
        line = found[column[place]]
        for other in range(len(smaller)):
            line[other] += smaller[other]


@kernel
def count_out_of_order(values: Array, first: Array, second: Array, most: float, found: Array) -> None:
    """For each pair, the rows in which the first column exceeds the second, counted no further than past `most`."""
    for pair in range(len(first)):
        lesser, greater, count = values[first[pair]], values[second[pair]], 0
        for start in range(0, len(lesser), _FIRST_LOOK):
            for row in range(start, min(start + _FIRST_LOOK, len(lesser))):
                count += lesser[row] > greater[row]
            if count > most:
                break
        found[pair] = count


@kernel
def screen_bounds(
    index: Array, givens: Array, counts: Array, order: Array, together: Array, least: float, seen: Array, found: Array
) -> None:
    """Whether a level of each of `givens` is missing from the start of `order`, the rows as a number sorts them."""
    for line in range(len(givens)):
        levels, sizes, undecided, passed = index[givens[line]], counts[line], 0, 0
        while undecided < len(sizes) and sizes[undecided] >= least:
            seen[undecided] = 0
            undecided += 1
        common, share = undecided, 1 / max(together[givens[line]], 1.0)
        for row in order:
            level = levels[row]
            if undecided == 0:
                break
            if 0 <= level < common and seen[level] <= tolerated(sizes[level]):
                expected = sizes[level] * passed * share
                if expected >= least and seen[level] <= tolerated(expected):
                    found[givens[line]] = max(found[givens[line]], expected)
                seen[level] += 1
                undecided -= seen[level] > tolerated(sizes[level])
            passed += level >= 0


@kernel
def screen_exclusions(
    index: Array, discrete: Array, counts: Array, together: Array, least: float, met: Array, found: Array
) -> None:
    """Whether two of the `discrete` columns have levels that hardly ever meet."""
    size = index.shape[1]
    for a in range(len(discrete)):
        for b in range(a + 1, len(discrete)):
            first, second = index[discrete[a]], index[discrete[b]]
            share, height, width = 1 / max(together[discrete[a], discrete[b]], 1.0), 0, 0
            while height < counts.shape[1] and counts[a, height] * counts[b, 0] * share >= least:
                height += 1
            while width < counts.shape[1] and counts[b, width] * counts[a, 0] * share >= least:
                width += 1
            for cell in range(height * width):
                met[cell] = 0
            read, strongest = 0, 1.0 * height
            while strongest > 0 and read < size:
                stop = min(max(read + read // 2, _FIRST_LOOK), size)
                for row in range(read, stop):
                    if 0 <= first[row] < height and 0 <= second[row] < width:
                        met[first[row] * width + second[row]] += 1
                read, strongest = stop, 0.0
                for i in range(height):
                    for j in range(width):
                        expected = counts[a, i] * counts[b, j] * share
                        if expected >= least and met[i * width + j] <= tolerated(expected):
                            strongest = max(strongest, expected)
            found[discrete[a], discrete[b]] = strongest


@kernel
def screen_dependencies(
    levels: Array, values: Array, impurity: Array, least: float, latest: Array, found: Array
) -> None:
    """Whether each column nearly always repeats its value when one discrete column repeats its level."""
    for column in range(len(values)):
        for level in range(len(latest)):
            latest[level] = np.nan
        # An exception differs from the row before it and from the row after it.
        most, repeats, changes = 2 * tolerated(len(levels) * impurity[column]), 0, 0
        for row in range(len(levels) if impurity[column] * len(levels) >= least else 0):
            level, value = levels[row], values[column, row]
            if level >= 0 and value == value:
                repeats += latest[level] == latest[level]
                changes += abs(latest[level] - value) > 0
                latest[level] = value
                if changes > most:
                    break
        if changes <= most and repeats >= least:
            found[column] = repeats * impurity[column]
