"""What the commands print about the data and the answers."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from elsewise.cli import terminal
from elsewise.cli.inputs import Data
from elsewise.core.text import counted, joined
from elsewise.results.sentences import Voice, capitalised, shown_values
from elsewise.results.tables import ALREADY_MET, FOUND, NOT_FOUND, ResultTables

_MOST_COLUMNS = 60
_MOST_ROWS = 10
_MOST_LINES = 24  # no further row is begun after this many
_MOST_LINES_PER_ROW = 30


def show_columns(data: Data, features: list[str], fixed: Collection[Any], categorical: Collection[str]) -> None:
    uses = dict.fromkeys(features, "feature") | dict.fromkeys(categorical, "feature, categories")
    uses |= dict.fromkeys(fixed, "feature, fixed") | {data.label: "label", data.id or "": "ID"}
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


def show_answers(tables: ResultTables) -> None:
    """The first rows' changes, before and after, and then the count of all."""
    status = tables.status["status"]
    waiting = [row for row, state in enumerate(status) if state != ALREADY_MET]
    lines: list[Sequence[str]] = []
    reasons, shown = [], 0
    for row in waiting[:_MOST_ROWS]:
        if len(lines) >= _MOST_LINES:
            break
        shown += 1
        if status.iloc[row] == NOT_FOUND:
            reasons.append(f"Row {status.index[row]} has no answer. {tables.status['reason'].iloc[row]}")
            continue
        own = list(_lines(tables, row))
        lines += [*own[:_MOST_LINES_PER_ROW], *[("", "", "...")] * (len(own) > _MOST_LINES_PER_ROW), ()]
    terminal.show()
    if lines:
        voice, measure = Voice(tables.run), tables.run["measure"]
        if voice.has_values and tables.run["target"] is not None:
            measure = voice.measure(tables.outcomes["goal"].iloc[0])
        header = [str(status.index.name or "Row"), "Option", "Feature", "Before", "After", capitalised(measure)]
        terminal.show_table(header, lines)
    if any(line[2].endswith(" (!)") for line in lines if line):
        terminal.show("(!) Incoherent: by itself, this change goes the wrong way.")
    for reason in reasons:
        terminal.show(reason)
    if len(waiting) > shown:
        terminal.show(f"The files hold {counted(len(waiting) - shown, 'more row')}.")
    counts = Counter(status)
    show_counts(counts[FOUND], counts[ALREADY_MET], counts[NOT_FOUND], len(tables.summary))


def show_counts(found: int, already_met: int, not_found: int, answers: int) -> None:
    terminal.show(
        f"{counted(found + already_met + not_found, 'row')}: {found:,} answered, with "
        f"{counted(answers, 'counterfactual')}; {not_found:,} with no answer; {already_met:,} already on target."
    )


def _lines(tables: ResultTables, row: int) -> Iterator[Sequence[str]]:
    name, now = str(tables.status.index[row]), tables.outcomes.iloc[row]
    changes, voice = tables.changes[tables.changes["row"] == row], Voice(tables.run)
    for answer in tables.summary[tables.summary["row"] == row].itertuples():
        values = voice.values(answer.before, answer.after) if voice.has_values else (now["decision"], now["goal"])
        option, outcome = str(answer.rank), " → ".join(values)
        if voice.has_values and tables.run["target"] is None:
            outcome += f" for {now['goal']}"
        for change in changes[changes["rank"] == answer.rank].itertuples():
            yield name, option, f"{change.feature}{'' if change.coherent else ' (!)'}", *shown_values(change), outcome
            name = option = outcome = ""
