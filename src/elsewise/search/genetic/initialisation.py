"""Children that start from the row itself. The greedy ones need no operator: the repair builds them."""

from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel
from elsewise.search.genetic.child import Child, any_column, any_value, put_nearest, totals
from elsewise.search.genetic.crossover import mix
from elsewise.search.genetic.draws import pick
from elsewise.search.genetic.moves import Move
from elsewise.search.genetic.mutation import add_change
from elsewise.search.genetic.repair import keep_at_most


@inner_kernel
def initialise(child: Child, move: int, neighbour: Array, share: float, room: int) -> int:
    """Makes the move, and returns the column that the repair must leave alone, or -1."""
    size = len(child.genes)
    if move == Move.SINGLE:
        return add_change(child)
    if move == Move.RANDOM:
        for _ in range(1 + pick(child.random, min(room, size)) if share < 0.5 else min(room, size)):
            column = any_column(child, False)
            if column >= 0:
                put_nearest(child, column, any_value(child, column))
    elif move >= Move.NEIGHBOUR:
        mix(child, move, neighbour, share)
        if move == Move.PART_OF_NEIGHBOUR:
            keep_at_most(child.genes, 1 + int(share * share * totals(child.genes)[1]), -1)
    return -1
