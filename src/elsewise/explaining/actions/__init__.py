"""Shared actions as users receive them: a table of actions, and each row's answer under its own."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from html import escape
from numbers import Integral
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from elsewise.constraints.entries import amount_and_share
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.core.text import counted, percent
from elsewise.explaining.actions.search import Assignment, closest_values, find_actions
from elsewise.explaining.result import Result
from elsewise.explaining.solving import Solved, verify_given
from elsewise.methods import no_answer
from elsewise.methods.no_answer import Finding
from elsewise.methods.problem import Problem, Proposals
from elsewise.presentation.actions import action_sentences
from elsewise.results.record import plain

MAX_ACTIONS = 50


@dataclass(frozen=True, eq=False, repr=False)
class SharedActions:
    """A few actions that together serve many rows, as `Explainer.shared_actions` returns them.

    An action is one set of changes that is given to many rows alike. It serves a row if the changed row meets the
    target and keeps the constraints and the laws of the data.

    Attributes
    ----------
    actions : DataFrame
        A line for each `action` and `feature`. `add` is the amount to add to a number, which stops at the row's
        bounds. `set` is the value to give a category. The other of the two is blank. Action 1 serves the most rows.
    summary : DataFrame
        A line for each `action`, with the `rows` for which it is the cheapest, their `share` of the rows that miss the
        target, their mean `cost`, and the action as a sentence in `text`. The cost is `summary.distance`, under any
        stated weights.
    result : Result
        Each row under its cheapest action that works, which `details.action` names.

    Examples
    --------
    >>> import elsewise as ew
    >>> import pandas as pd
    >>> data = pd.DataFrame({"income": range(1000, 6000, 100)})
    >>> approve = ew.Model(lambda rows: rows["income"] >= 3000, output="label")
    >>> rows = pd.DataFrame({"income": [2900, 2800, 2800, 1500]})
    >>> shared = ew.Explainer(approve, data).shared_actions(rows, True, k=2)
    >>> shared.actions[["action", "feature", "add"]]
       action feature     add
    0       1  income   200.0
    1       2  income  1500.0
    >>> shared.result.details["action"].tolist()
    [1, 1, 1, 2]
    """

    actions: pd.DataFrame
    summary: pd.DataFrame
    result: Result

    def describe(self) -> str:
        """Put the actions in words.

        Returns
        -------
        str
            A line on how many rows are served, then a sentence for each action with its share and mean cost.

        Examples
        --------
        >>> import elsewise as ew
        >>> import pandas as pd
        >>> data = pd.DataFrame({"income": range(1000, 6000, 100)})
        >>> approve = ew.Model(lambda rows: rows["income"] >= 3000, output="label")
        >>> print(ew.Explainer(approve, data).shared_actions(data[15:20], True, k=1).describe())
        1 action serves 100% of the 5 rows that miss the target.
        1. Raise income by 500: this serves 5 of 5 rows (100%), at a mean cost of 0.343.
        """
        lines = (f"{line.action}. {line.text}" for line in self.summary.itertuples())
        return "\n".join([self._headline(), *lines])

    def __repr__(self) -> str:
        return self.describe()

    def _repr_html_(self) -> str:
        items = "".join(f"<li>{escape(text)}</li>" for text in self.summary["text"])
        return f"<div><p>{escape(self._headline())}</p><ol>{items}</ol></div>"

    def _headline(self) -> str:
        rows, count = self.result.run["shared_actions"]["rows"], len(self.summary)
        if not rows:
            return "No row needs an action."
        missing = f"the {counted(rows, 'row')} that {'misses' if rows == 1 else 'miss'} the target"
        if not count:
            return f"No action was found for {missing}."
        share = percent(self.summary["rows"].sum() / rows)
        return f"{counted(count, 'action')} {'serves' if count == 1 else 'serve'} {share} of {missing}."


def share_actions(problem: Problem, k: int, as_result: Callable[[list[Solved]], Result]) -> SharedActions:
    """Finds the actions, and has every row's answer verified like any other."""
    if not isinstance(k, Integral) or isinstance(k, bool) or not 1 <= k <= MAX_ACTIONS:
        raise InputError(f"`k` must be a whole number of actions from 1 to {MAX_ACTIONS}, not {k!r}.")
    waiting = np.flatnonzero(problem.waiting)
    found = find_actions(problem.take(waiting), int(k))
    served, unserved = np.flatnonzero(found.action >= 0), np.flatnonzero(found.action < 0)
    details = [{"action": action + 1} for action in found.action[served].tolist()]
    reasons = dict.fromkeys(unserved.tolist(), Finding(no_answer.UNSERVED))
    closest = closest_values(problem.take(waiting), found.actions, unserved)
    proposals = Proposals(served, found.codes[served], details, reasons, repaired=True, closest=closest)
    result = as_result(verify_given(problem, waiting, proposals, keeps_laws=True))
    # Counted from the result, in case the model answers differently when it is asked again.
    verified = np.isin(waiting, result.summary["row"])
    found = found._replace(action=np.where(verified, found.action, -1))
    records = list(_records(problem.take(waiting), found))
    result.run.update(
        method="shared-actions",
        settings={"k": int(k)},
        shared_actions={"rows": len(waiting), "actions": plain(records)},
    )
    lines = [
        (record["action"], change["feature"], change["add"], change["set"])
        for record in records
        for change in record["changes"]
    ]
    actions = pd.DataFrame(lines, columns=["action", "feature", "add", "set"], dtype=object)
    totals = [(line["action"], line["served"], line["served"] / len(waiting), line["cost"]) for line in records]
    summary = pd.DataFrame(totals, columns=["action", "rows", "share", "cost"])
    summary["text"] = action_sentences(result.run)
    return SharedActions(actions.astype({"action": int, "add": float}), summary, result)


