"""Attention: each token asks a question, and takes a weighted mix of the other tokens' answers."""

import math

import torch
from torch import Tensor, nn

from bertviz_core.model.config import Config
from bertviz_core.model.tap import Tap, no_tap


def attend(queries: Tensor, keys: Tensor, values: Tensor, allowed: Tensor | None, tap: Tap) -> Tensor:
    """softmax(QKᵀ / √d) V. Inputs are (batch, heads, tokens, d); `allowed` says who may look at whom."""
    scores = tap("scores", queries @ keys.mT / math.sqrt(queries.shape[-1]))  # (batch, heads, tokens, tokens)
    if allowed is not None:
        scores = scores.masked_fill(~allowed, -math.inf)
    weights = tap("weights", scores.softmax(dim=-1))  # each row sums to 1
    return tap("head_outputs", weights @ values)  # (batch, heads, tokens, d)


class MultiHeadAttention(nn.Module):
    """Several attentions side by side. Each head has its own learned projections of the whole vector."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.heads = config.heads
        self.query = nn.Linear(config.width, config.width)
        self.key = nn.Linear(config.width, config.width)
        self.value = nn.Linear(config.width, config.width)
        self.output = nn.Linear(config.width, config.width)

    def forward(self, x: Tensor, source: Tensor, allowed: Tensor | None, tap: Tap) -> Tensor:
        """The tokens of `x` look at those of `source`. In self-attention the two are the same."""
        queries = tap("queries", self.split_heads(self.query(x)))
        keys = tap("keys", self.split_heads(self.key(source)))
        values = tap("values", self.split_heads(self.value(source)))
        if tap is no_tap:  # nobody is looking, so torch may do `attend` in one fused step
            head_outputs = nn.functional.scaled_dot_product_attention(queries, keys, values, allowed)
        else:
            head_outputs = attend(queries, keys, values, allowed, tap)
        joined = tap("joined", head_outputs.transpose(1, 2).flatten(2))  # (batch, tokens, width)
        return tap("attention_output", self.output(joined))

    def split_heads(self, x: Tensor) -> Tensor:
        """(batch, tokens, width) to (batch, heads, tokens, d)."""
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)


def allowed_links(x: Tensor, lengths: Tensor | None, causal: bool) -> Tensor | None:
    """Who may look at whom in `x`, shaped to broadcast over the scores. None means everyone."""
    positions = torch.arange(x.shape[1], device=x.device)
    allowed = None
    if lengths is not None:  # nobody looks at padding
        allowed = positions < lengths[:, None, None, None]
    if causal:  # nobody looks ahead
        behind = positions <= positions[:, None]
        allowed = behind if allowed is None else allowed & behind
    return allowed


def allowed_for(rows: slice, allowed: Tensor | None) -> Tensor | None:
    """The same for only some of the tokens that look."""
    return allowed if allowed is None or allowed.shape[-2] == 1 else allowed[..., rows, :]
