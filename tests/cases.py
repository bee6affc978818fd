"""Random explanation problems, and a check of the guarantee that shares no code with the library."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import elsewise as ew

LEVELS = ["low", "mid", "high", "top"]
NUMBER_KINDS = {
    "float": lambda rng, n: rng.normal(rng.uniform(-50, 50), 10 ** rng.uniform(-3, 3), n),
    "cents": lambda rng, n: rng.gamma(2, 300, n).round(2),
    "single": lambda rng, n: rng.normal(0, 5, n).round(1).astype("float32"),
    "count": lambda rng, n: rng.poisson(3, n),
    "small": lambda rng, n: rng.integers(0, 256, n).astype("uint8"),
    "nullable": lambda rng, n: pd.array(np.where(rng.random(n) < 0.1, None, rng.integers(18, 80, n)), dtype="Int64"),
    "gappy": lambda rng, n: np.where(rng.random(n) < 0.15, np.nan, rng.normal(size=n).round(3)),
    "term": lambda rng, n: rng.choice([60, 180, 360], n),
    "constant": lambda rng, n: np.full(n, 7.0),
}
OTHER_KINDS = {
    "text": lambda rng, n: pd.Series(rng.choice(LEVELS, n), dtype=object),
    "string": lambda rng, n: pd.Series(np.where(rng.random(n) < 0.1, None, rng.choice(LEVELS, n)), dtype="string"),
    "graded": lambda rng, n: pd.Categorical(rng.choice(LEVELS, n), LEVELS, ordered=True),
    "flag": lambda rng, n: rng.random(n) < 0.4,
    "date": lambda rng, n: pd.to_datetime("2020-01-01") + pd.to_timedelta(rng.integers(0, 999, n), "D"),
}


@dataclass
class Case:
    data: pd.DataFrame
    model: object
    target: object = None
    stated: dict = field(default_factory=dict)
    predict: object = None


def kind(name):
    return name.split("_")[0]


def random_table(rng, size=160):
    kinds = rng.choice([*NUMBER_KINDS, *OTHER_KINDS], rng.integers(1, 8))
    kinds = [*kinds, "count"] if set(kinds) <= {"date", "constant"} else kinds
    return pd.DataFrame({f"{k}_{i}": (NUMBER_KINDS | OTHER_KINDS)[k](rng, size) for i, k in enumerate(kinds)})


def as_floats(frame):
    return frame.astype("float64")


def as_text(frame):
    return pd.DataFrame(frame.to_numpy(object, na_value="blank").astype(str), frame.index, frame.columns, object)


class Encode(TransformerMixin, BaseEstimator):
    """Scaled numbers with blanks at the mean, and dummies. ColumnTransformer would take most of the tests' time."""

    def fit(self, data, labels=None):
        numbers = as_floats(data[[c for c in data if kind(c) in NUMBER_KINDS]])
        self.moments_ = {name: (values.mean(), values.std() or 1) for name, values in numbers.items()}
        return self

    def transform(self, rows):
        parts = []
        for name, values in rows.items():
            if name in self.moments_:
                mean, spread = self.moments_[name]
                parts.append((values.to_numpy(float, na_value=mean) - mean) / spread)
            elif kind(name) == "flag":
                parts.append(values.to_numpy(float))
            elif kind(name) != "date":
                parts.append(values.to_numpy(object, na_value="")[:, None] == np.array(LEVELS, object))
        return np.column_stack(parts).astype(float)


def random_model(rng, data):
    """A fitted model, a target for it, and what to ask for the decision."""
    encode = Encode()
    points = encode.fit_transform(data)
    signal = points @ rng.normal(size=points.shape[1]) + np.sin(2 * points[:, 0]) + 0.3 * rng.normal(size=len(data))
    choice = rng.integers(9)
    if choice >= 7:
        final = LinearRegression() if choice == 7 else HistGradientBoostingRegressor(max_iter=10)
        model = make_pipeline(encode, final).fit(data, signal + 5)
        cut = float(np.median(signal + 5))
        targets = [ew.Range(cut, None), ew.Range(cut - 0.5, cut), ew.Change(-0.2, -0.05), ew.Change(0.1, None)]
        return model, targets[rng.integers(4)], model.predict
    names = np.array([["no", "yes"], [3, 1], ["a", "b", "c"]][rng.integers(2 if choice == 6 else 3)])
    labels = names[pd.qcut(signal, len(names), labels=False)]
    final = [
        LogisticRegression(),
        GradientBoostingClassifier(n_estimators=8, random_state=0),
        RandomForestClassifier(4, max_depth=4, random_state=0),
        DecisionTreeClassifier(max_depth=4, random_state=0),
        LinearSVC(),
        LogisticRegression(),
        FixedThresholdClassifier(LogisticRegression(), threshold=float(rng.uniform(0.2, 0.8))),
    ][choice]
    model, label = make_pipeline(encode, final).fit(data, labels), rng.choice(names).item()
    if choice == 5:
        return ew.Model(model.predict, output="label", classes=names.tolist()), label, model.predict
    if choice < 3 and rng.random() < 0.3:
        return model, ew.Probability(label, 0.7), model.predict
    return model, None if len(names) == 2 and rng.random() < 0.4 else label, model.predict


