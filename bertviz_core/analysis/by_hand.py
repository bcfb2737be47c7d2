"""Attention that is small enough for paper: three tokens of two numbers each. Words and matrices are made up."""

from dataclasses import dataclass

import torch
from torch import Tensor

from bertviz_core.model.attention import attend
from bertviz_core.model.tap import Recorder

Points = tuple[tuple[float, float], ...]

WORDS = ("crow", "jug", "it")
DEFAULT_VECTORS: Points = ((1, -1), (-1, -1), (0, 1))  # for each word: how alive it is, and how vague
MAX_VALUE = 2  # no number of a vector is further from 0
MATRICES: dict[str, Points] = {
    "query": ((0, 1), (0, 1)),  # the vaguer a word, the harder it seeks
    "key": ((1, 0), (0, -1)),  # it is found by being alive, and not vague
    "value": ((2, 0), (0, 1)),  # it hands over, above all, whether it is alive
}


@dataclass(frozen=True, eq=False)
class ToyAttention:
    """A row for each token."""

    inputs: Tensor
    queries: Tensor
    keys: Tensor
    values: Tensor
    scores: Tensor  # (tokens, tokens): the row's token looks at the column's
    weights: Tensor
    outputs: Tensor

    @property
    def dots(self) -> Tensor:
        return self.queries @ self.keys.T


def toy_attention(vectors: Points) -> ToyAttention:
    """One head, through the same `attend` as a real model's."""
    inputs = torch.tensor(vectors, dtype=torch.float64)
    queries, keys, values = (inputs @ inputs.new_tensor(MATRICES[role]).T for role in ("query", "key", "value"))
    recorder = Recorder("scores", "weights")
    outputs = attend(queries, keys, values, None, recorder)
    return ToyAttention(inputs, queries, keys, values, recorder["scores"], recorder["weights"], outputs)
