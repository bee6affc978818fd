"""Mixes a child with an unlike neighbour."""

from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel
from elsewise.search.genetic.child import is_changed, propose
from elsewise.search.genetic.draws import uniform
from elsewise.search.genetic.ice import CATEGORY

_SOME_COLUMNS = 0.35  # the chance of each column, in the half of the crossovers that do not move them all
_CHANGED_ONLY = 0.3  # the chance that a blend adds no change


@inner_kernel
def cross(genes: Array, random: Array, mate: Array, share: float) -> None:
    """Moves numbers some of the way to the mate's values, and gives categories the mate's level by that chance."""
    chance, way = (1.0, share * share) if uniform(random) < 0.5 else (_SOME_COLUMNS, share)
    changed_only = uniform(random) < _CHANGED_ONLY
    for j in range(len(mate)):
        gene = genes[j]
        # The repair knows nothing of a column with no curve, so a blend leaves those alone.
        takes_part = is_changed(gene) or (gene.stop > gene.start and not changed_only)
        if takes_part and abs(mate[j] - gene.value) > 0 and uniform(random) < chance:
            if gene.kind != CATEGORY:
                propose(gene, gene.value + way * (mate[j] - gene.value))
            elif uniform(random) < way:
                propose(gene, mate[j])
