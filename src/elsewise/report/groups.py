"""The conclusion of a comparison between groups, in sentences."""

from collections.abc import Iterator

import numpy as np

from elsewise.core.text import percent, some
from elsewise.groups.gaps import UNNAMED, Group, Grouping
from elsewise.report.rendering import score

_MOST_GAPS = 4  # told in sentences; the table marks them all


def conclusion(grouping: Grouping) -> str:
    groups = [group for group in grouping.groups if group.answered.rows]
    by = "" if grouping.key == UNNAMED else f" by {grouping.name}"
    if len(groups) == 1:
        return f"The rows that miss the target are all in one group{by}, so there is none to compare."
    untested = [f"'{group.name}'" for group in groups if np.isnan(group.answered.p)]
    if len(untested) == len(groups):
        return f"There are too few rows to say whether one group{by} has it harder."
    # Of two groups, one has it easier just when the other has it harder.
    gaps = [
        gap for harder in (True, False)[: 1 + (len(groups) > 2)] for group in groups for gap in _gaps(group, harder)
    ]
    if gaps:
        said = [f"By {grouping.name}, {gaps[0]}.", *(f"Also, {gap}." for gap in gaps[1:_MOST_GAPS])]
        said += ["The table marks more gaps."] * (len(gaps) > _MOST_GAPS)
    else:
        said = [f"By {grouping.name}, no gap between groups is larger than chance would explain."]
    if untested:
        said.append(f"For {some(untested, 4)}, there are too few rows to say.")
    if unanswered := [f"'{g.name}'" for g in groups if np.isnan(g.effort.p) and not np.isnan(g.answered.p)]:
        said.append(f"For {some(unanswered, 4)}, there are too few answers to compare effort.")
    return " ".join(said)


def greatest_effort(grouping: Grouping) -> float:
    """The end of the scale on which efforts are drawn."""
    return float(np.nanmax([0.0, *(value for group in grouping.groups for value in group.effort.estimate)])) or 1.0


def _gaps(group: Group, harder: bool) -> Iterator[str]:
    start, share, effort = f"'{group.name}' has it {'harder' if harder else 'easier'}", group.answered, group.effort
    if share.is_gap and (share.estimate.value < share.rest) == harder:
        yield f"{start}: {percent(share.estimate.value)} get an answer, against {percent(share.rest)} of the rest"
    if effort.is_gap and (effort.estimate.value > effort.rest) == harder:
        yield f"{start}: the mean effort is {score(effort.estimate.value)}, against {score(effort.rest)} for the rest"
