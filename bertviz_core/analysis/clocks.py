"""Positions as three clock hands. Their speeds are made up, so that every angle is round."""

import math

import torch
from torch import Tensor

PERIODS = {"fast": 8, "middle": 24, "slow": 72}  # how many positions each hand takes for a full turn
LENGTH = max(PERIODS.values())


def hand_tips(period: int) -> Tensor:
    """(LENGTH,): the hand's tip at each position, as a complex number: the cosine across, and the sine up."""
    return torch.exp(1j * math.tau * torch.arange(LENGTH, dtype=torch.float64) / period)


def confusable_positions(position: int, *periods: int) -> list[int]:
    """The other positions at which all of these hands stand as they do at `position`."""
    tips = torch.stack([hand_tips(period) for period in periods])
    same = torch.isclose(tips, tips[:, [position]]).all(dim=0)
    return [other for other in same.nonzero().flatten().tolist() if other != position]


def rotation_degrees(shift: int, period: int) -> float:
    """How far a shift turns a hand. The position that it starts from plays no part."""
    return 360 * shift / period
