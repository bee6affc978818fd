"""The target that the flags state."""

import math
from collections.abc import Hashable, Sequence
from decimal import Decimal, InvalidOperation

from elsewise.cli.names import find_label
from elsewise.cli.options import Options
from elsewise.core.errors import InputError, listing
from elsewise.core.targets import Change, Probability, Range, Target, named_classes, with_classes

OPEN_END = ("none", "null", "-", "")
NUMBER_FLAGS = "--range LOW HIGH or --change LOW HIGH"


def stated_target(options: Options) -> Target:
    """The target, with its labels still as typed."""
    labels = with_classes(None, [*options.target]) if options.target else None
    given = {"--target": labels, "--range": options.range, "--change": options.change}
    if len(flags := [flag for flag, value in given.items() if value is not None]) > 1:
        raise InputError(f"{' and '.join(flags)} each state a target.", "Keep one.")
    if options.at_least is not None:
        if labels is None:
            raise InputError("--at-least is the probability of a class.", "Name the class with --target.")
        if not 0 < options.at_least <= 1:
            raise InputError(
                f"--at-least must be above 0 and at most 1, not {options.at_least:g}.", "Write 70 % as 0.7."
            )
        return Probability(labels, options.at_least)
    if options.range:
        return Range(*_bounds("--range", options.range))
    return Change(*_bounds("--change", options.change)) if options.change else labels


def among_classes(target: Target, classes: Sequence[Hashable], hint: str = "", *, in_policy: bool = False) -> Target:
    """The target with its labels spelt as in `classes`, of which a regression has none.

    An error names what the user wrote: a flag, or else a key of the policy's file.
    """
    label_key = "`target`" if in_policy else "--target"
    if isinstance(target, Range | Change):
        if classes:
            raise InputError(
                f"{'`range` is' if in_policy else '--range and --change are'} for a regression, "
                f"and the model's classes are {listing(classes)}.",
                f"Give one of them with {label_key}.",
            )
        return target
    if not classes and in_policy:
        raise InputError("The model gives one number per row.", "Give `range` in place of `target`.")
    if not classes:
        raise InputError(
            f"The model gives one number per row, so give {NUMBER_FLAGS}.",
            "If those numbers are classes, name them, as in --class 0 --class 1.",
        )
    if target is None:
        if len(classes) != 2:
            raise InputError(
                f"There are {len(classes)} classes: {listing(classes, 20)}.",
                "Name the one that you want with --target.",
            )
        return None
    try:
        found = {find_label(str(label), classes) for label in named_classes(target)}
    except InputError as error:
        raise InputError(f"{label_key}: {error.cause}", error.cure + hint) from error
    return with_classes(target, [label for label in classes if label in found])


def _bounds(flag: str, typed: tuple[str, str]) -> list[float | None]:
    bounds: list[float | None] = []
    for text, open_end in zip(typed, (-math.inf, math.inf), strict=True):
        word = text.strip().lower().replace("−", "-")
        per = 100 if flag == "--change" and word.endswith("%") else 1
        try:
            value = open_end if word in OPEN_END else float(Decimal(word if per == 1 else word[:-1]) / per)
        except InvalidOperation:
            value = math.nan
        if value != open_end and not math.isfinite(value):
            raise InputError(f"{flag} takes two numbers such as 2.5, or none for an open end, and not {text!r}.")
        bounds.append(None if value == open_end else value)
    return bounds
