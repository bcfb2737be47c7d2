"""From a word's contextual embeddings to what the page shows of every layer: a map, neighbours and mean cosines."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from bertviz_core.analysis.contexts import Contexts

NEIGHBOURS = 5


@dataclass(frozen=True)
class Geometry:
    """The first index of each tensor is the layer, with 0 for the embeddings."""

    uses: Contexts
    senses: list[str]  # of the first uses. The learner's own come after them, and have none.
    cosines: Tensor  # (layers + 1, uses, uses)
    points: Tensor  # (layers + 1, uses, 2)
    explained: list[float]  # the share of the uses' variance that each map shows
    means: dict[str, list[float]]  # mean cosines by layer; empty if there is one use

    def nearest(self) -> tuple[Tensor, Tensor]:
        """Cosines and indices, each (layers + 1, uses, at most NEIGHBOURS). A use is not its own neighbour."""
        count = len(self.uses.texts)
        others = self.cosines.masked_fill(torch.eye(count, dtype=torch.bool), -torch.inf)
        values, indices = others.sort(dim=-1, descending=True, stable=True)
        return values[..., : min(NEIGHBOURS, count - 1)], indices[..., : min(NEIGHBOURS, count - 1)]

    def cosine_to_senses(self, layer: int, use: int) -> dict[str, float]:
        """A use's mean cosine with the other uses of each sense."""
        members: dict[str, list[int]] = {}
        for at, sense in enumerate(self.senses):
            if at != use:
                members.setdefault(sense, []).append(at)
        return {sense: float(self.cosines[layer, use, own].double().mean()) for sense, own in members.items()}


def layer_maps(vectors: Tensor) -> tuple[Tensor, list[float]]:
    """Each layer's PCA of the unit vectors, rotated or mirrored to match the layer after it (orthogonal Procrustes).

    Nothing is rescaled, so uses that are nearly the same vector stand together.
    """
    directions = torch.nn.functional.normalize(vectors.double(), dim=-1)
    u, spread, _ = torch.linalg.svd(directions - directions.mean(dim=1, keepdim=True), full_matrices=False)
    maps = torch.zeros(*vectors.shape[:2], 2).double()
    maps[..., : spread.shape[1]] = (u * spread[:, None])[..., :2]
    for layer in reversed(range(len(maps) - 1)):
        left, _, right = torch.linalg.svd(maps[layer].T @ maps[layer + 1])
        maps[layer] = maps[layer] @ left @ right
    # Lay the widest direction of all the maps across the screen, with the first use at the top left.
    flat = maps.flatten(0, 1)
    maps = maps @ torch.linalg.eigh(flat.T @ flat).eigenvectors.flip(1)
    maps *= torch.where(maps[:, 0].sum(dim=0) > 0, -1, 1)
    variance = spread.square()
    explained = (variance[:, :2].sum(dim=1) / variance.sum(dim=1)).where(variance.sum(dim=1) > 1e-10, 1)
    return maps.float(), explained.tolist()


def geometry_of(uses: Contexts, senses: Sequence[str] = ()) -> Geometry:
    means = {str(name): column.tolist() for name, column in uses.mean_cosines(senses).items()}
    return Geometry(uses, list(senses), uses.cosines(), *layer_maps(uses.vectors), means)
