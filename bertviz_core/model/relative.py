"""Positions as distances (Raffel et al. 2020, T5): each head adds a learned number to a score, by how far it looks."""

import math
from functools import lru_cache

import torch
from torch import Tensor, nn

from bertviz_core.model.config import Config


def distances(first: int, queries: int, keys: int, device: torch.device) -> Tensor:
    """(queries, keys): how far to the right each key stands. The first query stands at position `first`."""
    return torch.arange(keys, device=device) - torch.arange(first, first + queries, device=device)[:, None]


def bucket_of(distance: Tensor, config: Config) -> Tensor:
    """Near distances have a bucket each. Further ones share ever wider buckets, and past `max_distance` the last."""
    buckets = config.buckets if config.causal else config.buckets // 2  # the second half is for looking right
    steps = (-distance).clamp(min=0) if config.causal else distance.abs()
    exact = buckets // 2
    widening = (steps.clamp(min=1) / exact).log() / math.log(config.max_distance / exact) * (buckets - exact)
    bucket = torch.where(steps < exact, steps, (exact + widening.long()).clamp(max=buckets - 1))
    return bucket if config.causal else bucket + buckets * (distance > 0)


class DistanceBias(nn.Module):
    """A number for each bucket and head. All layers of a stack have the same ones."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.weight = nn.Parameter(torch.zeros(config.buckets, config.heads))

    def forward(self, first: int, queries: int, keys: int) -> Tensor:
        """(1, heads, queries, keys): what is added to the scores."""
        buckets = _buckets(self.config, first, queries, keys, self.weight.device)
        return nn.functional.embedding(buckets, self.weight).permute(2, 0, 1)[None]


@lru_cache(maxsize=4)  # every layer asks for the same ones
@torch.inference_mode(False)
def _buckets(config: Config, first: int, queries: int, keys: int, device: torch.device) -> Tensor:
    return bucket_of(distances(first, queries, keys, device), config)
