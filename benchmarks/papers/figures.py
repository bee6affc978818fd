"""Figures 3, 4 and 5 of Domnich & Vicente, each with the numbers behind it."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.spatial import KDTree
from sklearn.datasets import make_s_curve, make_swiss_roll
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from workbench import Task

import elsewise as ew
from papers.comparison import classification
from papers.contest import Contest, enter, score
from papers.run import Run, bounds, mean_draws

COLOURS = {"codice-l1": "#d9730d", "codice-paper": "#1f5fa8", "codice": "#1b7f5c"}
SHAPES = {"S-curve": make_s_curve, "Swiss roll": make_swiss_roll}
CLASS_COLOURS = np.array(["#c5ccd4", "#ecd9a8"])
OFF_SURFACE = 0.15  # standard deviations


def draw_classes(ax: Axes, points: np.ndarray, classes: np.ndarray, title: str) -> None:
    ax.scatter(*points.T, c=CLASS_COLOURS[classes], s=9, linewidths=0)
    ax.set(xticks=[], yticks=[])
    ax.set_title(title, loc="left", fontsize="medium")


def draw_moves(ax: Axes, starts: np.ndarray, ends: np.ndarray, method: str) -> None:
    ax.plot(*np.stack([starts, ends]).transpose(2, 0, 1), color=COLOURS[method], linewidth=1)
    ax.scatter(*starts.T, color="black", s=14, zorder=3)
    ax.scatter(*ends.T, color=COLOURS[method], marker="X", s=40, linewidths=0, zorder=4, label=method)


def surfaces(run: Run) -> None:
    """Figure 3. The classes meet at the median of the curve's parameter, and a dense sample stands for the surface."""
    figure, lines = Figure(figsize=(9, 6), layout="constrained"), []
    for (shape, make), axes in zip(SHAPES.items(), figure.subplots(2, len(COLOURS)), strict=True):
        points, along = make(run.size(2500, 1000), random_state=0)
        table, border = pd.DataFrame(points, columns=["x", "y", "z"]), np.median(along)
        train, test, labels, _ = train_test_split(table, (along > border).astype(int), test_size=0.2, random_state=0)
        model = make_pipeline(StandardScaler(), SVC(C=10, gamma=1)).fit(train, labels)
        contest = Contest(Task(shape, model, train, labels, test), test.head(run.size(100, 10)))
        dense, parameter = make(run.size(400_000, 50_000), random_state=1)
        surface = KDTree(dense / train.std().to_numpy())
        entries = {method: run.piece(f"{shape} {method}", enter, contest, method) for method in COLOURS}
        scores = score(contest, entries, ["diffusion", "l1_std"]).valid
        for (method, entry), ax in zip(entries.items(), axes, strict=True):
            answers = entry.counterfactuals
            gap, nearest = surface.query(answers / train.std())
            off, at_border = gap > OFF_SURFACE, np.abs(parameter[nearest] - border) < 0.05 * np.ptp(along)
            shares = {"Valid %": scores[method]["validity"], "Off the surface %": off}
            shares |= {"On it, where the classes meet %": ~off & at_border, "On it, elsewhere %": ~off & ~at_border}
            lines.append(
                {"Shape": shape, "Method": f"`{method}`"}
                | {title: round(100 * values.mean()) for title, values in shares.items()}
                | {"Diffusion": scores[method]["diffusion"].mean(), "L1": scores[method]["l1_std"].mean()}
            )
            shown = answers.head(12)[["x", "z"]]
            draw_classes(ax, train[["x", "z"]].to_numpy(), labels, f"{shape}: {method}")
            draw_moves(ax, test.loc[shown.index, shown.columns].to_numpy(), shown.to_numpy(), method)
    run.figure("figure-3", figure)
    run.table("figure-3", "Figure 3: where the answers land", pd.DataFrame(lines))


def embeddings(run: Run) -> None:
    """Figure 4. The rows and both variants' answers are embedded together with the data."""
    contest, methods = classification(run, "diabetes"), ["codice-l1", "codice-paper"]
    contest = replace(contest, rows=contest.rows.head(8))
    data = contest.task.train.head(run.size(1000, 40))
    answers = [run.piece(f"embedding {method}", enter, contest, method).counterfactuals for method in methods]
    parts = [data, contest.rows, *answers]
    points = StandardScaler().fit(data).transform(pd.concat(parts))
    views = {
        "PCA": PCA(2).fit(points[: len(data)]).transform(points),
        "t-SNE": TSNE(random_state=0, max_iter=run.size(1000, 300)).fit_transform(points),
    }
    figure = Figure(figsize=(9, 4.4), layout="constrained")
    for (name, view), ax in zip(views.items(), figure.subplots(1, 2), strict=True):
        crowd, starts, *ends = np.split(view, np.cumsum([len(part) for part in parts])[:-1])
        draw_classes(ax, crowd, contest.task.model.predict(data), f"Diabetes in {name}")
        for method, found, end in zip(methods, answers, ends, strict=True):
            draw_moves(ax, starts[contest.rows.index.get_indexer(found.index)], end, method)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    run.figure("figure-4", figure)


def tradeoff(run: Run) -> None:
    """Figure 5: λ2 = 0.5 and λ3 = 1 − λ1."""
    contest, weights = classification(run, "diabetes"), np.linspace(0, 1, run.size(11, 2))
    figure, table = Figure(figsize=(9, 3.2), layout="constrained"), pd.DataFrame({"λ1": weights})
    axes = dict(zip(["diffusion", "coherence"], figure.subplots(1, 2), strict=True))
    for label, colour in {"unpolished": COLOURS["codice-l1"], "polished": COLOURS["codice-paper"]}.items():
        method, entries = replace(ew.methods.get("codice-paper"), polish=label == "polished"), {}
        for weight in weights:
            name, varied = f"tradeoff {label} {weight:.1f}", replace(method, diffusion=weight, coherence=1 - weight)
            entries[name] = run.piece(name, enter, contest, varied)
        scores = score(contest, entries, list(axes)).valid.values()
        for metric, ax in axes.items():
            table[f"{metric}, {label}"] = means = [lines[metric].mean() for lines in scores]
            ax.plot(weights, means, "o-", color=colour, label=label, markersize=5 if method.polish else 10)
            band = np.transpose([bounds(mean_draws(lines[metric])) for lines in scores])
            ax.fill_between(weights, *band, color=colour, alpha=0.15, linewidth=0)
    for title, ax in zip(["Diffusion distance", "Coherence"], axes.values(), strict=True):
        ax.set_title(title, loc="left", fontsize="medium")
        ax.set_xlabel("λ1, the weight of diffusion; coherence weighs 1 − λ1")
    axes["diffusion"].legend(frameon=False)
    run.figure("figure-5", figure)
    run.table("figure-5", "Figure 5: diffusion distance against coherence", table)
