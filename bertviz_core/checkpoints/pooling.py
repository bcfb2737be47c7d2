"""From a vector for each token to one for the text, as sentence-transformers' modules do it.

Every step works on parts, (tokens, width), whose sum is the text's vector. So each token's share is known at the end.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from bertviz_core.errors import CheckpointError

MODES = {
    "cls": "the first token",
    "max": "the largest of each number",
    "mean": "the mean",
    "mean_sqrt_len_tokens": "the sum over √length",
    "weightedmean": "the mean, weighted by position",
    "lasttoken": "the last token",
}
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {  # each keeps 0 at 0, so it only scales a number
    "Identity": lambda x: x,
    "Tanh": torch.tanh,
    "ReLU": functional.relu,
    "GELU": functional.gelu,
    "SiLU": functional.silu,
}


@dataclass(frozen=True, eq=False)
class Dense:
    """The tokens share its bias equally, and the activation scales each token's part as it scales their sum."""

    weight: Tensor
    bias: Tensor | None
    activation: str
    residual: bool = False
    residual_weight: Tensor | None = None  # the residual's own matrix, where the width changes

    def __call__(self, parts: Tensor) -> Tensor:
        if parts.shape[1] != self.weight.shape[1]:
            raise CheckpointError(
                f"Its Dense module takes {self.weight.shape[1]} numbers and would get {parts.shape[1]}. "
                "The folder mixes the files of two models."
            )
        mixed = parts @ self.weight.to(parts.device).T
        if self.bias is not None:
            mixed = mixed + self.bias.to(parts.device) / len(parts)
        total = mixed.sum(dim=0)
        mixed = mixed * torch.where(total == 0, 0, ACTIVATIONS[self.activation](total) / total)
        if not self.residual:
            return mixed
        return mixed + (parts if self.residual_weight is None else parts @ self.residual_weight.to(parts.device).T)


class Normalize:
    def __call__(self, parts: Tensor) -> Tensor:
        return parts / parts.sum(dim=0).norm().clamp(min=1e-12)


@dataclass(frozen=True)
class Pooling:
    modes: tuple[str, ...] = ("mean",)  # the vectors of several are joined end to end
    include_prompt: bool = True
    steps: tuple[Dense | Normalize, ...] = ()
    width: int | None = None  # only so many numbers are kept at the end

    @property
    def dense(self) -> list[Dense]:
        return [step for step in self.steps if isinstance(step, Dense)]

    def parts(self, hidden: Tensor, prompt_tokens: int = 0) -> Tensor:
        """The last layer's vectors, (tokens, width), to each token's part of the text's vector."""
        start = 0 if self.include_prompt else prompt_tokens
        parts = torch.cat([hidden[start:] * _weights(mode, hidden, start) for mode in self.modes], dim=1)
        for step in self.steps:
            parts = step(parts)
        return functional.pad(parts[:, : self.width], (0, 0, start, 0))


def _weights(mode: str, hidden: Tensor, start: int) -> Tensor:
    """How much of each token from `first` on goes into the text's vector: (tokens, 1), or (tokens, width)."""
    positions = torch.arange(start, len(hidden), device=hidden.device)[:, None]
    if mode == "max":
        return positions == start + hidden[start:].argmax(dim=0)
    if mode in ("cls", "lasttoken"):
        return positions == (start if mode == "cls" else len(hidden) - 1)
    if mode == "weightedmean":
        return (positions + 1) / (positions + 1).sum()
    return torch.ones_like(positions) / len(positions) ** (1 if mode == "mean" else 0.5)
