"""Errors that the caller can mend."""

from collections.abc import Hashable, Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the caller gave cannot be used. It is a `ValueError`, whose message is the cause and the cure.

    Parameters
    ----------
    cause : str
        What is wrong, as a sentence.
    cure : str, optional
        What to do about it.
    column : hashable, optional
        The name of the column at fault, if one is.
    row : int, optional
        The position of the row at fault, counting from 0, if one is. The message then names it too.

    Examples
    --------
    >>> import elsewise as ew
    >>> try:
    ...     ew.Range(5, 1)
    ... except ew.InputError as error:
    ...     print(error.cure)
    Swap them.
    """

    def __init__(self, cause: str = "", cure: str = "", *, column: Hashable = None, row: int | None = None) -> None:
        self.cause, self.cure, self.column, self.row = str(cause), cure.strip(), column, row
        located = self.cause if row is None else f"{self.cause.removesuffix('.')} at position {row}."
        super().__init__(f"{located} {self.cure}".strip())

    def _within(self, place: object) -> "InputError":
        """The same error with `place`, such as a file's name, before its cause."""
        return type(self)(f"{place}: {self.cause}", self.cure, column=self.column, row=self.row)


class ModelError(InputError):
    """The model raised, or answered with something unusable. It is an `InputError`.

    Parameters
    ----------
    cause, cure, column, row
        As for `InputError`.

    Examples
    --------
    >>> import elsewise as ew
    >>> import pandas as pd
    >>> try:
    ...     ew.Explainer(lambda rows: rows["debt"], pd.DataFrame({"income": range(100)}))
    ... except ew.ModelError:
    ...     print("The model failed.")
    The model failed.
    """


def chain(error: BaseException) -> list[BaseException]:
    """The error, its cause, and so on to the first. Each comes once, since an error can be its own cause."""
    links = [error]
    while (cause := links[-1].__cause__) is not None and not any(cause is link for link in links):
        links.append(cause)
    return links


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
