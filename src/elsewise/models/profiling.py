"""Watches the model on the data, to learn its scale, its rounding error, and where its own `predict` draws the line."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.data.schema import Schema
from elsewise.models.goal import Goal, OutputProfile
from elsewise.models.predictor import Predictor
from elsewise.models.scorer import ModelScorer

# Lines across the boundary, points on each, and how often to close in: the threshold is then known to a millionth.
_PAIRS, _POINTS, _ROUNDS = 8, 33, 4
_NOISE_ROWS, _ROWS_ALONE = 16, 4
_STEP, _LONGEST_STEP = 2**-11, 2**-8  # in standard deviations
_ORDER = 6  # differences of this order leave nothing of a smooth curve but its rounding error
_NEGLIGIBLE = 1e-9  # far above the error of double precision, and far below that of single


def observe(predictor: Predictor, schema: Schema, codes: Array, outputs: Array, decisions: Array) -> OutputProfile:
    """`outputs` and `decisions` are the model's for `codes`, all of which it can score."""
    profile = OutputProfile(spread=float(outputs.std()) or 1.0) if predictor.is_regressor else OutputProfile()
    if predictor.gives_probabilities and (outputs <= 0).any():
        profile = OutputProfile(floor=float(np.clip(outputs[outputs > 0].min() / 2, profile.floor, 1e-2)))
    if predictor.output != "label":
        profile = replace(profile, noise=_noise(predictor, profile, schema, codes, outputs))
    if predictor.own_decision is None:
        return profile

    ask = partial(ModelScorer(predictor, schema).ask, exact=False)
    seen = [(outputs, decisions), *_near_the_boundary(ask, schema, codes, decisions)]
    outputs, decisions = np.vstack([part for part, _ in seen]), np.concatenate([part for _, part in seen])
    scored = ~np.isnan(outputs[:, 0])
    outputs, decisions = outputs[scored], decisions[scored]
    if len(seen) > 1 and (predictor.likeliest(outputs) == decisions).all():
        return profile
    profile = replace(profile, decides_apart=True)
    if len(predictor.classes) != 2 or not {0, 1} <= set(decisions):
        return profile
    goal = Goal.of(predictor.classes[1], predictor, profile, outputs, decisions)
    score = goal.predictions(np.arange(len(outputs)), outputs).score
    return replace(profile, threshold=float(score[decisions == 1].min() + score[decisions == 0].max()) / 2)


def _noise(predictor: Predictor, profile: OutputProfile, schema: Schema, codes: Array, outputs: Array) -> float:
    """The rounding error of the model's score. It is measured, since the dtype of the output does not tell it.

    Trees have none that matters: their output moves in steps, and is the same in every batch.
    """
    if predictor.precision > np.finfo(np.float32).eps:  # too coarse to move along a short line
        return predictor.precision * float(np.abs(outputs).max()) / profile.spread / 4
    top = np.argsort(-outputs, axis=1, kind="stable")[:, :2]

    def scores(rows: Array, answers: Array) -> Array:
        """The prediction, or how far the likeliest class of each of `rows` leads the next."""
        own = np.take_along_axis(answers, top[rows], axis=1)
        own = np.log(np.maximum(own, profile.floor)) if predictor.gives_probabilities else own
        return np.asarray(own[:, 0] / profile.spread if predictor.is_regressor else own[:, 0] - own[:, -1])

    everyone = np.arange(len(codes))
    in_batch = scores(everyone, outputs)
    rows = (everyone if predictor.is_regressor else np.argsort(in_batch, kind="stable"))[:_NOISE_ROWS]
    noise = 0.0
    with suppress(InputError):  # a model need not take a row alone
        few = rows[:_ROWS_ALONE]
        alone = np.vstack([predictor.outputs(schema.decode(codes[[row]])) for row in few])
        noise = float(np.nan_to_num(np.abs(scores(few, alone) - in_batch[few])).max()) / 2
    if (points := _short_lines(schema, codes, rows)) is not None:
        along = scores(rows.repeat(_ORDER + 1), ModelScorer(predictor, schema).outputs(points))
        along = along.reshape(len(rows), -1)
        errors = np.abs(np.diff(along, _ORDER)[:, 0]) / np.sqrt(math.comb(2 * _ORDER, _ORDER))
        smooth = errors < 0.1 * np.abs(np.diff(along)).min(axis=1)
        if smooth.mean() > 1 / 3:
            noise = max(noise, float(np.median(errors[smooth])))
    return noise if noise > _NEGLIGIBLE else 0.0


def _short_lines(schema: Schema, codes: Array, rows: Array) -> Array | None:
    """Evenly spaced points from each of `rows` towards the mean; None if no column has steps that fine."""
    # Multiples of a power of two are evenly spaced in any precision.
    step = np.maximum(2 ** np.floor(np.log2(_STEP * schema.scale)), whole_columns(codes))
    moves = schema.numeric & (step <= _LONGEST_STEP * schema.scale) & (schema.high > schema.low)
    if not moves.any():
        return None
    start = codes[rows, None]
    # Each line has its own direction, since the columns' effects cancel along some.
    strides = np.where(start < schema.mean, 1, -1) * np.random.default_rng(0).integers(1, 4, start.shape)
    steps = np.rint(start / step) + strides * np.arange(1, _ORDER + 2)[:, None]
    return schema.representable(np.where(moves, steps * step, start).reshape(-1, codes.shape[1]))


def whole_columns(codes: Array) -> Array:
    """Which columns hold only whole numbers. A model may take no others there."""
    return np.asarray((np.nan_to_num(codes) % 1 == 0).all(axis=0))


def _near_the_boundary(
    ask: Callable[[Array], tuple[Array, Array]], schema: Schema, codes: Array, decisions: Array
) -> list[tuple[Array, Array]]:
    """Outputs and decisions along lines between differently decided rows, closing in on where the decision turns."""
    alike = decisions == decisions[0]
    count = min(_PAIRS, alike.sum(), (~alike).sum())
    if not count:
        return []
    start, end, lines = codes[alike][:count, None], codes[~alike][:count, None], np.arange(count)
    turns_at = np.linspace(0, 1, codes.shape[1] + 2)[1:-1]  # where each category switches over
    low, width, seen = np.zeros(count), 1.0, []
    for _ in range(_ROUNDS):
        along = (low[:, None] + width * np.linspace(0, 1, _POINTS))[:, :, None]
        switched = np.where(along < turns_at, start, end)
        points = np.where(schema.numeric & ~np.isnan(end - start), start + along * (end - start), switched)
        seen.append(ask(schema.representable(points.reshape(-1, codes.shape[1]))))
        turned = (seen[-1][1].reshape(count, -1) != decisions[0]).argmax(axis=1)
        low, width = along[lines, np.maximum(turned - 1, 0), 0], width / (_POINTS - 1)
    return seen
