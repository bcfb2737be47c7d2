"""Relative position bias (Raffel et al. 2020, T5): each head adds a learned number to a score, by the distance."""

import math
from functools import lru_cache

import torch
from torch import Tensor, nn

from bertviz_core.model.config import Config


def relative_positions(start_pos: int, query_length: int, key_length: int, device: torch.device) -> Tensor:
    """(queries, keys): the key's position minus the query's. The first query is at position `start_pos`."""
    return (
        torch.arange(key_length, device=device)
        - torch.arange(start_pos, start_pos + query_length, device=device)[:, None]
    )


def relative_position_bucket(distance: Tensor, config: Config) -> Tensor:
    """Near distances have a bucket each. Further ones share ever wider buckets, and past `max_distance` the last."""
    buckets = config.num_buckets if config.causal else config.num_buckets // 2  # the other half is for later keys
    steps = (-distance).clamp(min=0) if config.causal else distance.abs()
    max_exact = buckets // 2
    log_bucket = (
        (steps.clamp(min=1) / max_exact).log() / math.log(config.max_distance / max_exact) * (buckets - max_exact)
    )
    bucket = torch.where(steps < max_exact, steps, (max_exact + log_bucket.long()).clamp(max=buckets - 1))
    return bucket if config.causal else bucket + buckets * (distance > 0)


class RelativePositionBias(nn.Module):
    """A learned number for each bucket and head. All layers of a stack share them."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.weight = nn.Parameter(torch.zeros(config.num_buckets, config.heads))

    def forward(self, start_pos: int, query_length: int, key_length: int) -> Tensor:
        """(1, heads, queries, keys): what is added to the scores."""
        buckets = _buckets(self.config, start_pos, query_length, key_length, self.weight.device)
        return nn.functional.embedding(buckets, self.weight).permute(2, 0, 1)[None]


@lru_cache(maxsize=4)  # every layer asks for the same ones
@torch.inference_mode(False)
def _buckets(config: Config, start_pos: int, query_length: int, key_length: int, device: torch.device) -> Tensor:
    return relative_position_bucket(relative_positions(start_pos, query_length, key_length, device), config)
