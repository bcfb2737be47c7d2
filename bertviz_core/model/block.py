"""One Transformer layer: attention mixes the tokens, then a small network works on each token alone."""

from torch import Tensor, nn

from bertviz_core.model.attention import MultiHeadAttention
from bertviz_core.model.config import ACTIVATIONS, Config
from bertviz_core.model.tap import Tap


class FeedForward(nn.Module):
    """Widen, bend, narrow."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.widen = nn.Linear(config.width, config.ffn_width)
        self.activation = ACTIVATIONS[config.activation]
        self.narrow = nn.Linear(config.ffn_width, config.width)

    def forward(self, x: Tensor, tap: Tap) -> Tensor:
        neurons = tap("neurons", self.activation(self.widen(x)))  # (batch, tokens, ffn_width)
        return tap("feed_forward_output", self.narrow(neurons))


class Block(nn.Module):
    """Each of the two steps adds its result to what it was given, and the sum is normalised."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.attention = MultiHeadAttention(config)
        self.attention_norm = nn.LayerNorm(config.width, config.norm_eps)
        self.feed_forward = FeedForward(config)
        self.feed_forward_norm = nn.LayerNorm(config.width, config.norm_eps)

    def forward(self, x: Tensor, allowed: Tensor | None, tap: Tap) -> Tensor:
        x = tap("attended", self.attention_norm(x + self.attention(x, x, allowed, tap)))
        return tap("output", self.feed_forward_norm(x + self.feed_forward(x, tap)))


class PreNormBlock(Block):
    """GPT-2's order: each step reads a normalised copy, and the running sum itself is never normalised."""

    def forward(self, x: Tensor, allowed: Tensor | None, tap: Tap) -> Tensor:
        normed = tap("attention_input", self.attention_norm(x))
        x = tap("attended", x + self.attention(normed, normed, allowed, tap))
        return tap("output", x + self.feed_forward(tap("feed_forward_input", self.feed_forward_norm(x)), tap))
