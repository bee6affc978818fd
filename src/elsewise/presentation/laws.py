"""A law of the data in words. `details.broken_laws` holds it as a formula, which few readers of a letter can follow."""

import re
from ast import literal_eval
from collections.abc import Hashable

from elsewise.core.text import some
from elsewise.presentation.phrasing import Phrasing

_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|[<>=!]=|[^\s()]+(?<!,)""")
_VERBS = {"<=": "is at most", ">=": "is at least", "==": "is", "!=": "is never"}
_MOST_NAMED = 4


def law_phrase(phrasing: Phrasing, law: str) -> str:
    """A clause that is true of real rows: "where relationship is 'Wife', sex is 'Female'"."""
    columns = {str(name): name for name in phrasing.run["data"]["columns"]}
    tokens = _TOKEN.findall(law)
    named = [columns.get(token.strip("`")) for token in tokens]
    match tokens:
        case [_, "<=", _] if named[0] is not None and named[2] is not None:
            return f"{phrasing.name(named[0])} is at most {phrasing.name(named[2])}"
        case [_, "!=", level, "or", _, sign, *rest] if sign in _VERBS and not law.startswith("("):
            values = [_value(phrasing, named[4], token) for token in rest[::4]]
            given = f"{phrasing.name(named[0])} is {_value(phrasing, named[0], level)}"
            return f"where {given}, {phrasing.name(named[4])} {_VERBS[sign]} {some(values, _MOST_NAMED, 'or')}"
    # A sum, or columns that determine each other. Their formulas can run to thousands of characters.
    mentioned = dict.fromkeys(token.strip("`'\"") for token in tokens)
    names = [phrasing.name(columns[text]) for text in mentioned if text in columns]
    return f"{some(names, _MOST_NAMED)} are tied to each other" if len(names) > 1 else phrasing.translated(law)


def _value(phrasing: Phrasing, column: Hashable, token: str) -> str:
    value = literal_eval(token)
    text = phrasing.cell(column, value)
    return f"'{text}'" if isinstance(value, str) or phrasing.code_words(column, value) else text
