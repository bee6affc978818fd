"""The ablation of the genetic search really takes a move away."""

import os
from importlib import import_module

import numpy as np
import pytest

from elsewise.methods.genetic.moves import Move


@pytest.fixture
def ablation(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())  # it pins the number of threads as it is imported
    return import_module("ablation")


def test_a_removed_move_leaves_every_schedule_as_long_as_it_was(ablation):
    whole, ablated = ablation.without(), ablation.without(Move.RESET)
    assert any(Move.RESET in moves for moves in whole.values())
    for name, moves in ablated.items():
        assert len(moves) == len(whole[name])
        assert not np.isin(Move.RESET, moves)


def test_the_needle_in_real_rows_is_lost_without_the_neighbours(ablation, data_folder):
    (_, line) = ablation.compared(data_folder, True, {"neighbours": ablation.without(Move.NEIGHBOUR)})
    assert line["needles"].endswith(", -1")
