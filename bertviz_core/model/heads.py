"""The task heads: small networks that turn the last layer's hidden states into logits."""

import torch
from torch import Tensor, nn

from bertviz_core.model.config import ACTIVATIONS, Config
from bertviz_core.model.layers import ALL, make_linear, make_norm

IS_NEXT, NOT_NEXT = 0, 1  # the order of the next-sentence logits in Google's checkpoints


class Pooler(nn.Module):
    """One vector for the whole input, made from the vector at [CLS]."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.dense = make_linear(config, "head", config.width, config.width)
        self.activation = ACTIVATIONS[config.pooler_activation]  # tanh in BERT
        self.norm = make_norm(config) if config.shared_head else nn.Identity()

    def forward(self, summary: Tensor) -> Tensor:
        return self.norm(self.activation(self.dense(summary)))  # (batch, width)


class MaskedLMHead(nn.Module):
    """Masked language modelling (MLM): a token's logit is its embedding's dot product with the transformed state."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.dense = make_linear(config, "head", config.width, config.embedding_width)
        self.activation = ACTIVATIONS[config.lm_head_activation or config.activation]
        self.norm = make_norm(config, config.embedding_width)
        self.bias = nn.Parameter(torch.zeros(config.vocab_size))

    def forward(self, hidden: Tensor, embeddings: Tensor, vocab_ids: Tensor | slice = ALL) -> Tensor:
        transformed = self.norm(self.activation(self.dense(hidden)))  # (..., width)
        return transformed @ embeddings[vocab_ids].T + self.bias[vocab_ids]  # (..., vocab_size)


class CausalLMHead(nn.Module):
    """GPT-2's head has no weights of its own. Its logits are for the token after a position, not the one at it."""

    def __init__(self, scale: float = 1.0) -> None:
        super().__init__()
        self.scale = scale

    def forward(self, hidden: Tensor, embeddings: Tensor, vocab_ids: Tensor | slice = ALL) -> Tensor:
        return (hidden * self.scale) @ embeddings[vocab_ids].T  # (..., vocab_size)


class NextSentenceHead(nn.Module):
    """Next sentence prediction (NSP). Two logits from the pooled vector: IsNext and NotNext."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.dense = nn.Linear(config.width, 2)

    def forward(self, pooled: Tensor) -> Tensor:
        return self.dense(pooled)  # (batch, 2)


class ClassificationHead(nn.Module):
    """A logit for each label. Fine-tuning adds this one layer, and nothing else."""

    def __init__(self, width: int, labels: int) -> None:
        super().__init__()
        self.dense = nn.Linear(width, labels)

    def forward(self, vectors: Tensor) -> Tensor:
        return self.dense(vectors)  # (..., labels)
