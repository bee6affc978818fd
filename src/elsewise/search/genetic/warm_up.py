"""A toy search, which compiles or loads the kernels so that no time limit pays for that."""

from functools import cache

import numpy as np

from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.spec import Constraints
from elsewise.core.targets import Range
from elsewise.models.budget import EvaluationBudget
from elsewise.objectives.codice import Weights
from elsewise.problem import Problem
from elsewise.reference import Reference
from elsewise.search.genetic.ensemble import Ensemble
from elsewise.search.genetic.evolution import Effort
from elsewise.search.genetic.search import Search


@cache
def warm_up(laws: bool) -> None:
    data, free = np.sort(np.random.default_rng(0).uniform(size=(200, 2))), Constraints()  # sorted, to have a law
    reference = Reference(lambda rows: rows.sum(axis=1), data, constraints=free)
    rows, constraints = data[data.sum(axis=1) < 1][:2], CompiledConstraints(free, reference.schema, reference.codes)
    problem = Problem(reference, constraints, rows, reference.goal(Range(1.2, None), rows), EvaluationBudget())
    effort = Effort(
        grid_points=20, children=8, parents=2, generations=1, patience=1, enumerate_up_to=0, polish_rounds=1
    )
    Search(Ensemble(problem), Weights(diffusion=1, coherence=1, support=1, further=1, needless=1), effort, laws)
