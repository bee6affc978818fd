"""The ways to make a child, and the schedules that say how often each is used."""

from enum import IntEnum

import numpy as np

from elsewise.core.arrays import Array


class Move(IntEnum):
    # Initialisation, from the row itself:
    GREEDY = 0  # the changes that gain most for their cost
    SINGLE = 1  # one helpful change, completed greedily
    NEIGHBOUR = 2  # one of the nearest unlike neighbours
    PART_OF_NEIGHBOUR = 3  # a crossover of the row with one: the most useful of its changes, scaled
    CORNER = 4  # some of its changes, each only as far as the last jump before it: for curves that are flat
    RANDOM = 5
    # Mutation of a parent:
    REFIT = 6  # a near miss, corrected by its true score
    DROP = 7
    ADD = 8
    NUDGE = 9  # one number, with the rest making up for it
    RESET = 10  # any value in one column
    HOP = 11  # one change cut short and a few small ones made: for features that only help together


def schedule(**shares: int) -> Array:
    """Moves in the given proportions, spread so that any stretch of them is a fair mix."""
    places = [((turn + 0.5) / count, Move[name.upper()]) for name, count in shares.items() for turn in range(count)]
    return np.array([move for _, move in sorted(places)], np.int64)


FIRST_GENERATION = np.append(Move.GREEDY, schedule(greedy=7, single=9, neighbour=3, part_of_neighbour=12))
ON_DATA = schedule(refit=4, drop=7, add=7, nudge=8, reset=2)
DISTANCE_ONLY = schedule(refit=4, drop=7, add=7, nudge=8, reset=2, corner=6, hop=42)
RESCUE = schedule(reset=10, random=6, add=2, single=1, refit=1, neighbour=1, drop=1)
BY_CHANCE = schedule(random=1, reset=1)


def cycled(moves: Array, start: int, count: int) -> Array:
    """`count` moves of a schedule that repeats for ever."""
    return moves.take(np.arange(start, start + count), mode="wrap")
