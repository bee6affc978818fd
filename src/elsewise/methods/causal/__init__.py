"""Recourse under imperfect causal knowledge: Karimi, von Kügelgen, Schölkopf and Valera 2020."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal

import numpy as np

from elsewise.core.arrays import Array, differs
from elsewise.core.errors import InputError, listing
from elsewise.data.schema import Schema
from elsewise.methods import no_answer
from elsewise.methods.base import Method, check_choice, check_counts, check_numbers
from elsewise.methods.causal.actions import ActionSearch
from elsewise.methods.causal.gaussian import GaussianEquation
from elsewise.methods.causal.model import CausalModel
from elsewise.methods.gradient.autodiff import recording, require
from elsewise.methods.no_answer import Finding
from elsewise.methods.problem import Problem, Proposals
from elsewise.methods.reference import Reference

MAX_CHILDREN = 200
# Those who are refused have worse luck than the rows like them, so "cate" takes the least gamma at which Cantelli's
# inequality promises 90 % of outcomes, whatever their distribution.
_GAMMA = {"gp": 2.0, "cate": 3.0}
_ROWS_SCANNED = 20_000
_FORM = '{"child": ["parent", ...]}'


@dataclass(frozen=True)
class Causal(Method):
    """Find the cheapest action that, with its effects along a causal graph, meets the target with confidence.

    `details.action` holds the values to set, and `details.effects` those that are predicted to follow.

    Parameters
    ----------
    graph : dict, optional
        The parents of each child column, as in ``{"savings": ["income"]}``. Other columns are independent roots. The
        method cannot run without it. It may have no cycle, and at most 200 children, each with at most 200 one-hot
        columns in its equation.
    kind : {"gp", "cate"}, default "gp"
        "gp" predicts the effects on this very row, by a Gaussian process for each child that is fitted to 250 rows.
        "cate" predicts the effects on rows like it, by a conditional variational autoencoder that is fitted to 5,000.
    gamma : float, optional
        The target must hold this many standard deviations below the mean of the simulated outcomes. Higher is surer,
        and costs more. By default it is 2 for "gp" and 3 for "cate".
    draws : int, default 100
        The simulated outcomes of each action.
    actions : int, default 2000
        The size of the grid of actions that is tried for each row.

    References
    ----------
    Karimi, von Kügelgen, Schölkopf and Valera (2020), Algorithmic Recourse under Imperfect Causal Knowledge: a
    Probabilistic Approach.

    Examples
    --------
    >>> import elsewise as ew
    >>> import numpy as np, pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> people = pd.DataFrame({"income": rng.normal(50, 10, 60).round()})
    >>> people["savings"] = (2 * people["income"] + rng.normal(0, 3, 60)).round()
    >>> approve = ew.Model(lambda rows: rows["income"] + rows["savings"] > 160, output="label")
    >>> explainer = ew.Explainer(approve, people, method=ew.methods.Causal({"savings": ["income"]}))
    >>> details = explainer.explain({"income": 45, "savings": 88}, target=True).details
    >>> list(details["action"][0]), list(details["effects"][0])
    (['income'], ['savings'])
    """

    graph: Mapping[Hashable, Sequence[Hashable]] | None = field(default=None, hash=False)
    kind: Literal["gp", "cate"] = "gp"
    gamma: float | None = None
    draws: int = 100
    actions: int = 2_000

    serves = frozenset({"regression", "probability", "weights", "follows", "rules"})
    rows_at_once = 16

    def __post_init__(self) -> None:
        check_choice(self, "kind", _GAMMA)
        if self.gamma is not None:
            check_numbers(self, "gamma")
        check_counts(self, "draws", at_least=2, at_most=10_000)
        check_counts(self, "actions", at_most=100_000)
        if self.graph is not None:
            object.__setattr__(self, "graph", _checked_graph(self.graph))

    @property
    def name(self) -> str:
        return f"causal-{self.kind}"

    def prepare(self, reference: Reference) -> None:
        self._model(reference)

    def propose(self, problem: Problem, n: int) -> Proposals:
        model, schema = self._model(problem.reference), problem.schema
        gamma = _GAMMA[self.kind] if self.gamma is None else self.gamma
        owner, codes, reasons = [], [], {}
        details: list[dict[str, Any]] = []
        for row, own in enumerate(problem.rows):
            alone = problem.take(slice(row, row + 1))
            search = ActionSearch(alone, model, gamma=gamma, draws=self.draws, budget=self.actions, n=n)
            answers = search.run()
            for cost, bound, action, outcome in answers:
                owner.append(row)
                codes.append(outcome)
                changes = {"action": _changes(schema, own, action), "effects": _changes(schema, action, outcome)}
                details.append(changes | {"bound": float(bound), "cost": float(cost)})
            reasons[row] = Finding(no_answer.UNSURE_ACTIONS if search.unsure else no_answer.NO_ACTION)
            if not answers and search.nearest_miss is not None:
                owner.append(row)
                codes.append(search.nearest_miss)
                details.append({})
        return Proposals(np.array(owner, np.int64), np.array(codes), details, reasons, repaired=True)

    def _model(self, reference: Reference) -> CausalModel:
        if self.graph is None:
            raise InputError(
                f"The method {self.name!r} needs a causal graph.",
                f'Give method=ew.methods.Causal(graph={_FORM}, kind="{self.kind}").',
            )
        graph = self.graph
        return reference.fitted((CausalModel, self.kind, *graph.items()), lambda: self._fit(reference, graph))

    def _fit(self, reference: Reference, graph: Mapping[Hashable, Sequence[Hashable]]) -> CausalModel:
        schema, data = reference.schema, reference.sample(_ROWS_SCANNED)
        positions = {name: schema.position(name, "The causal `graph`") for name in graph}
        if self.kind == "cate":
            require(self.name, "torch")
            from elsewise.methods.causal.variational import VariationalEquation

            with recording():
                return CausalModel(schema, data, graph, VariationalEquation, reference.seed)
        if categories := [name for name in graph if graph[name] and schema.categorical[positions[name]]]:
            raise InputError(
                f"A Gaussian process predicts numbers, and the graph gives parents to the category "
                f"{listing(categories)}.",
                'Use kind="cate", which can serve it.',
            )
        return CausalModel(schema, data, graph, GaussianEquation, reference.seed)


def _checked_graph(graph: object) -> dict[Hashable, tuple[Hashable, ...]]:
    """A copy, so that the settings stay as they were given."""
    if not isinstance(graph, Mapping):
        raise InputError(f"`graph` is a {type(graph).__name__}.", f"Give each child's parents, as in {_FORM}.")
    if len(graph) > MAX_CHILDREN:
        raise InputError(f"`graph` has {len(graph):,} children; the limit is {MAX_CHILDREN}.", "Leave some out.")
    for child, parents in graph.items():
        if not isinstance(parents, list | tuple) or not all(isinstance(parent, Hashable) for parent in parents):
            raise InputError(f"`graph` gives {parents!r} for {child!r}.", f"Give a list of its parents, as in {_FORM}.")
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        raise InputError(f"`graph` has a cycle: {' → '.join(map(repr, error.args[1]))}.", "Remove an edge.") from None
    return {child: tuple(dict.fromkeys(parents)) for child, parents in graph.items()}


def _changes(schema: Schema, old: Array, new: Array) -> dict[str, Any]:
    """The new values by column name, as JSON can hold them."""
    changed = np.flatnonzero(differs(old, new)).tolist()
    values = {str(schema.names[at]): schema.columns[at].value(new[at]) for at in changed}
    return {name: value if isinstance(value, int | float) else str(value) for name, value in values.items()}
