"""What the user says about a model whose output cannot be guessed."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from elsewise.core.errors import InputError, suggestion

OUTPUTS = ("proba", "logits", "label", "value")


@dataclass(frozen=True)
class Model:
    """A model, with how to read its output. It can stand wherever a model is asked for.

    Parameters
    ----------
    model : object
        A fitted estimator, a booster, a torch module or a function of rows.
    output : {"proba", "logits", "label", "value"}, optional
        What the model gives: class probabilities, unnormalised class scores, the class alone, or a regression's
        prediction. One column of probabilities or logits belongs to the second of two classes. By default this is
        worked out from the model's methods and its answers on the data.
    classes : sequence, optional
        The names of the classes, in the order of the model's columns.
    compile : bool, default True
        Whether searches may score candidates with a compiled copy of the model, which is much faster. The model itself
        verifies every answer either way.

    Examples
    --------
    >>> import elsewise as ew
    >>> import pandas as pd
    >>> data = pd.DataFrame({"income": [1500, 2210, 2730, 3240, 4100, 5075]})
    >>> approve = ew.Model(lambda rows: 1 * (rows["income"] > 3000), output="label", classes=[0, 1])
    >>> answers = ew.Explainer(approve, data).explain(data.head(1), target=1).counterfactuals
    >>> bool(answers["income"].item() > 3000)
    True
    """

    model: Any
    output: Literal["proba", "logits", "label", "value"] | None = None
    _: KW_ONLY
    classes: Sequence[Hashable] | None = None
    compile: bool = True

    def __post_init__(self) -> None:
        if self.output is not None and self.output not in OUTPUTS:
            raise InputError(f"Unknown model output {self.output!r}.", suggestion(self.output, OUTPUTS))
        if self.compile not in (True, False):
            raise InputError(f"`compile` must be True or False, not {self.compile!r}.")
        if self.classes is None:
            return
        if isinstance(self.classes, str) or not isinstance(self.classes, Iterable):
            raise InputError(f"`classes` must be a list of the classes' names, not {self.classes!r}.")
        object.__setattr__(self, "classes", tuple(self.classes))
        if self.output == "value":
            raise InputError('A model with output="value" has no classes.', "Leave `classes` out.")
        if len(set(self.classes)) < max(len(self.classes), 2):
            raise InputError("`classes` must name at least two classes, each once.")
