import numpy as np
import pandas as pd
import pytest
from scipy import stats

import elsewise as ew
from elsewise.evaluation.scoring import holm
from elsewise.stats import ks_multivariate


def by_definition(a, b):
    def widest(origins):
        gaps = []
        for origin in origins:
            signs = [np.sign(sample - origin) for sample in (a, b)]
            for orthant in np.vstack(signs):
                if orthant.all():
                    shares = [(sample == orthant).all(axis=1).mean() for sample in signs]
                    gaps.append(abs(shares[0] - shares[1]))
        return max(gaps)

    return (widest(a) + widest(b)) / 2


def test_the_worked_example():
    found = ks_multivariate([[0, 0], [1, 1], [2, 2], [3, 3]], [[0.5, 2.5], [1.5, 1.4], [2.5, 0.5]])
    assert 2 * 4 * 3 * found.statistic == pytest.approx(10)


@pytest.mark.parametrize("width", [1, 2, 5, 70])
def test_the_statistic_is_that_of_the_definition(width):
    rng = np.random.default_rng(width)
    a, b = (rng.normal(size=(size, 1)) + rng.normal(0, 0.2, (size, width)) for size in (14, 19))
    assert ks_multivariate(a, b, permutations=1).statistic == pytest.approx(by_definition(a, b))


def test_the_p_value_lies_between_the_exact_ones_with_and_without_ties():
    rng = np.random.default_rng(3)
    pooled = rng.normal(size=(8, 2)) + (np.arange(8) < 3)[:, None]
    exact = stats.permutation_test(
        (np.arange(3), np.arange(3, 8)), lambda i, j: by_definition(pooled[i], pooled[j]), vectorized=False
    )
    excess = exact.null_distribution - exact.statistic
    found = ks_multivariate(pooled[:3], pooled[3:], permutations=5000)
    assert (excess > 1e-9).mean() - 0.02 < found.pvalue < (excess > -1e-9).mean() + 0.02


def test_it_detects_a_difference_in_correlation_alone():
    rng = np.random.default_rng(0)
    a, b = (rng.multivariate_normal([0, 0], [[1, r], [r, 1]], 100) for r in (0.9, -0.9))
    found = ks_multivariate(a, b)
    assert found.statistic == pytest.approx(0.4, abs=0.07)
    assert found.pvalue == 0.001
    assert all(stats.ks_2samp(a[:, i], b[:, i]).pvalue > 0.05 for i in range(2))


@pytest.mark.parametrize("discrete", [False, True])
def test_it_rejects_a_twentieth_of_true_nulls(discrete):
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(1000, 2, 25, 3)) @ [[1, 0.5, 0.5], [0, 1, 0], [0, 0, 1]]
    if discrete:
        samples[..., 1], samples[..., 2] = samples[..., 1] > 0.5, samples[..., 2].round()
    pvalues = [ks_multivariate(a, b, permutations=99, random_state=i).pvalue for i, (a, b) in enumerate(samples)]
    assert 0.03 <= np.mean(np.array(pvalues) <= 0.05) <= 0.07


def test_frames_may_hold_text_and_blanks_and_are_matched_by_name():
    rng = np.random.default_rng(0)
    a = pd.DataFrame({"x": np.append(rng.normal(size=59), np.nan), "kind": ["p"] * 55 + ["q"] * 4 + [None]})
    b = pd.DataFrame({"kind": ["q"] * 55 + ["p"] * 5, "x": rng.normal(size=60)})
    assert ks_multivariate(a, b).pvalue == 0.001
    assert ks_multivariate(a, a[["kind", "x"]]).pvalue > 0.2
    assert ks_multivariate(a, b, random_state=4) == ks_multivariate(a, b, random_state=4)


@pytest.mark.parametrize(
    ("a", "b", "options", "message"),
    [
        (np.zeros((5, 2)), np.zeros((5, 3)), {}, "2 columns"),
        (np.zeros((1, 2)), np.zeros((5, 2)), {}, "at least 2 rows"),
        (np.zeros((20_000, 1)), np.zeros((5, 1)), {}, "limit is 20,000"),
        (pd.DataFrame({"x": [1, 2]}), pd.DataFrame({"y": [1, 2]}), {}, "lacks column 'x'"),
        ([1, 2], [3, 4], {"permutations": 0}, "permutations"),
    ],
)
def test_unusable_samples_are_refused(a, b, options, message):
    with pytest.raises(ew.InputError, match=message):
        ks_multivariate(a, b, **options)


def test_holm():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm(np.array([0.6, 0.9])).tolist() == [1, 1]


def test_tests_per_feature_equal_scipy(numeric):
    tests = ew.evaluate(*numeric.given, metrics=[]).tests.set_index(["test", "feature"])
    real = numeric.data[numeric.model.predict(numeric.data) == 1]
    for name in numeric.data:
        two = stats.ks_2samp(numeric.answers[name], real[name])
        one = stats.kstest(numeric.answers[name], stats.ecdf(real[name]).cdf.evaluate)
        for test, expected in (("two-sample", two), ("one-sample", one)):
            assert tests.loc[(test, name), ["statistic", "pvalue"]].tolist() == pytest.approx(expected[:2])
    family = tests.loc["two-sample"]
    assert family["pvalue_holm"].min() == pytest.approx(4 * family["pvalue"].min())


@pytest.mark.parametrize(
    ("values", "real", "test", "statistic"),
    [
        ([0.1, 0.4, 0.7], np.arange(1, 101) / 100, "one-sample", 0.3),
        ([1, 2, 3, 4], [2.5, 3.5, 5, 6], "two-sample", 0.5),
    ],
)
def test_worked_examples_in_one_dimension(values, real, test, statistic):
    data, answers = np.array(real)[:, None], np.array(values, float)[:, None]
    found = ew.evaluate(lambda x: x[:, 0], data, -answers, answers, ew.Range(0, None), metrics=[], lof_neighbors=2)
    assert found.tests.set_index("test").loc[test, "statistic"] == pytest.approx(statistic)


def test_a_row_with_many_answers_counts_once(numeric):
    rows, answers = (pd.concat([table] * 3) for table in (numeric.rows, numeric.answers))
    assert set(ew.evaluate(numeric.model, numeric.data, rows, answers, metrics=[]).tests["size"]) == {30}
