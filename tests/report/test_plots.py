import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from report.cases import APPLICANTS, HOSTILE, LOANS, NAMES, Steps, case, loan_data, loan_explainer, many
from scipy.spatial.distance import cdist
from scipy.special import expit

import elsewise as ew

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")


@pytest.fixture
def ax():
    return Figure().subplots()


def points(ax, label):
    return np.asarray(next(item for item in ax.collections if item.get_label() == label).get_offsets())


def names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_the_public_names():
    assert dir(ew.plot) == ["changes", "embedding", "importance", "scores", "tradeoff"]


@pytest.mark.parametrize("name", [name for name in NAMES if name not in ("stored", "loans", "probability")])
def test_every_plot_draws_every_kind_of_result(name):
    result, figure = case(name), Figure(dpi=30)
    plots = ew.plot.changes, ew.plot.tradeoff, ew.plot.importance, ew.plot.embedding
    for plot, ax in zip(plots, figure.subplots(4), strict=True):
        assert plot(result, ax=ax) is ax
        assert ax.has_data() == (len(result.summary) > 0 or plot is ew.plot.embedding)
    if name == "hostile":  # it would raise here if any of its text were read as a formula
        figure.draw_without_rendering()


def test_without_axes_each_makes_its_own_figure():
    pyplot.switch_backend("agg")
    result = case("loans")
    made = [plot(result) for plot in (ew.plot.changes, ew.plot.embedding, ew.plot.tradeoff, ew.plot.importance)]
    made.append(ew.plot.scores(loan_explainer().evaluate(result, ["lof"])))
    assert len({ax.figure for ax in made}) == 5
    for ax in made:
        pyplot.close(ax.figure)


def test_changes_shows_each_own_effect_and_the_whole(ax):
    ew.plot.changes(case("loans"), row=1, rank=2, ax=ax)
    assert names(ax) == ["income: 40 → 70", "debt: 25 → 30", "All together"]
    wanted = expit(np.array([2.45, -1.05, 1.95])) - expit(-0.55)
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(wanted)
    assert [bars.get_label() for bars in ax.containers[:2]] == ["Coherent", "Incoherent"]


def test_importance_stacks_the_incoherent_share_and_says_when_it_is_cut(ax):
    ew.plot.importance(case("loans"), ax=ax)
    assert names(ax) == ["income", "debt"]
    assert [bar.get_width() for bar in ax.patches] == [1, 0, 0, 0.5]
    wide = ew.plot.importance(case("wide"), ax=Figure().subplots())
    assert "top 20 of 80" in wide.get_title("left")
    assert len(set(names(wide))) == 20


def test_names_stay_text(ax):
    ew.plot.importance(case("hostile"), ax=ax)
    assert set(HOSTILE[1:]) <= set(names(ax))
    assert not any(label.get_parse_math() for label in ax.get_yticklabels())


@pytest.mark.parametrize(("x", "y", "signs"), [("changed", "distance", (1, 1)), ("coherence", "diffusion", (-1, 1))])
def test_the_front_is_that_of_brute_force(x, y, signs, ax):
    result, rng = many(300), np.random.default_rng(0)
    first = rng.integers(1, 9, len(result.summary))
    values = np.column_stack([first, rng.integers(20, 30, len(first)) - 2 * signs[0] * first])
    ew.plot.tradeoff(
        replace(result, summary=result.summary.assign(**{"row": 0, x: first, y: values[:, 1]})), row=0, x=x, y=y, ax=ax
    )
    costs = values * signs
    beaten = [((costs <= cost).all(axis=1) & (costs < cost).any(axis=1)).any() for cost in costs]
    front = set(map(tuple, values[~np.array(beaten)]))
    assert len(front) > 2
    assert set(map(tuple, points(ax, "On the front"))) == front


def test_answers_to_different_rows_have_no_front(ax):
    ew.plot.tradeoff(case("probability"), ax=ax)
    drawn = {item.get_label(): len(item.get_offsets()) for item in ax.collections}
    assert drawn == {"Coherent": 2, "Incoherent": 1}  # eve needs the second step to reach 0.7


