"""Networks that learn to imitate a model, to lend it the gradients or the uncertainty that it lacks."""

import numpy as np
import torch
from torch import Tensor, nn

from elsewise.core.arrays import Array
from elsewise.methods.networks.training import Perceptron, finished, seeded, train

_STUDENT_WIDTH, _STUDENT_EPOCHS = 64, 40
_MEMBER_WIDTH = 80


def fit_student(points: Array, outputs: Array, seed: int, chances: bool) -> Perceptron:
    """One network whose outputs follow `outputs` but for a constant, or are their centred logits if they are `chances`.

    Chances are learnt by cross-entropy, which leaves a slope even where the model is flatly certain.
    """
    axes, scale = points.shape[1], 1.0 if chances else float(outputs.std(axis=0).max()) or 1.0
    network = Perceptron([axes, _STUDENT_WIDTH, _STUDENT_WIDTH, outputs.shape[1]], seeded(seed))
    error = nn.functional.cross_entropy if chances else nn.functional.mse_loss

    def loss(lines: Tensor, _: torch.Generator) -> Tensor:
        return error(network(lines[:, :axes]), lines[:, axes:])

    table = np.hstack([points, outputs if chances else (outputs - outputs.mean(axis=0)) / scale])
    train(network, table, loss, what="a network to imitate the model", seed=seed, epochs=_STUDENT_EPOCHS)
    for last in finished(network).layers[-1]:
        last.copy_(last - last.mean(1, keepdim=True) if chances else last * scale)
    return network


def fit_ensemble(points: Array, decisions: Array, classes: int, seed: int, epochs: int, members: int) -> Perceptron:
    """Classifiers that differ in their first weights, and so disagree away from `points`."""
    network = Perceptron([points.shape[1], _MEMBER_WIDTH, classes], seeded(seed), members)

    def loss(lines: Tensor, _: torch.Generator) -> Tensor:
        return nn.functional.cross_entropy(network(lines[:, :-1]).flatten(0, 1), lines[:, -1].long().repeat(members))

    table = np.column_stack([points, decisions])
    train(network, table, loss, what="an ensemble", seed=seed, epochs=epochs, rate=1e-2, most_steps=1_000)
    return finished(network)
