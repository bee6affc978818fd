"""Nearest-neighbour search, for every layer that needs it.

`euclidean` serves points that have only numbers, through scikit-learn. No library serves the other two cases as fast:
`mixed` takes rows with categories, and `incremental` takes candidates that differ from a known row in a few features.
"""
