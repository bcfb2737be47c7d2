"""From token ids to the vectors that enter the first layer."""

import torch
from torch import Tensor, nn

from bertviz_core.model.config import Config
from bertviz_core.model.parts import norm
from bertviz_core.model.tap import Tap


def table(rows: int, width: int) -> nn.Embedding:
    """A learned vector for each of `rows` ids, left blank until it is initialised or loaded."""
    return nn.Embedding.from_pretrained(torch.empty(rows, width), freeze=False)


class Embeddings(nn.Module):
    """What the token is + where it stands + which sentence it is in. All three are learned tables."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        width = config.table_width
        self.tokens = table(config.vocab_size, width)
        self.adds_positions = config.positions == "learned"  # otherwise each attention sees to them
        if self.adds_positions:
            self.positions = table(config.max_tokens, width)
        self.segments = table(config.segments, width)
        self.padding_id = config.padding_id
        if self.padding_id is not None:
            self.padding_position = nn.Parameter(torch.zeros(width))
        self.norm = norm(config, width) if config.normalises_input else nn.Identity()
        self.widen = nn.Linear(width, config.width) if width != config.width else None  # as in ELECTRA

    def forward(self, ids: Tensor, segment_ids: Tensor, tap: Tap, first: int = 0) -> Tensor:
        """(batch, tokens) to (batch, tokens, width). The first token stands at position `first`."""
        tokens = tap("tokens", self.tokens(ids))
        positions = tap("positions", self.position_vectors(ids, first)) if self.adds_positions else 0
        segments = tap("segments", self.segments(segment_ids))
        x = self.norm(tap("sum", tokens + segments + positions))
        return tap("output", self.widen(tap("narrow", x)) if self.widen else x)

    def position_vectors(self, ids: Tensor, first: int = 0) -> Tensor:
        if self.padding_id is None:
            return self.positions(torch.arange(first, first + ids.shape[1], device=ids.device).expand_as(ids))
        counted = ids != self.padding_id  # RoBERTa does not count padding, and gives it a vector of its own
        vectors = self.positions((counted.cumsum(dim=1) - 1).clamp(min=0))
        return torch.where(counted[..., None], vectors, self.padding_position)
