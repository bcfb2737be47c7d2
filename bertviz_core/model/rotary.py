"""Positions as turns (Su et al. 2021). Nothing is added to a token's vector: its query and key are turned.

A head's dimensions form pairs, and each pair turns at a speed of its own, by an angle of position × speed. Turning two
vectors together leaves their dot product as it was, so q · k depends only on how far apart two tokens are.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

SCALINGS = ("none", "linear", "llama3", "yarn")


@dataclass(frozen=True)
class Rotary:
    """A scaling stretches a model over longer texts than it first saw, by slowing some or all of the pairs."""

    base: float = 10_000.0
    scaling: str = "none"
    factor: float = 1.0  # how many times slower
    trained_length: int = 0
    few_turns: float = 1.0  # a pair that turns less often than this in `trained_length` is slowed in full
    many_turns: float = 32.0  # one that turns more often is left alone
    gain: float = 1.0  # YaRN also lengthens queries and keys

    def speeds(self, width: int) -> Tensor:
        """(width / 2,): radians for each position. Pair i is made of dimensions i and i + width / 2."""
        plain = 1 / self.base ** (torch.arange(0, width, 2) / width)
        return plain if self.scaling == "none" else plain.lerp(plain / self.factor, self._slowed(plain).clamp(0, 1))

    def _slowed(self, plain: Tensor) -> Tensor:
        """For each pair, from 0 if it is left alone to 1."""
        if self.scaling == "linear":
            return torch.ones_like(plain)
        if self.scaling == "llama3":
            return (self.many_turns - plain * self.trained_length / math.tau) / (self.many_turns - self.few_turns)

        def pair_that_turns(times: float) -> float:
            return len(plain) * math.log(self.trained_length / (times * math.tau), self.base)

        first = max(math.floor(pair_that_turns(self.many_turns)), 0)
        last = min(math.ceil(pair_that_turns(self.few_turns)), 2 * len(plain) - 1)
        return (torch.arange(len(plain)) - first) / (last - first or 0.001)

    def turn(self, x: Tensor, first: int = 0) -> Tensor:
        """(..., tokens, d) queries or keys, of tokens that stand from position `first` on."""
        *_, tokens, d = x.shape
        cos, sin = _waves(self, d, first, tokens, x.device)
        return (x * cos).addcmul_(x.roll(d // 2, dims=-1), sin)  # (a, b) becomes (a cos − b sin, b cos + a sin)


@lru_cache(maxsize=16)  # every layer asks for the same ones
@torch.inference_mode(False)
def _waves(rotary: Rotary, width: int, first: int, tokens: int, device: torch.device) -> tuple[Tensor, Tensor]:
    angles = torch.arange(first, first + tokens)[:, None] * rotary.speeds(width)  # (tokens, width / 2)
    cos, sin = rotary.gain * angles.cos(), rotary.gain * angles.sin()
    return torch.cat([cos, cos], dim=1).to(device), torch.cat([-sin, sin], dim=1).to(device)
