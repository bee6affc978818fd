"""The page for one person. It is made from that row alone, so it holds nothing of any other."""

from collections.abc import Iterator
from importlib.resources import files

from elsewise.report.rendering import TITLE, environment
from elsewise.report.rows import cards
from elsewise.results.lines import EVERY_ROW, checked_row
from elsewise.results.phrasing import Phrasing
from elsewise.results.tables import ResultTables

# The whole text of the page's one <style>, for a server that allows it by its hash.
STYLE = "\n" + (files("elsewise.report") / "templates" / "letter.css").read_text(encoding="utf-8")
_LIMITS = {"immutable": "Could not change", "increase": "Could only rise", "decrease": "Could only fall"}


def letter(tables: ResultTables, row: int, title: str | None = None) -> str:
    """A whole HTML page, with no script, for the row at that position."""
    return next(letters(tables, title, checked_row(tables, row)))


def letters(tables: ResultTables, title: str | None = None, rows: slice = EVERY_ROW) -> Iterator[str]:
    """The page of each asked row, in order."""
    phrasing, template = Phrasing(tables.run), environment().get_template("letter.html")
    shared = {"title": TITLE if title is None else title, "held": held(phrasing), "letter_style": STYLE}
    return (template.render(shared, row=card) for card in cards(tables, phrasing, rows))


def held(phrasing: Phrasing) -> dict[str, list[str]]:
    """The names of what could not change, or only in one direction, under their headings."""
    stated = {heading: phrasing.stated(field) for field, heading in _LIMITS.items()}
    return {heading: [phrasing.name(name) for name in names] for heading, names in stated.items() if names}
