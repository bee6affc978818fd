"""One run of a benchmark: its arguments, the pieces that it has finished, and the tables that it writes."""

import argparse
import sys
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import joblib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits
from workbench import markdown

Piece = TypeVar("Piece")


@dataclass
class Run:
    data: Path
    out: Path
    quick: bool
    resume: bool
    methods: Sequence[str] = ()  # if any, the tables that have a line for each method hold only these
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    def size(self, full: Piece, quick: Piece) -> Piece:
        return quick if self.quick else full

    def chosen(self, methods: Iterable[str], needed: Collection[str] = ()) -> list[str]:
        """Those that `--method` names, and those that every line is compared with."""
        return [name for name in methods if not self.methods or name in self.methods or name in needed]

    def piece(self, name: str, compute: Callable[..., Piece], *arguments: Any) -> Piece:
        """`compute(*arguments)`, kept on disk so that `--resume` need not repeat it."""
        path = self.out / self.size("pieces", "quick-pieces") / f"{name.replace('/', ' ')}.joblib"
        if self.resume and path.exists():
            return joblib.load(path)
        print(name, end=" ... ", file=sys.stderr, flush=True)
        start = time.process_time()
        value = compute(*arguments)
        path.parent.mkdir(parents=True, exist_ok=True)
        joblib.dump(value, draft := path.with_suffix(".draft"))
        draft.replace(path)
        print(f"{time.process_time() - start:.1f} s", file=sys.stderr)
        return value

    def table(self, name: str, title: str, table: pd.DataFrame) -> None:
        self.tables[name] = table
        text = f"## {title}\n\n{markdown(table)}\n"
        (self.out / f"{name}.md").write_text(text, encoding="utf-8")
        print(text, flush=True)

    def figure(self, name: str, figure: Figure) -> None:
        figure.savefig(self.out / f"{name}.png", dpi=90)


def command(description: str | None, parts: Sequence[Callable[[Run], None]], argv: Sequence[str] | None) -> Run:
    """Reads the command line and runs the parts, on one thread so that times can be compared."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of data sets that docs/data.md describes")
    parser.add_argument("--out", type=Path, required=True, help="the folder for tables and figures")
    parser.add_argument("--quick", action="store_true", help="a few rows and methods: a check, not a measurement")
    parser.add_argument("--resume", action="store_true", help="reuse the pieces that an earlier run left in --out")
    by_name, repeated = {part.__name__: part for part in parts}, {"action": "append", "default": []}
    parser.add_argument("--part", choices=by_name, help="only this part; repeatable", **repeated)
    parser.add_argument("--method", dest="methods", metavar="NAME", help="only this method; repeatable", **repeated)
    given = vars(parser.parse_args(argv))
    asked, run = given.pop("part") or by_name, Run(**given)
    if not run.data.is_dir():
        parser.error(f"{run.data} is not a folder. docs/data.md says how to prepare one.")
    run.out.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1):
        for name in asked:
            by_name[name](run)
    return run


def resampled(size: int, count: int = 1000) -> np.ndarray:
    """Positions for `count` bootstrap samples, one to a line."""
    return np.random.default_rng(0).integers(size, size=(count, size))


def bounds(draws: Any) -> np.ndarray:
    return np.nanquantile(draws, [0.025, 0.975])


def interval(value: float, draws: Any, digits: int = 2) -> str:
    low, high = bounds(draws)
    return f"{value:z.{digits}f} ({low:z.{digits}f} to {high:z.{digits}f})"


def mean_draws(values: pd.Series) -> np.ndarray:
    known = values.dropna().to_numpy(float)
    return known[resampled(len(known))].mean(axis=1)


def mean_interval(values: pd.Series, digits: int = 2) -> str:
    """The mean of one value per row, with its 95 % bootstrap interval."""
    return interval(values.mean(), mean_draws(values), digits) if values.notna().any() else ""
