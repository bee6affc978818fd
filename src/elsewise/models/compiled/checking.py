"""Makes the compiled copy, and accepts it only if it agrees with the model itself."""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.column import Column
from elsewise.core.errors import InputError
from elsewise.core.schema import Schema
from elsewise.models.compiled.model import CompiledModel
from elsewise.models.compiled.reading.estimators import read_structure
from elsewise.models.compiled.structure import LIKELIEST, NotCompiled, cell_of
from elsewise.models.predictor import Predictor

ROWS_OF_EACH_KIND = 128  # real rows, mixed rows, and rows at split points
MAX_LEVELS_CHECKED = 2_000
# The greatest difference that rounding explains, as a share of the greatest output.
TOLERANCE, SINGLE_PRECISION_TOLERANCE = 1e-9, 1e-4


def compile_model(predictor: Predictor, schema: Schema, codes: Array, rows: int = ROWS_OF_EACH_KIND) -> CompiledModel:
    """The checked copy of a model whose data is `codes`. Raises `NotCompiled`, with the reason, if there is none."""
    if not getattr(predictor, "compile", True):
        raise NotCompiled("It was turned off with ew.Model(compile=False).")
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
            target, values = at_splits, _beside(column, rng.choice(cuts, count), rng.random(count) < 0.5)
            # Half of the columns keep ordinary values, so that the rows spread over the trees' branches.
            values[rng.random(count) < 0.5] = np.inf
        else:
            continue
        usable = np.flatnonzero(np.isfinite(values) & ~declined[cell_of(cuts, values)])[: len(target)]
        target[usable if target is at_splits else np.arange(len(usable)), position] = values[usable]
    return np.vstack([real, made])


def _beside(column: Column, cuts: Array, above: Array) -> Array:
    """The column's greatest value up to each cut or, where `above`, its least value past it."""
    if column.whole:
        return np.clip(np.floor(cuts) + above, *column.dtype_limits)
    dtype = np.dtype(f"float{column.float_bits}").type
    nearest = np.clip(cuts, *column.dtype_limits).astype(dtype)
    below = np.where(nearest > cuts, np.nextafter(nearest, dtype(-np.inf)), nearest)
    return np.where(above, np.nextafter(below, dtype(np.inf)), below).astype(float)


def _compare(compiled: CompiledModel, predictor: Predictor, schema: Schema, codes: Array) -> None:
    copied = compiled.outputs(codes)
    covered = ~np.isnan(copied[:, 0])
    if not covered.any():
        raise NotCompiled("The copy could score none of the data's rows.")
    codes, copied = codes[covered], copied[covered]
    try:
        outputs = predictor.outputs(schema.decode(codes))
        decisions = predictor.decide(schema.decode(codes)) if predictor.own_decision else predictor.likeliest(outputs)
    except InputError as error:
        raise NotCompiled(f"The model failed on the rows that check the copy. {error.cause}") from error
    share = SINGLE_PRECISION_TOLERANCE if compiled.structure.single_precision else TOLERANCE
    tolerance = share * np.abs(copied).max()
    if wrong := np.count_nonzero(~(np.abs(copied - outputs) <= tolerance).all(axis=1)):
        raise NotCompiled(f"The copy's outputs differ from the model's on {wrong} of {len(codes)} test rows.")
    if predictor.is_regressor:
        return
    position, threshold = compiled.structure.decision
    margin = (
        np.diff(np.sort(copied)[:, -2:])[:, 0] if position == LIKELIEST else np.abs(copied[:, position] - threshold)
    )
    if wrong := np.count_nonzero((compiled.decisions(copied) != decisions) & (margin > 2 * tolerance)):
        raise NotCompiled(f"The copy's decisions differ from the model's on {wrong} of {len(codes)} test rows.")
