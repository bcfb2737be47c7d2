"""From token ids to the vectors that enter the first layer."""

import torch
from torch import Tensor, nn

from bertviz_core.model.config import Config
from bertviz_core.model.tap import Tap


def table(rows: int, width: int) -> nn.Embedding:
    """A learned vector for each of `rows` ids, left blank until it is initialised or loaded."""
    return nn.Embedding.from_pretrained(torch.empty(rows, width), freeze=False)


class Embeddings(nn.Module):
    """What the token is + where it stands + which sentence it is in. All three are learned tables."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.tokens = table(config.vocab_size, config.width)
        self.positions = table(config.max_tokens, config.width)
        self.segments = table(config.segments, config.width)
        self.padding_id = config.padding_id
        if self.padding_id is not None:
            self.padding_position = nn.Parameter(torch.zeros(config.width))
        self.norm = nn.LayerNorm(config.width, config.norm_eps) if config.normalises_input else nn.Identity()

    def forward(self, ids: Tensor, segment_ids: Tensor, tap: Tap) -> Tensor:
        """(batch, tokens) to (batch, tokens, width)."""
        tokens = tap("tokens", self.tokens(ids))
        positions = tap("positions", self.position_vectors(ids))
        segments = tap("segments", self.segments(segment_ids))
        return tap("output", self.norm(tap("sum", tokens + segments + positions)))

    def position_vectors(self, ids: Tensor) -> Tensor:
        if self.padding_id is None:
            return self.positions(torch.arange(ids.shape[1], device=ids.device).expand_as(ids))
        counted = ids != self.padding_id  # RoBERTa does not count padding, and gives it a vector of its own
        vectors = self.positions((counted.cumsum(dim=1) - 1).clamp(min=0))
        return torch.where(counted[..., None], vectors, self.padding_position)
