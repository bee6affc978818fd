"""How many of 100 held-out rows each method answers with its default settings.

python benchmarks/answer_rates.py DATA_FOLDER [answered causal] [--quick]
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import workbench
from tqdm import tqdm

import elsewise as ew

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from methods.causal_worlds import EQUATIONS, World

OTHERS = ("causal", "exact", "durable")  # these need a graph, a model that can be read, or retraining


class Network(torch.nn.Module):
    """Takes unscaled numbers and number-coded categories, and encodes them itself."""

    def __init__(self, train, categorical):
        super().__init__()
        self.numbers = [position for position, name in enumerate(train) if name not in categorical]
        self.levels = {train.columns.get_loc(name): int(train[name].max()) + 1 for name in categorical}
        values = torch.tensor(train.to_numpy(np.float32))[:, self.numbers]
        self.mean, self.scale = values.mean(0), values.std(0)
        width = len(self.numbers) + sum(self.levels.values())
        self.layers = torch.nn.Sequential(torch.nn.Linear(width, 32), torch.nn.ReLU(), torch.nn.Linear(32, 2))

    def forward(self, rows):
        dummies = [rows[:, [position]] == torch.arange(count) for position, count in self.levels.items()]
        return self.layers(torch.cat([(rows[:, self.numbers] - self.mean) / self.scale, *dummies], 1))


def fit_network(train, labels, categorical):
    torch.manual_seed(0)
    network = Network(train, categorical)
    rows, labels = torch.tensor(train.to_numpy(np.float32)), torch.tensor(labels)
    optimiser = torch.optim.Adam(network.parameters(), lr=0.01, weight_decay=0.003)
    for _ in range(150):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(rows), labels).backward()
        optimiser.step()
    return network


def contest(folder, data_set, kind):
    """A model, its training rows, the held-out rows, and the names of number-coded categories."""
    task = workbench.task(folder, f"{data_set}/logistic")
    if kind == "logistic":
        return task.model, task.train, task.test, []
    whole, text = pd.concat([task.train, task.test]), list(task.train.columns.drop(task.numbers))
    coded = whole.assign(**{name: pd.factorize(whole[name], sort=True)[0] for name in text})
    train, test = coded.loc[task.train.index], coded.loc[task.test.index]
    return fit_network(train, task.labels, text), train, test, text


def answered(folder, quick):
    methods = ["generic"] if quick else [name for name in ew.methods.names() if not name.startswith(OTHERS)]
    lines = {method: {"method": f"`{method}`"} for method in methods}
    for data_set, kind in product(["german"] if quick else ["diabetes", "german"], ["logistic", "network"]):
        model, train, rows, categorical = contest(folder, data_set, kind)
        free = workbench.nothing_assumed(train, categorical=categorical)
        for method in tqdm(methods, f"{data_set}/{kind}", disable=None):
            explainer = ew.Explainer(model, train, method=method, categorical=categorical, constraints=free)
            result = explainer.explain(rows[: 3 if quick else 100], progress=False)
            lines[method][f"{data_set}/{kind}"] = len(result.summary)
    return lines.values()


def causal(folder, quick):
    """Each cell: the rows answered, then those accepted once the action is put through the true equations."""
    lines = {kind: {"method": f"`causal-{kind}`"} for kind in (["gp"] if quick else ["gp", "cate"])}
    for name, kind in tqdm(list(product(["linear"] if quick else EQUATIONS, lines)), disable=None):
        world, fixed = World(name), ew.Constraints(immutable=["gender", "age"] if name == "credit" else [])
        method = ew.methods.Causal(graph=world.graph, kind=kind)
        explainer = ew.Explainer(world.model, world.train, method=method, constraints=fixed)
        result = explainer.explain(world.rows[: 3 if quick else 100], 1, progress=False)
        accepted = world.model.predict(world.solve(result.counterfactuals.index, result.details["action"])).sum()
        lines[kind][name] = f"{len(result.summary)}, {accepted}"
    return lines.values()


if __name__ == "__main__":
    workbench.run_parts(__doc__, [answered, causal])
