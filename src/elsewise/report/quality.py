"""How far the answers can be trusted: the figures and pictures that need the model and the data."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from elsewise.core.errors import InputError
from elsewise.core.frames import to_pandas
from elsewise.evaluation import Evaluation, evaluate_result
from elsewise.report.drawing.distribution import draw_scores
from elsewise.report.drawing.scatter import draw_embedding
from elsewise.report.drawing.svg import svg_address
from elsewise.report.groups import Estimate
from elsewise.report.projection import project
from elsewise.results.origin import Origin
from elsewise.results.tables import ResultTables

SCORED_ANSWERS = 200
_PLAUSIBILITY = {
    "implausibility": ("Distance to real rows", "those with the target outcome; in standard deviations"),
    "lof": ("Outlier factor", "about 1 for a typical row, more for an unusual one"),
}


class Comparison(NamedTuple):
    name: str
    meaning: str
    answers: Estimate
    real: Estimate


@dataclass
class Quality:
    scored: int = 0
    robustness: Estimate | None = None
    category_only: int = 0  # scored answers that change no number, and so take no noise
    number_robustness: float = np.nan  # of the others
    comparisons: list[Comparison] = field(default_factory=list)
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
    sample = _sampled(tables)
    quality.scored = len(sample.summary)
    for name, add, source in (
        ("Robustness is", _add_robustness, sample),
        ("The scores beside real rows are", _add_plausibility, sample),
        ("The picture of the data is", _add_map, tables),
    ):
        try:
            add(quality, source, origin)
        except InputError as error:
            quality.left_out.append(f"{name} left out. {error.cause}")  # the cure is for a programmer
    return quality


def _add_robustness(quality: Quality, sample: ResultTables, origin: Origin) -> None:
    evaluation = _evaluated(sample, origin, ["robustness"])
    if evaluation.counts["invalid"]:
        raise InputError("The model no longer accepts some of the answers, so it has changed since the run.")
    quality.robustness = _estimate(evaluation.summary().loc["robustness"], "mean", "low", "high")
    numbers = sample.summary["changes_number"].to_numpy()
    quality.category_only = int((~numbers).sum())
    quality.number_robustness = evaluation.scores["robustness"][numbers].mean()


def _add_plausibility(quality: Quality, sample: ResultTables, origin: Origin) -> None:
    evaluation = _evaluated(sample, origin, list(_PLAUSIBILITY))
    quality.left_out += [f"{_PLAUSIBILITY[name][0]} is left out. {why}" for name, why in evaluation.skipped.items()]
    for metric, line in evaluation.summary().iterrows():
        real = _estimate(line, "baseline", "baseline_low", "baseline_high")
        quality.comparisons.append(Comparison(*_PLAUSIBILITY[metric], _estimate(line, "mean", "low", "high"), real))
    if "implausibility" in evaluation.scores:
        answers, real = (table["implausibility"].to_numpy() for table in (evaluation.scores, evaluation.baseline))
        quality.scores_picture = svg_address(
            lambda ax: draw_scores(ax, answers, real, "Answers beside real rows", _PLAUSIBILITY["implausibility"][0])
        )


def _add_map(quality: Quality, tables: ResultTables, origin: Origin) -> None:
    quality.map_picture = svg_address(partial(draw_embedding, view=project(tables, origin.reference, origin.target)))


def _evaluated(sample: ResultTables, origin: Origin, metrics: list[str]) -> Evaluation:
    return evaluate_result(origin.reference, sample, origin.target, origin.constraints, metrics, permutations=0)


def _estimate(line: Any, *columns: str) -> Estimate:
    return Estimate(*(float(line[column]) for column in columns))


def _sampled(tables: ResultTables) -> ResultTables:
    """Some of the answers, at random but always the same, with only their own rows. Enough to score, not to show."""
    lines = np.sort(np.random.default_rng(0).permutation(len(tables.summary))[:SCORED_ANSWERS])
    rows, owner = np.unique(tables.summary["row"].to_numpy()[lines], return_inverse=True)
    numbers = tables.changes.groupby(["row", "rank"])["new_number"].count().to_numpy() > 0
    return replace(
        tables,
        counterfactuals=to_pandas(tables.counterfactuals, "counterfactuals").iloc[lines],
        summary=tables.summary.iloc[lines].assign(row=owner, changes_number=numbers[lines]),
        rows=to_pandas(tables.rows, "rows").iloc[rows],
        status=tables.status.iloc[rows],
    )
