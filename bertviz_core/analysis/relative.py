"""Relative positions: which distances share a bucket, and what each head has learned to add for it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from bertviz_core.analysis.reader import LoadedModel
from bertviz_core.model.config import Config
from bertviz_core.model.relative_bias import relative_position_bucket


@dataclass(frozen=True)
class DistanceBucket:
    """The distances from `nearest` to `furthest`. They are negative to the left, and None is any further one."""

    row: int  # in the model's table
    nearest: int
    furthest: int | None

    @property
    def name(self) -> str:
        if not self.nearest:
            return "the token itself"
        end = " or more" if self.furthest is None else f"–{abs(self.furthest)}" * (self.furthest != self.nearest)
        return f"{abs(self.nearest)}{end} to the {'left' if self.nearest < 0 else 'right'}"


def distance_buckets(config: Config) -> list[DistanceBucket]:
    """From left to right, all that a text which the model can read may use."""
    limit = min(config.max_distance, config.max_tokens) + 1
    distances = torch.arange(-limit, 1 if config.causal else limit + 1)
    rows, sizes = relative_position_bucket(distances, config).unique_consecutive(return_counts=True)
    buckets = []
    for row, shared in zip(rows.tolist(), distances.split(sizes.tolist()), strict=True):
        nearest, furthest = sorted((int(shared[0]), int(shared[-1])), key=abs)
        buckets.append(DistanceBucket(row, nearest, None if abs(furthest) == limit else furthest))
    return buckets


def buckets_away(config: Config, distance: int) -> int:
    """How many buckets lead from a token's own to that of a distance. Left and right are cut alike."""
    return int(relative_position_bucket(torch.tensor(-abs(distance)), config))


@dataclass(frozen=True)
class BucketBiases:
    buckets: list[DistanceBucket]
    values: Tensor  # (heads, buckets)


@torch.no_grad()
def distance_biases(reader: LoadedModel) -> dict[str, BucketBiases]:
    """For the "encoder", and the "decoder" if there is one. All layers of a stack use the first one's table."""
    biases = {}
    for name, stack in (("encoder", reader.network), ("decoder", reader.network.decoder)):
        if stack is not None:
            used, table = distance_buckets(stack.config), stack.get_parameter("layers.0.attention.position_bias.weight")
            biases[name] = BucketBiases(used, reader.check_finite(table[[bucket.row for bucket in used]].T).cpu())
    return biases
