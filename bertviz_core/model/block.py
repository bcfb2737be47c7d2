"""One Transformer layer: attention mixes the tokens, then a small network works on each token alone."""

from torch import Tensor, nn

from bertviz_core.model.attention import MultiHeadAttention, allowed_for
from bertviz_core.model.config import ACTIVATIONS, Config
from bertviz_core.model.tap import Tap

ALL = slice(None)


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

    def forward(self, x: Tensor, allowed: Tensor | None, tap: Tap, rows: slice = ALL) -> Tensor:
        return self.work_alone(self.look_around(x, allowed, tap, rows), tap)

    def look_around(self, x: Tensor, allowed: Tensor | None, tap: Tap, rows: slice = ALL) -> Tensor:
        """The tokens in `rows`, plus what attention brings them from all the tokens."""
        source = self.attention_input(x, tap)
        return x[:, rows] + self.attention(source[:, rows], source, allowed_for(rows, allowed), tap)

    def attention_input(self, x: Tensor, tap: Tap) -> Tensor:
        return x

    def work_alone(self, summed: Tensor, tap: Tap) -> Tensor:
        """From here on, no token sees another."""
        x = tap("attended", self.attention_norm(summed))
        return tap("output", self.feed_forward_norm(x + self.feed_forward(x, tap)))


class PreNormBlock(Block):
    """GPT-2's order: each step reads a normalised copy, and the running sum itself is never normalised."""

    def attention_input(self, x: Tensor, tap: Tap) -> Tensor:
        return tap("attention_input", self.attention_norm(x))

    def work_alone(self, summed: Tensor, tap: Tap) -> Tensor:
        x = tap("attended", summed)
        return tap("output", x + self.feed_forward(tap("feed_forward_input", self.feed_forward_norm(x)), tap))
