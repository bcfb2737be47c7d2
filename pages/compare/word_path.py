"""One word's hidden states, layer by layer, in two forward passes whose vectors share a space."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from bertviz_core.analysis.compare import Comparison

MAX_OTHER_WORDS = 24


@dataclass(frozen=True)
class WordPath:
    """Everything has an entry for the embeddings and for each layer."""

    cosines: Tensor  # the cosine between the word's vector in A and in B
    others: dict[int, Tensor]  # the same for the words around it, by slot
    baseline: Tensor | None  # the mean cosine between the word in A and those other words in B
    points: Tensor  # (2, layers + 1, 2): both paths, on their first two principal components
    explained_variance: tuple[float, float]  # the share of the variance on each of those components


def word_path(comparison: Comparison, slot: int) -> WordPath:
    def directions(index: int) -> Tensor:
        return normalize(torch.stack(comparison.vectors(index)), dim=-1)  # (2, layers + 1, width)

    own = directions(slot)
    words = [at for at, found in enumerate(comparison.slots) if found.paired and not found.special and at != slot]
    near = {at: directions(at) for at in sorted(words, key=lambda at: abs(at - slot))[:MAX_OTHER_WORDS]}
    across = [(own[0] * other[1]).sum(dim=-1) for other in near.values()]

    centred = own.flatten(0, 1) - own.mean(dim=(0, 1))
    centred = centred * (centred.abs().max() > 1e-6)  # a word that stands still has no path, only rounding
    _, singular_values, axes = torch.linalg.svd(centred, full_matrices=False)
    points = (centred @ axes[:2].T).view(2, -1, 2)
    points = points * torch.where(points[0, 0] > 0, -1, 1)  # the signs are arbitrary: always start at the lower left
    first, second = (singular_values[:2] ** 2 / (singular_values**2).sum().clamp(min=1e-12)).tolist()
    return WordPath(
        cosines=own.prod(dim=0).sum(dim=-1),
        others={at: other.prod(dim=0).sum(dim=-1) for at, other in near.items()},
        baseline=torch.stack(across).mean(dim=0) if across else None,
        points=points,
        explained_variance=(first, second),
    )
