"""Measures the metrics themselves: what they cost, what they can tell apart, and whether the test keeps its level.

    python benchmarks/metric_power.py DATA [--quick] [--part memory|time|power|calibration]...

DATA is a folder that holds diabetes.csv.gz, german.csv.gz and adult.csv.gz, each with its outcome last.
"""

import argparse
import resource
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import elsewise as ew

TARGETS = {"diabetes": 0, "german": "good", "adult": ">50K"}
CHEAP = ["implausibility", "diffusion_plausibility", "lof", "lof_gower"]
DEAR = ["im1", "im2", "unfaithfulness", "diffusion_faithfulness", "im1_faithfulness"]
NOISE = 0.5  # standard deviations, on every number


def trained(folder, name, quick):
    """A boosted model, its training rows and labels, and the held-out rows that have and that lack the target."""
    table = pd.read_csv(folder / f"{name}.csv.gz").head(1_000 if quick else None)
    labels = table.pop(table.columns[-1])
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    train, test, known, unseen = train_test_split(table, labels, test_size=0.3, random_state=0, stratify=labels)
    model = HistGradientBoostingClassifier(max_iter=10 if quick else 100, random_state=0).fit(train, known)
    return model, train, known, test[unseen == TARGETS[name]], test[unseen != TARGETS[name]]


def spoiled(real, others, train, rng):
    """Each kind of row that a metric should rank below real ones. Noise keeps whole numbers whole and in range."""
    noisy = real.copy()
    for name, values in train.select_dtypes("number").items():
        moved = (real[name] + rng.normal(0, NOISE * values.std(), len(real))).clip(values.min(), values.max())
        noisy[name] = moved.round().astype(values.dtype) if values.dtype.kind == "i" else moved
    shuffled = pd.DataFrame({name: values.array[rng.permutation(len(real))] for name, values in real.items()})
    return {"shuffled": shuffled, "noisy": noisy, "wrong class": others}


def power(folder, quick):
    """The chance that a spoiled row scores worse than a held-out real row of the target class."""
    for name in ["diabetes"] if quick else TARGETS:
        model, train, known, real, others = trained(folder, name, quick)
        kinds = {"real": real.head(500)} | spoiled(real.head(500), others.head(500), train, np.random.default_rng(0))
        answers = pd.concat(kinds.values(), ignore_index=True)
        kind = np.repeat(list(kinds), [len(rows) for rows in kinds.values()])
        rows = others[model.predict(others) != TARGETS[name]].sample(len(answers), replace=True, random_state=0)
        options = {"metrics": CHEAP if quick else CHEAP + DEAR, "labels": known, "permutations": 0}
        scores = ew.evaluate(model, train, rows, answers, TARGETS[name], **options).scores
        columns = {}
        for spoilt in list(kinds)[1:]:
            both = np.isin(kind, ["real", spoilt])
            columns[spoilt] = {m: roc_auc_score(kind[both] == spoilt, scores[m][both]) for m in scores}
        yield f"{name}: {len(kinds['real'])} real rows, {len(kinds['wrong class'])} of the wrong class"
        yield pd.DataFrame(columns).round(2).to_string()


def timing(folder, quick):
    """CPU seconds for 1,000 Adult counterfactuals, set-up included, beside those of training the model."""
    start = time.process_time()
    model, train, _, real, others = trained(folder, "adult", quick)
    training = time.process_time() - start
    rows = others.head(50 if quick else 1_000)
    borrowed = ["education", "education_num", "capital_gain", "hours_per_week"]
    answers = rows.assign(**{name: real[name].array[: len(rows)] for name in borrowed})
    ew.evaluate(model, train.head(400), rows.head(3), answers.head(3), "<=50K")  # loads the compiled kernels
    for metrics in ["default"] if quick else ["default", "all"]:
        start = time.process_time()
        ew.evaluate(model, train, rows, answers, TARGETS["adult"], metrics=metrics).summary()
        seconds = time.process_time() - start
        yield f"{metrics}: {seconds:.1f} s for {len(rows):,}; {seconds / training:.1f} × reading and training"


def memory(folder, quick):
    """The process's peak on 20 independent normal features, where the search for neighbours can rule nothing out."""
    data = np.random.default_rng(0).normal(size=(1_000 if quick else 100_000, 20))
    rows = data[data[:, 0] < 0][: len(data) // 100]
    model = ew.Model(lambda x: 1 / (1 + np.exp(-x[:, 0])), output="proba")
    start = time.process_time()
    ew.evaluate(model, data, rows, rows * np.where(np.arange(20), 1, -1), metrics="default" if quick else "all")
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    yield f"{len(data):,} reference rows: peak {megabytes:,.0f} MB, {time.process_time() - start:.0f} s"


def calibration(folder, quick):
    """The share of pairs of samples that the multivariate test rejects at the 5 % level."""
    rng, german = np.random.default_rng(0), pd.read_csv(folder / "german.csv.gz")
    mixed = german[["duration_months", "credit_amount", "age", *german.select_dtypes(exclude="number").columns[:3]]]

    def normal(size, correlation, width):
        return rng.multivariate_normal(np.zeros(width), correlation + (1 - correlation) * np.eye(width), size)

    cases = {
        "true null, 3 normal features, 50 and 50 rows": lambda: (normal(50, 0.5, 3), normal(50, 0.5, 3)),
        "true null, 6 mixed features of German credit, 40 and 60 rows": lambda: (
            mixed.sample(size, replace=True, random_state=rng) for size in (40, 60)
        ),
        "correlation 0.7 against 0, 100 and 100 rows": lambda: (normal(100, 0.7, 2), normal(100, 0, 2)),
    }
    trials = 20 if quick else 1_000
    for name, draw in cases.items():
        rejected = sum(ew.stats.ks_multivariate(*draw(), random_state=i).pvalue <= 0.05 for i in range(trials))
        yield f"{name}: {rejected / trials:.1%} of {trials:,}"


PARTS = {"memory": memory, "time": timing, "power": power, "calibration": calibration}  # the peak is read first


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it runs")
    parser.add_argument("--part", action="append", choices=PARTS)
    arguments = parser.parse_args()
    for name, part in PARTS.items():
        if name in (arguments.part or PARTS):
            print(f"\n{name}: {part.__doc__}")
            for line in part(arguments.data, arguments.quick):
                print(line, flush=True)


if __name__ == "__main__":
    main()
