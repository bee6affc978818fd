"""Random explanation problems, on which `checker` and `proofs` test the guarantee."""

import warnings
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
from checker import (
    LEVELLED,
    LEVELS,
    Case,
    check_guarantee,
    check_nothing_needless,
    check_sentences,
    column_values,
    computed,
    is_number,
    kind,
    values_of,
)
from proofs import check_proofs
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import elsewise as ew

METHODS = 8 * ["codice"] + 5 * ["nearest"] + ["codice-paper", "codice-l1", "pareto", "likely"]
CODES = [-8, -7, 999]
NUMBER_KINDS = {
    "float": lambda rng, n: rng.normal(rng.uniform(-50, 50), 10 ** rng.uniform(-3, 3), n),
    "cents": lambda rng, n: rng.gamma(2, 300, n).round(2),
    "single": lambda rng, n: rng.normal(0, 5, n).round(1).astype("float32"),
    "count": lambda rng, n: rng.poisson(3, n),
    "small": lambda rng, n: rng.integers(0, 256, n).astype("uint8"),
    "nullable": lambda rng, n: pd.array(np.where(rng.random(n) < 0.1, None, rng.integers(18, 80, n)), dtype="Int64"),
    "gappy": lambda rng, n: np.where(rng.random(n) < 0.15, np.nan, rng.normal(size=n).round(3)),
    "term": lambda rng, n: rng.choice([60, 180, 360], n),
    "coded": lambda rng, n: np.where(rng.random(n) < 0.15, rng.choice(CODES, n), rng.integers(0, 60, n)),
    "constant": lambda rng, n: np.full(n, 7.0),
}
OTHER_KINDS = {
    "text": lambda rng, n: pd.Series(rng.choice(LEVELS, n), dtype=object),
    "string": lambda rng, n: pd.Series(np.where(rng.random(n) < 0.1, None, rng.choice(LEVELS, n)), dtype="string"),
    "graded": lambda rng, n: pd.Categorical(rng.choice(LEVELS, n), LEVELS, ordered=True),
    "flag": lambda rng, n: rng.random(n) < 0.4,
    "date": lambda rng, n: pd.to_datetime("2020-01-01") + pd.to_timedelta(rng.integers(0, 999, n), "D"),
}

_TRAITS = {"nullable_1": "nullable_age", "count_2": "count_age", "flag_1": "flag_sex", "flag_2": "flag_own_sex"}
_UNITS = ["{}", "${:,.0f}", "{:.1%}", "{:.2f} kg", "{:.2g}"]
_WHOLE = ("count", "small", "nullable", "coded")
_STEPS = {"cents": 50, "single": 0.5, "gappy": 0.25, "count": 2, "small": 10, "nullable": 5, "coded": 7, "term": 60}


def random_table(rng, size=160):
    """One table in five has a cell that is far larger than the rest. Some columns are named as protected traits."""
    kinds = rng.choice([*NUMBER_KINDS, *OTHER_KINDS], rng.integers(1, 8))
    kinds = [*kinds, "count"] if set(kinds) <= {"date", "constant"} else kinds
    data = pd.DataFrame({f"{k}_{i}": (NUMBER_KINDS | OTHER_KINDS)[k](rng, size) for i, k in enumerate(kinds)})
    if rng.random() < 0.2 and (wide := [c for c in data if kind(c) in ("float", "cents", "gappy", "nullable")]):
        data.loc[0, rng.choice(wide)] = rng.choice([99_999_999, 10**12])
    return data.rename(columns=_TRAITS)


class Encode(TransformerMixin, BaseEstimator):
    """Scaled numbers with blanks at the median, and dummies. It is quick, and the library cannot compile it."""

    def fit(self, data, labels=None):
        numbers = {name: values for name, values in values_of(data).items() if is_number(name)}
        quartiles = {name: np.nanquantile(values, [0.25, 0.5, 0.75]) for name, values in numbers.items()}
        self.moments_ = {name: (middle, high - low or 1) for name, (low, middle, high) in quartiles.items()}
        return self

    def transform(self, rows):
        parts = []
        for name, column in rows.items():
            if name in self.moments_:
                middle, spread = self.moments_[name]
                parts.append(np.clip((column.to_numpy(float, na_value=middle) - middle) / spread, -1e3, 1e3))
            elif kind(name) == "flag":
                parts.append(column.to_numpy(float))
            elif kind(name) != "date":
                parts.append(column.to_numpy(object, na_value="")[:, None] == np.array(LEVELS, object))
        return np.column_stack(parts).astype(float)


def compilable_encoder(data):
    numbers = make_pipeline(SimpleImputer(), StandardScaler()), [c for c in data if is_number(c)]
    levels = OneHotEncoder(handle_unknown="ignore"), [c for c in data if kind(c) in ("text", "graded", "flag")]
    return make_column_transformer(numbers, levels, sparse_threshold=0)


