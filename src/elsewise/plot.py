"""Plots of a result or an evaluation. Each draws on `ax`, or on a new figure, and returns the axes.

`row` is a position among the asked rows, as in the result's `summary`.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from elsewise.core.errors import InputError, suggestion
from elsewise.explaining.explainer import engine_of
from elsewise.explaining.result import Result
from elsewise.presentation import drawing
from elsewise.presentation.drawing import MOST_BARS, nothing
from elsewise.presentation.projection import project
from elsewise.presentation.record import check_same_data
from elsewise.results.record import recorded_target
from elsewise.results.tables import checked_row

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from elsewise.evaluation import Evaluation
    from elsewise.explaining.explainer import Explainer

__all__ = ["changes", "embedding", "importance", "scores", "tradeoff"]


def changes(result: Result, *, row: int | None = None, rank: int = 1, ax: "Axes | None" = None) -> "Axes":
    """Draw each change of one answer as a bar of its own effect, which is what it does to the model's output alone.

    Parameters
    ----------
    result : Result
        What `Explainer.explain` or `load` returned.
    row : int, optional
        The position of an asked row, counted from 0. By default, the first row that has an answer.
    rank : int, default 1
        Which of that row's answers to draw.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import elsewise as ew
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> explainer = ew.Explainer(GaussianNB().fit(X, y), X)
    >>> result = explainer.explain(X.tail(2), 1)
    >>> ew.plot.changes(result, row=1, ax=Figure().subplots()).get_xlabel()
    'Own effect on the probability of class 1'
    """
    _check(result, row)
    if row is None and result.summary.empty:
        return nothing(_axes(ax))
    row = int(result.summary["row"].iloc[0]) if row is None else row
    ranks = _ranks(result, row)
    if rank not in ranks:
        raise InputError(f"`rank` must be from 1 to {len(ranks)} for the row at position {row}, not {rank!r}.")
    count = ((result.changes["row"] == row) & (result.changes["rank"] == rank)).sum()
    return drawing.draw_changes(_axes(ax, 0.42 * (min(count, MOST_BARS) + 1)), result, row, rank)


def embedding(
    result: Result,
    *,
    coordinates: str = "pca",
    row: int | None = None,
    explainer: "Explainer | None" = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw rows and their answers on a sample of the data, in two dimensions. FACE's paths are drawn too.

    Parameters
    ----------
    result : Result
        What `Explainer.explain` or `load` returned.
    coordinates : {"pca", "diffusion", "tsne"}, default "pca"
        How rows are placed. Diffusion coordinates use only the columns of numbers.
    row : int, optional
        The position of an asked row, to draw all its answers. By default, the best answers of the first 25 rows that
        have one.
    explainer : Explainer, optional
        One of the same model and data. A loaded result needs it, because it holds neither.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import elsewise as ew
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> explainer = ew.Explainer(GaussianNB().fit(X, y), X)
    >>> result = explainer.explain(X.tail(2), 1)
    >>> ew.plot.embedding(result, ax=Figure().subplots()).get_xlabel()
    'Principal component 1'
    """
    _check(result, row)
    if explainer is not None:
        reference = engine_of(explainer).reference
        check_same_data(result.run, reference)
    elif result._origin is not None:
        reference = result._origin.reference
    else:
        raise InputError(
            "A loaded result does not hold the data to draw it on.",
            "Pass explainer=ew.Explainer(model, data), with the model and data that it was made from.",
        )
    target = recorded_target(result.run) if result._origin is None else result._origin.target
    view = project(result, reference, target, coordinates, row)
    return drawing.draw_embedding(_axes(ax), view)


