"""Tables 1 to 4 of Domnich & Vicente: seven methods on five data sets, a regression, and the ablation."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from workbench import Task, dice_ml, encoded, read, task

import elsewise as ew
from papers.contest import Contest, Entry, Scores, enter, score
from papers.run import Run, mean_interval

METHODS = ["codice", "codice-paper", "codice-l1", "dice-ml", "face", "prototypes", "growing-spheres"]
VARIANTS = METHODS[1:3]
COLUMNS = {
    "validity": "Valid %",
    "diffusion": "Diffusion",
    "l1_std": "L1",
    "l0_categorical": "Categories",
    "sparsity": "Sparsity",
    "coherence": "Coherence",
}
NUMERIC = ["validity", "diffusion", "l1_std", "coherence"]
MIXED = ["validity", "diffusion", "l1_std", "l0_categorical", "coherence"]
# As printed: a cell for each of METHODS after the first, holding NUMERIC or MIXED.
PUBLISHED = {
    "diabetes": "100/0.38/1.11/0.64 100/0.72/0.29/0.76 54/1.62/1.10/0.68 70/1.64/1.08/0.72 26/2.18/2.12/0.84 "
    "100/0.67/0.39/0.57",
    "breast_cancer": "60/2.87/2.18/0.78 60/2.62/1.22/0.67 46/2.13/0.97/0.72 63/2.91/0.98/0.74 31/4.72/2.22/0.79 "
    "100/2.25/0.47/0.58",
    "adult": "98/0.001/3.9/0.2/0.84 92/0.005/1.1/0.4/0.82 78/0.005/1.2/0.1/0.98 82/0.007/0.7/0.5/0.81 "
    "19/0.013/1.6/0.7/0.85",
    "german": "100/4.3/1.2/0.1/0.93 100/6.4/0.7/0.1/0.94 49/8.2/1.2/0.5/0.78 63/7.6/1.0/0.5/0.79 34/10.1/1.1/0.7/0.73",
    "compas": "100/0.03/5.2/0/0.92 100/0.03/0.8/0/0.93 49/0.03/1.0/0.4/0.83 18/0.04/1.2/0.5/0.79 18/0.01/1.3/0.6/0.76",
    "energy": "100/0.005/0.52/0.67 100/0.003/0.41/0.63 100/1.64/0.51/0.62",
}
ABLATED = ["validity", "diffusion", "l1_std", "sparsity", "coherence"]
PUBLISHED_ABLATION = {
    "diffusion only": "100/1.49/1.01/1/0.56",
    "sparsity only": "100/2.38/1.92/0.85/0.56",
    "coherence only": "100/2.19/1.73/1/0.82",
}
# From the configuration files of the authors' package.
IMMUTABLE = {"diabetes": ["pregnancies"], "adult": ["sex", "race"], "compas": ["sex", "race"]}
GERMAN_CATEGORIES = ["existing_credits", "people_liable"]
LOW, HIGH = -0.10, -0.05


def classification(run: Run, name: str) -> Contest:
    made = task(run.data, f"{name}/logistic")
    if name == "german":
        as_text = dict.fromkeys(GERMAN_CATEGORIES, str), dict.fromkeys(GERMAN_CATEGORIES, object)
        train, test = (part.astype(as_text[0]).astype(as_text[1]) for part in (made.train, made.test))
        model = encoded(LogisticRegression(max_iter=2000)).fit(train, made.labels)
        made = replace(made, model=model, train=train, test=test)
    return Contest(made, made.test.head(run.size(100, 4)), immutable=IMMUTABLE.get(name, ()))


def regression(folder: Path, count: int) -> Contest:
    """A quadratic stands in for the paper's symbolic model: it too is one smooth formula."""
    train, test, labels, _ = train_test_split(*read(folder, "energy"), test_size=0.2, random_state=0)
    model = make_pipeline(StandardScaler(), PolynomialFeatures(2), Ridge()).fit(train, labels)
    return Contest(Task("energy", model, train, labels.to_numpy(), test), test.head(count), ew.Change(LOW, HIGH))


def enter_dice_ml(contest: Contest) -> Entry:
    change = () if contest.target is None else (LOW, HIGH)
    return Entry(dice_ml(contest.task, "random", contest.immutable, change)(contest.rows))


