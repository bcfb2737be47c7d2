"""Rotary position embedding, RoPE (Su et al. 2021). Nothing is added to a token's vector: its query and key rotate.

A head's dimensions form pairs, and each pair rotates by an angle of position × its own frequency. Rotating two vectors
together leaves their dot product as it was, so q · k depends only on how far apart two tokens are.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor


@dataclass(frozen=True)
class RotaryEmbedding:
    """RoPE scaling extends a model to longer texts than it was trained on, by lowering some or all frequencies."""

    base: float = 10_000.0
    scaling: str = "none"
    factor: float = 1.0  # what a scaled frequency is divided by
    original_length: int = 0  # the longest text before the scaling
    beta_slow: float = 1.0  # a pair with fewer rotations than this in `original_length` is scaled in full
    beta_fast: float = 32.0  # a pair with more rotations than this is not scaled
    attention_factor: float = 1.0  # YaRN also multiplies queries and keys by this

    def inv_freq(self, head_dim: int) -> Tensor:
        """(head_dim / 2,): radians per position. Pair i is made of dimensions i and i + head_dim / 2."""
        inv_freq = 1 / self.base ** (torch.arange(0, head_dim, 2) / head_dim)
        if self.scaling == "none":
            return inv_freq
        return inv_freq.lerp(inv_freq / self.factor, self._interpolation_ramp(inv_freq).clamp(0, 1))

    def _interpolation_ramp(self, inv_freq: Tensor) -> Tensor:
        """For each pair, how much it is scaled: from 0, not at all, to 1, in full."""
        if self.scaling == "linear":
            return torch.ones_like(inv_freq)
        if self.scaling == "llama3":
            return (self.beta_fast - inv_freq * self.original_length / math.tau) / (self.beta_fast - self.beta_slow)

        def pair_with(rotations: float) -> float:
            return len(inv_freq) * math.log(self.original_length / (rotations * math.tau), self.base)

        low = max(math.floor(pair_with(self.beta_fast)), 0)
        high = min(math.ceil(pair_with(self.beta_slow)), 2 * len(inv_freq) - 1)
        return (torch.arange(len(inv_freq)) - low) / (high - low or 0.001)

    def apply_rope(self, x: Tensor, start_pos: int = 0) -> Tensor:
        """Rotate (..., tokens, d) queries or keys, whose first token is at position `start_pos`."""
        *_, tokens, d = x.shape
        cos, sin = _cos_sin(self, d, start_pos, tokens, x.device)
        return (x * cos).addcmul_(x.roll(d // 2, dims=-1), sin)  # (a, b) becomes (a cos − b sin, b cos + a sin)


@lru_cache(maxsize=16)  # every layer asks for the same ones
@torch.inference_mode(False)
def _cos_sin(
    rope: RotaryEmbedding, head_dim: int, start_pos: int, tokens: int, device: torch.device
) -> tuple[Tensor, Tensor]:
    angles = torch.arange(start_pos, start_pos + tokens)[:, None] * rope.inv_freq(head_dim)  # (tokens, head_dim / 2)
    cos, sin = rope.attention_factor * angles.cos(), rope.attention_factor * angles.sin()
    return torch.cat([cos, cos], dim=1).to(device), torch.cat([-sin, sin], dim=1).to(device)
