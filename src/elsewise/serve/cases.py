"""Finds one of the served rows by its ID."""

from bisect import bisect_left

import numpy as np

from elsewise.serve import replies
from elsewise.serve.service import Service

_MOST_IDS = 10  # in one reply
_ROWS_FOR_EXAMPLES = 500


class Cases:
    """An ID matches whatever its case, unless another matches exactly."""

    def __init__(self, service: Service) -> None:
        self._service, self._positions = service, service.positions
        self._sorted = sorted(self._positions, key=str.casefold)
        self._examples = self._missing_the_target() if self._positions else []

    def find(self, deadline: float, id: str) -> replies.Found:
        """With no ID, it gives those of the first rows that miss the target."""
        start = bisect_left(self._sorted, wanted := id.strip().casefold(), key=str.casefold)
        alike = [name for name in self._sorted[start : start + _MOST_IDS] if name.casefold().startswith(wanted)]
        name = id if id in self._positions else next((name for name in alike if name.casefold() == wanted), None)
        service = self._service
        if (case := service.case(name)) is None:
            return {"id": None, "title": None, "row": None, "ids": alike if wanted else self._examples}
        title = f"{service.phrasing.row_noun(case.index)} {name}"
        return {"id": name, "title": title, "row": service.as_row(case), "ids": alike}

    def _missing_the_target(self) -> list[str]:
        service = self._service
        assert service.cases is not None
        schema, codes = service.reference.schema.encode(service.cases.head(_ROWS_FOR_EXAMPLES), "rows")
        goal = service.reference.goal(service.target, codes, schema)
        missing = set(np.flatnonzero(~goal.met & ~goal.failed)[:_MOST_IDS].tolist())
        return [name for name, position in self._positions.items() if position in missing]
