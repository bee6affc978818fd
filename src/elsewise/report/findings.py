"""What a run found, in the sentences that open its report."""

from collections.abc import Iterator

from elsewise.constraints.assumptions import in_brief
from elsewise.core import causes
from elsewise.core.text import counted, percent, some
from elsewise.core.vocabulary import AGE
from elsewise.report.features import FeatureUse
from elsewise.results.actions import action_phrase
from elsewise.results.phrasing import Phrasing
from elsewise.results.tables import ALREADY_MET, FOUND, ResultTables

_CAUSES = {
    causes.IMPOSSIBLE: "it is proved that no change within the stated limits works",
    causes.DATA_LIMITS: "no change works within the values that the data holds, though one beyond them might",
    causes.SEARCH: "the search found none, though one may exist",
    causes.STOPPED: "the run ended before the search was finished",
    causes.MODEL: "the model fails on the row itself",
}
_STOPS = {
    "time_limit": "at its time limit",
    "interrupt": "when it was interrupted",
    "terminate": "when the system told it to stop",
    "error": "on an error",
}


def left_out(tables: ResultTables) -> Iterator[str]:
    """The rows of the user's file that the command did not explain."""
    counts, status = tables.run.get("left_out", {}), tables.status["status"]
    missing, unasked = counts.get("missing"), counts.get("unasked")
    if missing:  # with `unasked` too, a slow model was not asked about every row
        taken = int((status != ALREADY_MET).sum())
        total, others = ("At least", "the others") if unasked else ("In all,", f"the other {missing:,}")
        yield (
            f"{total} {counted(taken + missing, 'row')} miss the target. This report covers the first {taken:,}, and "
            f"leaves out {others}."
        )
    elif unasked:
        yield (
            f"This report covers the first {len(status):,} of {counted(len(status) + unasked, 'row')}, and leaves out "
            f"the other {unasked:,}."
        )
    if blank := counts.get("blank"):
        yield f"It leaves out {counted(blank, 'row')} with blanks, which the model cannot take."


def stop(phrasing: Phrasing) -> str:
    """When a run that ended early did so."""
    stopped, error = phrasing.run.get("stopped"), phrasing.run.get("error")
    if not stopped:
        return ""
    return f"{_STOPS[stopped]}. Rows that it did not finish count as having no answer." + (
        f" The error was: {phrasing.translated(error)}" if error else ""
    )


def assumed(phrasing: Phrasing) -> str:
    """The limits that nobody stated."""
    lines = phrasing.run.get("assumed", ())
    return " ".join(in_brief((phrasing.name(line["column"]), line["limit"]) for line in lines))


def freed_traits(tables: ResultTables, phrasing: Phrasing) -> str:
    """How many answers change a protected trait, or lower an age, that the user let change."""
    if not (freed := {str(line["column"]): line["trait"] for line in phrasing.run.get("freed", ())}):
        return ""
    changes, groups = tables.changes, phrasing.stated("one_hot")
    freed |= {group: freed[name] for group, names in groups.items() for name in map(str, names) if name in freed}
    trait = changes["feature"].map(lambda name: freed.get(str(name)))
    touched = changes[trait.notna() & ~((trait == AGE) & (changes["new_number"] > changes["old_number"]))]
    counts = touched["feature"].map(phrasing.name).value_counts()
    changed = len(touched[["row", "rank"]].drop_duplicates())
    verb = "changes" if changed == 1 else "change"
    text = f"{changed:,} of {counted(len(tables.summary), 'answer')} {verb} a protected trait"
    if not changed:
        return f"{text}, although {some([phrasing.name(name) for name in freed if name not in groups])} could change."
    each = some([f"{name} in {count:,}" for name, count in counts.items()])
    return f"{text}: {each}. Such answers show how the model decides. They are no advice to give."


def help_for_most(tables: ResultTables, uses: list[FeatureUse]) -> str:
    """For the reader who asks what would help most people."""
    if (shared := tables.run.get("shared_actions")) and shared["actions"]:
        served, rows, count = (
            sum(action["served"] for action in shared["actions"]),
            shared["rows"],
            len(shared["actions"]),
        )
        first, which = shared["actions"][0], "explained rows" if any(left_out(tables)) else "rows"
        text = (
            f"{action_phrase(Phrasing(tables.run), first)}. That is the cheapest shared action for {first['served']:,} "
            f"of the {rows:,} {which} that miss the target."
        )
        return text if count == 1 else f"{text} Together, {count} actions serve {served:,} ({percent(served / rows)})."
    found = int((tables.status["status"] == FOUND).sum())
    moves = [move for use in uses for move in use.moves if move.advice]
    if found < 2 or not moves:
        return ""
    most = max(moves, key=lambda move: move.rows)
    if most.rows == 1:
        return "No two rows are advised to make the same change."
    return f"The most common advice is to {most.advice}. It is part of an answer for {most.rows:,} of {found:,} rows."


def why_no_answer(tables: ResultTables) -> str:
    counts = tables.status["cause"].value_counts() if "cause" in tables.status else {}
    return " ".join(
        f"For {counted(counts[cause], 'row')}, {meaning}." for cause, meaning in _CAUSES.items() if cause in counts
    )


def proofs(tables: ResultTables) -> str:
    """Of the first options, since a later one is the smallest only among those unlike the earlier ones."""
    if "proof" not in tables.details:
        return ""
    first = tables.details.loc[tables.details["rank"] == 1, "proof"]
    optimal, gap = int((first == "optimal").sum()), tables.run["settings"].get("gap", 0)
    text = f"For {optimal:,} of {counted(len(first), 'answered row')}, the first option is proved to be the smallest"
    text += f" permitted change that works{f', to within {100 * gap:g}%' if gap else ''}."
    return text if optimal == len(first) else f"{text} For the others, the proof was not finished."


def broken_laws(tables: ResultTables) -> str:
    count = int((~tables.summary["possible"]).sum()) if "possible" in tables.summary else 0
    if not count:
        return ""
    return (
        f"{count:,} of {counted(len(tables.summary), 'answer')} may not be possible, because "
        f"{'it breaks' if count == 1 else 'each breaks'} a pattern that real rows keep. Check before passing them on."
    )
