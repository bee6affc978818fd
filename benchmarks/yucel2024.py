"""Yücel 2024: Tables 1 to 3, a test of its two conclusions, and the multivariate K-S tests that it proposed.

How the experiments differ from the poster:

- There are 100 factuals, because its 5 are too few to tell the generators apart.
- The networks have 10 hidden units. All columns, category codes too, are z-scores, so Gower distance has no categories
  to see. Adult and California housing are balanced subsamples. The poster does not say, and we found no code, so these
  are the defaults of CounterfactualExplanations.jl, which it seems to use.
- The target is the favourable class, and DiCE gives 3 answers. The poster states neither. With one answer, the weight
  on diversity would do nothing.
- A search that fails in 100 steps goes on with more weight on the target, as all our gradient methods do.
- LOF is raw, with 5 neighbours. The published values lie between 0 and 1, by a rescaling that is not stated, so do not
  compare their size with ours.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from papers.coded import DROPOUT, Coded, coded, networks, refused, subsampled
from papers.run import Run, bounds, command, interval, mean_interval, resampled
from scipy.spatial.distance import cdist
from scipy.stats import pearsonr, spearmanr
from workbench import nothing_assumed

import elsewise as ew

DATA_SETS = {"german": "German credit", "california_housing": "California housing", "adult": "Adult"}
# With one answer DiCE's determinant is constant and λ2 does nothing, so it is asked for three.
GENERATORS = {
    "Generic": (ew.methods.Generic(), 1),
    "DiCE 0.5": (ew.methods.Dice.julia(0.5), 3),
    "DiCE 1": (ew.methods.Dice.julia(1.0), 3),
    "ClaPROAR": (ew.methods.ClaPROAR(), 1),
}
METRICS = {"implausibility": "implausibility", "lof": "LOF with L2", "lof_gower": "LOF with Gower"}
CELL = ["Model", "Generator"]
PUBLISHED = pd.DataFrame(
    [
        [6.185, 3.274, 5.054, 0.972, 0.465, 0.702, 0.972, 0.465, 0.709],
        [6.181, 3.268, 5.059, 0.971, 0.462, 0.701, 0.972, 0.464, 0.710],
        [6.210, 3.264, 5.018, 0.971, 0.548, 0.722, 0.972, 0.480, 0.702],
        [6.117, 3.274, 4.945, 0.991, 0.461, 0.796, 0.991, 0.546, 0.770],
        [6.181, 3.278, 4.933, 0.975, 0.484, 0.694, 0.975, 0.482, 0.703],
        [6.181, 3.270, 4.921, 0.975, 0.480, 0.694, 0.974, 0.483, 0.701],
        [6.179, 3.248, 5.053, 0.974, 0.486, 0.714, 0.974, 0.492, 0.700],
        [6.103, 3.177, 5.020, 0.992, 0.639, 0.783, 0.992, 0.638, 0.765],
    ],
    index=pd.MultiIndex.from_product([DROPOUT, GENERATORS], names=CELL),
    columns=pd.MultiIndex.from_product([METRICS, DATA_SETS]),
)
EPOCHS, LOF_NEIGHBOURS, TOLERANCE = 10, 5, 0.4


@dataclass(frozen=True)
class Outcome:
    scores: pd.DataFrame  # a line per counterfactual: its cell, the network's number, the factual and the metrics
    real: pd.DataFrame  # the same metrics for real rows of the target class
    tests: pd.DataFrame  # a line per multivariate test
    asked: int  # pairs of a factual and a search

    def by_factual(self, metric: str) -> pd.DataFrame:
        """A line per factual and a column per cell: the mean over networks, each weighing the same."""
        by_network = self.scores.groupby([*CELL, "factual", "number"])[metric].mean()
        return by_network.groupby([*CELL, "factual"]).mean().unstack(CELL)[PUBLISHED.index]


def search(data: Coded, model: Any, rows: pd.DataFrame, seed: int, sampled: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every generator's answers for one network, and their tests against real rows and, if `sampled`, its samples."""
    answers, tests = {}, {}
    for name, (method, n) in GENERATORS.items():
        free = nothing_assumed(data.sample)
        explainer = ew.Explainer(
            model, data.sample, method=method, constraints=free, labels=data.labels, random_state=seed
        )
        result = explainer.explain(rows, target=1, n=n, progress=False)
        found = explainer.evaluate(result, "unfaithfulness" if sampled else "validity", permutations=199).tests
        answers[name], tests[name] = result.counterfactuals, found[found["test"] == "multivariate"]
    return pd.concat(answers, names=["Generator", "factual"]), pd.concat(tests, names=["Generator", "line"])


