"""Adam's running moments, for arrays or tensors."""

from typing import Any


class Adam:
    """Unlike torch's optimiser it can advance some lines only, as a search whose rows stop one by one needs."""

    def __init__(self, like: Any, decay: tuple[float, float] = (0.9, 0.999)) -> None:
        self._mean, self._square, self._decay, self._steps = like * 0, like * 0, decay, 0

    def moments(self, gradient: Any, lines: Any = slice(None)) -> tuple[Any, Any]:
        """The gradient's running mean, and the size to divide it by."""
        first, second = self._decay
        self._steps += 1
        mean = self._mean[lines] = first * self._mean[lines] + (1 - first) * gradient
        square = self._square[lines] = second * self._square[lines] + (1 - second) * gradient**2
        return mean / (1 - first**self._steps), (square / (1 - second**self._steps)) ** 0.5 + 1e-8

    def direction(self, gradient: Any, lines: Any = slice(None)) -> Any:
        mean, size = self.moments(gradient, lines)
        return mean / size
