"""A causal graph with a learnt equation for each child, and what follows from an action."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import NamedTuple, Protocol

import numpy as np

from elsewise.constraints.domain import Domain
from elsewise.constraints.spec import Constraints
from elsewise.core.arrays import Array, differs
from elsewise.core.errors import InputError
from elsewise.core.progress import progress_bar
from elsewise.data.onehot import OneHotSpace
from elsewise.data.schema import Schema

MAX_EQUATION_AXES = 200
_FEWEST_ROWS = 10
_GRAPH = "The causal `graph`"


class Equation(Protocol):
    noises: int  # how many standard normal numbers one draw takes

    def sample(self, own_parents: Array, own_child: Array, parents: Array, noise: Array) -> Array: ...


class Node(NamedTuple):
    child: int
    parents: list[int]
    equation: Equation


class CausalModel:
    """`learn(parents, child, seed)` fits an equation to one-hot points. `data` holds codes in random order."""

    def __init__(
        self,
        schema: Schema,
        data: Array,
        graph: Mapping[Hashable, Sequence[Hashable]],
        learn: Callable[[Array, Array, int], Equation],
        seed: int,
    ) -> None:
        self._schema, self._precision = schema, Domain(Constraints(), schema)
        order = [name for name in TopologicalSorter(graph).static_order() if graph.get(name)]
        families = [[self._precision.movable(name, _GRAPH) for name in (child, *graph[child])] for child in order]
        self._spaces = {position: _space(schema, position) for family in families for position in family}
        data = schema.amounts(data)
        for family in families:
            self._check(data, family)
        self.nodes = []
        with progress_bar(len(families), "Learning the causal equations", " equations", None) as bar:
            for child, *parents in families:
                known = data[~np.isnan(data[:, child])]
                own_seed = int(np.random.default_rng([seed, child]).integers(2**31))
                equation = learn(self._encode(known, parents), self._encode(known, [child]), own_seed)
                self.nodes.append(Node(child, parents, equation))
                bar.update()

    def noise(self, rng: np.random.Generator, draws: int) -> list[Array]:
        """For each equation, the noise of `draws` draws. Every action is judged on the same."""
        return [rng.standard_normal((draws, node.equation.noises)) for node in self.nodes]

    def affected(self, row: Array, actions: Array) -> Array:
        """(actions, columns): the descendants of what each action sets. An action is the row with those values set."""
        acted = differs(row, actions)
        moved, known = acted.copy(), ~np.isnan(self._schema.amounts(row[None])[0])
        for child, parents, _ in self.nodes:
            moved[:, child] |= moved[:, parents].any(axis=1) & known[child]
        return moved & ~acted

    def outcomes(self, row: Array, actions: Array, noise: list[Array] | None = None) -> Array:
        """The codes of every draw of each action in turn; without `noise`, of its one central outcome."""
        noise = noise or [np.zeros((1, node.equation.noises)) for node in self.nodes]
        draws = len(noise[0]) if noise else 1
        codes, affected = actions.repeat(draws, axis=0), self.affected(row, actions).repeat(draws, axis=0)
        for (child, parents, equation), drawn in zip(self.nodes, noise, strict=True):
            lines = np.flatnonzero(affected[:, child])
            if len(lines):
                own = self._encode(row[None], parents)[0], self._encode(row[None], [child])[0]
                points = equation.sample(*own, self._encode(codes[lines], parents), drawn[lines % draws])
                codes[lines, child] = self._decode(child, points)
        return codes

    def _encode(self, codes: Array, columns: list[int]) -> Array:
        return np.hstack([self._spaces[position].encode(codes[:, [position]]) for position in columns])

    def _decode(self, position: int, points: Array) -> Array:
        """At the column's precision, but never moved towards a constraint: an effect is not the person's to choose."""
        column = self._schema.columns[position]
        if column.kind == "category":
            used = np.asarray(column.values, dtype=np.intp)
            return used[points[:, used].argmax(axis=1)]
        return self._precision.on_grid(np.array(position), points[:, 0] * column.scale + column.mean, 0)

    def _check(self, data: Array, family: list[int]) -> None:
        name, known = self._schema.names[family[0]], int((~np.isnan(data[:, family[0]])).sum())
        if known < _FEWEST_ROWS:
            raise InputError(
                f"The data has {known} values of {name!r}; its equation needs at least {_FEWEST_ROWS}.",
                "Give more rows.",
            )
        if (axes := sum(len(self._spaces[position].column) for position in family)) > MAX_EQUATION_AXES:
            raise InputError(
                f"{name!r} and its parents make {axes:,} one-hot columns; the limit for one equation is "
                f"{MAX_EQUATION_AXES}.",
                "Give it fewer parents, or group rare categories.",
            )


def _space(schema: Schema, position: int) -> OneHotSpace:
    return OneHotSpace(Schema([schema.columns[position]], schema.container, schema.names[[position]]))
