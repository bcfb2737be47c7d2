"""Sinusoidal position encodings, as in "Attention Is All You Need" (Vaswani et al. 2017)."""

import torch
from torch import Tensor

from bertviz_core.errors import ExplorerError


def sinusoidal_positions(length: int, width: int, base: float = 10_000.0) -> Tensor:
    """(length, width). Dimensions 2i and 2i + 1 are the sine and the cosine of one angle, pos / base^(2i / width)."""
    if length < 1 or width < 1 or not base > 0:
        raise ExplorerError(f"Length, width and base must all be above 0, not {length}, {width} and {base}.")
    positions = torch.arange(length, dtype=torch.float64)[:, None]
    dimensions = torch.arange(width, dtype=torch.float64)
    angles = positions / base ** (2 * (dimensions // 2) / width)
    return torch.where(dimensions % 2 == 0, angles.sin(), angles.cos()).float()
