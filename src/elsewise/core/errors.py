"""Errors that the caller can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the caller gave cannot be used. The message names the cause and the cure."""


class ModelError(InputError):
    """The model raised, or answered with something unusable."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few items, quoted, for a message."""
    shown = [repr(item.item() if hasattr(item, "item") else item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the known name nearest to a misspelt one, or lists them."""
    by_spelling = {str(item).casefold(): item for item in known}
    close = get_close_matches(str(name).casefold(), by_spelling, n=1)
    if close:
        return f"Did you mean {listing([by_spelling[close[0]]])}?"
    return f"Choose from {listing(by_spelling.values())}."
