"""Races elsewise against dice-ml, NICE and treecf, in one run on one thread. Times are CPU milliseconds per row.

python benchmarks/race.py DATA_FOLDER [--quick]

Needs: pip install dice-ml treecf && pip install --no-deps nicex
"""

import os

os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"], "1"))

import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
import workbench
from tqdm import tqdm

import elsewise as ew

TASKS = [f"{name}/logistic" for name in ("diabetes", "breast_cancer", "german", "compas", "adult")]
TASKS += ["diabetes/boosted", "breast_cancer/boosted"]
DICE_ROWS = 30


def nice(task):
    """NICE works on a float matrix, so categories travel as codes."""
    from nice import NICE

    everything = pd.concat([task.train, task.test])
    levels = {name: np.unique(everything[name]) for name in task.train if name not in task.numbers}

    def to_matrix(rows):
        return rows.assign(**{name: np.searchsorted(known, rows[name]) for name, known in levels.items()}).to_numpy(
            float
        )

    def to_frame(matrix):
        frame = pd.DataFrame(matrix, columns=task.train.columns)
        return frame.assign(**{name: known[frame[name].to_numpy(int)] for name, known in levels.items()})

    bare = task.name.endswith("boosted")  # takes the matrix as it is, which is NICE's fastest way
    engine = NICE(
        predict_fn=task.model.predict_proba if bare else lambda matrix: task.model.predict_proba(to_frame(matrix)),
        X_train=to_matrix(task.train),
        cat_feat=[position for position, name in enumerate(task.train) if name in levels],
        y_train=task.labels,
        num_normalization="std",
    )
    return lambda rows: to_frame([engine.explain(np.array([row]))[0] for row in to_matrix(rows)]).set_axis(rows.index)


def treecf_answers(task, rows):
    """treecf's own result objects, by row label."""
    import treecf

    matrix = task.train.to_numpy(float)
    engine = treecf.Explainer(task.model, background=matrix, normalizers=matrix.std(axis=0, ddof=1))
    for label, row, now in zip(rows.index, rows.to_numpy(float), task.model.predict(rows), strict=True):
        target = treecf.Target.probability(range=(0.0, 0.4999) if now else (0.5001, 1.0))
        start = time.process_time()
        answer = engine.explain(row, target=target, seed=0)
        if isinstance(answer, treecf.Counterfactual):
            yield label, answer, time.process_time() - start


def timed(answer, rows):
    answer(rows[-2:])
    start = time.process_time()
    return answer(rows), time.process_time() - start


def ours(task, rows, method="codice", compile=True):
    start = time.process_time()
    explainer = ew.Explainer(
        ew.Model(task.model, compile=compile), task.train, method=method, constraints=task.constraints
    )
    set_up = time.process_time() - start
    result, seconds = timed(explainer.explain, rows)
    cost = result.run["cost"]
    own = {"set-up s": set_up, "in model": cost["model_seconds"] / cost["seconds"]}
    own["one row ms"] = workbench.one_row_ms(lambda row: explainer.explain(row).counterfactuals, rows)
    return result.counterfactuals, seconds, own | {"evaluations": cost["model_evaluations"] / len(rows)}


def peer(make, task, rows):
    return *timed(make(task), rows), {}


def treecf(task, rows):
    found = list(treecf_answers(task, rows))
    answers = pd.DataFrame([answer.x_cf for _, answer, _ in found], [label for label, _, _ in found], rows.columns)
    return answers, sum(seconds for _, _, seconds in found), {}


def line(task, name, entrant, rows):
    answers, seconds, own = entrant(task, rows)
    scores = ew.evaluate(
        task.model,
        task.train,
        rows,
        answers.reindex(rows.index),
        metrics=METRICS,
        constraints=task.constraints,
        permutations=0,
    ).scores
    valid = scores[scores["validity"] == 1]
    categories = task.train.shape[1] - len(task.numbers)
    distance = valid["l1_std"] * len(task.numbers) + (valid["l0_categorical"] * categories if categories else 0)
    quality = {"valid": len(valid) / len(rows), "distance": distance.mean()} | valid[
        ["diffusion", "coherence", "lof"]
    ].mean().to_dict()
    return {"task": task.name, "entrant": name, "ms": 1000 * seconds / len(rows)} | quality | own


METRICS = ["validity", "l1_std", "l0_categorical", "diffusion", "coherence", "lof"]
DICE = {f"dice-ml {way}": partial(peer, partial(workbench.dice_ml, method=way)) for way in ("random", "genetic")}


def tasks(folder, quick):
    for name in tqdm(["diabetes/boosted"] if quick else TASKS, disable=None):
        task = workbench.task(folder, name)
        yield task, task.test[: 2 if quick else 100]


def batch(folder, quick):
    lines = []
    for task, rows in tasks(folder, quick):
        field = {"codice": ours, "black box": partial(ours, compile=False), "nearest": partial(ours, method="nearest")}
        field["NICE"] = partial(peer, nice)
        field |= ({"treecf": treecf} if task.name.endswith("boosted") else {}) | DICE
        here = [
            line(task, name, entrant, rows[:DICE_ROWS] if name in DICE else rows) for name, entrant in field.items()
        ]
        lines += [each | {"× codice": each["ms"] / here[0]["ms"]} for each in here]
    return lines


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers' own
    workbench.run_parts(__doc__, [batch])
