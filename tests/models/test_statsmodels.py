"""What statsmodels stores of its columns and classes, against its own predictions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import elsewise as ew

sm = pytest.importorskip("statsmodels.api")
OrderedModel = pytest.importorskip("statsmodels.miscmodels.ordinal_model").OrderedModel

RNG = np.random.default_rng(2)
X = pd.DataFrame(RNG.normal(size=(300, 2)).round(2), columns=["dose", "rest"])
WITH_CONSTANT, SWAPPED = sm.add_constant(X), X[["rest", "dose"]]
RESPONSE = 2 * X.dose - 0.5 * X.rest + RNG.logistic(size=300)
WELL = 1 * (RESPONSE > 0)
LEVEL = pd.cut(RESPONSE, [-99, -1.5, 1.5, 99], labels=["poor", "fair", "good"])
STARS = LEVEL.cat.codes + 1
WORST = X.dose.nsmallest(3).index


def own(fit, rows):
    """The fit's predictions, asked as statsmodels wants."""
    rows = rows[list(X)]
    constant = fit.model.data.const_idx is not None and not hasattr(fit.model, "formula")
    return np.asarray(fit.predict(sm.add_constant(rows, has_constant="add") if constant else rows))


@pytest.mark.parametrize(
    ("model", "data", "target", "column"),
    [
        (sm.Probit(WELL, WITH_CONSTANT), SWAPPED, None, None),
        (sm.Logit(WELL.to_numpy(), WITH_CONSTANT.to_numpy()), X, 1, None),
        (sm.GLM(WELL, WITH_CONSTANT, sm.families.Binomial()), SWAPPED.assign(const=1.0), 1, None),
        (sm.MNLogit(STARS, WITH_CONSTANT), SWAPPED, 2, 1),
        (sm.MNLogit(LEVEL.astype(str), WITH_CONSTANT), SWAPPED, "good", 1),
        (sm.MNLogit.from_formula("stars ~ dose + rest", X.assign(stars=STARS)), SWAPPED, 3, 2),
        (OrderedModel(LEVEL, X), SWAPPED, "good", 2),
        (OrderedModel(STARS, X), SWAPPED, 2, 1),
    ],
)
def test_a_classifier(model, data, target, column):
    fit = model.fit(disp=0)
    result = ew.Explainer(fit, data).explain(data.loc[WORST], target)
    chances = own(fit, result.counterfactuals)
    assert len(chances) == 3
    assert_allclose(result.summary.after, chances if column is None else chances[:, column])
    assert (chances > 0.5 if column is None else chances.argmax(axis=1) == column).all()


def test_a_formula_predicts_the_first_of_two_levels():
    outcomes = X.assign(well=np.where(WELL, "yes", "no"))
    fit = sm.GLM.from_formula("well ~ dose + rest", outcomes, family=sm.families.Binomial()).fit()
    answers = ew.Explainer(fit, X).explain(X.loc[WORST], "yes").counterfactuals
    assert (answers.dose > X.dose[WORST].to_numpy()).all()
    assert (own(fit, answers) < 0.5).sum() == 3


@pytest.mark.parametrize("model", [sm.OLS(RESPONSE, WITH_CONSTANT), sm.NegativeBinomial(STARS**2, WITH_CONSTANT)])
def test_a_regression(model):
    fit = model.fit(disp=0)
    result = ew.Explainer(fit, SWAPPED).explain(SWAPPED.loc[WORST], ew.Range(4))
    assert len(result.summary) == 3
    assert_allclose(result.summary.after, own(fit, result.counterfactuals))


def test_a_missing_column_is_named():
    with pytest.raises(ew.InputError, match="needs 'rest'"):
        ew.Explainer(sm.OLS(RESPONSE, X).fit(), X.rename(columns={"rest": "sleep"}))
