"""One progress bar for terminals and notebooks, always on stderr."""

import sys
import warnings
from contextlib import nullcontext
from functools import cache
from types import SimpleNamespace
from typing import Any

_HIDDEN = nullcontext(SimpleNamespace(update=lambda count=1: None))  # even a disabled bar would slow a call on one row


def progress_bar(total: int, what: str, unit: str, show: bool | None) -> Any:
    """With `show=None` it appears only where someone is watching, and only once the job has taken a second."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if show is None else show):
        return _HIDDEN
    return _tqdm()(total=total, desc=what, unit=unit, delay=1 if show is None else 0, leave=False)


@cache
def _tqdm() -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a notebook without widgets gets the text bar, which is no cause for alarm
        from tqdm.auto import tqdm
    return tqdm
