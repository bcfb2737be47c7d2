"""Scaled dot-product attention: each token's query is compared with every key, and takes a weighted mix of values."""

import math

import torch
from torch import Tensor, nn

from bertviz_core.model.config import Config
from bertviz_core.model.layers import make_linear, make_norm
from bertviz_core.model.relative_bias import RelativePositionBias, relative_positions
from bertviz_core.model.tap import LayerKVCache, Tap, buffer_for, no_tap

# With fewer keys, the fused kernel turns NaN into 0 on a CPU, so a broken model would seem to answer. In training, the
# gradients show the NaN.
MIN_FUSED_KEYS = 16


def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    attn_mask: Tensor | None,
    tap: Tap,
    scaled: bool = True,
    bias: Tensor | None = None,
) -> Tensor:
    """softmax(QKᵀ / √d) V. Inputs are (batch, heads, tokens, d); `attn_mask` is True where a query may see a key."""
    out = buffer_for("weights", tap)  # usually None; a trace gives the tensor to write the weights into
    scores = torch.matmul(queries, keys.mT, out=out)  # (batch, heads, tokens, tokens)
    if scaled:
        scores /= math.sqrt(queries.shape[-1])
    scores = tap("scores", scores if bias is None else scores + bias)  # T5 adds its relative position bias
    if attn_mask is not None:
        scores = scores.masked_fill(~attn_mask, -math.inf)
    weights = tap("weights", torch.softmax(scores, dim=-1, out=out))  # each row sums to 1
    return tap("head_outputs", weights @ values)  # (batch, heads, tokens, d)


class MultiHeadAttention(nn.Module):
    """Several attention heads side by side, each with its own learned projections of the whole vector.

    In grouped-query attention (GQA), several query heads share one key and value head.
    """

    def __init__(self, config: Config, layer: int | None = 0) -> None:
        """`layer` is None in cross-attention, which uses no positions."""
        super().__init__()
        self.heads, self.head_dim, self.scaled = config.heads, config.head_width, config.scaled_scores
        n_kv_heads = config.n_kv_heads or config.heads
        self.n_rep = config.heads // n_kv_heads  # query heads for each key and value head
        self.query = make_linear(config, "qkv", config.width, config.heads * self.head_dim)
        self.key = make_linear(config, "qkv", config.width, n_kv_heads * self.head_dim)
        self.value = make_linear(config, "qkv", config.width, n_kv_heads * self.head_dim)
        self.output = make_linear(config, "output", config.heads * self.head_dim, config.width)
        self.query_norm = make_norm(config, self.head_dim) if config.qk_norm else None
        self.key_norm = make_norm(config, self.head_dim) if config.qk_norm else None
        self.rope = None if layer is None else config.rope_in(layer)
        self.sliding_window = None if layer is None else config.sliding_window_in(layer)
        is_relative = config.positions == "relative" and layer is not None
        self.position_bias = RelativePositionBias(config) if is_relative else None

    def forward(
        self,
        x: Tensor,
        attn_mask: Tensor | None,
        tap: Tap,
        start_pos: int = 0,
        context: Tensor | None = None,
        context_start_pos: int = 0,
    ) -> Tensor:
        """Queries come from `x`, whose first token is at `start_pos`. Keys and values come from `context`, or `x`."""
        if context is None:  # self-attention
            context, context_start_pos = x, start_pos
        queries = self.split_heads(self.query(x))
        keys = self.split_heads(self.key(context))
        values = self.split_heads(self.value(context))

        if self.query_norm and self.key_norm:
            queries, keys = self.query_norm(queries), self.key_norm(keys)
        if self.rope:
            queries = self.rope.apply_rope(tap("unturned_queries", queries), start_pos)
            keys = self.rope.apply_rope(tap("unturned_keys", keys), context_start_pos)
        queries = tap("queries", queries)
        keys = tap("keys", repeat_kv(keys, self.n_rep))  # a KV cache is a tap that prepends the earlier ones here
        values = tap("values", repeat_kv(values, self.n_rep))

        span = start_pos, queries.shape[2], keys.shape[2]
        if self.sliding_window is not None:
            attn_mask = apply_sliding_window(attn_mask, relative_positions(*span, x.device), self.sliding_window)
        bias = tap("distance_bias", self.position_bias(*span)) if self.position_bias else None

        needs_weights = not (tap is no_tap or isinstance(tap, LayerKVCache))
        is_fusable = self.scaled and bias is None and (keys.shape[2] >= MIN_FUSED_KEYS or keys.requires_grad)
        if is_fusable and not needs_weights:  # torch's fused kernel
            head_outputs = nn.functional.scaled_dot_product_attention(queries, keys, values, attn_mask)
        else:
            head_outputs = attend(queries, keys, values, attn_mask, tap, self.scaled, bias)
        joined = tap("joined", head_outputs.transpose(1, 2).flatten(2))  # (batch, tokens, heads × d)
        return tap("attention_output", self.output(joined))

    def split_heads(self, x: Tensor) -> Tensor:
        """(batch, tokens, heads × d) to (batch, heads, tokens, d)."""
        return torch.unflatten(x, -1, (-1, self.head_dim)).transpose(1, 2)


def repeat_kv(x: Tensor, n_rep: int) -> Tensor:
    """For GQA: (batch, n_kv_heads, tokens, d) keys or values, with a copy for each query head that shares them."""
    return x if n_rep == 1 else torch.stack([x] * n_rep, dim=2).flatten(1, 2)


def make_attn_mask(x: Tensor, lengths: Tensor | None, causal: bool) -> Tensor | None:
    """True where a token of `x` may attend to another, shaped to broadcast over the scores. None masks nothing."""
    positions = torch.arange(x.shape[1], device=x.device)
    attn_mask = None
    if lengths is not None:  # the padding mask: no token sees padding
        attn_mask = positions < lengths[:, None, None, None]
    if causal:  # the causal mask: no token sees a later one
        causal_mask = positions <= positions[:, None]
        attn_mask = causal_mask if attn_mask is None else attn_mask & causal_mask
    return attn_mask


def mask_rows(rows: slice, attn_mask: Tensor | None) -> Tensor | None:
    """The part of a mask that belongs to the queries in `rows`."""
    return attn_mask if attn_mask is None or attn_mask.shape[-2] == 1 else attn_mask[..., rows, :]


def apply_sliding_window(attn_mask: Tensor | None, distance: Tensor, sliding_window: int) -> Tensor:
    """Also mask the distant keys. Every token still sees itself, or padding could leave softmax an empty row."""
    near = distance.abs() <= sliding_window
    return near if attn_mask is None else (attn_mask & near) | (distance == 0)