def test_pca_of_two_numbers_keeps_their_distances_and_marks_the_target(ax):
    data = loan_data()[["income", "debt"]]
    result = ew.Explainer(LOANS, data, method=Steps(((20, 0),))).explain(APPLICANTS, "good")
    ew.plot.embedding(result, ax=ax)
    rows, answers = (table[data.columns] / data.std(ddof=0) for table in (APPLICANTS, result.counterfactuals))
    shown = cdist(points(ax, "Asked row"), points(ax, "Answer"))
    assert shown == pytest.approx(cdist(rows.loc[answers.index], answers), rel=0.005)
    assert len(points(ax, "Real rows: 'good'")) == (data["income"] - data["debt"] > 20.5).sum()


@pytest.mark.parametrize("coordinates", ["pca", "diffusion", "tsne"])
def test_a_face_path_runs_from_the_row_through_real_rows_to_its_answer(coordinates, ax):
    data = loan_data(70)[["income", "debt"]]
    result = ew.Explainer(LOANS, data, method="face").explain({"income": 2, "debt": 55}, "good")
    ew.plot.embedding(result, coordinates=coordinates, ax=ax)
    walk = ax.lines[0].get_xydata()
    real = np.vstack([points(ax, "Real rows: 'good'"), points(ax, "Other real rows")])
    assert len(walk) == len(result.details["path"][0]) + 2 > 3
    assert cdist(walk[1:-1], real).min(axis=1) == pytest.approx(0, abs=1e-6)
    assert walk[[0, -1]] == pytest.approx(np.vstack([points(ax, "Asked row"), points(ax, "Answer")]))


@pytest.mark.parametrize("name", ["loans", "probability"])
def test_a_loaded_result_is_drawn_on_the_explainers_data(name, ax, tmp_path):
    case(name).save(tmp_path)
    loaded = ew.load(tmp_path)
    with pytest.raises(ew.InputError, match="explainer=ew.Explainer"):
        ew.plot.embedding(loaded)
    with pytest.raises(ew.InputError, match="not the data"):
        ew.plot.embedding(loaded, explainer=ew.Explainer(LOANS, loan_data(50), method=Steps()))
    ew.plot.embedding(loaded, explainer=loan_explainer(), ax=ax)
    fresh = ew.plot.embedding(case(name), ax=Figure().subplots())
    for one, other in zip(ax.collections, fresh.collections, strict=True):
        assert np.array_equal(one.get_offsets(), other.get_offsets())


def test_scores_are_shares_on_common_bins(ax):
    evaluation = loan_explainer().evaluate(case("loans"), ["validity", "lof"])
    ew.plot.scores(evaluation, ax=ax)
    assert ax.get_xlabel() == "lof"
    for patch, table in zip(ax.patches, (evaluation.baseline, evaluation.scores), strict=True):
        shares, edges, _ = patch.get_data()
        counts = pd.cut(table["lof"], [-np.inf, *edges[1:-1], np.inf]).value_counts(sort=False)
        assert shares == pytest.approx(counts.to_numpy() / len(table))
    assert len(ew.plot.scores(evaluation, metric="validity", ax=Figure().subplots()).patches) == 1
    assert not ew.plot.scores(loan_explainer().evaluate(case("no answers")), ax=Figure().subplots()).has_data()


@pytest.mark.parametrize(
    ("plot", "name", "options", "message"),
    [
        ("changes", "loans", {"row": "ann"}, "must be a position"),
        ("changes", "loans", {"row": 2}, "already meets"),
        ("changes", "loans", {"rank": 3}, "from 1 to 2"),
        ("tradeoff", "loans", {"x": "distanse"}, "Did you mean 'distance'"),
        ("embedding", "loans", {"coordinates": "t-sne"}, "Did you mean 'tsne'"),
        ("embedding", "categories", {"coordinates": "diffusion"}, "need a numeric column"),
        ("scores", "loans", {}, "explainer.evaluate"),
    ],
)
def test_bad_arguments_name_the_cure(plot, name, options, message):
    with pytest.raises(ew.InputError, match=message):
        getattr(ew.plot, plot)(case(name), **options)


def test_a_result_loads_no_matplotlib_and_its_report_no_pyplot(tmp_path):
    script = (
        "import sys; from report.cases import case; result = case('loans'); result.describe()\n"
        "assert not {'matplotlib', 'jinja2'} & set(sys.modules)\n"
        f"result.to_html({str(tmp_path / 'report.html')!r}); assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=__file__.rsplit("report", 1)[0], timeout=120)
    assert "<img" in (tmp_path / "report.html").read_text(encoding="utf-8")
