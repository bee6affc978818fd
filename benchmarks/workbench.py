"""What the benchmarks share: data sets with fitted models, the peers behind one call, and Markdown tables."""

import argparse
import io
import random
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import elsewise as ew

Answerer = Callable[[pd.DataFrame], pd.DataFrame]  # at most one counterfactual per row, under the row's label
DICE_ROW_LIMIT = 3.0  # seconds; dice-ml has no limit of its own


@dataclass(frozen=True)
class Task:
    name: str
    model: Any
    train: pd.DataFrame
    labels: np.ndarray
    test: pd.DataFrame
    immutable: Sequence[str] = ()

    @property
    def numbers(self) -> list[str]:
        return list(self.train.select_dtypes("number"))

    @property
    def constraints(self) -> ew.Constraints:
        return nothing_assumed(self.train, self.immutable)


def nothing_assumed(
    data: pd.DataFrame, immutable: Sequence[str] = (), categorical: Sequence[str] = (), **stated: Any
) -> ew.Constraints:
    """Only `immutable` is fixed, and every value is open, as in the papers and for the peers."""
    free, numbers = data.columns.drop(list(immutable)), data.select_dtypes("number").columns.difference(categorical)
    return ew.Constraints(
        immutable=immutable,
        mutable=free,
        special_codes={name: [] for name in numbers},
        allowed={name: data[name].dropna().unique().tolist() for name in free.difference(numbers)},
        **stated,
    )


def read(folder: str | Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    """The complete rows of a data set: features, with text as objects, and the last column."""
    bundled = name == "breast_cancer"
    table = (
        load_breast_cancer(as_frame=True).frame if bundled else pd.read_csv(Path(folder) / f"{name}.csv.gz").dropna()
    )
    features = table.iloc[:, :-1]
    return features.astype(dict.fromkeys(features.select_dtypes(exclude="number"), object)), table.iloc[:, -1]


def encoded(final: Any) -> Pipeline:
    """`final` behind standardised numbers and one-hot categories."""
    columns = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
        sparse_threshold=0 if isinstance(final, HistGradientBoostingClassifier) else 0.3,
    )
    return make_pipeline(columns, final)


def task(folder: str | Path, name: str) -> Task:
    """`name` is "data set/model". An 80/20 split, with the classes numbered in sorted order."""
    data_set, kind = name.split("/")
    features, outcome = read(folder, data_set)
    classes = np.unique(outcome, return_inverse=True)[1]
    train, test, labels, _ = train_test_split(features, classes, test_size=0.2, random_state=0)
    model = {
        "logistic": encoded(LogisticRegression(max_iter=2000)),
        "boosted": GradientBoostingClassifier(random_state=0),  # for all-numeric data
        "histogram": encoded(HistGradientBoostingClassifier(random_state=0)),
    }[kind]
    return Task(name, model.fit(train, labels), train, labels, test)


# Kinds of model that people deploy, each with the outcome that a person wants and the columns that they cannot change.
DEPLOYED = {
    "adult/lightgbm": (">50K", ("race", "sex", "native_country", "fnlwgt")),
    "compas/xgboost": ("Medium-Low", ("race", "sex")),
    "german/forest": ("good", ("personal_status_sex", "foreign_worker")),
    "german/logistic": ("good", ("personal_status_sex", "foreign_worker")),
    "diabetes/histogram": (0, ("pregnancies", "age")),
    "breast_cancer/network": (1, ()),
}


def deployed(folder: str | Path, name: str) -> Task:
    """One of `DEPLOYED`, on a 70/30 split. The wanted class is 1, and `test` holds the rows that the model refuses."""
    data_set, kind = name.split("/")
    wanted, immutable = DEPLOYED[name]
    features, outcome = read(folder, data_set)
    features = features.astype({column: "category" for column in features if features[column].dtype == object})
    train, test, labels, _ = train_test_split(features, np.int64(outcome == wanted), test_size=0.3, random_state=0)
    model = _deployed_model(kind).fit(train, labels)
    return Task(name, model, train, labels, test[model.predict(test) == 0], immutable)


