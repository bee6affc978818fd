"""Every metric: its name, its direction, and whether it runs unasked."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, suggestion
from elsewise.evaluation.metrics import change, faithfulness, interpretability, plausibility
from elsewise.evaluation.metrics.change import survival
from elsewise.evaluation.metrics.faithfulness import erased
from elsewise.evaluation.metrics.inputs import Settings


@dataclass(frozen=True)
class Metric:
    """With `has_baseline`, `score` takes a `TargetGroup`, and otherwise the whole `MetricInputs`."""

    score: Callable[[Any], Array]
    meaning: str
    better: str = "lower"
    has_baseline: bool = False
    default: bool = True
    sampled: bool = False  # it draws samples from the model


_compared = partial(Metric, has_baseline=True)
_optional = partial(Metric, has_baseline=True, default=False)
_sampled = partial(_optional, sampled=True)

METRICS = {
    "validity": Metric(lambda inputs: inputs.valid, "meets the target", "higher"),
    "violations": Metric(change.violations, "constraints broken"),
    "l1_mad": Metric(change.l1_mad, "summed change of numbers, in median absolute deviations"),
    "l1_std": Metric(change.l1_std, "mean change of numbers, in standard deviations"),
    "l0_categorical": Metric(change.l0_categorical, "share of categories changed"),
    "sparsity": Metric(lambda inputs: inputs.changed.mean(axis=1), "share of features changed"),
    "gower": Metric(change.gower, "Gower distance from the row"),
    "diffusion": Metric(change.diffusion, "distance from the row along the data"),
    "coherence": Metric(lambda inputs: inputs.effects.coherence, "share of features not moved the wrong way", "higher"),
    "coherence_signed": Metric(lambda inputs: inputs.effects.signed_coherence, "mean sign of the changes", "higher"),
    "implausibility": _compared(plausibility.implausibility, "mean distance to real rows of the target"),
    "diffusion_plausibility": _compared(plausibility.diffusion_plausibility, "distance to the nearest such rows"),
    "lof": _compared(plausibility.lof, "local outlier factor among them"),
    "lof_gower": _compared(partial(plausibility.lof, gower=True), "local outlier factor, by Gower distance"),
    "im1": _optional(interpretability.im1, "reconstruction error as the target, over that as the row's own class"),
    "im2": _optional(interpretability.im2, "gap between reconstructions as the target and as any row"),
    "unfaithfulness": _sampled(faithfulness.unfaithfulness, "mean distance to the model's samples of the target"),
    "diffusion_faithfulness": _sampled(faithfulness.diffusion_faithfulness, "distance to the nearest such samples"),
    "im1_faithfulness": _sampled(interpretability.im1_faithfulness, "IM1, trained on the model's samples"),
    "sufficiency": _compared(partial(erased, keep=True), "probability lost with only the changed features"),
    "comprehensiveness": _compared(partial(erased, keep=False), "probability lost without them", "higher"),
    "sufficiency_curve": _optional(partial(erased, keep=True, curve=True), "sufficiency of the largest changes"),
    "comprehensiveness_curve": _optional(
        partial(erased, keep=False, curve=True), "comprehensiveness of the largest changes", "higher"
    ),
    "robustness": Metric(change.robustness, "share of noisy tries that stay valid", "higher"),
    "diversity": Metric(change.diversity, "Gower distance to the row's other answers", "higher"),
    "survival": Metric(survival, "share of retrained models that accept it", "higher", default=False),
    "likelihood": _optional(plausibility.likelihood, "share of real rows of the target that are no likelier", "higher"),
}


def chosen(metrics: str | Iterable[str] | None) -> dict[str, bool]:
    """The names asked for, and whether each was named itself. "default" and "all" stand for sets."""
    sets = {"default": [name for name, metric in METRICS.items() if metric.default], "all": list(METRICS)}
    metrics = "default" if metrics is None else metrics
    names = list(metrics) if isinstance(metrics, Iterable) and not isinstance(metrics, str) else [metrics]
    for name in names:
        if not isinstance(name, str) or name not in (*METRICS, *sets):
            raise InputError(f"There is no metric {name!r}.", suggestion(name, [*METRICS, *sets]))
    return {part: part in names for name in names for part in sets.get(name, [name])}


def direction(name: str, settings: Settings) -> str:
    inverted = name in ("lof", "lof_gower") and settings.lof_scaling == "reciprocal"
    return "higher" if inverted else METRICS[name].better
