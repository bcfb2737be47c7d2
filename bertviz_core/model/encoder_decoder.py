"""The 2017 Transformer: an encoder reads the input both ways, and a decoder generates the output left to right."""

import math

import torch
from torch import Tensor, nn

from bertviz_core.model.attention import MultiHeadAttention, make_attn_mask
from bertviz_core.model.block import MLP, Block
from bertviz_core.model.config import Config
from bertviz_core.model.layers import make_embedding
from bertviz_core.model.positions import sinusoidal_positions
from bertviz_core.model.tap import Tap, no_tap, scoped

POSITION_KINDS = ("sinusoidal", "learned", "none")

# The paper's base model. Its one vocabulary has "about 37,000" tokens.
TRANSFORMER_2017 = Config(vocab_size=37_000, width=512, layers=6, heads=8, ffn_width=2048, activation="relu")


class DecoderBlock(nn.Module):
    """The encoder's block with a third sublayer in the middle: cross-attention from the output to the input."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.attention = MultiHeadAttention(config)
        self.attention_norm = nn.LayerNorm(config.width, config.norm_eps)
        self.cross_attention = MultiHeadAttention(config)
        self.cross_attention_norm = nn.LayerNorm(config.width, config.norm_eps)
        self.mlp = MLP(config)
        self.mlp_norm = nn.LayerNorm(config.width, config.norm_eps)

    def forward(self, x: Tensor, encoder_output: Tensor, attn_mask: Tensor | None, tap: Tap) -> Tensor:
        x = self.attention_norm(x + self.attention(x, attn_mask, scoped("self", tap)))
        x = self.cross_attention_norm(x + self.cross_attention(x, None, scoped("cross", tap), context=encoder_output))
        return tap("output", self.mlp_norm(x + self.mlp(x, tap)))


class EncoderDecoder(nn.Module):
    """`config.layers` blocks on each side. The paper scales embeddings by √width, and ties the output to them."""

    sinusoids: Tensor

    def __init__(
        self, config: Config, positions: str = "sinusoidal", embedding_scale: float | None = None, tied: bool = True
    ) -> None:
        super().__init__()
        self.config = config
        self.embedding_scale = math.sqrt(config.width) if embedding_scale is None else embedding_scale
        self.tokens = make_embedding(config.vocab_size, config.width)
        self.positions = make_embedding(config.max_tokens, config.width) if positions == "learned" else None
        sinusoids = sinusoidal_positions(config.max_tokens, config.width)
        self.register_buffer(
            "sinusoids", sinusoids if positions == "sinusoidal" else torch.zeros_like(sinusoids), persistent=False
        )
        self.encoder = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.decoder = nn.ModuleList(DecoderBlock(config) for _ in range(config.layers))
        self.output = None if tied else nn.Linear(config.width, config.vocab_size)

    def forward(self, source: Tensor, target: Tensor, tap: Tap = no_tap) -> Tensor:
        """(batch, tokens) ids of the input and of the output so far, to logits for each next token."""
        return self.decode(target, self.encode(source, tap), tap)

    def embed(self, ids: Tensor) -> Tensor:
        positions = self.sinusoids if self.positions is None else self.positions.weight
        return self.tokens(ids) * self.embedding_scale + positions[: ids.shape[1]]

    def encode(self, source: Tensor, tap: Tap = no_tap) -> Tensor:
        x = self.embed(source)
        for index, block in enumerate(self.encoder):
            x = block(x, None, scoped(f"encoder.{index}", tap))
        return x

    def decode(self, target: Tensor, encoder_output: Tensor, tap: Tap = no_tap) -> Tensor:
        x = self.embed(target)
        attn_mask = make_attn_mask(x, None, causal=True)  # or each token could read the one that it must predict
        for index, block in enumerate(self.decoder):
            x = block(x, encoder_output, attn_mask, scoped(f"decoder.{index}", tap))
        return x @ self.tokens.weight.T if self.output is None else self.output(x)  # (batch, tokens, vocab_size)

    @torch.no_grad()
    def greedy_decode(self, source: Tensor, start_id: int, length: int) -> Tensor:
        """(batch, length): always the likeliest next token, fed back in as the next input."""
        encoder_output = self.encode(source)
        target = torch.full_like(source[:, :1], start_id)
        for _ in range(length):
            next_ids = self.decode(target, encoder_output)[:, -1].argmax(dim=-1, keepdim=True)
            target = torch.cat([target, next_ids], dim=1)
        return target[:, 1:]
