"""Nearest-neighbour search, for every layer that needs it."""
