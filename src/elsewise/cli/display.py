"""What the commands print about the data and the answers."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from elsewise.cli import terminal
from elsewise.cli.inputs import Data
from elsewise.constraints.assumptions import CODES, Assumption, in_brief
from elsewise.core.errors import listing
from elsewise.core.text import capitalised, counted, joined
from elsewise.presentation import report
from elsewise.presentation.follow_up import audiences
from elsewise.presentation.phrasing import Phrasing
from elsewise.presentation.steps import duration
from elsewise.presentation.unanswered import reason_of
from elsewise.results.schema import ALREADY_MET, FOUND, NOT_FOUND
from elsewise.results.tables import ResultTables, answers, row_lines

_MOST_COLUMNS = 60
_MOST_ROWS = 10
_MOST_LINES = 24  # no further row is begun after this many
_MOST_LINES_PER_ROW = 30
_INCOHERENT, _UNLAWFUL = "(!)", "(?)"
_MARKS = {
    _INCOHERENT: "Incoherent: by itself, this change goes the wrong way.",
    _UNLAWFUL: "This answer may not be possible, because it breaks a pattern that real rows keep.",
}


def show_columns(data: Data, features: list[str], fixed: Collection[Any], categorical: Collection[str]) -> None:
    uses = dict.fromkeys(features, "feature") | dict.fromkeys(categorical, "feature, categories")
    uses |= dict.fromkeys(fixed, "feature, fixed") | {data.label or "": "label", data.id or "": "ID"}
    columns = data.table.columns
    terminal.show(f"Read {counted(len(data.frame), 'row')} of {counted(len(columns), 'column')}.")
    for note in data.table.notes:
        terminal.show(note)
    lines = [
        (read.name, read.kind, f"{read.missing:,}" if read.missing else "", uses.get(read.name, "unused"), read.remark)
        for read in columns[:_MOST_COLUMNS]
    ]
    terminal.show_table(["Column", "Read as", "Blanks", "Use", "Note"], lines, right=["Blanks"])
    if others := Counter(read.kind for read in columns[_MOST_COLUMNS:]):
        kinds = joined([f"{count:,} as {kind}" for kind, count in others.items()])
        terminal.show(f"The other columns were read {kinds}. The record of the run lists them all.")


def show_assumed(assumed: Sequence[Assumption]) -> None:
    def named(item: Assumption) -> str:
        return f"{item.column} ({listing(item.values)})" if item.ground == CODES else str(item.column)

    if assumed:
        limits = " ".join(in_brief((named(item), item.limit) for item in assumed))
        terminal.show(f"Assumed {counted(len(assumed), 'limit')}. {limits}")
        terminal.show("`elsewise init` says why, in a file to edit. --mutable and --special-codes lift them.")


def show_answers(tables: ResultTables) -> None:
    """The first rows' changes, before and after, and then the count of all."""
    phrasing, status = Phrasing(tables.run, english=True), tables.status["status"]
    waiting = [row for row, state in enumerate(status) if state != ALREADY_MET]
    lines: list[Sequence[str]] = []
    reasons, shown = [], 0
    for row in waiting[:_MOST_ROWS]:
        if len(lines) >= _MOST_LINES:
            break
        shown += 1
        if status.iloc[row] == NOT_FOUND:
            reason = reason_of(phrasing, row_lines(tables, slice(row, row + 1))[row])
            reasons.append(f"{phrasing.row_title(status.index, row)} has no answer. {reason}")
            continue
        own = list(_lines(tables, phrasing, row))
        lines += [*own[:_MOST_LINES_PER_ROW], *[("", "", "...")] * (len(own) > _MOST_LINES_PER_ROW), ()]
    terminal.show()
    if lines:
        measure = tables.run["measure"]
        if phrasing.has_values and tables.run["target"] is not None:
            measure = phrasing.measure(tables.outcomes["decision"].iloc[waiting[0]])
        header = [phrasing.row_noun(status.index), "Option", "Feature", "Before", "After", capitalised(measure)]
        terminal.show_table(header, lines)
    for mark, meaning in _MARKS.items():
        if any(mark in line[1] or line[2].endswith(mark) for line in lines if line):
            terminal.show(f"{mark} {meaning}")
    for reason in reasons:
        terminal.show(reason)
    if len(waiting) > shown:
        terminal.show(f"The files hold {counted(len(waiting) - shown, 'more row')}.")
    counts = Counter(status)
    show_counts(counts[FOUND], counts[ALREADY_MET], counts[NOT_FOUND], len(tables.summary))
    for count, news, names, must_be_told in audiences(tables, phrasing):
        terminal.show(f"{counted(count, 'row')}{f' to tell ({names})' * must_be_told}: {news}")


def show_assurances(tables: ResultTables) -> None:
    for line in filter(None, (report.proofs(tables), report.survival_finding(tables))):
        terminal.show(line)


def show_counts(found: int, already_met: int, not_found: int, options: int) -> None:
    terminal.show(
        f"{counted(found + already_met + not_found, 'row')}: {found:,} answered, with "
        f"{counted(options, 'counterfactual')}; {not_found:,} with no answer; {already_met:,} already on target."
    )


def _lines(tables: ResultTables, phrasing: Phrasing, row: int) -> Iterator[Sequence[str]]:
    name, now = str(tables.status.index[row]), row_lines(tables, slice(row, row + 1))[row]
    for answer, changes in answers(tables, slice(row, row + 1)):
        goal = phrasing.goal(now.decision, now.starting_value)
        values = (phrasing.outcome(now.decision), goal)
        outcome = " → ".join(phrasing.values(answer.before, answer.after) if phrasing.has_values else values)
        if phrasing.has_values and tables.run["target"] is None:
            outcome += f" for {goal}"
        option = str(answer.rank) if answer.possible else f"{answer.rank} {_UNLAWFUL}"
        if answer.wait > 0:
            wait = duration(answer.wait, clock_rates=phrasing.clock_rates)
            yield name, option, f"(wait {wait})", "", "", outcome
            name = option = outcome = ""
        for change in changes:
            mark = _INCOHERENT if phrasing.objection(change, answer) else ""
            yield name, option, f"{phrasing.name(change.feature)} {mark}".strip(), *phrasing.shown(change), outcome
            name = option = outcome = ""
