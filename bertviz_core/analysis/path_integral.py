"""Add up gradients along a path from 0 to 1, with the most steps where the path is steepest."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from torch import Tensor

from bertviz_core.analysis.progress import Progress, silent

FIRST_STRETCHES = 8
MOST_STEPS = 129
TOLERANCE = 0.01  # of the score's whole range along the path

Probe = Callable[[list[float]], tuple[Tensor, Tensor]]  # places to their scores, and to (places, parts) gradients
Stretch = tuple[float, float]


class PathIntegral(NamedTuple):
    """Completeness: the parts of an exact integral sum to `end − start`."""

    parts: Tensor
    start: float
    end: float
    steps: int
    settled: bool  # within TOLERANCE, before the steps ran out

    @property
    def total(self) -> float:
        return float(self.parts.sum())


def integrate(probe: Probe, batch: int, progress: Progress = silent) -> PathIntegral:
    """Simpson's rule on each stretch. Those whose gradients least explain their change of score are halved.

    A Transformer's answer often appears within a hundredth of the path, which evenly spaced steps would jump over.
    The gradient at 0 is never used. A blank of zeros can be a singular point, where each normalisation multiplies the
    gradient by 1/√eps until it overflows. So the first stretch takes the midpoint rule.
    """
    scores: dict[float, float] = {}
    gradients: dict[float, Tensor] = {}

    def area(stretch: Stretch) -> Tensor:
        low, high = stretch
        if not low:
            return high * gradients[high / 2]
        return (high - low) / 6 * (gradients[low] + 4 * gradients[(low + high) / 2] + gradients[high])

    def error(stretch: Stretch) -> float:
        return abs(float(area(stretch).sum()) - (scores[stretch[1]] - scores[stretch[0]]))

    stretches = list(pairwise(edge / FIRST_STRETCHES for edge in range(FIRST_STRETCHES + 1)))
    while True:
        new = sorted({place for low, high in stretches for place in (low, (low + high) / 2, high)} - set(scores))
        for first in range(0, len(new), batch):
            progress(len(scores), MOST_STEPS)
            places = new[first : first + batch]
            for place, score, gradient in zip(places, *probe(places), strict=True):
                scores[place], gradients[place] = float(score), gradient
        settled = sum(map(error, stretches)) <= TOLERANCE * (max(scores.values()) - min(scores.values()))
        if settled or len(scores) >= MOST_STEPS:
            parts = sum(map(area, stretches[1:]), area(stretches[0]))
            return PathIntegral(parts, scores[0], scores[1], len(scores), settled)
        stretches.sort(key=error, reverse=True)
        stretches[:2] = [half for low, high in stretches[:2] for half in pairwise((low, (low + high) / 2, high))]
