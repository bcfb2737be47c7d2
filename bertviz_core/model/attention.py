"""Attention: each token asks a question, and takes a weighted mix of the other tokens' answers."""

import math

import torch
from torch import Tensor, nn

from bertviz_core.model.config import Config
from bertviz_core.model.parts import linear, norm
from bertviz_core.model.relative import DistanceBias, distances
from bertviz_core.model.tap import Tap, no_tap, place_for


def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    allowed: Tensor | None,
    tap: Tap,
    scaled: bool = True,
    bias: Tensor | None = None,
) -> Tensor:
    """softmax(QKᵀ / √d) V. Inputs are (batch, heads, tokens, d); `allowed` says who may look at whom."""
    out = place_for("weights", tap)  # usually None; in a trace, the memory in which the weights will be kept
    scores = torch.matmul(queries, keys.mT, out=out)  # (batch, heads, tokens, tokens)
    if scaled:
        scores /= math.sqrt(queries.shape[-1])
    scores = tap("scores", scores if bias is None else scores + bias)  # T5 adds a number for each distance
    if allowed is not None:
        scores = scores.masked_fill(~allowed, -math.inf)
    weights = tap("weights", torch.softmax(scores, dim=-1, out=out))  # each row sums to 1
    return tap("head_outputs", weights @ values)  # (batch, heads, tokens, d)


class MultiHeadAttention(nn.Module):
    """Several attentions side by side. Each head has its own learned projections of the whole vector."""

    def __init__(self, config: Config, layer: int | None = 0) -> None:
        """`layer` is None in cross-attention, where two texts meet and no position counts."""
        super().__init__()
        self.heads, self.d, self.scaled = config.heads, config.head_width, config.scaled_scores
        key_heads = config.key_heads or config.heads
        self.sharing = config.heads // key_heads  # how many heads use each key and value
        self.query = linear(config, "qkv", config.width, config.heads * self.d)
        self.key = linear(config, "qkv", config.width, key_heads * self.d)
        self.value = linear(config, "qkv", config.width, key_heads * self.d)
        self.output = linear(config, "output", config.heads * self.d, config.width)
        self.query_norm = norm(config, self.d) if config.query_key_norm else None
        self.key_norm = norm(config, self.d) if config.query_key_norm else None
        self.rotary = None if layer is None else config.rotary_in(layer)
        self.reach = None if layer is None else config.reach_in(layer)
        self.distance_bias = DistanceBias(config) if config.positions == "relative" and layer is not None else None

    def forward(
        self, x: Tensor, source: Tensor, allowed: Tensor | None, tap: Tap, first: int = 0, source_first: int = 0
    ) -> Tensor:
        """The tokens of `x` look at those of `source`; in self-attention, the same. Each starts at its `first`."""
        queries = self.split_heads(self.query(x))
        keys, values = self.split_heads(self.key(source)), self.split_heads(self.value(source))
        if self.query_norm and self.key_norm:
            queries, keys = self.query_norm(queries), self.key_norm(keys)
        if self.rotary:
            queries = self.rotary.turn(tap("unturned_queries", queries), first)
            keys = self.rotary.turn(tap("unturned_keys", keys), source_first)
        queries, keys, values = (
            tap("queries", queries),
            tap("keys", self.share(keys)),
            tap("values", self.share(values)),
        )

        places = first, queries.shape[2], keys.shape[2]
        if self.reach is not None:
            allowed = within_reach(allowed, distances(*places, x.device), self.reach)
        bias = tap("distance_bias", self.distance_bias(*places)) if self.distance_bias else None
        if tap is no_tap and self.scaled and bias is None:  # nobody is looking, so torch may do it in one fused step
            head_outputs = nn.functional.scaled_dot_product_attention(queries, keys, values, allowed)
        else:
            head_outputs = attend(queries, keys, values, allowed, tap, self.scaled, bias)
        joined = tap("joined", head_outputs.transpose(1, 2).flatten(2))  # (batch, tokens, heads × d)
        return tap("attention_output", self.output(joined))

    def split_heads(self, x: Tensor) -> Tensor:
        """(batch, tokens, heads × d) to (batch, heads, tokens, d)."""
        return torch.unflatten(x, -1, (-1, self.d)).transpose(1, 2)

    def share(self, x: Tensor) -> Tensor:
        """Keys or values, with a copy for each head that uses them."""
        return x if self.sharing == 1 else torch.stack([x] * self.sharing, dim=2).flatten(1, 2)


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


def within_reach(allowed: Tensor | None, distance: Tensor, reach: int) -> Tensor:
    """In a local layer. Padding far from any word may look at itself, as softmax needs something to choose."""
    near = distance.abs() <= reach
    return near if allowed is None else (allowed & near) | (distance == 0)