def compare(run: Run, name: str, contest: Contest, methods: list[str]) -> Scores:
    entries = {
        method: run.piece(
            f"{name} {method}", *((enter_dice_ml, contest) if method == "dice-ml" else (enter, contest, method))
        )
        for method in methods
    }
    return score(contest, entries, list(COLUMNS)[1:])


def published(name: str) -> dict[str, str]:
    return dict(zip(METHODS[1:], PUBLISHED[name].split(), strict=False))


def beside(scores: pd.DataFrame, theirs: str | None, metrics: list[str]) -> dict[str, str]:
    """Our means over valid answers, each with the published one in brackets."""
    means = scores.mean()
    ours = [f"{100 * means[name]:.0f}" if name == "validity" else f"{means[name]:.2f}" for name in metrics]
    cells = [f"{a} [{b}]" for a, b in zip(ours, theirs.split("/"), strict=True)] if theirs else ours
    return dict(zip(map(COLUMNS.get, metrics), cells, strict=True))


def laid_out(results: dict[str, Scores], metrics: list[str]) -> pd.DataFrame:
    return pd.DataFrame(
        {"Data": name, "Method": f"`{method}`"} | beside(scores, published(name).get(method), metrics)
        for name, result in results.items()
        for method, scores in result.valid.items()
    )


def targets(name: str, result: Scores) -> dict[str, str]:
    diffusion, l1 = (result.valid[variant] for variant in VARIANTS)
    floors = [float(published(name)[variant].split("/")[-1]) for variant in VARIANTS]
    gap = diffusion["diffusion"] - l1["diffusion"]
    checks = {
        "Both 100 % valid": diffusion["validity"].all() and l1["validity"].all(),
        "Both as coherent as published": np.all(np.array([diffusion.coherence.mean(), l1.coherence.mean()]) >= floors),
        "Diffusion variant no farther": gap.mean() <= 0,
    }
    order = pd.Series({method: scores["diffusion"].mean() for method, scores in result.valid.items()}).sort_values()
    return {
        "Data": name,
        **{title: "yes" if holds else "no" for title, holds in checks.items()},
        "`codice-paper` minus `codice-l1`": mean_interval(gap, 3),
        "Least diffusion distance first": ", ".join(order.index),
    }


def tables(run: Run) -> None:
    groups = [
        (
            "numeric data",
            run.size(["diabetes", "breast_cancer"], ["diabetes"]),
            run.size(METHODS, METHODS[:5]),
            NUMERIC,
        ),
        ("mixed data", run.size(["adult", "german", "compas"], ["german"]), run.size(METHODS, VARIANTS), MIXED),
        ("regression, on stand-in energy data", ["energy"], METHODS[:4], NUMERIC),
    ]
    everything = {}
    for number, (title, names, methods, metrics) in enumerate(groups, 1):
        results = {}
        for name in names:
            contest = regression(run.data, run.size(100, 2)) if name == "energy" else classification(run, name)
            results[name] = compare(run, name, contest, run.chosen(methods, VARIANTS))
        run.table(f"table-{number}", f"Table {number}: {title}; ours [published]", laid_out(results, metrics))
        everything |= results
    run.table("targets", "The two published variants", pd.DataFrame(targets(*pair) for pair in everything.items()))


def ablation(run: Run) -> None:
    terms = ["diffusion", "sparsity", "coherence", "nearness", "support"]
    default = ew.methods.Codice(polish=False, laws=False, further=0, needless=0)  # the five terms, and nothing else
    nothing = replace(default, **dict.fromkeys(terms, 0))
    variants = {
        **{f"{term} only": replace(nothing, **{term: 1}) for term in terms},
        "the published three": replace(ew.methods.get("codice-paper"), polish=False),
        "all but nearness": replace(default, nearness=0),
        "all but support": replace(default, support=0),
        "all five": default,
        "the default": ew.methods.Codice(),
    }
    contest = classification(run, "diabetes")
    entries = {name: run.piece(f"ablation {name}", enter, contest, method) for name, method in variants.items()}
    table = pd.DataFrame(
        {"Terms": name, **beside(scores, PUBLISHED_ABLATION.get(name), ABLATED), "On the data": entries[name].on_data}
        for name, scores in score(contest, entries, ABLATED[1:]).valid.items()
    )
    run.table("table-4", "Table 4: ablation on diabetes, unpolished; ours [published]", table)
