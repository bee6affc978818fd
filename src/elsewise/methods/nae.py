"""Natural adversarial examples: random search in the latent space of a GAN."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from elsewise.core.arrays import Array, memory_blocks
from elsewise.core.errors import InputError
from elsewise.methods.base import EVERYTHING, Method, check_counts, check_numbers
from elsewise.problem import Problem, Proposals
from elsewise.reference import Reference
from elsewise.search.gradient.autodiff import evaluate, require
from elsewise.search.gradient.fitting import code_size, space_of, trained
from elsewise.search.shells import ShellSearch

MAX_SHELLS = 100_000


@dataclass(frozen=True, kw_only=True)
class Nae(Method):
    """Zhao, Dua and Singh (2018): the generated row that meets the target and whose code is nearest the row's own.

    Each shell has `draws` codes and is `width` thick, or `growth` times its inner radius if that is more. The search
    gives up at `radius`. Only the model's decisions are used.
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
        from elsewise.generative.gan import fit_gan

        return trained(reference, fit_gan, self.epochs, code_size(reference, self.latent))
