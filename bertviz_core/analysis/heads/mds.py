"""Multidimensional scaling (MDS): a map in two dimensions, on which similar heads lie close together."""

from dataclasses import dataclass

import numpy as np

SMACOF_ITERATIONS = 150


@dataclass(frozen=True, eq=False)
class MdsLayout:
    points: np.ndarray  # (heads, 2)
    stress: float  # the error of the map's distances as a share of the true ones (root mean square)


def _pairwise_distances(points: np.ndarray) -> np.ndarray:
    return np.linalg.norm(points[:, None] - points, axis=-1)


def mds(distances: np.ndarray) -> MdsLayout:
    """SMACOF, started from classical MDS and not at random, so that the same distances give the same map."""
    count, distances = len(distances), distances.astype(float)
    if not distances.any():
        return MdsLayout(np.zeros((count, 2)), 0.0)
    centring = np.eye(count) - 1 / count
    eigenvalues, eigenvectors = np.linalg.eigh(-0.5 * centring @ distances**2 @ centring)
    points = eigenvectors[:, :-3:-1] * np.sqrt(eigenvalues[:-3:-1].clip(0))
    points *= np.where(points[0] > 0, -1, 1)  # an axis has no sign of its own: put the first head at the bottom left
    for _ in range(SMACOF_ITERATIONS):  # the Guttman transform, which never raises the stress
        ratios = distances / _pairwise_distances(points).clip(1e-9)
        points = (ratios.sum(axis=1, keepdims=True) * points - ratios @ points) / count
    return MdsLayout(points, float(np.linalg.norm(_pairwise_distances(points) - distances) / np.linalg.norm(distances)))


def nearest(distances: np.ndarray, head: int, count: int = 3) -> list[int]:
    """The nearest heads by the true distances, which the map only approximates."""
    return [other for other in np.argsort(distances[head], kind="stable").tolist() if other != head][:count]
