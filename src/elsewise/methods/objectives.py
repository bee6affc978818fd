"""What searches minimise, and results and metrics report: distance, coherence and imprecise execution."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from elsewise.constraints.compilation import CompiledConstraints
from elsewise.core.arrays import Array, differs, memory_blocks
from elsewise.models.goal import Goal


def step_sizes(constraints: CompiledConstraints, rows: Array, codes: Array, scale: Array | None = None) -> Array:
    """(rows, features): |change| / `scale` for a number, by default in standard deviations; 1 for any other change."""
    gaps, clocks = np.abs(codes - rows) / (constraints.schema.scale if scale is None else scale), constraints.clocks
    if scale is None and len(clocks.windows):
        gaps[:, clocks.windows] = (gaps[:, clocks.windows] > 0) * clocks.window_sizes
    return constraints.per_feature(np.where(constraints.numeric & ~np.isnan(gaps), gaps, differs(rows, codes)))


def distance(constraints: CompiledConstraints, rows: Array, codes: Array) -> Array:
    return step_sizes(constraints, rows, codes).sum(axis=1)


@dataclass(frozen=True)
class Effects:
    """Each array is (candidates, features), and 0 for a feature that is unchanged."""

    effect: Array  # the change in the goal's value when only this feature changes
    sign: Array  # 1 if that is towards the target, -1 if away; a direction stated by the user overrides the model's

    @property
    def coherence(self) -> Array:
        """The share of all features that do not point away."""
        return (self.sign >= 0).mean(axis=1)

    @property
    def signed_coherence(self) -> Array:
        return self.sign.mean(axis=1)


def effects(
    constraints: CompiledConstraints,
    goal: Goal,
    rows: Array,
    owner: Array,
    codes: Array,
    outputs: Callable[[Array, Array], Array],
) -> Effects:
    """`rows[owner]` are the rows that `codes` change, and `outputs` asks the model about codes and their owners."""
    origin = rows[owner]
    line, feature = np.nonzero(constraints.changed(origin, codes))
    effect = np.zeros((len(codes), len(constraints.lead)))
    for block in memory_blocks(len(line), codes.shape[1]):
        cells, whose = (line[block], feature[block]), owner[line[block]]
        alone = np.where(constraints.feature == cells[1][:, None], codes[cells[0]], origin[cells[0]])
        effect[cells] = goal.predictions(whose, outputs(alone, whose)).value - goal.before[whose]
    sign = effect_signs(goal, owner[:, None], effect)
    for position in np.flatnonzero(constraints.domain.directions).tolist():
        sign[:, constraints.feature[position]] = stated_signs(
            constraints, position, origin[:, position], codes[:, position]
        )
    return Effects(effect, sign)


def effect_signs(goal: Goal, owner: Array, effect: Array) -> Array:
    """An effect too small to tell from rounding error has no sign."""
    size = goal.profile.spread + np.abs(goal.before[owner]) if goal.predictor.is_regressor else 1.0
    tolerance = (1e-6 if goal.predictor.single_precision else 1e-12) * size
    return np.where(np.abs(effect) > tolerance, np.sign(effect) * goal.toward[owner], 0.0)


def stated_signs(constraints: CompiledConstraints, position: int, old: Array, new: Array) -> Array:
    domain = constraints.domain
    return (
        np.nan_to_num(np.sign(domain.height(position, new) - domain.height(position, old)))
        * domain.directions[position]
    )


def executed(constraints: CompiledConstraints, rows: Array, codes: Array, errors: Array) -> Array:
    """(candidates × draws, columns): each candidate with each line of `errors` added to the numbers that it changes.

    `errors` is (draws, columns), in standard deviations of each column. Results fit their columns' dtypes.
    """
    moved = differs(rows, codes) & constraints.numeric
    noisy = codes[:, None] + np.where(moved[:, None], errors * constraints.schema.scale, 0.0)
    noisy = constraints.schema.representable(noisy.reshape(-1, codes.shape[1]))
    # Past the data a model may be undefined, as for a negative income.
    low, high = np.fmin(constraints.schema.low, codes), np.fmax(constraints.schema.high, codes)
    return np.clip(noisy.reshape(len(codes), len(errors), -1), low[:, None], high[:, None]).reshape(noisy.shape)