def random_constraints(rng, data):
    stated = {name: [] for name in ("immutable", "increase", "decrease", "together", "rules")}
    stated |= {name: {} for name in ("ranges", "allowed", "order", "weights", "directions", "follows", "derived")}
    numbers = [c for c in data if kind(c) in NUMBER_KINDS and kind(c) != "constant"]
    levelled = [c for c in data if kind(c) in ("text", "string", "graded")]
    stated["order"] = {c: LEVELS for c in levelled if kind(c) != "graded"}
    for name in numbers + levelled:
        if (draw := rng.random()) < 0.35:
            stated[("immutable", "increase", "decrease")[int(draw / 0.12)]].append(name)
        values = data[name].dropna().to_numpy()
        if (draw := rng.random()) < 0.2 and name in numbers:
            stated["ranges"][name] = tuple(np.quantile(values.astype(float), [0.1, 0.9], method="nearest").tolist())
        elif draw > 0.85:
            stated["allowed"][name] = np.array(rng.choice(values, 3).tolist()).tolist()
        if rng.random() < 0.1:
            stated["weights"][name] = float(rng.choice([0.0, 0.5, 3.0]))
        if rng.random() < 0.1:
            stated["directions"][name] = str(rng.choice(["up", "down"]))
    if rng.random() < 0.4:
        stated["max_changes"] = int(rng.integers(1, 4))
    if len(numbers + levelled) > 1:
        first, second = rng.choice(numbers + levelled, 2, replace=False).tolist()
        if (draw := rng.random()) < 0.15:
            stated["together"].append([first, second])
        elif draw < 0.3:
            stated["follows"][first] = second
    if len(numbers) > 1 and rng.random() < 0.3:
        first, second = rng.choice(numbers, 2, replace=False).tolist()
        limit = float((data[first].astype(float) - data[second].astype(float)).quantile(0.7)) + 1e-4
        text = f"{first} - {second} <= {limit!r}"
        stated["rules"].append(text if rng.random() < 0.6 else lambda rows: as_floats(rows[[first, second]]).eval(text))
    return stated


def random_case(seed):
    rng = np.random.default_rng(seed)
    data = random_table(rng)
    sources = [c for c in data if kind(c) in ("cents", "count", "term")]
    derived = {"float_derived": f"{sources[0]} / (1 + {sources[-1]} * 2)"} if sources and rng.random() < 0.25 else {}
    plain = list(data)
    for name, formula in derived.items():
        data[name] = data[sources].eval(formula)
    dummies = {"job": ["count_a", "count_b", "count_c"]} if rng.random() < 0.2 else {}
    for names in dummies.values():
        data[names] = np.eye(3, dtype=int)[rng.integers(3, size=len(data))]
    model, target, predict = random_model(rng, data)
    return Case(
        data, model, target, random_constraints(rng, data[plain]) | {"derived": derived, "one_hot": dummies}, predict
    )


def vary(case, seed):
    """The same model and data under other constraints."""
    dummies = [name for names in case.stated["one_hot"].values() for name in names]
    plain = case.data.drop(columns=[*case.stated["derived"], *dummies])
    fresh = random_constraints(np.random.default_rng(seed), plain)
    stated = fresh | {"derived": case.stated["derived"], "one_hot": case.stated["one_hot"]}
    return Case(case.data, case.model, case.target, stated, case.predict)


def meets(case, rows, answers):
    target = case.target
    if isinstance(target, ew.Probability):
        return case.model.predict_proba(answers)[:, list(case.model.classes_).index(target.label)] >= target.at_least
    now, then = case.predict(rows), case.predict(answers)
    if isinstance(target, ew.Range | ew.Change):
        base, unit = (now, np.abs(now)) if isinstance(target, ew.Change) else (0, 1)
        high = np.inf if target.high is None else base + target.high * unit
        return (base + target.low * unit <= then) & (then <= high)
    return then != now if target is None else then == target


