"""Why a row has no answer, as values: what a method found, and the limits that bear on it."""

import math
from typing import Any, NamedTuple

from elsewise.constraints.limits import Limit

# The kinds of finding. Stored results hold these spellings. A comment says what the `facts` are, where there are any.
NONE_FOUND = "none found"
PROVED = "proved"
PROVED_BUT_NOT_CLOSEST = "proved, but not closest"  # a permitted change may come closer than any that was found
KNOCKED_OUT = "knocked out"  # the part of a policy that no permitted change passes
PROOF_UNFINISHED = "proof unfinished"
COPY_FAILS = "copy fails"
SKIPPED_WAITS = "skipped waits"  # the clock on whose steps every wait that was tried ends
OUT_OF_BOUNDS = "out of bounds"  # the column that must change and cannot
NOTHING_FREE = "nothing free"
ZERO_PREDICTION = "zero prediction"
MODEL_FAILS = "model fails"  # its message
STOPPED = "stopped"  # what ended the run, as `run["stopped"]` has it
FRAGILE = "fragile"  # the percentages of survival that were asked for and reached
NO_NEIGHBOUR = "no neighbour"  # the radius
BARRED_NEIGHBOURS = "barred neighbours"
DOUBTFUL_NEIGHBOURS = "doubtful neighbours"
REFUSED_NEIGHBOURS = "refused neighbours"
UNSURE_ACTIONS = "unsure actions"
NO_ACTION = "no action"
EMPTY_SPHERES = "empty spheres"
UNLIKELY_ROW = "unlikely row"  # the quantiles of likelihood that were asked for and reached
NONE_LIKELY = "none likely"  # the quantile that was asked for
UNSERVED = "unserved"
OWN_WORDS = "own words"  # the sentence that a user's method gave

MOST_LIMITS = 30  # of each sort are kept for a row, so that a wide table's constraints are not stored with every one


class Finding(NamedTuple):
    kind: str
    facts: tuple[Any, ...] = ()


class NoAnswer(NamedTuple):
    finding: Finding
    stated: tuple[Limit, ...] = ()
    inferred: tuple[Limit, ...] = ()  # those that a proof rests on, although nobody stated them
    in_the_way: tuple[Limit, ...] = ()  # a change that breaks just these meets the target
    closest: float = math.nan  # the best value of the model that was reached
    unlisted: tuple[int, int] = (0, 0)  # how many more limits there are, stated and inferred

    @classmethod
    def among(cls, finding: Finding, stated: list[Limit], inferred: list[Limit]) -> "NoAnswer":
        unlisted = max(len(stated) - MOST_LIMITS, 0), max(len(inferred) - MOST_LIMITS, 0)
        return cls(finding, tuple(stated[:MOST_LIMITS]), tuple(inferred[:MOST_LIMITS]), unlisted=unlisted)

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if name != "closest" or not math.isnan(value)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "NoAnswer":
        (kind, facts), sorts = stored["finding"], ("stated", "inferred", "in_the_way")
        stated, inferred, in_the_way = (tuple(Limit(*line) for line in stored[sort]) for sort in sorts)
        finding, unlisted = Finding(kind, tuple(facts)), tuple(stored["unlisted"])
        return cls(finding, stated, inferred, in_the_way, float(stored.get("closest", math.nan)), unlisted)
