"""What `Explainer.explain` returns."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd

from elsewise.core.text import counted
from elsewise.report.features import change_counts
from elsewise.results import sentences
from elsewise.results.origin import Origin
from elsewise.results.tables import ALREADY_MET, FOUND, NOT_FOUND, ResultTables


@dataclass(frozen=True, eq=False, repr=False)
class Result(ResultTables):
    """Verified counterfactuals, with the tables `counterfactuals`, `summary`, `changes`, `status` and `details`."""

    _origin: Origin | None = None

    def describe(self) -> str:
        """Plain sentences, one paragraph per asked row."""
        return "\n".join(sentences.describe(self))

    def importance(self) -> pd.DataFrame:
        """For each feature that is ever changed, the share of answers that change it, and that do so incoherently."""
        return change_counts(self)[["changed", "incoherent"]] / len(self.summary)

    def to_html(self, path: str | Path, *, group: Any = None, title: str | None = None) -> None:
        """Write the report, one self-contained file, in place of any at `path`.

        `group` adds the share answered and the effort per group: a column of the data, or one value per asked row.
        """
        from elsewise.io.writing import write_text
        from elsewise.report import page

        write_text(page.document(self, self._origin, group, title), path)

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Store the result as Parquet and JSON, for `ew.load`."""
        from elsewise.io.results import store

        store.save(self, folder, overwrite=overwrite)

    def __repr__(self) -> str:
        counts = self.status["status"].value_counts()
        states = ", ".join(f"{counts.get(state, 0):,} {state}" for state in (FOUND, ALREADY_MET, NOT_FOUND))
        answers, rows = counted(len(self.summary), "counterfactual"), counted(len(self.status), "row")
        return f"<Result: {answers} for {rows} ({states})>"

    def _repr_html_(self) -> str:
        from elsewise.report import page

        return page.fragment(self, self._origin)

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(ResultTables)}


def load(folder: str | Path) -> Result:
    """Open a result that `Result.save` stored, with this or any earlier release."""
    from elsewise.io.results import store

    return Result(**vars(store.load(folder)))
