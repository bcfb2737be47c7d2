"""One Transformer layer: attention mixes the tokens, then a small network works on each token alone."""

from torch import Tensor, nn

from bertviz_core.model.attention import MultiHeadAttention, allowed_for
from bertviz_core.model.config import ACTIVATIONS, Config
from bertviz_core.model.parts import linear, norm
from bertviz_core.model.tap import Tap, within

ALL = slice(None)


class FeedForward(nn.Module):
    """Widen, bend, narrow."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.widen = linear(config, "feed_forward", config.width, config.ffn_width)
        self.activation = ACTIVATIONS[config.activation]
        self.widen_again = linear(config, "feed_forward", config.width, config.ffn_width) if config.gated else None
        self.narrow = linear(config, "feed_forward", config.ffn_width, config.width)

    def forward(self, x: Tensor, tap: Tap) -> Tensor:
        neurons = self.widen_and_bend(x)  # (batch, tokens, ffn_width)
        if self.widen_again:  # each bent number is then a gate, which lets more or less of a second number through
            neurons = tap("gates", neurons) * self.widen_again(x)
        return tap("feed_forward_output", self.narrow(tap("neurons", neurons)))

    def widen_and_bend(self, x: Tensor) -> Tensor:
        return self.activation(self.widen(x))


class Block(nn.Module):
    """Each of the two steps adds its result to what it was given, and the sum is normalised."""

    def __init__(self, config: Config, layer: int = 0) -> None:
        super().__init__()
        self.attention = MultiHeadAttention(config, layer)
        self.attention_norm = norm(config) if layer or config.first_norm else nn.Identity()
        self.feed_forward = FeedForward(config)
        self.feed_forward_norm = norm(config)

    def forward(self, x: Tensor, allowed: Tensor | None, tap: Tap, rows: slice = ALL, first: int = 0) -> Tensor:
        """`x` is (batch, tokens, width), and its first token stands at position `first`."""
        return self.work_alone(self.look_around(x, allowed, tap, rows, first), tap)

    def look_around(self, x: Tensor, allowed: Tensor | None, tap: Tap, rows: slice = ALL, first: int = 0) -> Tensor:
        """The tokens in `rows`, plus what attention brings them from all the tokens."""
        source = self.attention_input(x, tap)
        if rows is ALL:
            return x + self.attention(source, source, allowed, tap, first, first)
        skipped = rows.indices(x.shape[1])[0]
        brought = self.attention(source[:, rows], source, allowed_for(rows, allowed), tap, first + skipped, first)
        return x[:, rows] + brought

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


class CrossBlock(PreNormBlock):
    """T5's decoder has one more step in the middle, where the output looks at the encoded input."""

    def __init__(self, config: Config, layer: int = 0) -> None:
        super().__init__(config, layer)
        self.cross_attention = MultiHeadAttention(config, None)
        self.cross_attention_norm = norm(config)

    def decode(self, x: Tensor, encoded: Tensor, allowed: Tensor | None, tap: Tap, first: int = 0) -> Tensor:
        x = self.look_around(x, allowed, tap, first=first)
        x = x + self.cross_attention(self.cross_attention_norm(x), encoded, None, within("cross", tap))
        return self.work_alone(x, tap)
