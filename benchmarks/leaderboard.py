"""Every method by validity, distance, plausibility, faithfulness, robustness and time, on three data sets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from papers.contest import Contest, Entry, Scores, enter, score
from papers.run import Run, bounds, command, mean_draws
from sklearn.base import clone
from workbench import Task, task

import elsewise as ew

# The graphs are assumptions, made so that the causal methods can take part. Nothing here tests them.
GRAPHS = {
    "diabetes/boosted": {"pregnancies": ["age"], "skin_thickness": ["bmi"], "insulin": ["glucose", "bmi"]},
    "german/logistic": {"credit_amount": ["age", "job"], "duration_months": ["credit_amount"]},
    "adult/histogram": {"hours_per_week": ["age", "sex", "education_num"]},
}
COLUMNS = {
    "validity": "Valid %",
    "changed": "Changed",
    "distance": "Distance",
    "coherence": "Coherence",
    "lof": "LOF",
    "diffusion_plausibility": "Diffusion plausibility",
    "unfaithfulness": "Unfaithfulness",
    "noise": "Survives noise",
    "retraining": "Survives retraining",
}
FIRST_TO_LOAD = {"codice", "face", "growing-spheres", "revise", "diffeomorphic"}
HIGHER_IS_BETTER = {"validity", "coherence", "noise", "retraining"}
MEASURED = ["sparsity", "l1_std", "l0_categorical", "coherence", "lof", "diffusion_plausibility", "unfaithfulness"]


def retrained(made: Task, count: int, seed: int) -> list[Any]:
    samples = np.random.default_rng(seed).integers(len(made.train), size=(count, len(made.train)))
    return [clone(made.model).fit(made.train.iloc[drawn], made.labels[drawn]) for drawn in samples]


def entrants(run: Run, made: Task) -> dict[str, ew.methods.Method]:
    """Every preset, and the default's two robust settings. The other models here are not those that judge."""
    methods = {key: ew.methods.get(key) for key in run.size(ew.methods.names(), ["codice", "nearest", "face"])}
    for key, method in methods.items():
        if isinstance(method, ew.methods.Causal):
            methods[key] = replace(method, graph=GRAPHS[made.name])
    methods |= {
        "codice + noise": ew.methods.Codice(noise=0.1),
        "codice + models": ew.methods.Codice(also_valid_for=retrained(made, run.size(4, 1), seed=1)),
    }
    return {key: methods[key] for key in run.chosen(methods, ["codice"])}


def warm_up(contest: Contest, methods: Sequence[ew.methods.Method]) -> None:
    """Loads torch and the compiled kernels, which the first method to need them would otherwise pay for."""
    small = replace(contest, task=replace(contest.task, train=contest.task.train.head(60)), rows=contest.rows.head(2))
    for method in methods:
        enter(small, method)


def judge(contest: Contest, entries: dict[str, Entry], retrainings: int) -> Scores:
    scores, made = score(contest, entries, [*MEASURED, "robustness"]), contest.task
    features, numbers, others = made.train.shape[1], len(made.numbers), retrained(made, retrainings, seed=0)
    for name, lines in scores.valid.items():
        answers = entries[name].counterfactuals
        agree = [other.predict(answers) == made.model.predict(answers) for other in others if len(answers)]
        scores.valid[name] = lines.assign(
            changed=lines["sparsity"] * features,
            distance=lines["l1_std"] * numbers + lines["l0_categorical"] * (features - numbers),
            noise=lines["robustness"],
            retraining=pd.Series(np.mean(agree, axis=0) if agree else [], answers.index, float),
        )
    return scores


def board(entries: dict[str, Entry], scores: Scores) -> pd.DataFrame:
    """A star marks a mean that beats the default's: the 95 % interval of the paired difference excludes 0."""

    def cell(lines: pd.DataFrame, metric: str) -> str:
        gain = (lines[metric] - scores.valid["codice"][metric]) * (1 if metric in HIGHER_IS_BETTER else -1)
        if gain.isna().all():
            return ""
        text = f"{100 * lines[metric].mean():.0f}" if metric == "validity" else f"{lines[metric].mean():.2f}"
        return text + (" ★" if bounds(mean_draws(gain))[0] > 0 else "")

    lines = [
        {"Method": f"`{name}`"}
        | {title: cell(scores.valid[name], metric) for metric, title in COLUMNS.items()}
        | {"Set-up (s)": f"{entry.set_up:.1f}", "Per row (s)": f"{entry.per_row:.3f}"}
        for name, entry in entries.items()
    ]
    real = {COLUMNS[metric]: f"{mean:.2f}" for metric, mean in scores.real.mean().items()}
    return pd.DataFrame([*lines, {"Method": "Real rows"} | real])


def boards(run: Run) -> None:
    for position, name in enumerate(run.size(list(GRAPHS), ["diabetes/boosted"])):
        made = task(run.data, name)
        contest, methods = Contest(made, made.test.head(run.size(100, 6))), entrants(run, made)
        if position == 0 and not run.quick:
            warm_up(contest, [method for key, method in methods.items() if key in FIRST_TO_LOAD])
        entries = {key: run.piece(f"{name} {key}", enter, contest, method) for key, method in methods.items()}
        scores = run.piece(f"{name} scores", judge, contest, entries, run.size(5, 1))
        run.table(name.replace("/", "-"), f"{name}; ★ beats `codice`", board(entries, scores))


def main(argv: Sequence[str] | None = None) -> Run:
    return command(__doc__, [boards], argv)


if __name__ == "__main__":
    main()