def random_model(rng, data, encode=None):
    """A fitted model, a target for it, and what to ask for the decision."""
    points, encode = Encode().fit_transform(data).clip(-5, 5), encode or Encode()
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
    if len(names) == 3 and rng.random() < 0.3:
        return model, [name for name in names.tolist() if name != label], model.predict
    if choice < 3 and rng.random() < 0.3:
        return model, ew.Probability(label, 0.7), model.predict
    return model, None if len(names) == 2 and rng.random() < 0.4 else label, model.predict


def with_failures(rng, case):
    """The model as a function that raises, or gives NaN, where one column is high. None of its answers may be there."""
    name = rng.choice([c for c in case.data if kind(c) not in ("date", "constant")])
    edge, raises = np.nanquantile(case.known[name], 0.85), rng.random() < 0.5
    is_value = isinstance(case.target, ew.Range | ew.Change)

    def model(rows):
        fails = column_values(name, rows[name]) > edge
        if raises and fails.any():
            raise ValueError("out of range")
        return np.where(fails, np.nan if is_value else None, case.predict(rows))

    classes = None if is_value else case.predict.__self__.classes_.tolist()
    failing = ew.Model(model, "value" if is_value else "label", classes=classes)
    return replace(case, model=failing, fails=lambda values: values[name] > edge)


def random_case(seed):
    rng = np.random.default_rng(seed)
    data = random_table(rng)
    sources = [c for c in data if kind(c) in ("cents", "count", "term")]
    derived = {"float_derived": f"{sources[0]} / (1 + {sources[-1]} * 2)"} if sources and rng.random() < 0.25 else {}
    for name, formula in derived.items():
        data[name] = computed(formula, {}, values_of(data))
    dummies = {"job": ["count_a", "count_b", "count_c"]} if rng.random() < 0.2 else {}
    for names in dummies.values():
        data[names] = np.eye(3, dtype=int)[rng.integers(3, size=len(data))]
    compilable = rng.random() < 0.5 and any(is_number(c) for c in data)
    model, target, predict = random_model(rng, data, compilable_encoder(data) if compilable else None)
    codes = {name: CODES for name in data if kind(name) == "coded"}
    case = Case(data, model, target, {"derived": derived, "one_hot": dummies, "special_codes": codes}, predict)
    if not compilable and not isinstance(target, ew.Probability) and rng.random() < 0.25:
        case = with_failures(rng, case)
    return vary(case, rng)


def vary(case, seed):
    """The same model and data under other constraints. A third of the sets leave so little that proofs are common."""
    rng = np.random.default_rng(seed)
    stated = {name: case.stated[name] for name in ("derived", "one_hot", "special_codes")}
    taken = [*stated["derived"], *(name for names in stated["one_hot"].values() for name in names)]
    names = [c for c in case.data if c not in taken and kind(c) not in ("constant", "flag", "date")]
    stated |= {name: [] for name in ("immutable", "increase", "decrease", "together", "rules")}
    stated |= {name: {} for name in ("ranges", "allowed", "weights", "directions", "follows", "moves", "steps")}
    stated["order"] = {c: LEVELS for c in names if kind(c) in ("text", "string")}
    whole = [c for c in names if kind(c) in _WHOLE]
    stated["clocks"] = {c: float(rng.choice([0.5, 1, 12, 365])) for c in whole[:2]} if rng.random() < 0.2 else {}
    counts = [c for c in names if kind(c) == "count" and c not in (*stated["clocks"], *_TRAITS.values())]
    stated["windows"] = {c: float(rng.choice([0.5, 1.25])) for c in counts[:1] if rng.random() < 0.25}
    names = [c for c in names if c not in stated["windows"]]
    tight = rng.random() < 1 / 3
    for name in names:
        _limit_column(rng, case, stated, name, tight)
    if tight:
        stated["immutable"] += [c for c in case.data if kind(c) == "constant"]
    _tie_columns(rng, case, stated, names)
    return replace(case, stated=stated)


def _limit_column(rng, case, stated, name, tight):
    values, is_clock = case.amounts(name, case.known[name]), name in stated["clocks"]
    values = values[~np.isnan(values)]
    low, lower, upper, high = np.quantile(values, [0.1, 0.4, 0.6, 0.9], method="nearest").tolist()
    if not is_clock and (draw := rng.random()) < 0.6:
        way = "immutable" if tight or draw < 0.12 else "increase" if draw < 0.24 else "decrease" if draw < 0.36 else ""
        stated.get(way, []).append(name)
    if (draw := rng.random()) < 0.2 and is_number(name):
        stated["ranges"][name] = [(low, high), (low, high), (None, high), (low, np.inf)][rng.integers(4)]
    elif draw > 0.85 and not is_clock:
        drawn = rng.choice(values, 3).tolist()
        stated["allowed"][name] = drawn if is_number(name) else [LEVELS[int(place)] for place in drawn]
    if rng.random() < (0.7 if tight else 0.2):
        far = upper - lower if is_number(name) else 1
        moves = [(-far, far), (0, far), (-far, None), (0, 0), (far, 2 * far), ("-20%", "10%"), ("-50%", 0)]
        stated["moves"][name] = moves[rng.integers(7 if is_number(name) else 5)]
    if kind(name) in _STEPS and rng.random() < (0.6 if tight else 0.2):
        stated["steps"][name] = _STEPS[kind(name)]
    if rng.random() < 0.1:
        stated["weights"][name] = float(rng.choice([0.0, 0.5, 3.0]))
    if rng.random() < 0.1:
        stated["directions"][name] = str(rng.choice(["up", "down"]))


