"""The model's own energy for a target: low where the model finds the target most typical."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from elsewise.core.arrays import Array
from elsewise.models.budget import EvaluationBudget
from elsewise.models.goal import Goal
from elsewise.models.torch_module import TorchCall, evaluating
from elsewise.reference import Reference

FAILED_ENERGY = 1e300  # of a point that the model cannot score; finite, so that two of them can be compared
_OUTSIDE_ENERGY = 20.0  # the energy outside the target, per standard deviation for a regression
_WORDING = {
    "logits": "minus the target's logit",
    "score": "minus the target's decision score",
    "proba": "minus the target's log-probability, centred over the classes, since the model shows no logits",
    "label": "flat where the model gives the target's label, and a wall elsewhere",
    "value": "flat where the prediction is in the range, and rising with the distance from it",
}


@dataclass(frozen=True)
class Energy:
    """`goal` is that of one row."""

    reference: Reference
    goal: Goal

    @property
    def wording(self) -> str:
        return _WORDING[self.goal.predictor.output]

    @property
    def is_flat(self) -> bool:
        """Whether it only tells inside the target, where it is 0, from outside."""
        return self.goal.predictor.output in ("label", "value")

    @property
    def has_gradient(self) -> bool:
        return isinstance(self.goal.predictor.call, TorchCall) and not self.is_flat

    def __call__(self, codes: Array) -> Array:
        predictor = self.goal.predictor
        # Logits are asked for as scores, since a softmax would lose their common level.
        asked = replace(predictor, output="score") if predictor.output == "logits" else predictor
        raw = EvaluationBudget().outputs(asked, self.reference.schema, codes)
        if predictor.output == "proba":
            raw = np.log(np.maximum(raw, self.reference.profile.floor))
            raw -= raw.mean(axis=1, keepdims=True)
        if self.is_flat:
            energies = _OUTSIDE_ENERGY * self.goal.predictions(np.zeros(len(codes), np.intp), raw).miss
        else:
            energies = -logsumexp(raw[:, self.goal.wanted[0]], axis=1)
        return np.where(np.isnan(raw[:, 0]), FAILED_ENERGY, energies)

    def gradient(self, codes: Array) -> Array | None:
        """By code, for a torch module on numbers; None if the module cuts its gradient off."""
        import torch

        predictor = self.goal.predictor
        assert isinstance(predictor.call, TorchCall)
        with evaluating(predictor.model), torch.enable_grad():
            inputs = predictor.call.placed(torch.from_numpy(codes)).requires_grad_()
            try:
                raw = predictor.model(inputs).reshape(len(codes), -1)
                if raw.shape[1] == 1:
                    raw = torch.hstack([1 - raw, raw] if predictor.output == "proba" else [-raw / 2, raw / 2])
                if predictor.output == "proba":
                    raw = raw.clamp(min=self.reference.profile.floor).log()
                    raw = raw - raw.mean(dim=1, keepdim=True)
                energies = -raw[:, np.flatnonzero(self.goal.wanted[0]).tolist()].logsumexp(dim=1)
                (slope,) = torch.autograd.grad(energies.sum(), inputs)
            except RuntimeError:
                return None
        return np.nan_to_num(slope.cpu().numpy().astype(float))
