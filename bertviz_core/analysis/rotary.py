"""Rotary positions: how fast a model's pairs turn, and what turning does to one real score."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import ExplorerError
from bertviz_core.model.config import Config
from bertviz_core.model.tap import Recorder
from bertviz_core.text.encoded import Encoded

MOVES = 100  # how many places two tokens are moved along
DISTANCES = 40  # how far apart they are put, at least


@dataclass(frozen=True)
class Speeds:
    """Radians for each position, (pairs,)."""

    used: Tensor
    plain: Tensor  # before any scaling

    @property
    def slowed(self) -> int:
        """How many pairs a scaling has changed."""
        return int((~torch.isclose(self.used, self.plain, atol=0)).sum())


def pair_speeds(config: Config) -> dict[str, Speeds]:
    """For "all" layers, or for the "global" and the "local" ones if those turn differently."""
    kinds = {
        "global" if config.sliding_window_in(layer) is None else "local": rotary
        for layer in range(config.layers)
        if (rotary := config.rope_in(layer))
    }
    if len(set(kinds.values())) == 1:
        kinds = {"all": kinds.popitem()[1]}
    return {
        kind: Speeds(rotary.inv_freq(config.head_width), replace(rotary, scaling="none").inv_freq(config.head_width))
        for kind, rotary in kinds.items()
    }


def laps(speeds: Tensor) -> Tensor:
    """How many positions each pair takes to go round once."""
    return math.tau / speeds


def hands_alike(speeds: Tensor, distance: int) -> float:
    """The cosine similarity between all the hands at one position, and the same hands `distance` further on."""
    return float((speeds * distance).cos().mean())


@dataclass(frozen=True)
class MovedScores:
    score: float  # as the model computed it
    distance: int  # how far to the right of the query its key stands
    together: Tensor  # after both have moved 0, 1, 2… places along
    distances: Tensor
    apart: Tensor  # with the key at each of those distances
    visible: Tensor  # whether the layer lets a token look there

    @property
    def is_visible(self) -> bool:
        return bool(self.visible[self.distances == self.distance])


def moved_scores(reader: Reader, encoded: Encoded, layer: int, head: int, token: int, target: int) -> MovedScores:
    """One token's query and another's key, as the model made them, turned for other places. Indices count from 0."""
    config = reader.config
    if (rotary := config.rope_in(layer)) is None:
        raise ExplorerError(f"{reader.name} has no rotary positions.")
    names = [f"layers.{layer}.{name}" for name in ("unturned_queries", "unturned_keys", "scores")]
    reader.run([encoded], seen := Recorder(*names))
    queries, keys, scores = (reader.finite(seen[name][0]).cpu() for name in names)
    query, key = queries[head, token], keys[head * len(keys) // config.heads, target]  # heads may share their keys
    divisor = math.sqrt(config.head_width) if config.scaled_scores else 1

    def turned(vector: Tensor, first: int, places: int) -> Tensor:
        return rotary.apply_rope(vector.expand(places, -1), first)

    together = (turned(query, token, MOVES + 1) * turned(key, target, MOVES + 1)).sum(dim=1) / divisor
    distance, reach = target - token, config.sliding_window_in(layer)
    left = max(DISTANCES, abs(distance))
    distances = torch.arange(-left, (max(0, distance) if config.causal else left) + 1)
    apart = turned(key, 0, len(distances)) @ turned(query, left, 1)[0] / divisor
    visible = (distances.abs() <= (left if reach is None else reach)) & ((distances <= 0) | (not config.causal))
    return MovedScores(float(scores[head, token, target]), distance, together, distances, apart, visible)
