"""Adaptive quadrature for integrated gradients: the most steps go where the path from 0 to 1 is steepest."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from torch import Tensor

from bertviz_core.analysis.progress import Progress, no_progress

INITIAL_INTERVALS = 8
MAX_STEPS = 129
TOLERANCE = 0.01  # of the score's whole range along the path

# Alphas to their scores, and to (alphas, tokens) gradients.
ScoreAndGradient = Callable[[list[float]], tuple[Tensor, Tensor]]
Interval = tuple[float, float]


class PathIntegral(NamedTuple):
    """Completeness: the attributions of an exact integral sum to `end − start`."""

    attributions: Tensor
    start: float
    end: float
    steps: int
    converged: bool  # within TOLERANCE, before the steps ran out

    @property
    def total(self) -> float:
        return float(self.attributions.sum())


def integrate(evaluate: ScoreAndGradient, batch_size: int, progress: Progress = no_progress) -> PathIntegral:
    """Simpson's rule on each interval. Those whose gradients least explain their change of score are halved.

    A Transformer's answer often appears within a hundredth of the path, which evenly spaced steps would jump over.
    The gradient at 0 is never used. A baseline of zeros can be a singular point, where each normalisation multiplies
    the gradient by 1/√eps until it overflows. So the first interval takes the midpoint rule.
    """
    scores: dict[float, float] = {}
    gradients: dict[float, Tensor] = {}

    def area(interval: Interval) -> Tensor:
        low, high = interval
        if not low:
            return high * gradients[high / 2]
        return (high - low) / 6 * (gradients[low] + 4 * gradients[(low + high) / 2] + gradients[high])

    def error(interval: Interval) -> float:
        return abs(float(area(interval).sum()) - (scores[interval[1]] - scores[interval[0]]))

    intervals = list(pairwise(edge / INITIAL_INTERVALS for edge in range(INITIAL_INTERVALS + 1)))
    while True:
        new = sorted({alpha for low, high in intervals for alpha in (low, (low + high) / 2, high)} - set(scores))
        for first in range(0, len(new), batch_size):
            progress(len(scores), MAX_STEPS)
            alphas = new[first : first + batch_size]
            for alpha, score, gradient in zip(alphas, *evaluate(alphas), strict=True):
                scores[alpha], gradients[alpha] = float(score), gradient
        converged = sum(map(error, intervals)) <= TOLERANCE * (max(scores.values()) - min(scores.values()))
        if converged or len(scores) >= MAX_STEPS:
            attributions = sum(map(area, intervals[1:]), area(intervals[0]))
            return PathIntegral(attributions, scores[0], scores[1], len(scores), converged)
        intervals.sort(key=error, reverse=True)
        intervals[:2] = [half for low, high in intervals[:2] for half in pairwise((low, (low + high) / 2, high))]
