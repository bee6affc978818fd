"""What the genetic search loses without each of its moves and schedules.

python benchmarks/ablation.py DATA_FOLDER [moves schedules] [--quick]

Each cell gives the rise of the objective, as a geometric mean over the rows that both searches answer, and any answers
gained or lost. The first line changes only the random numbers, and so shows how large a difference chance makes.

"Labels only" hides the model's probabilities. "Tight limits" asks for a probability of 0.8 with two changes. "Needles"
are two models that are flat outside one small box, and "narrow range" is a regression that must fall by 8 to 10 %.

Two moves earn less than one run can show. Over six seeds, the search without `add` costs 1 % more by default, and 1 to
2 % more under tight limits and a narrow range. `corner` serves shallow single trees, whose curves are mostly flat: with
a tree of depth 4 on the diabetes data, the answers of `nearest` are 6 % dearer without it.

Needs: pip install lightgbm xgboost
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import warnings
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
import workbench
from sklearn.datasets import load_wine, make_classification, make_swiss_roll
from sklearn.ensemble import ExtraTreesClassifier, GradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from tqdm import tqdm

import elsewise as ew
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.methods.genetic import evolution
from elsewise.methods.genetic.moves import Move
from elsewise.methods.problem import Problem
from elsewise.methods.reference import Reference
from elsewise.models.budget import EvaluationBudget

ROWS = 40
REPEATS = {"codice": 3, "nearest": 3, "narrow range": 3}  # with other random numbers; the dearer uses run once
PAPERS = ["adult/logistic", "diabetes/boosted", "breast_cancer/boosted"]
SCHEDULES = ["FIRST_GENERATION", "ON_DATA", "DISTANCE_ONLY", "RESCUE", "BY_CHANCE"]


def bundled():
    """Tasks on data that no other benchmark uses."""
    wine, cultivar = load_wine(return_X_y=True)
    roll, along = make_swiss_roll(1500, noise=0.3, random_state=0)
    wide, classes = make_classification(2000, 40, n_informative=12, n_clusters_per_class=4, random_state=0)
    for name, data, labels, model in [
        ("wine/trees", wine, cultivar == 1, ExtraTreesClassifier(40, random_state=0)),
        ("roll/tree", roll, roll[:, 0] * roll[:, 2] > 20 - 3 * roll[:, 1], DecisionTreeClassifier(random_state=0)),
        ("roll/kernel", roll, along > np.median(along), SVC()),
        ("wide/boosted", wide.round(3), classes, GradientBoostingClassifier(n_estimators=60, random_state=0)),
    ]:
        data, labels = pd.DataFrame(data).add_prefix("x"), np.int64(labels)
        model.fit(data, labels)
        yield workbench.Task(name, model, data, labels, data[model.predict(data) == 0])


def needle(columns, real):
    """A model that is flat until some columns are all in a narrow band at once, as they are in `real` rows."""

    def inside(rows):
        return ((rows.iloc[:, :columns] - 70).abs() < 7).all(axis=1) * 1

    data = pd.DataFrame(np.random.default_rng(0).integers(0, 100, (500, 8))).add_prefix("x")
    data = data[inside(data) == 0].copy()
    data.iloc[len(data) - real :, :columns] = 70
    return ew.Model(inside, output="label", classes=[0, 1]), data


def problem(reference, rows, target=1, **stated):
    rows = reference.schema.encode(rows, "rows")[1]
    constraints = CompiledConstraints(ew.Constraints(**stated), reference.schema, reference.codes)
    asked = Problem(reference, constraints, rows, reference.goal(target, rows), EvaluationBudget())
    asked = asked.on_compiled_copy() or asked
    return asked.take(asked.waiting)


@cache
def uses(folder, quick):
    """For each way to use the search, pairs of a method and a problem."""
    tasks = [workbench.deployed(folder, name) for name in (["german/logistic"] if quick else workbench.DEPLOYED)]
    tasks += [] if quick else [*bundled(), *(workbench.task(folder, name) for name in PAPERS)]
    found = {"codice": [], "nearest": [], "labels only": [], "tight limits": [], "needles": [], "narrow range": []}
    codice, nearest, free = ew.methods.get("codice"), ew.methods.get("nearest"), ew.Constraints()
    for task in tasks:
        reference, rows = (
            Reference(task.model, task.train, constraints=free),
            task.test[task.model.predict(task.test) == 0][: 3 if quick else ROWS],
        )
        found["codice"].append((codice, problem(reference, rows, immutable=task.immutable)))
        found["nearest"].append((nearest, problem(reference, rows[::2], immutable=task.immutable)))
        target = ew.Probability(1, 0.8) if hasattr(task.model, "predict_proba") else 1
        found["tight limits"].append((codice, problem(reference, rows[::6], target, max_changes=2)))
        if task.name.split("/")[1] in ("logistic", "network", "boosted"):
            blind = Reference(ew.Model(task.model.predict, output="label"), task.train, constraints=free)
            found["labels only"].append((codice, problem(blind, rows[::2], immutable=task.immutable)))
    for model, data in needle(3, real=0), needle(6, real=3):
        rows = data[: 1 if quick else ROWS // 2]
        found["needles"].append((codice, problem(Reference(model, data, constraints=free), rows)))
    data, used = (part[:3000] for part in workbench.read(folder, "energy"))
    reference = Reference(HistGradientBoostingRegressor(max_iter=40).fit(data, used), data, constraints=free)
    found["narrow range"].append((codice, problem(reference, data[:: 1000 if quick else 30], ew.Change(-0.1, -0.08))))
    return found


def objectives(pairs, seed=0):
    """The objective of each row's answer, or NaN."""
    parts = []
    for method, asked in pairs:
        with patch.dict(vars(asked), seeds=asked.seeds + seed):
            answers = method._search(asked).first
        parts.append(answers.per_row(answers.cost, len(asked.rows), np.nan))
    return np.concatenate(parts)


