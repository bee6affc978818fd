"""Turns the stop that a result records back into an exception, for callers that must not go on after one."""

from collections.abc import Mapping
from typing import Any

from elsewise.core.errors import ModelError
from elsewise.core.signals import Terminated


def raise_if_stopped(run: Mapping[str, Any]) -> None:
    """A time limit was asked for, so it raises nothing."""
    if run["stopped"] == "error":
        raise ModelError(run["error"])
    if run["stopped"] in ("interrupt", "terminate"):
        raise Terminated if run["stopped"] == "terminate" else KeyboardInterrupt
