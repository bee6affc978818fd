"""Generated small problems, solved by listing every candidate with code that shares nothing with the library."""

import warnings
from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, OrdinalEncoder, StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import elsewise as ew

GRADES = ["low", "mid", "high", "top"]
_SMALL = {"n_estimators": 8, "random_state": 0}
_BOOSTED = {**_SMALL, "max_depth": 3, "learning_rate": 0.4}
MODELS = {  # a classifier and a regressor of each kind
    "linear": (linear_model.LogisticRegression(), linear_model.Ridge()),
    "scorecard": (linear_model.LogisticRegression(), linear_model.LinearRegression()),
    "margin": (linear_model.RidgeClassifier(), linear_model.Lasso(0.02)),
    "tree": (tree.DecisionTreeClassifier(max_depth=5), tree.DecisionTreeRegressor(max_depth=5)),
    "votes": (ensemble.RandomForestClassifier(**_SMALL), ensemble.ExtraTreesRegressor(**_SMALL, max_depth=4)),
    "forest": (
        ensemble.RandomForestClassifier(**_SMALL, max_depth=4),
        ensemble.RandomForestRegressor(**_SMALL, max_depth=4),
    ),
    "boosted": (ensemble.GradientBoostingClassifier(**_BOOSTED), ensemble.GradientBoostingRegressor(**_BOOSTED)),
    "lightgbm": tuple(kind(**_BOOSTED, n_jobs=1, verbose=-1) for kind in (LGBMClassifier, LGBMRegressor)),
    "xgboost": tuple(kind(**_BOOSTED, n_jobs=1) for kind in (XGBClassifier, XGBRegressor)),
    "network": tuple(
        kind(hidden_layer_sizes=(8, 4), solver="lbfgs", max_iter=40, random_state=0)
        for kind in (MLPClassifier, MLPRegressor)
    ),
}


