"""What every method is: frozen settings, and a way to propose candidates."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar

from elsewise.constraints.spec import OPTIONAL_CONSTRAINTS, Constraints
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, suggestion
from elsewise.core.targets import Probability, Target, is_number
from elsewise.methods.problem import Problem, Proposals
from elsewise.methods.reference import Reference

EVERYTHING = frozenset({"regression", "probability", *OPTIONAL_CONSTRAINTS})


@dataclass(frozen=True)
class Method:
    """The base of every method. A method only proposes: the explainer rounds, verifies and reports.

    Subclass it as a frozen dataclass whose fields are the settings. This protocol is provisional.

    Attributes
    ----------
    serves : frozenset of str
        What the method handles beyond class targets and the constraints on single columns: any of "regression",
        "probability", "weights", "together", "one_hot", "follows", "derived", "rules", "clocks" and "windows". The
        explainer refuses the rest at once.

    Examples
    --------
    >>> import elsewise as ew
    >>> import numpy as np, pandas as pd
    >>> class Double(ew.methods.Method):
    ...     def propose(self, problem, n):
    ...         return ew.methods.Proposals(np.arange(len(problem.rows)), 2 * problem.rows)
    >>> data = pd.DataFrame({"income": range(1000, 6000, 100)})
    >>> approve = ew.Model(lambda rows: rows["income"] >= 3000, output="label")
    >>> ew.Explainer(approve, data, method=Double()).explain({"income": 2500}, True).counterfactuals["income"].item()
    5000
    """

    serves: ClassVar[frozenset[str]] = frozenset()
    rows_at_once: ClassVar[int] = 128
    may_reach_extremes: ClassVar[bool] = False  # if False, answers keep within the data's rounded range where they can
    searches_the_copy: ClassVar[bool] = True  # if False, `problem` asks the user's model even where it is compiled

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def keeps_laws(self) -> bool:
        """Whether the method's answers keep the laws of the data wherever they can."""
        return False

    @property
    def promises_more(self) -> bool:
        """Whether `accepts` asks more than the model does, so that a range holds only where that was tried.

        :meta private:
        """
        return False

    @property
    def kernel_warm_up(self) -> Callable[[], None] | None:
        """A small job that calls the method's kernels, and that can be pickled.

        :meta private:
        """
        return None

    def prepare(self, reference: Reference) -> None:
        """Refuse a model that will not do, and train what the method needs. It runs when the explainer is made.

        Parameters
        ----------
        reference : Reference
            The model and the data. `reference.fitted(key, fit)` calls `fit` once and keeps its result, which `propose`
            finds by the same call on `problem.reference`. `reference.sample(count)` gives the codes of some rows.

        Examples
        --------
        >>> import elsewise as ew
        >>> class FromTheMean(ew.methods.Method):
        ...     def prepare(self, reference):
        ...         reference.fitted("mean", lambda: reference.sample(1000).mean(axis=0))
        """

    def propose(self, problem: Problem, n: int) -> Proposals:
        """Propose candidates for a batch of rows. Every method must define this.

        Parameters
        ----------
        problem : Problem
            The rows that miss their target, with the means to ask the model.
        n : int
            How many answers are wanted for each row.

        Returns
        -------
        Proposals
            Candidates for each row, best first. The first `n` distinct ones that pass verification are returned.

        Examples
        --------
        >>> import elsewise as ew
        >>> import numpy as np
        >>> class Halve(ew.methods.Method):
        ...     def propose(self, problem, n):
        ...         return ew.methods.Proposals(np.arange(len(problem.rows)), problem.rows / 2)
        """
        raise NotImplementedError

    def accepts(self, problem: Problem, owner: Array, codes: Array) -> Array:
        """Which candidates meet the target, with any margin that the method was asked for.

        :meta private:
        """
        return problem.assess(owner, codes).valid

    def chunk_rows(self, reference: Reference) -> int:
        """The most rows to search together. A stop loses the unfinished chunk.

        :meta private:
        """
        return self.rows_at_once


def check_served(method: Method, reference: Reference, constraints: Constraints, target: Target = None) -> None:
    asked = {name: f"the constraint `{name}`" for name in OPTIONAL_CONSTRAINTS if getattr(constraints, name)}
    if reference.predictor.is_regressor:
        asked["regression"] = "a regression"
    if isinstance(target, Probability):
        asked["probability"] = "a Probability target"
    for need, wording in asked.items():
        if need not in method.serves:
            raise InputError(f"The method {method.name!r} cannot serve {wording}.", 'Use method="codice", which can.')


def check_numbers(settings: object, *names: str, above_zero: bool = False, at_most: float = math.inf) -> None:
    """Each named setting must be a finite number, 0 or more."""
    for name in names:
        value = getattr(settings, name)
        if not is_number(value) or not 0 <= value <= at_most or math.isinf(value) or (above_zero and value == 0):
            wanted = ("above 0" if above_zero else "0 or more") + (
                f" and at most {at_most}" if at_most < math.inf else ""
            )
            raise InputError(f"`{name}` must be a finite number, {wanted}, not {value!r}.")


def check_counts(settings: object, *names: str, at_least: int = 1, at_most: int = 1_000_000) -> None:
    for name in names:
        value = getattr(settings, name)
        if not isinstance(value, Integral) or isinstance(value, bool) or not at_least <= int(value) <= at_most:
            raise InputError(f"`{name}` must be a whole number from {at_least} to {at_most:,}, not {value!r}.")


def check_choice(settings: object, name: str, choices: Collection[object]) -> None:
    value = getattr(settings, name)
    if value not in list(choices):
        raise InputError(f"`{name}` cannot be {value!r}.", suggestion(value, choices))