def controls(data: Coded, rows: pd.DataFrame, count: int) -> pd.DataFrame:
    """What the test says of rows that do come from the target class, and of the factuals before any change."""
    lines = []
    for seed in range(count):
        peers = data.peers.sample(frac=1, random_state=seed)
        for name, sample in {"Real rows": peers[: len(rows)], "Factuals": rows}.items():
            found = ew.stats.ks_multivariate(sample, peers[len(rows) :][:500], permutations=199, random_state=seed)
            lines.append({"Generator": name, "against": "real rows", **found._asdict()})
    return pd.DataFrame(lines)


def score(data: Coded, model: Any, answers: pd.DataFrame) -> ew.Evaluation:
    """These metrics never ask the model, so one call serves all networks.

    The whole table sets the z-scores, as published. Its labels mark only the sample's rows as the target class.
    """
    factuals = data.whole.loc[answers.index.get_level_values("factual")]
    marked = data.whole.index.isin(data.peers.index).astype(int)
    settings: dict[str, Any] = {"labels": marked, "lof_neighbors": LOF_NEIGHBOURS, "permutations": 0}
    settings["constraints"] = nothing_assumed(data.whole)
    return ew.evaluate(model, data.whole, factuals, answers.set_axis(factuals.index), 1, metrics=METRICS, **settings)


def experiment(run: Run, name: str) -> Outcome:
    data, count = coded(run.data, name), run.size(10, 1)
    models = run.piece(f"{name} networks", networks, data, count, run.size(EPOCHS * len(data.labels), 600))
    rows = refused(data, list(models.values()), run.size(100, 12))
    found = {}
    for (kind, number), model in models.items():
        sampled = number < run.size(2, kind == "network")
        found[kind, number] = run.piece(f"{name} {kind} {number}", search, data, model, rows, number, sampled)
    answers, tests = (
        pd.concat({key: pair[part] for key, pair in found.items()}, names=["Model", "number"]) for part in (0, 1)
    )
    evaluation = run.piece(f"{name} scores", score, data, models["network", 0], answers)
    return Outcome(
        evaluation.scores.set_axis(answers.index).reset_index(),
        evaluation.baseline,
        pd.concat([tests.reset_index(), run.piece(f"{name} controls", controls, data, rows, count)]),
        len(rows) * len(models) * len(GENERATORS),
    )


def published_table(outcomes: dict[str, Outcome], metric: str) -> pd.DataFrame:
    table = pd.DataFrame([*PUBLISHED.index, ("", "Real rows")], columns=CELL)
    for name, outcome in outcomes.items():
        cells = outcome.by_factual(metric)
        table[DATA_SETS[name]] = [*(mean_interval(cells[cell]) for cell in cells), mean_interval(outcome.real[metric])]
        table[f"{DATA_SETS[name]}, published"] = [*PUBLISHED[metric, name].map("{:.3f}".format), ""]
    return table


def conclusions(name: str, outcome: Outcome, resamples: int) -> dict[str, str]:
    """Factuals are resampled whole, since one factual's answers are much alike."""
    implausibility, lof, gower = (outcome.by_factual(metric).to_numpy() for metric in METRICS)
    draws, everything = resampled(len(lof), resamples), np.arange(len(lof))

    def estimate(statistic: Any, *tables: np.ndarray) -> str:
        value, *drawn = (statistic(*(table[lines] for table in tables)) for lines in (everything, *draws))
        return interval(value, drawn)

    def over_cells(a: np.ndarray, b: np.ndarray) -> float:
        return pearsonr(np.nanmean(a, axis=0), np.nanmean(b, axis=0))[0]

    def over_factuals(a: np.ndarray, b: np.ndarray) -> float:
        return spearmanr(np.nanmean(a, axis=1), np.nanmean(b, axis=1))[0]

    def best(metric: str) -> str:
        return str(outcome.by_factual(metric).mean().groupby("Generator").mean().idxmin())

    theirs = PUBLISHED.xs(name, axis=1, level=1).corr()
    return {
        "LOF with implausibility, rank correlation over factuals": estimate(over_factuals, lof, implausibility),
        "LOF with implausibility, correlation over the 8 cells": estimate(over_cells, lof, implausibility),
        "The same, from the published Tables 1 and 2": f"{theirs.lof.implausibility:.2f}",
        "Gower LOF minus L2 LOF, mean": estimate(np.nanmean, gower - lof),
        "Gower LOF with L2 LOF, rank correlation over factuals": estimate(over_factuals, lof, gower),
        "Gower LOF with L2 LOF, correlation over the 8 cells": estimate(over_cells, lof, gower),
        "The same, from the published Tables 2 and 3": f"{theirs.lof.lof_gower:.2f}",
        "Best generator by implausibility, L2 LOF, Gower LOF": ", ".join(map(best, METRICS)),
    }