def _waited(new, old):
    """`b` rises by 0.1 every half year, and `a` by 1 every year. Each may stop at its maximum, 0.9 or 6."""
    ticks, years = np.rint(10 * (new.b - old.b)), new.a - old.a
    a_keeps_up = (years >= ticks // 2) | (new.a == 6)
    b_keeps_up = (years <= ticks // 2) | (np.rint(10 * new.b) == 9)
    return (ticks >= 0) & (years >= 0) & a_keeps_up & b_keeps_up


def _rank(grade):
    return GRADES.index(grade) if isinstance(grade, str) else grade.map(GRADES.index).astype(int)


def _near(new, old, name):
    return np.abs(new[name] - old[name]) < 1e-6


# Each is a field, its entry, and what that asks of the new rows.
LIMITS = [
    ("immutable", ["d"], lambda new, old: new.d == old.d),
    ("immutable", ["grade"], lambda new, old: new.grade == old.grade),
    ("immutable", ["a", "b"], lambda new, old: (new.a == old.a) & _near(new, old, "b")),
    ("increase", ["a"], lambda new, old: new.a >= old.a),
    ("increase", ["grade"], lambda new, old: _rank(new.grade) >= _rank(old.grade)),
    ("decrease", ["d"], lambda new, old: new.d <= old.d),
    ("ranges", {"d": (1, 4)}, lambda new, old: new.d.between(1, 4)),
    ("allowed", {"grade": ["low", "top"]}, lambda new, old: new.grade.isin(["low", "top", old.grade])),
    ("allowed", {"d": [0, 3, 4]}, lambda new, old: new.d.isin([0, 3, 4, old.d])),
    ("moves", {"a": (-1, 2)}, lambda new, old: (new.a - old.a).between(-1, 2)),
    ("moves", {"d": ("-50%", "50%")}, lambda new, old: (new.d - old.d).abs() <= old.d / 2),
    ("moves", {"grade": (-1, 1)}, lambda new, old: (_rank(new.grade) - _rank(old.grade)).abs() <= 1),
    ("steps", {"d": 2}, lambda new, old: (new.d % 2 == 0) | (new.d == old.d)),
    ("follows", {"d": "grade"}, lambda new, old: (_rank(new.grade) <= _rank(old.grade)) | (new.d > old.d)),
    ("rules", ["a + d <= 7"], lambda new, old: new.a + new.d <= 7),
    ("rules", ["a > d - 2"], lambda new, old: new.a > new.d - 2),
    ("rules", ["a + d == old.a + old.d"], lambda new, old: new.a + new.d == old.a + old.d),
    ("rules", ["a != 3"], lambda new, old: new.a != 3),
    ("rules", ["grade != 'top' or a >= 4"], lambda new, old: (new.grade != "top") | (new.a >= 4)),
    ("rules", ["b <= 0.1 * a + 0.3"], lambda new, old: new.b.astype(float) <= 0.1 * new.a + 0.3),
    ("rules", ["a / (d + 1) < 2"], lambda new, old: new.a / (new.d + 1) < 2),
    ("clocks", {"a": 1, "b": 0.2}, _waited),
]


class Case:
    def __init__(self, seed, kind=None):
        self.rng = rng = np.random.default_rng(seed)
        self.kind = kind or list(MODELS)[seed % len(MODELS)]
        self.outputs = rng.choice(["two", "two", "three", "number"])
        self.stated, self.tests = {"order": {"grade": GRADES}}, []
        self._make_data()
        self._fit()
        self._constrain()
        self.target = self._target()
        self.n = int(rng.choice([1, 1, 3]))
        if self.outputs == "three" and isinstance(self.target, int) and rng.random() < 0.5:
            self.target = [label for label in range(3) if label != self.target]

    def _make_data(self):
        rng = self.rng
        space = pd.DataFrame(product(range(7), np.arange(10) / 10, GRADES, range(6)), columns=["a", "b", "grade", "d"])
        space = space.astype({"b": rng.choice(["float64", "float64", "float32"]), "grade": object})
        if rng.random() < 0.15:
            space = space.merge(pd.DataFrame(np.eye(3, dtype=int), columns=["x", "y", "z"]), how="cross")
            self.stated["one_hot"] = {"town": ["x", "y", "z"]}
        if rng.random() < 0.2:
            space["total"], self.stated["derived"] = 2 * space.a + space.d, {"total": "2 * a + d"}
        self.data = space.sample(400, replace=True, random_state=rng).reset_index(drop=True)
        self.space = (
            space[space.total.between(self.data.total.min(), self.data.total.max())] if "total" in space else space
        )

    def _fit(self):
        rng, data = self.rng, self.data
        numbers = data.drop(columns="grade")
        signal = ((numbers - numbers.mean()) / numbers.std()) @ rng.normal(size=numbers.shape[1])
        signal += rng.normal(size=4)[_rank(data.grade)] + np.sin(data.a * data.d) + rng.normal(0, 0.3, len(data))
        cuts = np.quantile(signal, {"two": [0.7], "three": [0.4, 0.75], "number": []}[self.outputs])
        labels = np.digitize(signal, cuts) if len(cuts) else signal
        final = MODELS[self.kind][self.outputs == "number"]
        final = type(final)(**final.get_params() | ({"random_state": 0} if self.kind == "tree" else {}))
        categories = OneHotEncoder()
        if self.kind == "boosted" and rng.random() < 0.5:  # splits on sets of categories
            kind = getattr(ensemble, f"Hist{type(final).__name__}")
            final, categories = (
                kind(max_iter=6, learning_rate=0.4, max_depth=3, categorical_features=[0]),
                OrdinalEncoder(),
            )
        if self.outputs == "two" and rng.random() < 0.25:
            final = CalibratedClassifierCV(final, method=rng.choice(["sigmoid", "isotonic"]), cv=2, ensemble=False)
        elif self.outputs == "two" and self.kind != "margin" and rng.random() < 0.2:
            final = FixedThresholdClassifier(final, threshold=0.625)
        scaler = KBinsDiscretizer(3, strategy="uniform") if self.kind == "scorecard" else StandardScaler()
        encoder = make_column_transformer((categories, ["grade"]), remainder=scaler, sparse_threshold=0)
        self.model = make_pipeline(encoder, final).fit(data, labels)

    def _constrain(self):
        rng, stated = self.rng, self.stated
        for at in rng.choice(len(LIMITS), rng.integers(0, 6), replace=False):
            field, entry, test = LIMITS[at]
            both = {**stated.get(field, {}), **entry} if isinstance(entry, dict) else stated.get(field, []) + entry
            if isinstance(entry, dict) and entry.keys() & stated.get(field, {}).keys():
                continue
            try:
                ew.Constraints(**stated | {field: both})
            except ew.InputError:  # they contradict
                continue
            stated[field] = both
            self.tests.append(test)
        if rng.random() < 0.15:
            self._keep_together()
        elif rng.random() < 0.15 and not {"rules", "follows", "derived", "ranges"} & stated.keys():
            stated["special_codes"] = {"d": [3]}
            self.tests.append(lambda new, old: (new.d == 3) == (old.d == 3))
        if rng.random() < 0.4:
            stated["max_changes"] = int(rng.integers(1, 4))
        if rng.random() < 0.3:
            stated["weights"] = {"d": float(rng.choice([0.3, 2.5])), "grade": float(rng.choice([0.1, 1.7]))}

    def _keep_together(self):
        self.data = self.data[(self.data.d + _rank(self.data.grade)) % 3 > 0]
        if "total" in self.space:
            self.space = self.space[self.space.total.between(self.data.total.min(), self.data.total.max())]
        pairs = pd.MultiIndex.from_frame(self.data[["grade", "d"]])
        self.stated["together"] = [["grade", "d"]]
        self.tests.append(lambda new, old: pd.MultiIndex.from_frame(new[["grade", "d"]]).isin(pairs))

    def _target(self):
        rng = self.rng
        if self.outputs == "number":
            low, high = np.sort(rng.uniform(-3, 4, 2)).round(2).tolist()
            return [ew.Range(high, None), ew.Range(None, low), ew.Range(high, high + 0.1), ew.Change(0.5, None)][
                rng.integers(4)
            ]
        label = int(rng.integers(3 if self.outputs == "three" else 2))
        if hasattr(self.model, "predict_proba") and rng.random() < 0.4:
            return ew.Probability(label, at_least=float(rng.choice([0.5, 0.75, 0.9, 0.97])))
        return label

    def outcomes(self, rows, old):
        """Each row's value, its distance from the target, and whether it meets it."""
        model, target = self.model, self.target
        if self.outputs == "number":
            value, own = model.predict(rows).astype(float), float(model.predict(old)[0])
            low, high = (own + abs(own) / 2, None) if isinstance(target, ew.Change) else (target.low, target.high)
            miss = np.maximum((-np.inf if low is None else low) - value, value - (np.inf if high is None else high))
            return value, miss, miss <= 0
        if isinstance(target, ew.Probability):
            value = model.predict_proba(rows)[:, target.label].astype(float)
            return value, -value, value >= target.at_least
        if isinstance(target, list):  # for which the closest prediction is not always proved
            return *np.full((2, len(rows)), np.nan), np.isin(model.predict(rows), target)
        value = model.predict_proba(rows)[:, target] if hasattr(model, "predict_proba") else np.full(len(rows), np.nan)
        return value, -value, model.predict(rows) == target

    def sizes(self, new, old):
        """By feature, how far each new row is from the old one."""
        amounts = self.data.drop(columns="grade").astype(float)
        amounts["d"] = amounts.d.mask((amounts.d == 3) & ("special_codes" in self.stated))
        sizes = (new[list(amounts)].astype(float) - old[list(amounts)].astype(float)).abs() / amounts.std()
        sizes["grade"] = 1.0 * (new.grade != old.grade)
        if "one_hot" in self.stated:
            sizes["town"] = 1.0 * (sizes.pop("x") + sizes.pop("y") + sizes.pop("z") > 0)
        if "clocks" in self.stated:
            sizes["wait"] = np.maximum(sizes.pop("a"), sizes.pop("b"))
        return sizes

    def wider_space(self):
        """Candidates beyond the data's range, and between its values."""
        tenths = np.arange(-8, 24) / 10 if "clocks" in self.stated else np.arange(-10, 30, 3) / 20
        columns = {
            "a": np.arange(-3, 11),
            "b": np.union1d(tenths, np.arange(10) / 10),
            "grade": GRADES,
            "d": np.arange(-2, 9),
        }
        space = pd.MultiIndex.from_product(columns.values(), names=columns).to_frame(index=False)
        if "one_hot" in self.stated:
            space = space.merge(self.space[["x", "y", "z"]].drop_duplicates(), how="cross")
        return space.assign(total=2 * space.a + space.d)[list(self.data)].astype(self.data.dtypes)

    def solved(self, row, space):
        """For one row: every permitted candidate's cost, changed features, value, miss and validity."""
        old = row.iloc[0]
        sizes = self.sizes(space, old)
        permitted = (sizes > 0).sum(axis=1).to_numpy() <= self.stated.get("max_changes", np.inf)
        for test in self.tests:
            permitted = permitted & np.asarray(test(space, old))
        costs = sizes @ [self.stated.get("weights", {}).get(name, 1) for name in sizes]
        return [np.asarray(part)[permitted] for part in (costs, sizes > 0, *self.outcomes(space, row))]


def check(seed, kind=None, rows=2):
    """Asserts that the method agrees with brute force on one problem, and counts the outcomes."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        case, counts = Case(seed, kind), Counter()
        explainer = ew.Explainer(case.model, case.data, method="exact", constraints=ew.Constraints(**case.stated))
        asked = case.data.head(12)
        asked = (asked if isinstance(case.target, ew.Change) else asked[~case.outcomes(asked, asked)[2]]).head(rows)
        result = explainer.explain(asked, case.target, n=case.n)
        for at in range(len(asked)):
            counts[_check_row(case, asked.iloc[[at]], result, at)] += 1
    return counts


def _check_row(case, row, result, at):
    costs, changed, values, misses, valid = case.solved(row, case.space)
    own = (result.summary["row"] == at).to_numpy()
    if not valid.any():
        assert not own.any()
        if isinstance(case.target, ew.Change) and result.outcomes["before"].iloc[at] == 0:
            return "undefined"
        assert result.status["cause"].iloc[at] in ("impossible", "data_limits"), result.status["reason"].iloc[at]
        if len(values) and not np.isnan(values[0]):
            closest = values[misses <= misses.min() + 1e-9]
            assert np.isclose(result.outcomes["closest"].iloc[at], closest, rtol=0, atol=2e-5).any()
        if result.status["cause"].iloc[at] == "impossible":
            assert not case.solved(row, case.wider_space())[-1].any()
        return result.status["cause"].iloc[at]
    sizes = case.sizes(result.counterfactuals[own], row.iloc[0])
    paid = sizes @ [case.stated.get("weights", {}).get(name, 1) for name in sizes]
    for cost, features, line in zip(paid, (sizes > 0).to_numpy(), result.details[own].itertuples(), strict=True):
        assert line.proof == "optimal"
        assert np.allclose([cost, line.lower_bound], costs[valid].min(), rtol=2e-6, atol=0), (cost, costs[valid].min())
        valid = valid & ~changed[:, features].all(axis=1)
    assert own.sum() == case.n or not valid.any()
    return "optimal"
