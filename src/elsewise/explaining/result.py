"""What `Explainer.explain` returns."""

import dataclasses
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from elsewise.core.errors import InputError
from elsewise.core.text import counted
from elsewise.data.frames import without_unused_categories, without_unused_labels
from elsewise.presentation import sentences
from elsewise.presentation.features import change_counts
from elsewise.results.record import Origin
from elsewise.results.schema import ALREADY_MET, FOUND, NOT_FOUND
from elsewise.results.tables import EVERY_ROW, ResultTables, checked_row


@dataclass(frozen=True, eq=False, repr=False)
class Result(ResultTables):
    """Verified counterfactuals, as tables, sentences and pages. It comes from `Explainer.explain` or `load`.

    An *answer*, or counterfactual, is a changed copy of an asked row for which the model meets the target. In the
    tables, `row` is a position among the asked rows, counted from 0, and `rank` counts a row's answers from 1, best
    first. `counterfactuals` and `rows` are of the data's kind, and the other tables are pandas. A result stored by
    release 0.1.0 lacks `possible`, `needed`, `works_from`, `works_to`, `open_ended` and `cause`, and one stored by
    0.2.0 lacks `ranges_proved` and `no_answer`.

    Attributes
    ----------
    counterfactuals : table
        One line per answer, with the data's columns and dtypes. A pandas index repeats the asked row's label.
    summary : pandas.DataFrame
        One line per answer, in the same order, with `row`, `rank` and these columns:

        - `before`, `after`: the target's probability, or the prediction, for the asked row and for the answer.
        - `changed`: how many features change.
        - `distance`: the size of the change. A number counts by the standard deviations that it moves, and a change of
          category counts 1.
        - `diffusion`: how far the numbers move along the shape of the data.
        - `coherence`: 1 if no change, made alone, points away from the target or against a stated direction, and less
          for each that does.
        - `on_data`: whether the answer lies as near to real rows as 95 % of real rows do.
        - `possible`: whether it keeps every law of the data that its row kept. `Explainer.laws` lists them.
        - `ranges_proved`: whether its ranges in `changes` are proved. Otherwise they were sampled, and no sentence
          gives them.
    changes : pandas.DataFrame
        One line per changed feature of each answer, with `row`, `rank`, `feature` and these columns:

        - `old`, `new`: the values as text. `old_number` and `new_number` hold them as numbers, or NaN for a category.
        - `effect`: what this change does to the model's output when nothing else changes.
        - `coherent`: whether it points towards the target, and keeps to any stated direction.
        - `needed`: whether undoing it alone loses the target, or breaks a constraint or a law.
        - `works_from`, `works_to`: for a number, a range round `new_number`. An answer's ranges hold together: every
          combination of values within them meets the target and keeps the stated constraints.
        - `open_ended`: whether it is proved that the range goes on to the end of the data's, in the change's direction.
    status : pandas.DataFrame
        One line per asked row, under its label. `status` is `"found"`, `"already_met"` or `"not_found"`, and `reason`
        says in words why a row has no answer. `cause` is empty unless the status is `"not_found"`:

        - `"impossible"`: it is proved that there is none, under the limits that you stated.
        - `"data_limits"`: that is proved only within limits inferred from the data, such as its range and precision.
        - `"search"`: none was found, but one may exist.
        - `"stopped"`: a time limit, a signal or an error ended the call before this row.
        - `"model"`: the model fails on this row.
    details : pandas.DataFrame
        One line per answer, with `row`, `rank` and what is particular to the method or the constraints. Examples are
        `wait` in years under `clocks`, `broken_laws` where an answer is not possible, `for_laws` for the features whose
        change a law needs and the model does not, `survival` from `"durable"`, `proof` and `lower_bound` from
        `"exact"`, and `action` from `Explainer.shared_actions`.
    rows : table
        The asked rows, with the data's columns and dtypes.
    outcomes : pandas.DataFrame
        One line per asked row: `decision`, the class that the model gives it now; `goal`, in words; `before`, as in
        `summary`; `closest`, the best value that a row with no answer reached; and `no_answer`, the values from which
        its `reason` is worded.
    reasons : pandas.DataFrame
        The principal reasons of each row that misses the target, with `row` and `rank`. It is empty unless `explain`
        was asked for them.

        - `part`: the policy's part that the row fails. It is empty for a plain model.
        - `feature`: it is empty for a formula.
        - `shortfall`: what the row's value costs it, in log odds or in the prediction's units.
        - `changeable`: `"alone"` if some permitted value of it meets the target, `"jointly"` if it may change but is
          not enough, and `"no"` if it is fixed.
    first_rows : table or None
        In a follow-up, the rows as they were at the first visit.
    progress : pandas.DataFrame or None
        In a follow-up, one line per step of the earlier option, with `row`, `feature`, the values as in `changes`, and
        whether it is `done`.
    run : dict
        The record of the call, in values that JSON can hold: `version`, `time`, `seed`, `method`, `settings`, `target`,
        `n`, `constraints`, `categorical`, `measure`, `model`, `data`, `laws`, `glossary` and `cost`. `assumed` holds
        the lines of `Explainer.assumed`, and `freed` the protected traits that were let change. `model` and `data`
        each have a `digest`. The model's is of its outputs on reference rows and mixtures of them, since a function has
        no bytes to hash. `stopped` is None, or says what ended the call early: `"time_limit"`, `"interrupt"`,
        `"terminate"`, or `"error"` with its text in `error`. `compiled` says whether a compiled copy of the model was
        searched, and `compiled_note` why not.

    Examples
    --------
    >>> import elsewise as ew
    >>> import pandas as pd
    >>> data = pd.DataFrame({"income": range(100)})
    >>> model = ew.Model(lambda rows: rows["income"] >= 50, output="label")
    >>> result = ew.Explainer(model, data).explain(data.iloc[[10, 90]], True)
    >>> result
    <Result: 1 counterfactual for 2 rows (1 found, 1 already_met, 0 not_found)>
    >>> result.changes[["feature", "old", "new"]]
      feature old new
    0  income  10  50
    """

    _origin: Origin | None = None
    _private_categories: Mapping[Hashable, pd.Index] = field(default_factory=dict)

    def describe(self, row: int | None = None) -> str:
        """Say what was found in plain sentences, in the words of the explainer's glossary. The model is not asked.

        Parameters
        ----------
        row : int, optional
            The position of one asked row, counted from 0, to speak of that row alone.

        Returns
        -------
        str
            One paragraph per row.

        Examples
        --------
        >>> import elsewise as ew
        >>> import pandas as pd
        >>> data = pd.DataFrame({"income": range(100)})
        >>> model = ew.Model(lambda rows: rows["income"].ge(50).map({True: "yes", False: "no"}), output="label")
        >>> print(ew.Explainer(model, data).explain(data[:5], "yes").describe(row=3))
        Row 3: the model says 'no'. For 'yes', raise income from 3 to at least 50.
        """
        return "\n".join(sentences.describe(self, EVERY_ROW if row is None else checked_row(self, row)))

    def importance(self) -> pd.DataFrame:
        """Count how often each feature is changed.

        Returns
        -------
        pandas.DataFrame
            One line for each feature that is ever changed, the most changed first. `changed` is the share of answers
            that change it, and `incoherent` is the share that change it incoherently.

        Examples
        --------
        >>> import elsewise as ew
        >>> import pandas as pd
        >>> data = pd.DataFrame({"income": range(100)})
        >>> model = ew.Model(lambda rows: rows["income"] >= 50, output="label")
        >>> ew.Explainer(model, data).explain(data[:5], True).importance().to_dict("index")
        {'income': {'changed': 1.0, 'incoherent': 0.0}}
        """
        return change_counts(self)[["changed", "incoherent"]] / len(self.summary)

    def by_group(self, group: Any) -> pd.DataFrame:
        """Compare groups of rows by how many get an answer, and by the effort that their answers take.

        A gap describes this model and these rows. It proves no cause.

        Parameters
        ----------
        group : column name, or one value per asked row
            Values suit a column that the model does not see. They are matched by position, except that a Series whose
            index holds exactly the rows' labels is matched by label. Numbers with more than 12 distinct values are cut
            at their quartiles. Past 60 groups, the smallest are pooled.

        Returns
        -------
        pandas.DataFrame
            One line per group. `rows` counts its asked rows. `answered` is the share with an answer, among those that
            miss the target and were searched. `effort` is the mean `distance` of their first answers. Each of the two
            has a 95 % interval, in the columns that end in `_low` and `_high`. `answered_p` and `effort_p` are the
            p-values of the group's gap to all other rows, corrected for the number of groups and for the two measures,
            so that any value under 0.05 marks a gap. Intervals and p-values are NaN where fewer than 10 rows count,
            which is too few to say.

        Examples
        --------
        >>> import elsewise as ew
        >>> import pandas as pd
        >>> data = pd.DataFrame({"income": range(100)})
        >>> model = ew.Model(lambda rows: rows["income"] >= 50, output="label")
        >>> result = ew.Explainer(model, data).explain(data[:40], True)
        >>> gaps = result.by_group(["north"] * 20 + ["south"] * 20)
        >>> gaps[["rows", "answered", "effort", "effort_p"]].round(1)
               rows  answered  effort  effort_p
        group
        north    20       1.0     1.4       0.0
        south    20       1.0     0.7       0.0
        """
        from elsewise.presentation.gaps import grouping

        return grouping(self, group).table()

    def to_html(
        self,
        path: str | Path,
        *,
        group: Any = None,
        title: str | None = None,
        row: int | None = None,
        template: str | Path | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> None:
        """Write the report, or the letter to one person, as one HTML file that needs no network.

        Parameters
        ----------
        path : str or Path
            A file that is already there is replaced, whole or not at all.
        group : column name, or one value per asked row, optional
            Adds the comparison that `by_group` makes, with its conclusion. A letter never shows it.
        title : str, optional
            The heading of the page.
        row : int, optional
            The position of one asked row, counted from 0. The file is then that person's letter: the decision, its
            reasons, what would change it and what was held fixed. It holds nothing of any other row, and the model is
            not asked. It is an `InputError` if `explain` was given no target, unless the model is a policy.
        template : str or Path, optional
            A Jinja file for the letter, which runs in a sandbox with escaping on. It receives `fields`, and `name`,
            `date`, `decision`, `reasons` and `options`. The last two are lists, whose items print as text.
        fields : mapping, optional
            Your own values for the letter. The default one uses "recipient", "sender", "contact" for whom to ask for
            a review, and "note" for a sentence under the title.

        Examples
        --------
        >>> import elsewise as ew
        >>> import pandas as pd
        >>> data = pd.DataFrame({"income": range(100)})
        >>> model = ew.Model(lambda rows: rows["income"] >= 50, output="label")
        >>> result = ew.Explainer(model, data).explain(data[:5], True)
        >>> result.to_html("letter.html", row=3, title="Your application")
        """
        from elsewise.core.writing import write_text

        if row is None and template is not None:
            raise InputError("`template` is for one person's letter.", "Give `row` too.")
        if row is None:
            from elsewise.presentation.report import document

            write_text(document(self, self._origin, group, title, fields), path)
        else:
            from elsewise.presentation.letter import letter

            write_text(letter(self, row, title, template, fields), path)

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Store the result as Parquet and JSON, for `load`. The glossary is stored too, but not the model or the data.

        A category that few rows of the data hold is dropped from the dtypes, unless a row or an answer has it.

        Parameters
        ----------
        folder : str or Path
            It is made if it does not exist.
        overwrite : bool, default False
            Whether to replace a result that is already there.

        Examples
        --------
        >>> import elsewise as ew
        >>> import pandas as pd
        >>> data = pd.DataFrame({"income": range(100)})
        >>> model = ew.Model(lambda rows: rows["income"] >= 50, output="label")
        >>> ew.Explainer(model, data).explain(data[:5], True).save("result", overwrite=True)
        """
        from elsewise.results import storage

        storage.save(self._shareable(), folder, overwrite=overwrite)

    def _shareable(self) -> "Result":
        names = [name for name in ("rows", "counterfactuals", "first_rows") if getattr(self, name) is not None]
        of_the_data = without_unused_categories([getattr(self, name) for name in names], self._private_categories)
        labelled = dict(zip(names, of_the_data, strict=True)) | {"status": self.status, "outcomes": self.outcomes}
        return replace(self, **{name: without_unused_labels(table) for name, table in labelled.items()})

    def __repr__(self) -> str:
        counts = self.status["status"].value_counts()
        states = ", ".join(f"{counts.get(state, 0):,} {state}" for state in (FOUND, ALREADY_MET, NOT_FOUND))
        answers, rows = counted(len(self.summary), "counterfactual"), counted(len(self.status), "row")
        return f"<Result: {answers} for {rows} ({states})>"

    def _repr_html_(self) -> str:
        from elsewise.presentation import report

        return report.fragment(self, self._origin)

    def __getstate__(self) -> dict[str, Any]:
        return _by_name(self) | {"_private_categories": self._private_categories}


def load(folder: str | Path) -> Result:
    """Open a result that `Result.save` stored, with this or any earlier release. Opening never runs code.

    Parameters
    ----------
    folder : str or Path
        The folder that `Result.save` or `elsewise explain` wrote.

    Returns
    -------
    Result
        It holds neither the model nor the data, so its report leaves out the figures that need them.

    Examples
    --------
    >>> import elsewise as ew
    >>> import pandas as pd
    >>> data = pd.DataFrame({"income": range(100)})
    >>> model = ew.Model(lambda rows: rows["income"] >= 50, output="label")
    >>> ew.Explainer(model, data).explain(data[:5], True).save("result", overwrite=True)
    >>> ew.load("result")
    <Result: 5 counterfactuals for 5 rows (5 found, 0 already_met, 0 not_found)>
    """
    from elsewise.results import storage

    return Result(**_by_name(storage.load(folder)))


def _by_name(tables: ResultTables) -> dict[str, Any]:
    return {item.name: getattr(tables, item.name) for item in dataclasses.fields(ResultTables)}
