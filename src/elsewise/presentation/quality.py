"""How far the answers can be trusted: the figures and pictures that need the model and the data."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.data.frames import to_pandas
from elsewise.evaluation import Evaluation, evaluate_result
from elsewise.presentation.drawing import draw_embedding, draw_scores, svg_address
from elsewise.presentation.gaps import Estimate
from elsewise.presentation.projection import project
from elsewise.results.record import Origin
from elsewise.results.tables import ResultTables

SCORED_ANSWERS = 200
_PLAUSIBILITY = {
    "implausibility": ("Distance to real rows", "those with the target outcome; in standard deviations"),
    "lof": ("Outlier factor", "about 1 for a typical row, more for an unusual one"),
}


class BesideRealRows(NamedTuple):
    name: str
    meaning: str
    answers: Estimate
    real: Estimate


@dataclass
class Quality:
    scored: int = 0
    robustness: Estimate | None = None  # of the answers that change a number; the others take no noise
    category_only: int = 0
    comparisons: list[BesideRealRows] = field(default_factory=list)
    map_picture: str = ""
    scores_picture: str = ""
    left_out: list[str] = field(default_factory=list)  # sentences that say what is missing, and why


def assess(tables: ResultTables, origin: Origin | None) -> Quality:
    """A part that cannot be measured is left out with its reason, since the rest is still worth handing over."""
    quality = Quality()
    if tables.summary.empty:
        return quality
    if origin is None:
        quality.left_out.append(
            "This report was made from a stored result, which holds neither the model nor the data. It leaves out "
            "robustness, the scores beside real rows and the pictures."
        )
        return quality
    quality.scored = min(len(tables.summary), SCORED_ANSWERS)
    for name, add in (
        ("Robustness is", _add_robustness),
        ("The scores beside real rows are", _add_plausibility),
        ("The picture of the data is", _add_map),
    ):
        try:
            add(quality, tables, origin)
        except InputError as error:
            quality.left_out.append(f"{name} left out. {error.cause}")  # the cure is for a programmer
    return quality


def _add_robustness(quality: Quality, tables: ResultTables, origin: Origin) -> None:
    changes = tables.changes  # a wait takes no noise either
    moves = changes["new_number"].notna() & ~changes["feature"].isin(
        list(origin.constraints._stated().get("clocks", ()))
    )
    changes_number = moves.groupby([changes["row"], changes["rank"]]).any().to_numpy()
    quality.category_only = int((~changes_number).sum())
    if changes_number.any():
        evaluation = _evaluated(tables, origin, ["robustness"], np.flatnonzero(changes_number))
        if evaluation.counts["invalid"]:
            raise InputError("The model no longer accepts some of the answers, so it has changed since the run.")
        quality.robustness = _estimate(evaluation.summary().loc["robustness"], "mean", "low", "high")


def _add_plausibility(quality: Quality, tables: ResultTables, origin: Origin) -> None:
    evaluation = _evaluated(tables, origin, list(_PLAUSIBILITY))
    quality.left_out += [f"{_PLAUSIBILITY[name][0]} is left out. {why}" for name, why in evaluation.skipped.items()]
    for metric, line in evaluation.summary().iterrows():
        real = _estimate(line, "baseline", "baseline_low", "baseline_high")
        quality.comparisons.append(BesideRealRows(*_PLAUSIBILITY[metric], _estimate(line, "mean", "low", "high"), real))
    if "implausibility" in evaluation.scores:
        answers, real = (table["implausibility"].to_numpy() for table in (evaluation.scores, evaluation.baseline))
        quality.scores_picture = svg_address(
            lambda ax: draw_scores(ax, answers, real, "Answers beside real rows", _PLAUSIBILITY["implausibility"][0])
        )


def _add_map(quality: Quality, tables: ResultTables, origin: Origin) -> None:
    quality.map_picture = svg_address(partial(draw_embedding, view=project(tables, origin.reference, origin.target)))


def _evaluated(tables: ResultTables, origin: Origin, metrics: list[str], lines: Array | None = None) -> Evaluation:
    sample = _sampled(tables, np.arange(len(tables.summary)) if lines is None else lines)
    return evaluate_result(origin.reference, sample, origin.target, origin.constraints, metrics, permutations=0)


def _estimate(line: Any, *columns: str) -> Estimate:
    return Estimate(*(float(line[column]) for column in columns))


def _sampled(tables: ResultTables, lines: Array) -> ResultTables:
    """Some of these answers, at random but always the same, with only their own rows. Enough to score them."""
    lines = np.sort(np.random.default_rng(0).permutation(lines)[:SCORED_ANSWERS])
    rows, owner = np.unique(tables.summary["row"].to_numpy()[lines], return_inverse=True)
    return replace(
        tables,
        counterfactuals=to_pandas(tables.counterfactuals, "counterfactuals").iloc[lines],
        summary=tables.summary.iloc[lines].assign(row=owner),
        rows=to_pandas(tables.rows, "rows").iloc[rows],
        status=tables.status.iloc[rows],
    )
