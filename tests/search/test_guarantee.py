import pytest
from cases import Case, check_guarantee, faults, run_case
from loans import loan_model

import elsewise as ew


@pytest.mark.parametrize("first_seed", range(0, 40, 10))
def test_every_answer_is_valid_and_permitted(first_seed):
    """200 cases in all: 40 schemas and models, each under five sets of constraints."""
    assert sum(run_case(seed, variations=5) for seed in range(first_seed, first_seed + 10)) > 40


def test_the_check_notices_faults():
    model, data, rows = loan_model(2)
    data, rows = (frame.add_prefix("count_")[["count_income", "count_age"]] for frame in (data, rows))
    case = Case(data, model, "good", {"immutable": ["count_age"], "max_changes": 1}, model.predict)
    assert faults(case, rows, rows + 1)[["max_changes", "('immutable', 'count_age')"]].all(axis=None)

    def approve(frame):
        return frame["count_income"] > 5000

    result = ew.Explainer(approve, data).explain(rows, True)
    with pytest.raises(AssertionError):
        check_guarantee(Case(data, None, True, {}, lambda frame: approve(frame - 5)), rows, result)
