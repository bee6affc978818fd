"""Keeps what is dear to work out on the object that it was worked out for, so that it lives and travels with that."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

Fitted = TypeVar("Fitted")
Owner = TypeVar("Owner", bound="Memo")
Settings = ParamSpec("Settings")


class Memo:
    def fitted(self, key: Hashable, fit: Callable[[], Fitted]) -> Fitted:
        """The result of `fit`, which runs only the first time that `key` is asked for.

        Use `once` where it serves. Otherwise start the key with the function or the class that makes the result.

        :meta private:
        """
        known: dict[Hashable, Any] = vars(self).setdefault("_fitted", {})
        # Two threads may both fit, but they get the same result.
        return known[key] if key in known else known.setdefault(key, fit())


def once(function: Callable[Concatenate[Owner, Settings], Fitted]) -> Callable[Concatenate[Owner, Settings], Fitted]:
    """Makes a function run once for each object that is its first argument, and each value of the others."""
    name = function.__module__, function.__qualname__  # a property's function could not be pickled as a key

    @wraps(function)
    def remembering(owner: Owner, /, *settings: Settings.args, **named: Settings.kwargs) -> Fitted:
        return owner.fitted((name, settings, *named.items()), lambda: function(owner, *settings, **named))

    return remembering
