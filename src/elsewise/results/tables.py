"""Everything that one call found, as plain tables: what is shown, stored and loaded."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from elsewise.core.frames import Table

FOUND, ALREADY_MET, NOT_FOUND = "found", "already_met", "not_found"


@dataclass(frozen=True, eq=False, repr=False)
class ResultTables:
    counterfactuals: Table  # of the data's kind
    summary: pd.DataFrame  # row, rank, before, after, changed, distance, diffusion, coherence, on_data
    changes: pd.DataFrame  # row, rank, feature, old, new, old_number, new_number, effect, coherent
    status: pd.DataFrame  # status, reason; under the asked rows' index
    details: pd.DataFrame  # row, rank, and the method's own columns, of values that JSON can hold
    rows: Table  # the asked rows, in the data's kind, columns and dtypes
    outcomes: pd.DataFrame  # per asked row: decision (text; empty for a regression), goal (a phrase), before, closest
    run: dict[str, Any]  # the record of the call, of values that JSON can hold
