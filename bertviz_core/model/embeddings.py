"""From token ids to the vectors that enter the first layer."""

import torch
from torch import Tensor, nn

from bertviz_core.model.config import Config
from bertviz_core.model.layers import make_embedding, make_norm
from bertviz_core.model.tap import Tap


class Embeddings(nn.Module):
    """Token embedding + position embedding + segment embedding. All three are learned lookup tables."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        width = config.embedding_width
        self.tokens = make_embedding(config.vocab_size, width)
        self.adds_positions = config.positions == "learned"  # RoPE and a relative bias act in attention instead
        if self.adds_positions:
            self.positions = make_embedding(config.max_tokens, width)
        self.segments = make_embedding(config.segments, width)
        self.padding_id = config.padding_id
        if self.padding_id is not None:
            self.padding_position = nn.Parameter(torch.zeros(width))
        self.norm = make_norm(config, width) if config.embedding_norm else nn.Identity()
        self.projection = nn.Linear(width, config.width) if width != config.width else None  # ELECTRA's

    def forward(self, ids: Tensor, segment_ids: Tensor, tap: Tap, start_pos: int = 0) -> Tensor:
        """(batch, tokens) to (batch, tokens, width). The first token is at position `start_pos`."""
        tokens = tap("tokens", self.tokens(ids))
        positions = tap("positions", self.position_embeddings(ids, start_pos)) if self.adds_positions else 0
        segments = tap("segments", self.segments(segment_ids))
        x = self.norm(tap("sum", tokens + segments + positions))
        return tap("output", self.projection(tap("narrow", x)) if self.projection else x)

    def position_embeddings(self, ids: Tensor, start_pos: int = 0) -> Tensor:
        if self.padding_id is None:
            return self.positions(torch.arange(start_pos, start_pos + ids.shape[1], device=ids.device).expand_as(ids))
        counted = ids != self.padding_id  # RoBERTa does not count padding, and gives it a vector of its own
        vectors = self.positions((counted.cumsum(dim=1) - 1).clamp(min=0))
        return torch.where(counted[..., None], vectors, self.padding_position)
