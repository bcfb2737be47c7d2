"""Rotary positions: how fast a model's pairs turn, and what turning does to one real score."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from bertviz_core.analysis.reader import LoadedModel
from bertviz_core.errors import ExplorerError
from bertviz_core.model.config import Config
from bertviz_core.model.tap import Recorder
from bertviz_core.text.encoded import Encoded

MAX_SHIFT = 100  # how many places two tokens are moved along
MIN_DISTANCE_SHOWN = 40  # how far apart they are put, at least


@dataclass(frozen=True)
class RopeFrequencies:
    """Radians for each position, (pairs,)."""

    used: Tensor
    unscaled: Tensor  # before any scaling

    @property
    def n_scaled(self) -> int:
        """How many pairs a scaling has changed."""
        return int((~torch.isclose(self.used, self.unscaled, atol=0)).sum())


def rope_frequencies(config: Config) -> dict[str, RopeFrequencies]:
    """For "all" layers, or for the "global" and the "local" ones if those turn differently."""
    by_layer_type = {
        "global" if config.sliding_window_in(layer) is None else "local": rotary
        for layer in range(config.layers)
        if (rotary := config.rope_in(layer))
    }
    if len(set(by_layer_type.values())) == 1:
        by_layer_type = {"all": by_layer_type.popitem()[1]}
    return {
        kind: RopeFrequencies(rotary.inv_freq(config.head_width), replace(rotary, scaling="none").inv_freq(config.head_width))
        for kind, rotary in by_layer_type.items()
    }


def wavelengths(frequencies: Tensor) -> Tensor:
    """How many positions each pair takes to go round once."""
    return math.tau / frequencies


def mean_cosine(frequencies: Tensor, distance: int) -> float:
    """The cosine similarity between all the hands at one position, and the same hands `distance` further on."""
    return float((frequencies * distance).cos().mean())


@dataclass(frozen=True)
class ShiftedScores:
    score: float  # as the model computed it
    distance: int  # how far to the right of the query its key stands
    by_shift: Tensor  # after both have moved 0, 1, 2… places along
    distances: Tensor
    by_distance: Tensor  # with the key at each of those distances
    visible: Tensor  # whether the layer lets a token look there

    @property
    def is_visible(self) -> bool:
        return bool(self.visible[self.distances == self.distance])


def shifted_scores(reader: LoadedModel, encoded: Encoded, layer: int, head: int, token: int, target: int) -> ShiftedScores:
    """One token's query and another's key, as the model made them, turned for other places. Indices count from 0."""
    config = reader.config
    if (rotary := config.rope_in(layer)) is None:
        raise ExplorerError(f"{reader.name} has no rotary positions.")
    names = [f"layers.{layer}.{name}" for name in ("unturned_queries", "unturned_keys", "scores")]
    reader.run([encoded], recorder := Recorder(*names))
    queries, keys, scores = (reader.check_finite(recorder[name][0]).cpu() for name in names)
    query, key = queries[head, token], keys[head * len(keys) // config.heads, target]  # heads may share their keys
    divisor = math.sqrt(config.head_width) if config.scaled_scores else 1

    def rotated(vector: Tensor, start_pos: int, count: int) -> Tensor:
        return rotary.apply_rope(vector.expand(count, -1), start_pos)

    by_shift = (rotated(query, token, MAX_SHIFT + 1) * rotated(key, target, MAX_SHIFT + 1)).sum(dim=1) / divisor
    distance, sliding_window = target - token, config.sliding_window_in(layer)
    left = max(MIN_DISTANCE_SHOWN, abs(distance))
    distances = torch.arange(-left, (max(0, distance) if config.causal else left) + 1)
    by_distance = rotated(key, 0, len(distances)) @ rotated(query, left, 1)[0] / divisor
    visible = (distances.abs() <= (left if sliding_window is None else sliding_window)) & ((distances <= 0) | (not config.causal))
    return ShiftedScores(float(scores[head, token, target]), distance, by_shift, distances, by_distance, visible)