def tradeoff(
    result: Result, *, row: int | None = None, x: str = "changed", y: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw one row's answers by two of their measures, with the front of those that no other beats on both.

    Parameters
    ----------
    result : Result
        What `Explainer.explain` or `load` returned.
    row : int, optional
        The position of an asked row. By default, the row with the most answers. If no row has two, all answers are
        drawn, with no front.
    x, y : {"changed", "distance", "diffusion", "coherence"}
        Columns of `result.summary`. By default `x` is "changed", and `y` is "diffusion", or "distance" if only
        categories change.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import elsewise as ew
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> explainer = ew.Explainer(GaussianNB().fit(X, y), X)
    >>> result = explainer.explain(X.tail(1), 1, n=3)
    >>> ew.plot.tradeoff(result, y="distance", ax=Figure().subplots()).get_ylabel()
    'Size of the change'
    """
    _check(result, row)
    summary = result.summary
    y = y or ("diffusion" if summary["diffusion"].any() else "distance")
    for name in (x, y):
        if name not in drawing.AXES:
            raise InputError(f"There is no axis named {name!r}.", suggestion(name, drawing.AXES))
    if row is not None:
        _ranks(result, row)
    elif summary.empty:
        return nothing(_axes(ax))
    elif summary["rank"].max() > 1:
        row = int(summary["row"].iloc[summary["rank"].argmax()])
    return drawing.draw_tradeoff(_axes(ax), result, row, x, y)


def importance(result: Result, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the share of answers that change each feature, coherently and not, for the 20 features changed most.

    Parameters
    ----------
    result : Result
        What `Explainer.explain` or `load` returned.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import elsewise as ew
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> explainer = ew.Explainer(GaussianNB().fit(X, y), X)
    >>> result = explainer.explain(X.tail(2), 1)
    >>> ew.plot.importance(result, ax=Figure().subplots()).get_xlabel()
    'Share of 2 answers'
    """
    _check(result, None)
    if result.summary.empty:
        return nothing(_axes(ax))
    return drawing.draw_importance(_axes(ax, 0.3 * min(result.changes["feature"].nunique(), MOST_BARS)), result)


def scores(evaluation: "Evaluation", *, metric: str | None = None, ax: "Axes | None" = None) -> "Axes":
    """Draw a histogram of the answers' scores on one metric, over that of real rows.

    Parameters
    ----------
    evaluation : Evaluation
        What `Explainer.evaluate` or `evaluate` returned.
    metric : str, optional
        One of its metrics. By default, the first that real rows are scored on too.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import elsewise as ew
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> explainer = ew.Explainer(GaussianNB().fit(X, y), X)
    >>> result = explainer.explain(X.tail(2), 1)
    >>> ew.plot.scores(explainer.evaluate(result, ["lof"]), ax=Figure().subplots()).get_xlabel()
    'lof'
    """
    from elsewise.evaluation import Evaluation

    if not isinstance(evaluation, Evaluation):
        raise InputError(f"Give what explainer.evaluate(result) returns, not a {type(evaluation).__name__}.")
    names, baseline = list(evaluation.scores.columns), evaluation.baseline
    if metric is not None and metric not in names:
        raise InputError(f"The evaluation has no metric {metric!r}.", suggestion(metric, names))
    if evaluation.scores.empty:
        return nothing(_axes(ax))
    metric = metric or next((name for name in names if name in baseline), names[0])
    real = baseline[metric].to_numpy(float) if metric in baseline else np.zeros(0)
    title = "Answers beside real rows" if len(real) else "Answers"
    return drawing.draw_scores(_axes(ax), evaluation.scores[metric].to_numpy(float), real, title, metric)


def _axes(ax: "Axes | None", inches_high: float = 3.4) -> "Axes":
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(7.2, 1.4 + inches_high), layout="constrained")[1]


def _check(result: Any, row: Any) -> None:
    if not isinstance(result, Result):
        raise InputError(f"Give what explainer.explain(...) returns, not a {type(result).__name__}.")
    if row is not None:
        checked_row(result, row)


def _ranks(result: Result, row: int) -> list[int]:
    ranks = result.summary.loc[result.summary["row"] == row, "rank"].tolist()
    if not ranks:
        raise InputError(f"The row at position {row} has no answer to draw. {result.status['reason'].iloc[row]}")
    return ranks


def __dir__() -> list[str]:
    return __all__
