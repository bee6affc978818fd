"""The ways to make a child, and the schedules that say how often each is used."""

from enum import IntEnum

import numpy as np

from elsewise.core.arrays import Array


class Move(IntEnum):
    # Initialisation, from the row itself:
    GREEDY = 0  # the changes that gain most for their cost
    STRONGEST = 1  # the changes that gain most
    SINGLE = 2  # one helpful change, completed greedily
    NEIGHBOUR = 3  # one of the nearest unlike neighbours
    TOWARDS_NEIGHBOUR = 4  # its changes, scaled
    PART_OF_NEIGHBOUR = 5  # the most useful of them, scaled
    CORNER = 6  # some of its changes, each only as far as the last jump before it
    RANDOM = 7
    # Mutation of a parent:
    REFIT = 8  # a near miss, corrected by its true score
    DROP = 9
    ADD = 10
    SWAP = 11
    NUDGE = 12  # one number, with the rest making up for it
    RESET = 13  # any value in one column
    HOP = 14  # one change cut short and a few small ones made: for features that only help together
    # Crossover of a parent with a mate:
    UNIFORM = 15  # each value from either of two parents
    BORROW = 16  # one value from an unlike neighbour
    BLEND = 17  # part of the way to an unlike neighbour
    SHRINK = 18  # part of the way back to the row


def schedule(**shares: int) -> Array:
    """Moves in the given proportions, spread so that any stretch of them is a fair mix."""
    places = [((turn + 0.5) / count, Move[name.upper()]) for name, count in shares.items() for turn in range(count)]
    return np.array([move for _, move in sorted(places, key=lambda place: (place[0], _TIES.index(place[1])))], np.int64)


_TIES = [*range(12), Move.UNIFORM, Move.NUDGE, Move.BORROW, Move.BLEND, Move.RESET, Move.SHRINK, Move.HOP]
FIRST_GENERATION = np.append(
    [Move.GREEDY, Move.STRONGEST], schedule(greedy=5, single=8, neighbour=3, towards_neighbour=6, part_of_neighbour=8)
)
ON_DATA = schedule(refit=2, drop=4, add=3, swap=3, uniform=2, nudge=4, borrow=3, blend=5, reset=1, shrink=1, corner=1)
DISTANCE_ONLY = schedule(
    refit=4, drop=5, add=5, swap=5, uniform=3, nudge=5, greedy=1, single=1, reset=2, shrink=1, corner=4, hop=48
)
LABELS_ONLY = schedule(shrink=8, reset=5, uniform=3, nudge=3, drop=3, blend=2, random=2, add=1, neighbour=1)
RESCUE = schedule(reset=10, random=6, swap=2, uniform=1, strongest=1, single=1, refit=1, neighbour=1, shrink=1)
BY_CHANCE = schedule(random=1, reset=1)


def cycled(moves: Array, start: int, count: int) -> Array:
    """`count` moves of a schedule that repeats for ever."""
    return moves.take(np.arange(start, start + count), mode="wrap")
