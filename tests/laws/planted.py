"""Tables with laws planted in them, and the learnt laws behind a small interface of frames."""

import numpy as np
import pandas as pd

import elsewise as ew
from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.compilation import CompiledConstraints, infer_schema
from elsewise.constraints.laws import learn_laws
from elsewise.presentation.laws import law_table

SIZE = 1500
CITIES = {"Lyon": "FR", "Paris": "FR", "Bonn": "DE", "Ulm": "DE", "Pisa": "IT", "Rome": "IT"}


def ordered(rng):
    days = np.sort(rng.integers(0, 365, (SIZE, 2)))
    return {"start": days[:, 0], "end": days[:, 1]}


def excluding(rng):
    role = rng.choice(["wife", "child", "lodger"], SIZE)
    status = rng.choice(["married", "single", "divorced"], SIZE)
    return {"role": role, "status": np.where(role == "wife", "married", status)}


def bounded(rng):
    age = rng.integers(18, 80, SIZE)
    return {"age": age, "work": np.where((age >= 60) & (rng.random(SIZE) < 0.7), "retired", "active")}


def determined(rng):
    city = rng.choice(list(CITIES), SIZE)
    return {"city": city, "country": [CITIES[name] for name in city]}


def added(rng):
    rent, food = rng.normal(0, 300, (2, SIZE)).round(2)
    return {"rent": rent, "food": food, "total": (rent + food).round(2)}


def converted(rng):
    celsius = rng.normal(0, 40, SIZE)
    return {"celsius": celsius.round(1), "fahrenheit": (1.8 * celsius + 32).round(1)}


def dummies(rng):
    return dict(zip(("red", "green", "blue"), np.eye(3, dtype=int)[rng.integers(3, size=SIZE)].T, strict=True))


# For each kind: its columns, and the law as pandas checks it.
KINDS = {
    "ordering": (ordered, lambda t: t.start <= t.end),
    "exclusion": (excluding, lambda t: (t.role != "wife") | (t.status == "married")),
    "bound": (bounded, lambda t: (t.work != "retired") | (t.age >= 60)),
    "dependency": (determined, lambda t: t.city.map(CITIES) == t.country),
    "sum": (added, lambda t: (t.rent + t.food - t.total).abs() < 0.005),
    "units": (converted, lambda t: (1.8 * t.celsius + 32 - t.fahrenheit).abs() < 0.15),
    "dummies": (dummies, lambda t: t.red + t.green + t.blue == 1),
}


def table(*kinds, seed=0):
    """The columns of those kinds of law, beside two columns that obey none."""
    rng, columns = np.random.default_rng(seed), {}
    for kind in kinds:
        columns |= KINDS[kind][0](rng)
    return pd.DataFrame(columns | {"noise": rng.normal(1e5, 1, SIZE).round(3), "coin": rng.choice(["h", "t"], SIZE)})


def shuffled(data, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({name: data[name].iloc[rng.permutation(len(data))].array for name in data})


class Learnt:
    def __init__(self, data, **stated):
        self.spec = ew.Constraints(**stated)
        self.schema, self.codes = infer_schema(data, self.spec, ())
        self.laws = learn_laws(self.schema, self.codes)
        self.texts = law_table(self.laws)["law"].tolist()

    def bound(self, rows, candidates, spec=None):
        """The rows' bounds, and the arguments that pair each candidate with its row."""
        schema, own = self.schema.encode(rows, "rows")
        schema, codes = schema.encode(candidates, "candidates")
        return RowBounds(CompiledConstraints(spec or self.spec, schema, self.codes), own), np.arange(len(own)), codes

    def holds(self, rows, candidates):
        bounds, *paired = self.bound(rows, candidates)
        return self.laws.for_rows(bounds).holds(*paired)

    def broken(self, rows, candidates):
        bounds, *paired = self.bound(rows, candidates)
        return self.laws.for_rows(bounds).broken(*paired)

    def repaired(self, rows, candidates):
        bounds, *paired = self.bound(rows, candidates)
        return bounds.constraints.schema.to_pandas(self.laws.for_rows(bounds).repair(*paired)[0])

    def keep_rules(self, texts, rows):
        bounds, *paired = self.bound(rows, rows, ew.Constraints(rules=texts))
        return ~np.any(list(bounds.broken(*paired, stated_only=True).values()), axis=0)
