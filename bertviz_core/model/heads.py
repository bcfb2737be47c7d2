"""The small networks that sit on the last layer and turn its vectors into answers."""

import torch
from torch import Tensor, nn

from bertviz_core.model.config import ACTIVATIONS, Config
from bertviz_core.model.parts import linear, norm

IS_NEXT, NOT_NEXT = 0, 1  # the order of the next-sentence logits in Google's checkpoints
EVERY_WORD = slice(None)


class Pooler(nn.Module):
    """One vector for the whole input, made from the vector at [CLS]."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.dense = linear(config, "head", config.width, config.width)
        self.activation = ACTIVATIONS[config.pooler_activation]  # tanh in BERT
        self.norm = norm(config) if config.shared_head else nn.Identity()

    def forward(self, summary: Tensor) -> Tensor:
        return self.norm(self.activation(self.dense(summary)))  # (batch, width)


class MaskedWordHead(nn.Module):
    """Scores every token of the vocabulary by how well its row of a table matches a position's vector."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.dense = linear(config, "head", config.width, config.table_width)
        self.activation = ACTIVATIONS[config.word_head_activation or config.activation]
        self.norm = norm(config, config.table_width)
        self.bias = nn.Parameter(torch.zeros(config.vocab_size))

    def forward(self, hidden: Tensor, token_table: Tensor, among: Tensor | slice = EVERY_WORD) -> Tensor:
        guess = self.norm(self.activation(self.dense(hidden)))  # (..., width)
        return guess @ token_table[among].T + self.bias[among]  # (..., vocab_size)


class NextWordHead(nn.Module):
    """GPT-2's head has no weights of its own. Its scores are for the token after a position, not the one at it."""

    def __init__(self, scale: float = 1.0) -> None:
        super().__init__()
        self.scale = scale

    def forward(self, hidden: Tensor, token_table: Tensor, among: Tensor | slice = EVERY_WORD) -> Tensor:
        return (hidden * self.scale) @ token_table[among].T  # (..., vocab_size)


class NextSentenceHead(nn.Module):
    """Two logits from the pooled vector: IsNext and NotNext."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.dense = nn.Linear(config.width, 2)

    def forward(self, pooled: Tensor) -> Tensor:
        return self.dense(pooled)  # (batch, 2)


class LabelHead(nn.Module):
    """A logit for each label. Fine-tuning adds this one layer, and nothing else."""

    def __init__(self, width: int, labels: int) -> None:
        super().__init__()
        self.dense = nn.Linear(width, labels)

    def forward(self, vectors: Tensor) -> Tensor:
        return self.dense(vectors)  # (..., labels)
