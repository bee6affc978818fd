"""Runs a command, and turns how it ended into a message and an exit status."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

from elsewise.cli import terminal
from elsewise.cli.commands import app
from elsewise.cli.process import BAD_INPUT, FAILED
from elsewise.core.errors import InputError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status, which is 0 or one of those in `process.py`."""
    said: set[str] = set()

    def show_once(message: Warning | str, *_: Any, **__: Any) -> None:
        if (line := " ".join(str(message).split())) not in said:
            said.add(line)
            terminal.say(f"Warning: {line}")

    with warnings.catch_warnings():
        warnings.showwarning = show_once
        try:
            app(arguments, prog_name="elsewise")
        except SystemExit as ending:
            return int(ending.code or 0)
        except InputError as error:
            terminal.say(f"Error: {error}")
            return BAD_INPUT
        except Exception as error:
            if os.environ.get("ELSEWISE_DEBUG"):
                raise
            terminal.say(f"Failed with {type(error).__name__}: {error}. Set ELSEWISE_DEBUG=1 to see where.")
            return FAILED
    return 0
