"""A small table of mixed columns, and the comparison of a compiled copy with its model on rows it never met."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

import elsewise as ew
from elsewise.methods.reference import Reference
from elsewise.models.compiled import check_every_leaf, compile_model

NUMBERS, TEXTS = ["income", "age", "debt", "rate"], ["job", "town"]


def table(rows=300, blanks=False, texts="category"):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "income": rng.lognormal(8, 0.5, rows).round(2),
            "job": rng.choice(["clerk", "nurse", "smith", "väktare"], rows),
            "age": rng.integers(18, 70, rows),
            "debt": np.maximum(rng.normal(0, 1, rows), 0).round(1),
            "town": rng.choice(list("abcdefg"), rows),
            "rate": rng.normal(0, 1e-3, rows),
        }
    )
    signal = np.log(frame.income) - 8 + (frame.age - 40) / 30 - frame.debt + 300 * frame.rate
    signal += frame.job.isin(["clerk", "smith"]) - 1.0 * frame.town.isin(list("adf")) + rng.normal(0, 0.3, rows)
    if blanks:
        frame.loc[(signal > 0.5) & (rng.random(rows) < 0.3), "income"] = np.nan
        frame.loc[rng.random(rows) < 0.1, "job"] = np.nan
    frame = frame[NUMBERS] if texts is None else frame.astype(dict.fromkeys(TEXTS, texts))
    labels = {"two": (signal > 0).astype(int), "three": np.digitize(signal, [-0.5, 0.5]), "value": np.exp(signal / 3)}
    return frame, labels


def compiled_copy(model, data):
    reference = Reference(model, data, constraints=ew.Constraints())
    return compile_model(reference.predictor, reference.schema, reference.codes), reference


def changed_rows(copy, reference, count=600):
    """Rows of the data with one to three columns changed, often to the last value on either side of a split."""
    rng, codes = np.random.default_rng(1), reference.codes
    owner = rng.integers(12, size=count)
    changed = codes[owner]
    for position, column in enumerate(reference.schema.columns):
        values = rng.choice(codes[:, position], count)
        if len(cuts := copy.thresholds(position)):
            edges = rng.choice(np.concatenate([cuts, np.nextafter(cuts, np.inf)]), count)
            edges = np.clip(edges.round() if column.whole else edges, column.low, column.high)
            values = np.where(rng.random(count) < 0.5, edges, values)
        changed[:, position] = np.where(rng.random(count) < 0.4, values, changed[:, position])
    return owner, reference.schema.representable(changed)


def assert_copied(model, data):
    copy, reference = compiled_copy(model, data)
    assert check_every_leaf(copy, reference.predictor, reference.schema, reference.codes) == ""
    owner, codes = changed_rows(copy, reference)
    outputs, decisions = reference.scorer().ask(codes)
    copied = copy.around(reference.codes[:12]).outputs(owner, codes)
    assert np.ptp(outputs) > 1e-3
    assert_allclose(copied, outputs, rtol=0, atol=2e-5 if copy.structure.single_precision else 1e-9)
    assert_allclose(copy.outputs(codes), copied, rtol=0, atol=1e-9)
    if not reference.predictor.is_regressor:
        clear = np.diff(np.sort(outputs))[:, -1] > 1e-4
        assert_array_equal(copy.decisions(copied)[clear], decisions[clear])
