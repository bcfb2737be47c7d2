"""A flat map of the heads, on which those that look at the same tokens lie close together."""

from dataclasses import dataclass

import numpy as np

ROUNDS = 150


@dataclass(frozen=True, eq=False)
class FlatMap:
    places: np.ndarray  # (heads, 2)
    stress: float  # the error of the map's distances as a share of the true ones (root mean square)


def _between(places: np.ndarray) -> np.ndarray:
    return np.linalg.norm(places[:, None] - places, axis=-1)


def flat_map(distances: np.ndarray) -> FlatMap:
    """Multidimensional scaling. It starts from the two principal axes, so the same distances give the same map."""
    count, distances = len(distances), distances.astype(float)
    if not distances.any():
        return FlatMap(np.zeros((count, 2)), 0.0)
    centring = np.eye(count) - 1 / count
    spread, axes = np.linalg.eigh(-0.5 * centring @ distances**2 @ centring)
    places = axes[:, :-3:-1] * np.sqrt(spread[:-3:-1].clip(0))
    places *= np.where(places[0] > 0, -1, 1)  # an axis has no sign of its own: put the first head at the bottom left
    for _ in range(ROUNDS):  # SMACOF: each round moves every head to where the others would like it, on average
        pull = distances / _between(places).clip(1e-9)
        places = (pull.sum(axis=1, keepdims=True) * places - pull @ places) / count
    return FlatMap(places, float(np.linalg.norm(_between(places) - distances) / np.linalg.norm(distances)))


def nearest(distances: np.ndarray, head: int, count: int = 3) -> list[int]:
    """By the true distances, which a flat map can only approach."""
    return [other for other in np.argsort(distances[head], kind="stable").tolist() if other != head][:count]
