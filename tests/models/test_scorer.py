import numpy as np
import pandas as pd

import elsewise as ew
from elsewise.methods.reference import Reference
from elsewise.models.scorer import ModelScorer


def test_a_small_call_is_not_repeated():
    data = pd.DataFrame({"x": np.arange(50.0)})
    reference = Reference(lambda rows: 2 * rows["x"], data, constraints=ew.Constraints())
    scorer = ModelScorer(reference.predictor, remembers=True)
    scorer.outputs(reference.codes[:5])[:] = 0  # the caller may write to what it gets
    assert scorer.outputs(reference.codes[[3, 1]]).tolist() == [[6], [2]] and scorer.budget.calls == 1
    assert scorer.outputs(reference.codes[4:6]).tolist() == [[8], [10]] and scorer.budget.calls == 2


def test_a_failure_is_not_remembered():
    data = pd.DataFrame({"x": np.arange(50.0)})
    reference = Reference(lambda rows: rows["x"].where(rows["x"] >= 0), data, constraints=ew.Constraints())
    scorer = ModelScorer(reference.predictor, remembers=True)
    for calls in (1, 2):
        assert np.isnan(scorer.outputs(np.array([[1.0], [-1.0]]))[1, 0]) and scorer.budget.calls == calls
