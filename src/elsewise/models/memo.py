"""Remembers what the model said of a few candidates, since a small call costs nearly as much as a large one."""

from collections.abc import Callable

import numpy as np

from elsewise.core.arrays import Array

_SMALL_CALL = 256  # candidates; to look up more would take longer than the call that it might save
_MOST_CELLS = 250_000


class OutputMemo:
    """Polishing, coherence and `needed` ask about many of the same variations of an answer."""

    def __init__(self) -> None:
        self._known: dict[bytes, Array] = {}

    def outputs(self, codes: Array, ask: Callable[[Array], Array]) -> Array:
        """`ask(codes)`, without the call if every candidate has been scored before."""
        if not 0 < len(codes) <= _SMALL_CALL:
            return ask(codes)
        keys = [line.tobytes() for line in codes]
        if all(key in self._known for key in keys):
            return np.array([self._known[key] for key in keys])
        outputs = ask(codes)
        if len(self._known) * codes.shape[1] < _MOST_CELLS and not np.isnan(outputs).any():
            self._known.update(zip(keys, outputs.copy(), strict=True))
        return outputs
