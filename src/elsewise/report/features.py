"""Which features the answers change, and which they change incoherently."""

from typing import NamedTuple

import pandas as pd

from elsewise.core.arrays import Array
from elsewise.results.sentences import feature_name
from elsewise.results.tables import ResultTables

# A feature is "often" incoherent when both hold, so that one odd answer raises no alarm.
_OFTEN_SHARE = 0.2
_OFTEN_COUNT = 3


class FeatureUse(NamedTuple):
    name: str
    changed: int
    incoherent: int
    raised: int
    lowered: int

    @property
    def suspect(self) -> bool:
        return self.incoherent >= max(_OFTEN_COUNT, _OFTEN_SHARE * self.changed)


def change_counts(tables: ResultTables) -> pd.DataFrame:
    """By feature, most changed first: how many answers change it, do so incoherently, raise it and lower it."""
    changes = tables.changes
    rise = changes["new_number"] - changes["old_number"]
    marks = {"changed": 1, "incoherent": ~changes["coherent"], "raised": rise > 0, "lowered": rise < 0}
    counts = pd.DataFrame(marks).groupby(changes["feature"], sort=False).sum()
    return counts.sort_values("changed", ascending=False, kind="stable")


def feature_uses(tables: ResultTables) -> list[FeatureUse]:
    return [FeatureUse(feature_name(name), *counts) for name, *counts in change_counts(tables).itertuples()]


def coherent_answers(tables: ResultTables) -> Array:
    """Per answer: whether none of its changes is incoherent."""
    return tables.summary["coherence"].to_numpy() == 1
