"""The ways to make a child, and the schedules that say how often each is used."""

from enum import IntEnum

import numpy as np

from elsewise.core.arrays import Array


class Move(IntEnum):
    # Initialisation, from the row itself:
    SINGLE = 0  # one helpful change, completed by those that gain most for their cost
    NEIGHBOUR = 1  # one of the nearest unlike neighbours
    PART_OF_NEIGHBOUR = 2  # a crossover of the row with one: the most useful of its changes, scaled
    CORNER = 3  # some of its changes, each only as far as the last jump before it: for curves that are flat
    RANDOM = 4
    # Mutation of a parent:
    ADD = 5
    NUDGE = 6  # one number, with the rest making up for it
    RESET = 7  # any value in one column
    HOP = 8  # one change cut short and a few small ones made: for features that only help together


def schedule(**shares: int) -> Array:
    """Moves in the given proportions, spread so that any stretch of them is a fair mix."""
    places = [((turn + 0.5) / count, Move[name.upper()]) for name, count in shares.items() for turn in range(count)]
    return np.array([move for _, move in sorted(places)], np.int64)


FIRST_GENERATION = schedule(single=12, neighbour=4, part_of_neighbour=16)
ON_DATA = schedule(add=12, nudge=13, reset=3)
DISTANCE_ONLY = schedule(add=8, nudge=9, reset=3, corner=7, hop=49)
RESCUE = schedule(reset=11, random=7, add=2, single=1, neighbour=1)
BY_CHANCE = schedule(random=1, reset=1)


def cycled(moves: Array, start: int, count: int) -> Array:
    """`count` moves of a schedule that repeats for ever."""
    return moves.take(np.arange(start, start + count), mode="wrap")
