"""One progress bar for terminals and notebooks, always on stderr."""

import sys
import warnings
from functools import cache
from typing import Any


def progress_bar(total: int, what: str, unit: str, show: bool | None) -> Any:
    """With `show=None` it appears only where someone is watching, and only once the job has taken a second."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    hidden = not (watched if show is None else show)
    return _tqdm()(total=total, desc=what, unit=unit, disable=hidden, delay=1 if show is None else 0, leave=False)


@cache
def _tqdm() -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a notebook without widgets gets the text bar, which is no cause for alarm
        from tqdm.auto import tqdm
    return tqdm