def generator_gaps(outcomes: dict[str, Outcome]) -> pd.DataFrame:
    """Each generator minus Generic, paired by factual."""
    lines = []
    for (name, outcome), generator in product(outcomes.items(), list(GENERATORS)[1:]):
        means = {title: outcome.by_factual(metric).T.groupby("Generator").mean().T for metric, title in METRICS.items()}
        gaps = {title: mean_interval(mean[generator] - mean["Generic"], 3) for title, mean in means.items()}
        lines.append({"Data": DATA_SETS[name], "Generator": generator, **gaps})
    return pd.DataFrame(lines)


def multivariate(outcomes: dict[str, Outcome]) -> pd.DataFrame:
    def cell(tests: pd.DataFrame) -> str:
        return f"{tests['statistic'].mean():.2f}; {(tests['pvalue'] <= 0.05).sum()} of {len(tests)}"

    columns = {
        DATA_SETS[name]: {
            key: cell(tests) for key, tests in outcome.tests.groupby(["against", "Generator"], sort=False)
        }
        for name, outcome in outcomes.items()
    }
    table = pd.DataFrame(columns).rename_axis(["Against", "Sample"]).reset_index()
    return table.sort_values("Against", ascending=False, kind="stable")


def target(name: str, outcome: Outcome) -> dict[str, Any]:
    cells = outcome.by_factual("implausibility")
    gap = (cells.mean() - PUBLISHED["implausibility", name]).abs().max()
    answered = len(outcome.scores.drop_duplicates([*CELL, "number", "factual"]))
    low, high = bounds(cells.mean(axis=1).to_numpy()[resampled(len(cells))[:, :5]].mean(axis=1))
    return {
        "Data": DATA_SETS[name],
        "Answered": f"{answered} of {outcome.asked}",
        "Largest gap": gap,
        "Target": "met" if gap <= TOLERANCE else "missed",
        "95 % of means over 5 factuals": f"{low:.2f} to {high:.2f}",
    }


def subsample_luck(run: Run, name: str) -> dict[str, Any]:
    """Implausibility is mostly the mean distance between the classes, which depends on the rows that were drawn."""
    data = coded(run.data, name)
    others = [subsampled(name, data.whole, data.favourable, seed) for seed in range(1, run.size(200, 5))]
    own, *rest = (cdist(each.sample[each.labels == 0], each.peers).mean() for each in (data, *others))
    return {"Data": DATA_SETS[name], "Ours": own, "Other subsamples": interval(np.median(rest), rest)}


def tables(run: Run) -> None:
    outcomes = {name: experiment(run, name) for name in run.size(list(DATA_SETS), ["adult"])}
    for number, (metric, title) in enumerate(METRICS.items(), 1):
        run.table(f"table-{number}", f"Table {number}: {title}", published_table(outcomes, metric))
    run.table("target", f"Table 1 within ±{TOLERANCE}", pd.DataFrame(target(*pair) for pair in outcomes.items()))
    luck = pd.DataFrame(subsample_luck(run, name) for name in outcomes if name != "german")
    run.table("subsample", "Mean distance between the classes, before any change", luck)
    tested = {DATA_SETS[name]: conclusions(name, outcome, run.size(1000, 20)) for name, outcome in outcomes.items()}
    run.table("conclusions", "The two conclusions", pd.DataFrame(tested).rename_axis("Measure").reset_index())
    run.table("generators", "Each generator minus Generic", generator_gaps(outcomes))
    run.table("multivariate", "Multivariate K-S: mean statistic; tests that reject at 5 %", multivariate(outcomes))


def main(argv: Sequence[str] | None = None) -> Run:
    return command(__doc__, [tables], argv)


if __name__ == "__main__":
    main()
