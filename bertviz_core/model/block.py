"""One Transformer layer: attention mixes the tokens, and then an MLP transforms each token on its own."""

from torch import Tensor, nn

from bertviz_core.model.attention import MultiHeadAttention
from bertviz_core.model.config import ACTIVATIONS, Config
from bertviz_core.model.layers import make_linear, make_norm
from bertviz_core.model.tap import Tap, scoped


class MLP(nn.Module):
    """The feed-forward network, down(activation(up(x))).

    A gated one computes down(activation(gate(x)) * up(x)). With SiLU that is SwiGLU, and with GELU it is GeGLU.
    """

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.activation = ACTIVATIONS[config.activation]
        self.gate_proj = make_linear(config, "mlp", config.width, config.ffn_width) if config.gated else None
        self.up_proj = make_linear(config, "mlp", config.width, config.ffn_width)
        self.down_proj = make_linear(config, "mlp", config.ffn_width, config.width)

    def forward(self, x: Tensor, tap: Tap) -> Tensor:
        if self.gate_proj is None:
            neurons = self.activation(self.up_proj(x))  # (batch, tokens, ffn_width)
        else:
            neurons = tap("gates", self.activation(self.gate_proj(x))) * self.up_proj(x)
        return tap("feed_forward_output", self.down_proj(tap("neurons", neurons)))


class Block(nn.Module):
    """Post-norm, as in BERT and the 2017 paper: each sublayer's output is added to its input, and the sum is normed."""

    def __init__(self, config: Config, layer: int = 0) -> None:
        super().__init__()
        self.attention = MultiHeadAttention(config, layer)
        self.attention_norm = make_norm(config) if layer or config.first_norm else nn.Identity()
        self.mlp = MLP(config)
        self.mlp_norm = make_norm(config)

    def forward(self, x: Tensor, attn_mask: Tensor | None, tap: Tap, start_pos: int = 0) -> Tensor:
        """`x` is (batch, tokens, width), and its first token is at position `start_pos`."""
        x = tap("attended", self.attention_norm(x + self.attention(x, attn_mask, tap, start_pos)))
        return tap("output", self.mlp_norm(x + self.mlp(x, tap)))


class PreNormBlock(Block):
    """Pre-norm, as in GPT-2 and Llama: each sublayer reads a normed copy, and the residual stream is never normed."""

    def forward(self, x: Tensor, attn_mask: Tensor | None, tap: Tap, start_pos: int = 0) -> Tensor:
        normed = tap("attention_input", self.attention_norm(x))
        x = tap("attended", x + self.attention(normed, attn_mask, tap, start_pos))
        normed = tap("feed_forward_input", self.mlp_norm(x))
        return tap("output", x + self.mlp(normed, tap))


class PreNormDecoderBlock(Block):
    """T5's decoder has a third sublayer in the middle: cross-attention from its tokens to the encoder's output."""

    def __init__(self, config: Config, layer: int = 0) -> None:
        super().__init__(config, layer)
        self.cross_attention = MultiHeadAttention(config, None)
        self.cross_attention_norm = make_norm(config)

    def forward(  # type: ignore[override]
        self, x: Tensor, attn_mask: Tensor | None, tap: Tap, start_pos: int, encoder_output: Tensor
    ) -> Tensor:
        normed = tap("attention_input", self.attention_norm(x))
        x = x + self.attention(normed, attn_mask, tap, start_pos)
        normed = self.cross_attention_norm(x)
        x = tap("attended", x + self.cross_attention(normed, None, scoped("cross", tap), context=encoder_output))
        normed = tap("feed_forward_input", self.mlp_norm(x))
        return tap("output", x + self.mlp(normed, tap))