def faults(case, rows, answers):
    """Each constraint, with the answers that break it. `rows` holds one row per answer."""
    rows, answers, stated, data = rows.reset_index(drop=True), answers.reset_index(drop=True), case.stated, case.data
    moved = as_text(rows) != as_text(answers)

    def height(frame, name):
        levels = frame[name].astype(object).map({level: i for i, level in enumerate(LEVELS)})
        return (frame[name] if kind(name) in NUMBER_KINDS else levels).astype("float64")

    def rise(name):
        return height(answers, name) - height(rows, name)

    found = {"blanks": (rows.isna() != answers.isna()).any(axis=1)}
    for name in data:
        if name in stated.get("immutable", ()) or kind(name) == "date":
            found["immutable", name] = moved[name]
        if name in stated.get("increase", ()) or name in stated.get("decrease", ()):
            found["one way", name] = rise(name) * (1 if name in stated.get("increase", ()) else -1) < 0
        if name in stated.get("allowed", {}):
            found["allowed", name] = moved[name] & ~answers[name].isin(stated["allowed"][name])
        elif kind(name) == "term" and name not in stated.get("ranges", {}):
            found["few values", name] = ~answers[name].isin(data[name])
        if kind(name) in NUMBER_KINDS:
            value, own, known = height(answers, name), height(rows, name), height(data, name)
            low, high = stated.get("ranges", {}).get(name, (np.fmin(known.min(), own), np.fmax(known.max(), own)))
            found["range", name] = (value < low) | (value > high)
        if kind(name) == "cents":
            found["precision", name] = answers[name].round(2) != answers[name]
    features = moved.copy()
    for group, names in stated.get("one_hot", {}).items():
        found["one_hot", group] = answers[names].sum(axis=1) != 1
        features = features.drop(columns=names).assign(**{group: moved[names].any(axis=1)})
    found["max_changes"] = features.sum(axis=1) > stated.get("max_changes", np.inf)
    for names in stated.get("together", ()):
        seen = set(map(tuple, as_text(data[names]).to_numpy()))
        unseen = np.array([tuple(pair) not in seen for pair in as_text(answers[names]).to_numpy()])
        found["together"] = moved[names].any(axis=1) & unseen
    for follower, leader in stated.get("follows", {}).items():
        found["follows"] = (rise(leader) > 0) & ~(rise(follower) > 0)
    numbers = as_floats(answers[[c for c in data if kind(c) in NUMBER_KINDS]])
    for name, formula in stated.get("derived", {}).items():
        found["derived"] = ~np.isclose(answers[name], numbers.eval(formula), rtol=1e-9)
    for rule in stated.get("rules", ()):
        found["rules"] = ~(numbers.eval(rule) if isinstance(rule, str) else rule(answers))
    return pd.DataFrame({str(name): np.asarray(breaks, dtype=bool) for name, breaks in found.items()})


def check_guarantee(case, rows, result):
    """Raises unless every answer is valid, permitted and of the data's dtypes. Returns the number of answers."""
    answers, asked = result.counterfactuals, rows.iloc[result.summary["row"]]
    pd.testing.assert_series_equal(answers.dtypes, case.data.dtypes)
    assert answers.index.equals(asked.index)
    assert ((result.status["status"] == "already_met").to_numpy() == meets(case, rows, rows)).all()
    assert set(np.flatnonzero(result.status["status"] == "found")) == set(result.summary["row"])
    assert (result.status["reason"][result.status["status"] == "not_found"] != "").all()
    if len(answers):
        assert meets(case, asked, answers).all()
        broken = faults(case, asked, answers)
        assert not broken.any(axis=None), list(broken.columns[broken.any()])
    return len(answers)


def check_nothing_needless(case, rows, result):
    """Raises if putting back any one changed column leaves an answer valid, permitted and no farther."""
    answers, asked = result.counterfactuals, rows.iloc[result.summary["row"]]
    undone, origins, whole = [], [], []
    for name in case.data.columns.difference(list(case.stated.get("derived", {}))):
        moved = (as_text(asked[[name]]) != as_text(answers[[name]]))[name].to_numpy()
        undone.append(answers[moved].assign(**{name: asked[name].array[moved]}))
        origins.append(asked[moved])
        whole.append(answers[moved])
    undone, origins, whole = (pd.concat(parts, ignore_index=True) for parts in (undone, origins, whole))
    no_farther = np.ones(len(undone), bool)
    for name, formula in case.stated.get("derived", {}).items():  # undoing a change may move one of these more
        undone[name] = undone.select_dtypes("number").eval(formula)
        no_farther &= (undone[name] - origins[name]).abs() <= (whole[name] - origins[name]).abs()
    if len(undone):
        assert not (no_farther & meets(case, origins, undone) & ~faults(case, origins, undone).any(axis=1)).any()


def run_case(seed, variations=4, rows_each=3):
    """Checks one random schema and model under several sets of constraints. Returns the number of answers."""
    case, rng = random_case(seed), np.random.default_rng([seed, 1])
    method = str(rng.choice(["codice", "codice", "nearest", "nearest", "codice-paper", "codice-l1", "pareto"]))
    explainer = ew.Explainer(case.model, case.data, method=method, constraints=ew.Constraints(**case.stated))
    answers = 0
    for variation in range(variations):
        varied = vary(case, [seed, variation]) if variation else case
        rows = case.data.iloc[rng.choice(len(case.data), rows_each)]
        n = int(rng.choice([1, 1, 3]))
        result = explainer.explain(rows, case.target, n=n, constraints=ew.Constraints(**varied.stated))
        answers += check_guarantee(varied, rows, result)
        assert result.summary["rank"].le(n).all()
        if method == "nearest":
            check_nothing_needless(varied, rows, result)
    return answers
