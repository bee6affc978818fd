"""The cheapest answer with a proof, or a proof that there is none."""

from dataclasses import dataclass, replace
from typing import ClassVar

from elsewise.constraints.compilation import CompiledConstraints
from elsewise.core.errors import InputError
from elsewise.methods.base import EVERYTHING, Method, check_numbers
from elsewise.methods.exact.search import ExactSearch
from elsewise.methods.exact.target import check_model
from elsewise.methods.genetic.codice import Nearest
from elsewise.methods.problem import Problem, Proposals
from elsewise.methods.reference import Reference
from elsewise.models.policy import parts_of

_SLOW_ROWS_AT_ONCE = 8  # each may take seconds, and an interrupt loses those that are under way


@dataclass(frozen=True, kw_only=True)
class Exact(Method):
    """The smallest change that meets the target, with a proof, for linear models, trees and small ReLU networks.

    It minimises `summary.distance`, with the constraints' `weights` if any are stated, by branch and bound, or by an
    integer program. `details["proof"]` is "optimal", or "bounded" if the proof was not finished. No permitted answer
    costs less than `details["lower_bound"]`. A row that is proved to have no answer gets the cause "impossible" or
    "data_limits".

    Parameters
    ----------
    seconds : float, default 10
        The time for each row's proof. When it runs out the best answer is returned, which is never worse than that
        of `method="nearest"`.
    gap : float, default 0
        The share of an answer's cost by which it may exceed the lower bound and still count as optimal, below 1.

    Examples
    --------
    >>> import elsewise as ew
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> tree = DecisionTreeClassifier(random_state=0).fit(X, y)
    >>> result = ew.Explainer(tree, X, method=ew.methods.Exact(seconds=5)).explain(X.head(1), target=1)
    >>> result.details["proof"].tolist()
    ['optimal']
    """

    seconds: float = 10.0
    gap: float = 0.0

    serves: ClassVar[frozenset[str]] = EVERYTHING
    may_reach_extremes: ClassVar[bool] = True  # its proof is about the whole range
    searches_the_copy: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_numbers(self, "seconds", above_zero=True)
        check_numbers(self, "gap")
        if self.gap >= 1:
            raise InputError(f"`gap` is a share of the cost, below 1, not {self.gap!r}.", "For 5%, give 0.05.")

    @property
    def name(self) -> str:
        return "exact"

    def chunk_rows(self, reference: Reference) -> int:
        assert reference.compiled is not None
        return self.rows_at_once if reference.compiled.additive else _SLOW_ROWS_AT_ONCE

    def prepare(self, reference: Reference) -> None:
        check_model(reference)
        Nearest().prepare(reference)

    def propose(self, problem: Problem, n: int) -> Proposals:
        return self._search(problem).proposals(n)

    def _search(self, problem: Problem) -> ExactSearch:
        check_model(problem.reference)
        if (parts := parts_of(problem.reference.predictor)) is not None and parts.formulas:
            spec = problem.constraints.spec
            spec = replace(spec, rules=[*spec.rules, *(formula.text for formula in parts.formulas)])
            problem = replace(problem, constraints=CompiledConstraints(spec, problem.schema, problem.reference.codes))
        return ExactSearch(problem, Nearest().propose, self.seconds, self.gap)
