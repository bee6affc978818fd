"""What the user says about a model whose output cannot be guessed."""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from elsewise.core.errors import InputError, suggestion

OUTPUTS = ("proba", "logits", "label", "value")


@dataclass(frozen=True)
class Model:
    """A model, with how to read its output.

    `output` is "proba" (class probabilities), "logits" (unnormalised class scores), "label" (the class alone) or
    "value" (a regression). One column of probabilities or logits belongs to the second of two classes.
    `classes` names the columns, in order.

    >>> approve = Model(lambda rows: rows["income"] > 3000, output="label", classes=[False, True])
    """

    model: Any
    output: Literal["proba", "logits", "label", "value"] | None = None
    _: KW_ONLY
    classes: Sequence[Hashable] | None = None

    def __post_init__(self) -> None:
        if self.output is not None and self.output not in OUTPUTS:
            raise InputError(f"Unknown model output {self.output!r}.", suggestion(self.output, OUTPUTS))
        if self.classes is None:
            return
        if self.output == "value":
            raise InputError('A model with output="value" has no classes.', "Leave `classes` out.")
        if len(set(self.classes)) < max(len(self.classes), 2):
            raise InputError("`classes` must name at least two classes, each once.")
