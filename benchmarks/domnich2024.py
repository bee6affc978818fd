"""Domnich & Vicente 2024: Tables 1 to 4, Figures 3 to 5, and the question of stability that they left open."""

from collections.abc import Sequence

from papers.comparison import ablation, tables
from papers.figures import embeddings, surfaces, tradeoff
from papers.run import Run, command
from papers.stability import stability


def main(argv: Sequence[str] | None = None) -> Run:
    return command(__doc__, [tables, ablation, surfaces, embeddings, tradeoff, stability], argv)


if __name__ == "__main__":
    main()
