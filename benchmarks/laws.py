"""The laws of real tables, how often chance yields one, and the time to learn them."""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from workbench import read, run_parts

import elsewise as ew
from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.compilation import CompiledConstraints, infer_schema
from elsewise.constraints.laws import learn_laws

DATA_SETS = ["adult", "compas", "german", "diabetes", "breast_cancer", "california_housing", "energy"]
FREE = ew.Constraints()
Line = dict[str, Any]


def real(folder: Path, quick: bool) -> Iterator[Line]:
    """A held-out row is checked as if it were the answer to a random training row."""
    rng, shuffles = np.random.default_rng(0), 2 if quick else 100
    for name in ["compas"] if quick else DATA_SETS:
        train, test = train_test_split(read(folder, name)[0], test_size=0.3, random_state=0)
        schema, codes = infer_schema(train, FREE, ())
        laws, (wider, new) = learn_laws(schema, codes), schema.encode(test, "rows")
        bounds = RowBounds(CompiledConstraints(FREE, wider, codes), rng.choice(codes, len(new)))
        by_chance = sum(len(learn_laws(schema, rng.permuted(codes, axis=0))) > 0 for _ in range(shuffles))
        yield {
            "data set": name,
            "rows": len(train),
            "laws": len(laws),
            "% of held-out rows that break one": 100 * np.mean(~laws.for_rows(bounds).holds(np.arange(len(new)), new)),
            f"shuffles with a law, of {shuffles}": by_chance,
        }


def scaling(folder: Path, quick: bool) -> Iterator[Line]:
    """Half of the columns are numbers and half are categories. In the related tables all follow one hidden number."""
    sizes = [(10_000, 20), (100_000, 20), (1_000_000, 20), (10_000, 100), (10_000, 1_000)]
    _seconds(500, 4, 0.0)  # loads the kernels
    for rows, columns in [(500, 4)] if quick else sizes:
        unrelated, related = (_seconds(rows, columns, noise) for noise in (1e3, 0.1))
        yield {"rows": rows, "columns": columns, "seconds, unrelated": unrelated, "seconds, related": related}


def _seconds(rows: int, columns: int, noise: float) -> float:
    rng = np.random.default_rng(0)
    hidden, table = rng.normal(size=rows), {}
    for position in range(columns):
        values = (hidden + noise * rng.normal(size=rows)) / np.hypot(1, noise)
        levels = pd.Categorical(np.digitize(values, [-1, -0.3, 0.3, 1]))
        table[f"x{position}"] = levels if position % 2 else (values + rng.normal()).round(2)
    schema, codes = infer_schema(pd.DataFrame(table), FREE, ())
    start = time.process_time()
    learn_laws(schema, codes)
    return time.process_time() - start


if __name__ == "__main__":
    run_parts(__doc__, [real, scaling], 2)
