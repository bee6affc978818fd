"""Natural adversarial examples: random search in the latent space of a GAN."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from elsewise.core.arrays import Array, memory_blocks
from elsewise.core.errors import InputError
from elsewise.methods.base import EVERYTHING, Method, check_counts, check_numbers
from elsewise.methods.gradient.autodiff import evaluate, require
from elsewise.methods.gradient.fitting import code_size, space_of, trained
from elsewise.methods.growing_spheres import ShellSearch
from elsewise.methods.problem import Problem, Proposals
from elsewise.methods.reference import Reference

MAX_SHELLS = 100_000


@dataclass(frozen=True, kw_only=True)
class Nae(Method):
    """Find the row that a GAN generates, that meets the target, and whose code is nearest the row's own.

    Codes are drawn in ever wider shells round the row's code. Only the model's decisions are used.

    Parameters
    ----------
    draws : int, default 500
        The codes in each shell.
    width : float, default 0.1
        The least thickness of a shell.
    growth : float, default 0.1
        A shell's thickness as a share of its inner radius, where that is more than `width`.
    radius : float, default 30.0
        The distance between codes at which the search gives up.
    latent : int, optional
        The size of the code. By default it is two thirds of the number of features, and at most 8.
    epochs : int, default 40
        The most passes over the data in training the GAN and its inverter.

    References
    ----------
    Zhao, Dua and Singh (2018), Generating Natural Adversarial Examples.

    Examples
    --------
    >>> import elsewise as ew
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LogisticRegression(max_iter=500).fit(X, y)
    >>> result = ew.Explainer(model, X, method=ew.methods.Nae(epochs=10)).explain(X[-1:], target=1)
    >>> model.predict(result.counterfactuals).tolist()
    [1]
    """

    draws: int = 500
    width: float = 0.1
    growth: float = 0.1
    radius: float = 30.0
    latent: int | None = None
    epochs: int = 40

    serves: ClassVar[frozenset[str]] = EVERYTHING - {"weights"}
    rows_at_once: ClassVar[int] = 32

    def __post_init__(self) -> None:
        check_counts(self, "draws", at_most=100_000)
        check_counts(self, "epochs", *([] if self.latent is None else ["latent"]))
        check_numbers(self, "width", "radius", above_zero=True)
        check_numbers(self, "growth", at_most=10)
        if self.radius > MAX_SHELLS * self.width:
            raise InputError(f"`radius` may be at most {MAX_SHELLS:,} times `width`.", "Make the shells wider.")

    @property
    def name(self) -> str:
        return "nae"

    def prepare(self, reference: Reference) -> None:
        require(self.name, "torch")
        self._network(reference)

    def propose(self, problem: Problem, n: int) -> Proposals:
        gan, space = self._network(problem.reference), space_of(problem.reference)
        centres = evaluate(gan.encode, space.encode(problem.rows))

        def place(owner: Array, offsets: Array) -> Array:
            codes = problem.rows[owner]
            for part in memory_blocks(len(owner), len(space.column)):
                codes[part] = space.decode(evaluate(gan.decode, centres[owner[part]] + offsets[part]), codes[part])
            return codes

        search = ShellSearch(problem, place, np.ones(centres.shape, bool), draws=self.draws, keep=n, by_volume=False)
        found = search.grow(0.0, self.width, self.radius, self.growth)
        details = [{"gradients": "none", "latent_distance": float(length)} for length in found.length]
        return Proposals(found.owner, found.codes, details)

    def _network(self, reference: Reference) -> Any:
        from elsewise.methods.networks.gan import fit_gan

        return trained(reference, fit_gan, self.epochs, code_size(reference, self.latent))
