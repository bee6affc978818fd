"""Which features the answers change, for how many rows, and in what way."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from elsewise.core.arrays import Array
from elsewise.presentation.phrasing import Phrasing
from elsewise.results.tables import ResultTables

# A feature is "often" incoherent when both hold, so that one odd answer raises no alarm.
_OFTEN_SHARE = 0.2
_OFTEN_COUNT = 3


class WayOfChanging(NamedTuple):
    """One way in which a feature is changed."""

    rows: int  # with such a change in one of their options
    short: str  # "up, typically by 600", or "to 'own'"
    advice: str  # "raise income"; empty for a feature that only follows from others


class FeatureUse(NamedTuple):
    name: str
    rows: int
    changes: int  # over all options
    incoherent: int  # but for those that a law forces, which hint at no fault
    moves: list[WayOfChanging]  # the most common first

    @property
    def suspect(self) -> bool:
        return self.incoherent >= max(_OFTEN_COUNT, _OFTEN_SHARE * self.changes)


def change_counts(tables: ResultTables) -> pd.DataFrame:
    """By feature, most changed first: how many answers change it, and how many do so incoherently."""
    changes = tables.changes
    marks = pd.DataFrame({"changed": 1, "incoherent": ~changes["coherent"]})
    return marks.groupby(changes["feature"], sort=False).sum().sort_values("changed", ascending=False, kind="stable")


def feature_uses(tables: ResultTables, phrasing: Phrasing) -> list[FeatureUse]:
    """The feature that is changed for the most rows comes first."""
    uses, forced = [], _forced(tables)
    for feature, lines in tables.changes.groupby("feature", sort=False):
        incoherent = lines.loc[~lines["coherent"], ["row", "rank"]].itertuples(index=False)
        counts = lines["row"].nunique(), len(lines), sum((*key, str(feature)) not in forced for key in incoherent)
        moves = sorted(_moves(phrasing, feature, lines), key=lambda move: -move.rows)
        uses.append(FeatureUse(phrasing.name(feature), *counts, moves))
    return sorted(uses, key=lambda use: -use.rows)


def coherent_answers(tables: ResultTables) -> Array:
    """Per answer: whether none of its changes is incoherent."""
    return tables.summary["coherence"].to_numpy() == 1


def _forced(tables: ResultTables) -> set[tuple[int, int, str]]:
    """The row, rank and feature of each change that only a law needs."""
    if "for_laws" not in tables.details:
        return set()
    lines = tables.details[["row", "rank", "for_laws"]].dropna().itertuples(index=False)
    return {(row, rank, feature) for row, rank, features in lines for feature in features}


def _moves(phrasing: Phrasing, feature: Hashable, lines: pd.DataFrame) -> list[WayOfChanging]:
    name, rows = phrasing.name(feature), lines["row"].to_numpy()
    codes = [text for text in lines["new"].unique() if phrasing.code_words(feature, text)]
    rise = (lines["new_number"] - lines["old_number"]).mask(lines["new"].isin(codes)).to_numpy()
    moves = []
    for sign, way, verb in ((1, "up", "raise"), (-1, "down", "lower")):
        if (chosen := sign * rise > 0).any():
            size = float(f"{np.quantile(sign * rise[chosen], 0.5, method='lower'):.3g}")
            typical = phrasing.unit(feature).write_move(size, roughly=True)
            advice = "wait" if str(feature) in phrasing.timed else f"{verb} {name}"
            moves.append(WayOfChanging(len(set(rows[chosen])), f"{way}, typically by {typical}", advice))
    for text, count in lines[np.isnan(rise)].groupby("new", sort=False)["row"].nunique().items():
        level = phrasing.level(feature, text)
        moves.append(WayOfChanging(count, f"to '{level}'", f"change {name} to '{level}'"))
    return [move._replace(advice="") for move in moves] if str(feature) in phrasing.stated("derived") else moves
