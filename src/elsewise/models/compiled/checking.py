"""Makes the compiled copy, and compares it with the model: on a sample for searches, and at every leaf for proofs."""

from collections.abc import Callable

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.data.frames import Table
from elsewise.data.schema import Schema
from elsewise.models.compiled.model import CompiledModel
from elsewise.models.compiled.policy import CompiledPolicy
from elsewise.models.compiled.reading.estimators import read_structure
from elsewise.models.compiled.structure import LIKELIEST, NotCompiled, cell_of
from elsewise.models.compiled.witnesses import beside, witnesses
from elsewise.models.policy import ModelPart, parts_of
from elsewise.models.predictor import Predictor

ROWS_OF_EACH_KIND = 128  # real rows, mixed rows, and rows at split points
MAX_LEVELS_CHECKED = 2_000


def compile_model(predictor: Predictor, schema: Schema, codes: Array, rows: int = ROWS_OF_EACH_KIND) -> CompiledModel:
    """The copy of a model whose data is `codes`. Raises `NotCompiled`, with the reason, if there is none.

    It is good for a search, whose answers the model confirms. Before it proves anything, call `check_every_leaf`.
    """
    if not predictor.compile:
        raise NotCompiled("It was turned off with ew.Model(compile=False).")
    if (parts := parts_of(predictor)) is not None:
        return CompiledPolicy(parts, [_compile_part(part, schema, codes, rows) for part in parts.models])
    blank = np.isnan(codes)
    try:
        structure = read_structure(predictor, schema, np.asarray(blank.any(axis=0)))
    except NotCompiled:
        raise
    except Exception as error:  # Another release of a library may store a model differently. Calling it still works.
        raise NotCompiled(f"Its structure could not be read ({type(error).__name__}: {error}).") from error
    compiled = CompiledModel(structure, schema.numeric, max(len(predictor.classes), 1))
    _compare(compiled, predictor, schema, _test_rows(compiled, schema, codes, blank, rows))
    return compiled


def check_every_leaf(compiled: CompiledModel, predictor: Predictor, schema: Schema, codes: Array) -> str:
    """Why the copy is not good for proofs. Empty if the model agrees with it in every leaf and cell."""
    if isinstance(compiled, CompiledPolicy):
        for part, copy in zip(compiled.parts.models, compiled.copies, strict=True):
            if note := check_every_leaf(copy, part.goal.predictor, schema, codes):
                return f"The policy's part {part.name!r}: {note}"
        return ""
    codes = codes[compiled.covers(codes)]
    spread = float(np.ptp(compiled.outputs(codes), axis=0).max())
    try:
        for rows in witnesses(compiled, schema, codes):
            _compare_outputs(compiled, predictor, schema, rows, spread)
    except NotCompiled as refusal:
        return str(refusal)
    return ""


def _compile_part(part: ModelPart, schema: Schema, codes: Array, rows: int) -> CompiledModel:
    try:
        return compile_model(part.goal.predictor, schema, codes, rows)
    except NotCompiled as refusal:
        raise NotCompiled(f"The policy's part {part.name!r}: {refusal}") from refusal


def _test_rows(compiled: CompiledModel, schema: Schema, codes: Array, blank: Array, count: int) -> Array:
    """Real rows, with one for each blank; mixed rows, with every level; and rows at and beside split points."""
    rng = np.random.default_rng(0)
    real = codes[np.union1d(rng.integers(len(codes), size=count), blank.argmax(axis=0))]
    levels = max(len(column.levels) if column.kind == "category" else 0 for column in schema.columns)
    mixed_count = max(count, min(levels, MAX_LEVELS_CHECKED))
    made = np.take_along_axis(real, rng.integers(len(real), size=(mixed_count + count, codes.shape[1])), axis=0)
    mixed, at_splits = made[:mixed_count], made[mixed_count:]
    for position, column in enumerate(schema.columns):
        cuts, declined = (
            compiled.structure.cuts[position],
            compiled.structure.declined[compiled.structure.cells(position)],
        )
        if column.kind == "category":
            target, values = mixed, rng.permutation(len(column.levels)).astype(float)
        elif len(compiled.thresholds(position)):
            target, values = at_splits, beside(column, rng.choice(cuts, count), rng.random(count) < 0.5)
            # Half of the columns keep ordinary values, so that the rows spread over the trees' branches.
            values[rng.random(count) < 0.5] = np.inf
        else:
            continue
        usable = np.flatnonzero(np.isfinite(values) & ~declined[cell_of(cuts, values)])[: len(target)]
        target[usable if target is at_splits else np.arange(len(usable)), position] = values[usable]
    return np.vstack([real, made])


def _compare(compiled: CompiledModel, predictor: Predictor, schema: Schema, codes: Array) -> None:
    copied = compiled.outputs(codes)
    covered = ~np.isnan(copied[:, 0])
    if not covered.any():
        raise NotCompiled("The copy could score none of the data's rows.")
    codes, copied = codes[covered], copied[covered]
    spread = float(np.ptp(copied, axis=0).max())
    outputs = _compare_outputs(compiled, predictor, schema, codes, spread)
    if predictor.is_regressor:
        return
    decisions = _asked(predictor.decide, schema, codes) if predictor.own_decision else predictor.likeliest(outputs)
    tolerance = np.fmax(compiled.tolerance(copied, spread), np.abs(copied - outputs)).max(axis=1)
    position, threshold = compiled.structure.decision
    margin = (
        np.diff(np.sort(copied)[:, -2:])[:, 0] if position == LIKELIEST else np.abs(copied[:, position] - threshold)
    )
    if wrong := np.count_nonzero((compiled.decisions(copied) != decisions) & (margin > 2 * tolerance)):
        raise NotCompiled(f"The copy's decisions differ from the model's on {wrong} of {len(codes)} test rows.")


def _compare_outputs(
    compiled: CompiledModel, predictor: Predictor, schema: Schema, codes: Array, spread: float
) -> Array:
    outputs = _asked(predictor.outputs, schema, codes)
    if next(compiled.disagreements(codes, outputs, spread), None) is not None:
        raise NotCompiled("The copy's outputs differ from the model's on some of the rows that check it.")
    return outputs


def _asked(call: Callable[[Table], Array], schema: Schema, codes: Array) -> Array:
    try:
        return call(schema.decode(codes))
    except InputError as error:
        raise NotCompiled(f"The model failed on the rows that check the copy. {error.cause}") from error
