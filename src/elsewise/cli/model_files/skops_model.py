"""scikit-learn models from skops files, without asking for trust in the ordinary ones.

skops distrusts trees because compiled code follows their node numbers unchecked, so that a damaged file can crash the
process or read stray memory. They are admitted here, and those numbers are checked before anything predicts.
"""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from types import MethodType
from typing import Any
from zipfile import ZipFile

import numpy as np
import skops.io
from sklearn import ensemble, feature_selection, metrics, model_selection
from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor
from sklearn.tree._tree import Tree

from elsewise.cli.tables import limits
from elsewise.core.errors import InputError, listing

# Whole names only: a module's prefix would also admit everything that the module imports.
_ORDINARY = {
    "builtins": "object",
    "collections": "OrderedDict defaultdict",
    "functools": "partial",
    "numpy": "dtype number integer floating",
    "sklearn._loss._loss": "CyHalfBinomialLoss CyHalfMultinomialLoss CyHalfSquaredError CyAbsoluteError CyPinballLoss "
    "CyHuberLoss CyHalfPoissonLoss CyHalfGammaLoss CyExponentialLoss CyHalfTweedieLoss CyHalfTweedieLossIdentity",
    "sklearn._loss.link": "HalfLogitLink IdentityLink Interval LogitLink LogLink MultinomialLogit",
    "sklearn._loss.loss": "HalfBinomialLoss HalfMultinomialLoss HalfSquaredError AbsoluteError PinballLoss HuberLoss "
    "HalfPoissonLoss HalfGammaLoss ExponentialLoss HalfTweedieLoss HalfTweedieLossIdentity",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.compose._column_transformer": "make_column_selector _RemainderColsList",
    "sklearn.ensemble._hist_gradient_boosting.binning": "_BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.metrics._scorer": "_Scorer _CurveScorer _PassthroughScorer",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils._bunch": "Bunch",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
    "sklearn.utils.validation": "check_array",
}
# These check the width of the input once and hand it to their trees unchecked.
_TREE_OWNERS = tuple(
    getattr(ensemble, family + task)
    for family in ("RandomForest", "ExtraTrees", "GradientBoosting", "HistGradientBoosting")
    for task in ("Classifier", "Regressor")
)


def _ordinary_types() -> set[str]:
    """Beside the list above: the scores and splitters that tuned models keep among their settings."""
    public = [
        getattr(module, name)
        for module, endings in [
            (metrics, ("_score", "_error", "_loss")),
            (model_selection, ("Fold", "Split")),
            (feature_selection, ("_classif", "_regression", "chi2")),
        ]
        for name in module.__all__
        if name.endswith(endings)
    ]
    listed = {f"{module}.{name}" for module, names in _ORDINARY.items() for name in names.split()}
    return listed | {f"{item.__module__}.{item.__name__}" for item in public}


def load(path: Path, *, trust: bool) -> Any:
    with ZipFile(path) as archive:
        limits.check_archive(archive)
    content = path.read_bytes()  # Read once, so that what is loaded is what was inspected.
    needed = skops.io.get_untrusted_types(data=content)
    if not trust and (unknown := sorted(set(needed) - _ordinary_types())):
        raise InputError(
            f"The model holds {listing(unknown, 20)}, which elsewise does not know to be safe: loading could run "
            "their code.",
            "If you trust whoever made the file, add --trust-model.",
        )
    model = skops.io.loads(content, trusted=needed)
    if not trust:
        _check_trees(model)
    return model


def _parts(item: Any) -> Iterable[Any]:
    if isinstance(item, dict):
        return item.values()
    if isinstance(item, list | tuple | set):
        return item
    if isinstance(item, np.ndarray):
        return item.flat if item.dtype == object else ()
    if isinstance(item, partial):
        return item.func, item.args, item.keywords
    if isinstance(item, MethodType):
        return (item.__self__,)
    return vars(item).values() if type(item).__module__.startswith("sklearn.") and hasattr(item, "__dict__") else ()


def _check_trees(model: Any) -> None:
    """Visit every tree, with the narrowest input that any of its owners lets through."""
    pending: list[tuple[Any, int | None]] = [(model, None)]
    seen = {}
    while pending:
        item, width = pending.pop()
        if isinstance(item, str | int | float) or (id(item), width) in seen:
            continue
        seen[id(item), width] = item
        if isinstance(item, _TREE_OWNERS) or isinstance(getattr(item, "__dict__", {}).get("tree_"), Tree):
            own = getattr(item, "n_features_in_", 0)
            width = own if width is None else min(own, width)
        if isinstance(item, Tree | TreePredictor) and not _is_sound(item, width or 0):
            raise InputError(
                "A tree in the model points outside itself, so the file is damaged.", "Save the model again."
            )
        pending.extend((part, width) for part in _parts(item))


def _is_sound(tree: Any, width: int) -> bool:
    if isinstance(tree, Tree):
        if not 0 < tree.node_count <= tree.capacity:
            return False
        left, right, feature = tree.children_left, tree.children_right, tree.feature
        splits = left != -1
    else:
        nodes, bitsets = tree.nodes, tree.raw_left_cat_bitsets
        left, right, feature, splits = nodes["left"], nodes["right"], nodes["feature_idx"], nodes["is_leaf"] == 0
        used = nodes["bitset_idx"][splits & (nodes["is_categorical"] != 0)]
        if not len(nodes) or (len(used) and (used.max() >= len(bitsets) or bitsets.shape[1:] != (8,))):
            return False
    # Children come after their parent, which also rules out a loop.
    parents, children = np.flatnonzero(splits), np.stack([left[splits], right[splits]])
    in_tree = (children > parents) & (children < len(left))
    return bool(in_tree.all() and ((feature[splits] >= 0) & (feature[splits] < width)).all())
