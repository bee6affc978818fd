"""The share of rows that each method answers with its default settings, and what that costs.

python benchmarks/answer_rates.py DATA_FOLDER [METHOD ...] [--models logistic network boosted] [--quick]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import elsewise as ew

MODELS = ("logistic", "network", "boosted")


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


def task(table, kind):
    """A model fitted on 80 % of the table, its training rows, the other rows, and the number-coded categories."""
    table = table.dropna()
    features, labels = table.iloc[:, :-1], pd.factorize(table.iloc[:, -1], sort=True)[0]
    numbers = list(features.select_dtypes("number"))
    text = [name for name in features if name not in numbers]
    features = features.astype(dict.fromkeys(text, object))
    if kind == "network":
        features = features.assign(**{name: pd.factorize(features[name], sort=True)[0] for name in text})
    train, rows, labels, _ = train_test_split(features, labels, test_size=0.2, random_state=0)
    if kind == "network":
        return fit_network(train, labels, text), train, rows, text
    encoder = ColumnTransformer(
        [("numbers", StandardScaler(), numbers), ("text", OneHotEncoder(handle_unknown="ignore"), text)]
    )
    last = LogisticRegression(max_iter=2000) if kind == "logistic" else GradientBoostingClassifier(random_state=0)
    return make_pipeline(encoder, last).fit(train, labels), train, rows, []


def measure(method, model, train, rows, categorical):
    start = time.process_time()
    explainer = ew.Explainer(model, train, method=method, categorical=categorical)
    ready = time.process_time()
    result = explainer.explain(rows, progress=False)
    return {
        "answered_%": 100 * (result.status["status"] == "found").mean(),
        "changed": result.summary["changed"].mean(),
        "distance": result.summary["distance"].mean(),
        "set_up_s": ready - start,
        "search_s": time.process_time() - ready,
        "gradients": ", ".join(result.details.get("gradients", pd.Series()).unique()),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds NAME.csv.gz for each data set, with the label last")
    parser.add_argument("methods", nargs="*", help="by default every method that needs no causal graph")
    parser.add_argument("--data", nargs="+", default=["diabetes", "german"])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--quick", action="store_true", help="10 rows in place of 100, and only the first model")
    options = parser.parse_args()
    methods = options.methods or [name for name in ew.methods.names() if not name.startswith("causal")]
    lines = []
    for data in options.data:
        for kind in options.models[: 1 if options.quick else None]:
            model, train, rows, categorical = task(pd.read_csv(options.folder / f"{data}.csv.gz"), kind)
            for method in methods:
                scores = measure(method, model, train, rows.head(10 if options.quick else 100), categorical)
                lines.append({"task": f"{data}/{kind}", "method": method, **scores})
    report = pd.DataFrame(lines)
    print(report.to_string(index=False, float_format="%.1f"), end="\n\n")
    shares = report.pivot_table("answered_%", "method", "task", sort=False)
    print(shares.to_string(float_format="%.0f"))


if __name__ == "__main__":
    main()
