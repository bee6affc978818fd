"""A single row's goal, taken from the compiled copy until the model confirms its answer. That saves a call."""

from dataclasses import replace

from elsewise.constraints.compilation import CompiledConstraints
from elsewise.core.arrays import Array
from elsewise.core.targets import Target
from elsewise.explaining.solving import Solved
from elsewise.models.budget import EvaluationBudget
from elsewise.problem import Problem, compiled_goal
from elsewise.reference import Reference


def provisional_problem(
    reference: Reference, constraints: CompiledConstraints, codes: Array, target: Target
) -> Problem | None:
    """None unless there is one row, and the copy says that it misses the target."""
    if len(codes) != 1 or reference.compiled is None:
        return None
    goal = compiled_goal(reference, target, codes)
    problem = Problem(reference, constraints, codes, goal, EvaluationBudget(), reference.compiled)
    return problem if problem.waiting.all() else None


def with_the_models_goal(problem: Problem, parts: list[Solved]) -> Problem:
    """A provisional problem, with the goal that the user's own model gave when it confirmed the answer."""
    if problem.compiled is None:
        return problem
    if parts:
        return replace(problem, goal=parts[0].verified.goal, compiled=None)
    goal = problem.reference.goal(problem.goal.target, problem.rows, problem.schema)
    return replace(problem, goal=goal, compiled=None)