def _records(problem: Problem, found: Assignment) -> Iterator[dict[str, Any]]:
    for place, action in enumerate(found.actions):
        own = found.action == place
        if own.any():
            rows, codes = problem.rows[own], found.codes[own]
            changes = list(_changes(problem, action, rows, codes))
            cost = float(found.cost[own].mean())
            record = {"action": place + 1, "served": int(own.sum()), "cost": cost, "changes": changes}
            if problem.constraints.is_clock.any():
                record["wait"] = float(problem.constraints.wait(rows, codes).max())
            yield record


def _changes(problem: Problem, action: Array, rows: Array, codes: Array) -> Iterator[dict[str, Any]]:
    """A `one_hot` group has one line, which names the column to turn on. A wait has one for each clock."""
    constraints, largest_rise = problem.constraints, np.nan_to_num(codes - rows).max(axis=0)
    action = np.where(constraints.is_clock & np.isnan(action) & (largest_rise > 0), largest_rise.round(12), action)
    for position in np.flatnonzero(~np.isnan(action)).tolist():
        column, feature = problem.schema.columns[position], constraints.feature[position]
        if column.kind == "number":
            stops = _stops(problem, position, action[position], rows[:, position], codes[:, position])
            yield {"feature": column.name, "add": float(action[position]), "set": None, "stops": stops}
        elif not constraints.is_dummy[position]:
            yield {"feature": column.name, "add": None, "set": column.value(action[position])}
        elif position == (dummies := np.flatnonzero((constraints.feature == feature) & ~np.isnan(action)))[0]:
            columns = problem.schema.columns
            on = (columns[at].name for at in dummies.tolist() if columns[at].value(action[at]) == 1)
            yield {"feature": constraints.feature_names[feature], "add": None, "set": next(on, "none")}


class Stops(TypedDict):
    """How an action's amount for one number is cut short, among the rows that it serves."""

    most: float  # the largest move that a row makes
    in_full: bool  # some row moves that far, and stops at no bound
    share: float | None  # of their own value, by which some rows move because a stated move allows no more
    end: float | None  # the one value at which some rows stop
    otherwise: bool  # some rows stop in another way


def _stops(problem: Problem, position: int, amount: float, old: Array, new: Array) -> Stops:
    column, step = problem.schema.columns[position], problem.constraints.domain.step[position]
    is_amount = ~np.isnan(old) & ~np.isin(old, column.special)
    old, new = old[is_amount], new[is_amount]
    moves = np.abs(new - old)
    most, dust = moves.max(initial=0), column.dust * np.abs([*old, *new]).max(initial=0)
    most = abs(amount) if abs(most - abs(amount)) <= 2 * dust else round(most, max(column.decimals, 0) + 3)
    short = moves < most - 2 * dust
    stated = problem.constraints.spec.moves.get(column.name, (None, None))[int(amount > 0)]
    share = abs(amount_and_share(stated, min if amount > 0 else max)[1])
    by_share = short & (np.abs(moves - share * np.abs(old)) < step)
    ends = np.unique(new[short & ~by_share & (moves > 0)])
    end = float(column.text(ends[0])) if len(ends) == 1 else None
    # A row that is at that end already, or past it, does not move.
    at_end = np.zeros(len(new), bool) if end is None else np.sign(amount) * (new - ends[0]) >= 0
    beyond = (at_end & (moves > 0) & (new != ends[0])).any() if end is not None else False
    return {
        "most": float(most),
        "in_full": bool((~at_end).any()),
        "share": share if by_share.any() else None,
        "end": end,
        "otherwise": bool(beyond or (short & ~by_share & ~at_end).any()),
    }
