"""The 2017 Transformer: an encoder reads the input both ways, and a decoder writes the output left to right."""

import math

import torch
from torch import Tensor, nn

from bertviz_core.model.attention import MultiHeadAttention, allowed_links
from bertviz_core.model.block import Block, FeedForward
from bertviz_core.model.config import Config
from bertviz_core.model.embeddings import table
from bertviz_core.model.positions import sinusoidal_positions
from bertviz_core.model.tap import Tap, no_tap, within

POSITION_KINDS = ("sinusoidal", "learned", "none")

# The paper's base model. Its one vocabulary has "about 37,000" tokens.
TRANSFORMER_2017 = Config(vocab_size=37_000, width=512, layers=6, heads=8, ffn_width=2048, activation="relu")


class DecoderBlock(nn.Module):
    """The encoder's block with one more step in the middle, where the output looks at the input."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.attention = MultiHeadAttention(config)
        self.attention_norm = nn.LayerNorm(config.width, config.norm_eps)
        self.cross_attention = MultiHeadAttention(config)
        self.cross_attention_norm = nn.LayerNorm(config.width, config.norm_eps)
        self.feed_forward = FeedForward(config)
        self.feed_forward_norm = nn.LayerNorm(config.width, config.norm_eps)

    def forward(self, x: Tensor, encoded: Tensor, allowed: Tensor | None, tap: Tap) -> Tensor:
        x = self.attention_norm(x + self.attention(x, x, allowed, within("self", tap)))
        x = self.cross_attention_norm(x + self.cross_attention(x, encoded, None, within("cross", tap)))
        return tap("output", self.feed_forward_norm(x + self.feed_forward(x, tap)))


class EncoderDecoder(nn.Module):
    """`config.layers` blocks on each side. The paper scales embeddings by √width, and ties the output to them."""

    waves: Tensor

    def __init__(
        self, config: Config, positions: str = "sinusoidal", embedding_scale: float | None = None, tied: bool = True
    ) -> None:
        super().__init__()
        self.config = config
        self.embedding_scale = math.sqrt(config.width) if embedding_scale is None else embedding_scale
        self.tokens = table(config.vocab_size, config.width)
        self.positions = table(config.max_tokens, config.width) if positions == "learned" else None
        waves = sinusoidal_positions(config.max_tokens, config.width)
        self.register_buffer("waves", waves if positions == "sinusoidal" else torch.zeros_like(waves), persistent=False)
        self.encoder = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.decoder = nn.ModuleList(DecoderBlock(config) for _ in range(config.layers))
        self.output = None if tied else nn.Linear(config.width, config.vocab_size)

    def forward(self, source: Tensor, written: Tensor, tap: Tap = no_tap) -> Tensor:
        """(batch, tokens) ids of the input and of the output so far, to scores for each next token."""
        return self.decode(written, self.encode(source, tap), tap)

    def embed(self, ids: Tensor) -> Tensor:
        positions = self.waves if self.positions is None else self.positions.weight
        return self.tokens(ids) * self.embedding_scale + positions[: ids.shape[1]]

    def encode(self, source: Tensor, tap: Tap = no_tap) -> Tensor:
        x = self.embed(source)
        for index, block in enumerate(self.encoder):
            x = block(x, None, within(f"encoder.{index}", tap))
        return x

    def decode(self, written: Tensor, encoded: Tensor, tap: Tap = no_tap) -> Tensor:
        x = self.embed(written)
        allowed = allowed_links(x, None, causal=True)  # or it would simply read the answer
        for index, block in enumerate(self.decoder):
            x = block(x, encoded, allowed, within(f"decoder.{index}", tap))
        return x @ self.tokens.weight.T if self.output is None else self.output(x)  # (batch, tokens, vocab_size)

    @torch.no_grad()
    def write_greedily(self, source: Tensor, start: int, length: int) -> Tensor:
        """(batch, length): always the likeliest next token, fed back in as the next input."""
        encoded = self.encode(source)
        written = torch.full_like(source[:, :1], start)
        for _ in range(length):
            likeliest = self.decode(written, encoded)[:, -1].argmax(dim=-1, keepdim=True)
            written = torch.cat([written, likeliest], dim=1)
        return written[:, 1:]
