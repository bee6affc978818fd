"""The data, the asked rows and their answers, placed in two dimensions."""

from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, suggestion
from elsewise.core.targets import Change, Target
from elsewise.data.frames import to_pandas
from elsewise.data.onehot import OneHotSpace
from elsewise.data.schema import Schema
from elsewise.methods.reference import Reference
from elsewise.presentation.phrasing import Phrasing
from elsewise.results.tables import ResultTables

COORDINATES = {"diffusion": "Diffusion coordinate", "pca": "Principal component", "tsne": "t-SNE coordinate"}
_DATA_ROWS = 1_000
_ASKED_ROWS = 25


@dataclass(frozen=True)
class Projection:
    data: Array
    meets: Array  # per row of `data`: whether the model gives it `goal`
    goal: str  # empty if each row has its own
    rows: Array
    asked: int  # how many rows `rows` were chosen from
    answers: Array
    owner: Array  # per answer: its position in `rows`
    paths: list[Array]  # per answer: the real rows walked through, if the method walks
    axis_names: tuple[str, str]


def project(
    tables: ResultTables, reference: Reference, target: Target, coordinates: str = "pca", row: int | None = None
) -> Projection:
    """One row with all its options, or else the first rows that have an answer, each with its best."""
    if coordinates not in COORDINATES:
        raise InputError(f"There are no coordinates named {coordinates!r}.", suggestion(coordinates, COORDINATES))
    summary, asked = tables.summary, len(tables.status) if row is None else 1
    shown = np.array([row]) if row is not None else summary["row"].unique() if len(summary) else np.arange(asked)
    shown = shown[:_ASKED_ROWS]
    lines = np.flatnonzero(summary["row"].isin(shown) & ((summary["rank"] == 1) | (len(shown) == 1)))
    schema, rows = reference.schema.encode(to_pandas(tables.rows, "rows").iloc[shown], "rows")
    schema, answers = schema.encode(to_pandas(tables.counterfactuals, "result").iloc[lines], "counterfactuals")
    walks = tables.details["path"].iloc[lines] if "path" in tables.details else [()] * len(lines)
    paths = [reference.codes[np.asarray(walk if np.ndim(walk) else [], dtype=np.intp)] for walk in walks]
    data = reference.sample(_DATA_ROWS)
    parts = [data, rows, answers, *paths]
    placed = _placed(reference, np.vstack(parts), len(data), coordinates)
    data_points, row_points, answer_points, *path_points = np.split(placed, np.cumsum([*map(len, parts)])[:-1])
    return Projection(
        data_points,
        *_meeting(Phrasing(tables.run, english=True), reference, target, schema, rows, data),
        row_points,
        asked,
        answer_points,
        np.searchsorted(shown, summary["row"].to_numpy()[lines]),
        path_points,
        (f"{COORDINATES[coordinates]} 1", f"{COORDINATES[coordinates]} 2"),
    )


def _meeting(
    phrasing: Phrasing, reference: Reference, target: Target, schema: Schema, rows: Array, data: Array
) -> tuple[Array, str]:
    """Which of `data` have what the first of `rows` is after, and that goal in words."""
    if not len(rows) or (isinstance(target, Change) and len(rows) > 1):
        return np.zeros(len(data), bool), ""
    goal = reference.goal(target, rows[:1], schema)
    meets = goal.predictions(np.zeros(len(data), np.intp), *reference.scorer().ask(data)).valid
    decision = None if goal.predictor.is_regressor else goal.predictor.classes[max(goal.decision[0], 0)]
    return meets, phrasing.goal(decision, float(goal.before[0]))


def _placed(reference: Reference, codes: Array, real: int, coordinates: str) -> Array:
    """Two coordinates for each of `codes`, whose first `real` rows are the data."""
    if coordinates == "diffusion":
        if reference.geometry.diffusion_map is None:
            raise InputError(
                "Diffusion coordinates need a numeric column, and the data has none.", 'Use "pca" or "tsne".'
            )
        placed = reference.geometry.embed(codes)
    else:
        points = OneHotSpace(reference.schema).encode(codes)
        placed = _principal(points, real) if coordinates == "pca" else _tsne(points)
    return np.column_stack([placed, np.zeros((len(codes), 2))])[:, :2]


def _principal(points: Array, real: int) -> Array:
    if not np.ptp(points[:real], axis=0).any():  # data of one distinct row has no components
        return points
    return PCA(min(2, points.shape[1]), random_state=0).fit(points[:real]).transform(points)


def _tsne(points: Array) -> Array:
    # Once each, or a real row that is also an answer would land in two places.
    distinct, which = np.unique(points, axis=0, return_inverse=True)
    if min(distinct.shape) < 2:
        return points
    return TSNE(perplexity=min(30, (len(distinct) - 1) / 2), random_state=0).fit_transform(distinct)[which.ravel()]
