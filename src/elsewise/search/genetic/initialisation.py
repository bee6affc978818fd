"""Children that start from the row itself."""

from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel
from elsewise.search.genetic.child import any_column, any_value, propose, put
from elsewise.search.genetic.draws import pick, uniform
from elsewise.search.genetic.ice import CATEGORY, GAIN, VALUE
from elsewise.search.genetic.moves import Move


@inner_kernel
def initialise(genes: Array, points: Array, random: Array, move: int, neighbour: Array, share: float, room: int) -> int:
    """Makes the move, and returns the most changes that the child may keep."""
    if move == Move.RANDOM:
        most = min(room, len(genes))
        for _ in range(1 + pick(random, most) if share < 0.5 else most):
            column = any_column(genes, random, False)
            if column >= 0:
                propose(genes[column], any_value(genes[column], points, random))
    elif move == Move.CORNER:
        chance = (1.5 + 3 * share) / min(len(genes), 16)  # so that a few columns change
        for j in range(len(genes)):
            gene = genes[j]
            for point in range(gene.start, gene.stop if uniform(random) < chance else 0):
                value = points[point, VALUE]
                on_the_way = gene.kind != CATEGORY and (value - gene.value) * (neighbour[j] - value) > 0
                if on_the_way or value == neighbour[j]:
                    gene.value, gene.gain = value, points[point, GAIN]
    else:
        count = 0
        for j in range(len(genes)):
            # The repair knows nothing of a column with no curve, so only the whole neighbour changes those.
            if abs(neighbour[j] - genes[j].own) > 0 and (move == Move.NEIGHBOUR or genes[j].stop > genes[j].start):
                put(genes[j], points, neighbour[j])
                count += 1
        if move == Move.PART_OF_NEIGHBOUR:
            return min(room, 1 + int(share * share * count))
    return room
