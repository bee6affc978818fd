"""Domnich & Vicente 2024: Tables 1 to 4, Figures 3 to 5, and the question of stability that they left open.

How the experiments differ from the paper:

- Diffusion distance is divided by that of a typical pair of rows. The published values have no common scale, so compare
  their order and not their size.
- L1 is the mean change in standard deviations. The authors' evaluation script computes that, although their text
  defines it with the median absolute deviation.
- The objective is theirs, and the search is ours. It changes few features, and an unchanged feature counts as coherent,
  which is the likely cause of our higher validity and coherence, and lower distances.
- DiCE is dice-ml 0.12's default method, with 3 s for a row, since it has no limit of its own. Its validity is far above
  the published one, and we do not know why.
- FACE, Prototypes and Growing Spheres are ours, with settings that come from the data. Fixed settings may explain their
  low published validity.
- As in the authors' configuration files, pregnancies are fixed in diabetes, sex and race are fixed in Adult and COMPAS,
  and two counts in German credit are categories.
- We found no public copy of their energy data or their symbolic model. Table 3 has stand-in data, a quadratic model and
  a target 5 to 10 % below each prediction, so it compares only in kind.
- In Table 4, all but the last line leave out polishing and the default's settings for advice. A term that is used alone
  gives smaller changes than in the paper, because our search takes the smaller of two answers that cost the same.
"""

from collections.abc import Sequence

from papers.comparison import ablation, tables
from papers.figures import embeddings, surfaces, tradeoff
from papers.run import Run, command
from papers.stability import stability


def main(argv: Sequence[str] | None = None) -> Run:
    return command(__doc__, [tables, ablation, surfaces, embeddings, tradeoff, stability], argv)


if __name__ == "__main__":
    main()
