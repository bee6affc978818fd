"""The page for one person. It is made from that row alone, so it holds nothing of any other."""

from collections.abc import Iterator
from importlib.resources import files

from elsewise.presentation.phrasing import Phrasing
from elsewise.presentation.rendering import TITLE, environment
from elsewise.presentation.rows import cards, held
from elsewise.results.tables import EVERY_ROW, ResultTables, checked_row

# The whole text of the page's one <style>, for a server that allows it by its hash.
STYLE = "\n" + (files("elsewise.presentation") / "templates" / "letter.css").read_text(encoding="utf-8")


def letter(tables: ResultTables, row: int, title: str | None = None) -> str:
    """A whole HTML page, with no script, for the row at that position."""
    return next(letters(tables, title, checked_row(tables, row)))


def letters(tables: ResultTables, title: str | None = None, rows: slice = EVERY_ROW) -> Iterator[str]:
    """The page of each asked row, in order."""
    phrasing, template = Phrasing(tables.run), environment().get_template("letter.html")
    shared = {"title": TITLE if title is None else title, "held": held(phrasing), "letter_style": STYLE}
    return (template.render(shared, row=card) for card in cards(tables, phrasing, rows))