def repeated(use, pairs, first_seed=0):
    return np.concatenate([objectives(pairs, first_seed + seed) for seed in range(REPEATS.get(use, 1))])


def compared(folder, quick, variants):
    """`variants` gives, under each name, the schedules to use in place of the search's own."""
    every = uses(folder, quick)
    whole = {use: repeated(use, pairs) for use, pairs in every.items()}
    for name, schedules in tqdm({"nothing": {}, **variants}.items(), disable=None):
        line = {"without": name}
        for use, pairs in every.items():
            with patch.dict(vars(evolution), schedules):
                ablated = repeated(use, pairs, 0 if schedules else 100)
            rise = np.expm1(np.nanmean(np.log(ablated / whole[use])))
            rows = np.isnan(whole[use]).sum() - np.isnan(ablated).sum()
            line[use] = f"{100 * rise:+.1f} %" + (f", {rows:+}" if rows else "")
        yield line


def without(*removed):
    """Every schedule, with the moves' turns shared among the others."""
    own = {name: getattr(evolution, name) for name in SCHEDULES}
    return {name: np.resize(moves[~np.isin(moves, removed)], len(moves)) for name, moves in own.items()}


def moves(folder, quick):
    return compared(folder, quick, {f"`{move.name.lower()}`": without(move) for move in list(Move)[: quick or None]})


def schedules(folder, quick):
    """The default's schedule takes the place of each other one, and that of `nearest` takes its place."""
    stand_ins = dict.fromkeys(SCHEDULES, evolution.ON_DATA) | {"ON_DATA": evolution.DISTANCE_ONLY}
    return compared(folder, quick, {f"`{name}`": {name: stand_ins[name]} for name in SCHEDULES[: quick or None]})


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the network's, that it has not converged
    workbench.run_parts(__doc__, [moves, schedules])