def _deployed_model(kind: str) -> Any:
    """The boosters take the categories as they are."""
    rounds = {"n_estimators": 200, "learning_rate": 0.05, "n_jobs": 1}
    if kind == "lightgbm":
        return import_module(kind).LGBMClassifier(**rounds, verbose=-1)
    if kind == "xgboost":
        return import_module(kind).XGBClassifier(**rounds, max_depth=4, enable_categorical=True)
    if kind == "histogram":
        return HistGradientBoostingClassifier(random_state=0)
    final = {
        "forest": RandomForestClassifier(min_samples_leaf=3, random_state=0),
        "logistic": LogisticRegression(max_iter=2000),
        "network": MLPClassifier(hidden_layer_sizes=(32,), max_iter=300, random_state=0),
    }[kind]
    return encoded(final).set_params(columntransformer__sparse_threshold=0)


def dice_ml(task: Task, method: str, immutable: Sequence[str] = (), change: Sequence[float] = ()) -> Answerer:
    """With `change`, a regression: each row's prediction must move by between those two shares of its size."""
    from dice_ml import Data, Dice, Model
    from raiutils.exceptions import UserConfigValidationException

    described = Data(
        dataframe=task.train.assign(label=task.labels), continuous_features=task.numbers, outcome_name="label"
    )
    model = Model(model=task.model, backend="sklearn", model_type="regressor" if change else "classifier")
    engine = Dice(described, model, method=method)

    def settings(row: pd.DataFrame) -> dict[str, Any]:
        stated: dict[str, Any] = {"features_to_vary": list(row.columns.drop(immutable))} if immutable else {}
        if change:
            own = task.model.predict(row)[0]
            stated["desired_range"] = [own + share * abs(own) for share in change]
        return stated

    def answer(rows: pd.DataFrame) -> pd.DataFrame:
        random.seed(0)  # it draws from both global generators
        np.random.seed(0)  # noqa: NPY002
        lines = []
        for position, label in enumerate(rows.index):
            row = rows.iloc[[position]]
            with suppress(TimeoutError, UserConfigValidationException), _quietly_within(DICE_ROW_LIMIT):
                example = engine.generate_counterfactuals(row, total_CFs=1, **settings(row)).cf_examples_list[0]
                tables = [table for table in (example.final_cfs_df_sparse, example.final_cfs_df) if table is not None]
                lines.append(tables[0].iloc[0].rename(label))
        return pd.DataFrame(lines, columns=rows.columns).astype(dict.fromkeys(task.numbers, float))

    return answer


@contextmanager
def _quietly_within(seconds: float) -> Iterator[None]:
    def expire(*_: object) -> None:
        raise TimeoutError

    previous = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def one_row_ms(call: Callable[[pd.DataFrame], object], rows: pd.DataFrame) -> float:
    """The median CPU milliseconds of a call on one row, over the first 30."""
    seconds = []
    for row in (rows.iloc[[position]] for position in range(min(len(rows), 30))):
        start = time.process_time()
        call(row)
        seconds.append(time.process_time() - start)
    return 1000 * float(np.median(seconds))


def markdown(table: pd.DataFrame, digits: int = 2) -> str:
    """The table without its index. Missing values are left empty."""

    def cell(value: Any) -> str:
        return "" if pd.isna(value) else f"{value:,.{digits}f}" if isinstance(value, float) else str(value)

    lines = [table.columns, ["---"] * table.shape[1], *(map(cell, line) for line in table.itertuples(index=False))]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def run_parts(description: str | None, parts: Sequence[Callable[[Path, bool], Any]], digits: int = 3) -> None:
    """The command line of a benchmark whose parts each give the lines of a table."""
    by_name = {part.__name__.replace("_", "-"): part for part in parts}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds the data sets of docs/data.md")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(by_name)}; all by default")
    parser.add_argument("--quick", action="store_true", help="a few rows, only to show that it runs")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(by_name):
        parser.error(f"there is no part {unknown.pop()!r}")
    for name in given.parts or by_name:
        print(f"\n## {name}\n\n{markdown(pd.DataFrame(by_name[name](given.folder, given.quick)), digits)}", flush=True)