def _tie_columns(rng, case, stated, names):
    numbers = [name for name in names if is_number(name)]
    if rng.random() < 0.4:
        stated["max_changes"] = int(rng.integers(1, 4))
    if len(names) > 1:
        first, second = rng.choice(names, 2, replace=False).tolist()
        if (draw := rng.random()) < 0.15 and not {first, second} & set(stated["clocks"]):
            stated["together"].append([first, second])
        elif draw < 0.3:
            stated["follows"][first] = second
    if len(numbers) > 1 and rng.random() < 0.3:
        first, second = rng.choice(numbers, 2, replace=False).tolist()
        limit = float(np.nanquantile(case.known[first] - case.known[second], 0.7)) + 1e-4
        text = f"{first} - {second} <= {limit!r}"
        as_function = rng.random() < 0.4 and not {first, second} & set(stated["special_codes"])
        stated["rules"].append(_Function(text) if as_function else text)
    if numbers and rng.random() < 0.15:
        stated["rules"].append("{0} <= 1.25 * old.{0} + 0.0001".format(rng.choice(numbers)))


class _Function:
    def __init__(self, text):
        self.text = text

    def __call__(self, rows):
        return computed(self.text, {}, {name: column_values(name, rows[name]) for name in self.text.split()[:3:2]})


def random_rows(rng, case, count):
    """Rows of the data. In half of the calls, some get a blank or a value far outside the data's range."""
    rows = case.data.iloc[rng.choice(len(case.data), count, replace=False)].copy()
    plain = [c for c in rows if kind(c) in ("float", "cents", "single", "gappy", "nullable", *LEVELLED)]
    plain = [c for c in plain if c not in case.stated["derived"]]
    for name in rng.choice(plain, 2) if plain and rng.random() < 0.5 else ():
        extremes = [-1000, 10**6, 10**7 if kind(name) == "single" else 10**13] if is_number(name) else []
        value = [None, *extremes][rng.integers(1 + len(extremes))]
        rows.loc[rows.index[rng.integers(count)], name] = value
    for name, formula in case.stated["derived"].items():
        rows[name] = computed(formula, {}, values_of(rows))
    return rows


def _constraints(case, method):
    """The exact method takes rules only as text."""
    rules = [getattr(rule, "text", rule) if method == "exact" else rule for rule in case.stated["rules"]]
    return ew.Constraints(**case.stated | {"rules": rules})


def suits_exact(seed):
    """Whether the table's model can be compiled, and its formulas are linear."""
    case = random_case(seed)
    steps = getattr(case.model, "steps", [(None, Encode())])
    return not isinstance(steps[0][1], Encode) and not case.stated["derived"]


def run_case(seed, sizes, method=None):
    """Checks one random table and model, in a call of each size under its own constraints. Counts what it checked."""
    case, rng, counts = random_case(seed), np.random.default_rng([seed, 1]), Counter()
    method = method or str(rng.choice(METHODS))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The model could not score|Set aside|Assumed|Some rows that already meet")
        words = ew.Glossary(
            units={name: _UNITS[(seed + at) % 5] for at, name in enumerate(filter(is_number, case.data))}
        )
        stated = _constraints(case, method)
        explainer = ew.Explainer(case.model, case.data, method=method, constraints=stated, glossary=words)
        for variation, size in enumerate(sizes):
            varied = vary(case, [seed, variation]) if variation else case
            rows, n = random_rows(rng, case, size), int(rng.choice([1, 1, 3]))
            try:
                result = explainer.explain(rows, case.target, n=n, constraints=_constraints(varied, method))
                assert not result.run["stopped"], result.run["error"]
                counts["answers"] += check_guarantee(varied, rows, result)
                counts.update(check_sentences(varied, rows, result))
                counts += check_proofs(varied, rows, result)
                assert result.summary["rank"].le(n).all()
                if method == "nearest":
                    check_nothing_needless(varied, rows, result)
            except Exception as error:
                if isinstance(error, ew.InputError) and "telling what is likely among them needs" in str(error):
                    counts["refused"] += len(rows)
                    continue
                stated = {name: entries for name, entries in varied.stated.items() if entries}
                error.add_note(f"Seed {seed}, variation {variation}, {method}, target {case.target}, {stated}")
                raise
            counts.update(calls=1, rows=len(rows), compiled=len(rows) * result.run["compiled"])
            counts.update(failing=len(rows) * (case.fails is not None))
    return counts
