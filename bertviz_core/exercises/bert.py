"""BERT in one file (Devlin et al. 2018), and the encoder-decoder that it came from (Vaswani et al. 2017).

It needs torch alone, and BERT's real weights load into it. Dropout is left out, since it acts only in training.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Scaled dot-product attention: weights = softmax(q kᵀ / √d), and output = weights v.

    q is (batch, heads, queries, d), and k and v are (batch, heads, keys, d). Each query's weights sum to 1.
    mask broadcasts to the weights, and is True where a query may look. Elsewhere the weight is 0.
    Returns output (batch, heads, queries, d) and weights (batch, heads, queries, keys).
    """
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.shape[-1])
    if mask is not None:
        scores = scores.masked_fill(~mask, -math.inf)
    weights = scores.softmax(dim=-1)
    return weights @ v, weights


def causal_mask(length: int) -> Tensor:
    """A token may look at itself and at earlier tokens: mask[query, key] = key ≤ query.

    Returns (length, length) booleans.
    """
    positions = torch.arange(length)
    return positions <= positions[:, None]


def padding_mask(lengths: Tensor, length: int) -> Tensor:
    """No token may look at padding: mask[row, 0, 0, key] = key < lengths[row].

    lengths is (batch,), and counts the real tokens of each row. Padding follows them, up to `length` tokens.
    Returns (batch, 1, 1, length) booleans, which broadcast over heads and queries.
    """
    return torch.arange(length) < lengths[:, None, None, None]


class MultiHeadAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.output = nn.Linear(width, width)

    def forward(self, x: Tensor, context: Tensor, mask: Tensor | None = None) -> Tensor:
        """output(the heads of attention(query(x), key(context), value(context), mask), side by side).

        x is (batch, queries, width), and context is (batch, keys, width). In self-attention both are the same.
        The first head takes the first d = width / heads numbers of each query, key and value, the second the next d.
        Returns (batch, queries, width).
        """

        def split_heads(vectors: Tensor) -> Tensor:  # to (batch, heads, tokens, d)
            return torch.unflatten(vectors, -1, (self.heads, -1)).transpose(1, 2)

        q, k, v = split_heads(self.query(x)), split_heads(self.key(context)), split_heads(self.value(context))
        mixed, _ = attention(q, k, v, mask)
        return self.output(mixed.transpose(1, 2).flatten(2))


def sinusoidal_positions(length: int, width: int) -> Tensor:
    """table[pos, 2i] = sin(angle) and table[pos, 2i + 1] = cos(angle), where angle = pos / 10000^(2i / width).

    pos and i count from 0, and width is even. Returns (length, width).
    """
    angles = torch.arange(length)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)


class Embeddings(nn.Module):
    def __init__(self, vocab_size: int, width: int, max_tokens: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocab_size, width)
        self.positions = nn.Embedding(max_tokens, width)  # BERT learns its table, and uses no sinusoids
        self.segments = nn.Embedding(2, width)
        self.norm = nn.LayerNorm(width, eps=1e-12)

    def forward(self, ids: Tensor, segment_ids: Tensor) -> Tensor:
        """norm(the token's embedding + its position's + its segment's). Positions count from 0.

        ids and segment_ids are (batch, tokens). Returns (batch, tokens, width).
        """
        positions = torch.arange(ids.shape[1])
        return self.norm(self.tokens(ids) + self.positions(positions) + self.segments(segment_ids))


class FeedForward(nn.Module):
    def __init__(self, width: int, ffn_width: int) -> None:
        super().__init__()
        self.up_proj = nn.Linear(width, ffn_width)
        self.down_proj = nn.Linear(ffn_width, width)

    def forward(self, x: Tensor) -> Tensor:
        """down_proj(GELU(up_proj(x))), for each token on its own.

        x is (batch, tokens, width). Returns the same shape.
        """
        return self.down_proj(F.gelu(self.up_proj(x)))


class Block(nn.Module):
    def __init__(self, width: int, heads: int, ffn_width: int) -> None:
        super().__init__()
        self.attention = MultiHeadAttention(width, heads)
        self.attention_norm = nn.LayerNorm(width, eps=1e-12)
        self.mlp = FeedForward(width, ffn_width)
        self.mlp_norm = nn.LayerNorm(width, eps=1e-12)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        """Self-attention under the mask, and then the feed-forward step. Each does x = its norm(x + sublayer(x)).

        x is (batch, tokens, width). Returns the same shape.
        """
        x = self.attention_norm(x + self.attention(x, x, mask))
        return self.mlp_norm(x + self.mlp(x))


def mask_tokens(
    ids: Tensor, special: Tensor, mask_id: int, vocab_size: int, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Choose 15% of the ordinary tokens at random. Of those, 80% become mask_id, 10% a random id, and 10% stay.

    ids and special are (batch, tokens), and special is True where a token is never chosen.
    Draw with the generator, as in torch.rand(shape, generator=generator). Any id below vocab_size may be drawn.
    Returns inputs and labels, two new tensors of that shape. A label is a chosen token's original id, and else -100.
    """
    chosen = (torch.rand(ids.shape, generator=generator) < 0.15) & ~special
    draw = torch.rand(ids.shape, generator=generator)
    random_ids = torch.randint(vocab_size, ids.shape, generator=generator)
    inputs = torch.where(chosen & (draw < 0.8), mask_id, ids)
    inputs = torch.where(chosen & (draw >= 0.9), random_ids, inputs)
    return inputs, torch.where(chosen, ids, -100)


class PretrainingHeads(nn.Module):
    def __init__(self, vocab_size: int, width: int) -> None:
        super().__init__()
        self.transform = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width, eps=1e-12)
        self.bias = nn.Parameter(torch.zeros(vocab_size))
        self.pooler = nn.Linear(width, width)
        self.next_sentence = nn.Linear(width, 2)

    def forward(self, hidden: Tensor, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """The MLM head: mlm_logits = norm(GELU(transform(hidden))) embeddingsᵀ + bias.
        The NSP head: nsp_logits = next_sentence(tanh(pooler(the hidden state of [CLS], the first token))).

        hidden is (batch, tokens, width), and embeddings is the table of token embeddings, (vocab_size, width).
        Returns mlm_logits (batch, tokens, vocab_size) and nsp_logits (batch, 2).
        """
        mlm_logits = self.norm(F.gelu(self.transform(hidden))) @ embeddings.T + self.bias
        nsp_logits = self.next_sentence(torch.tanh(self.pooler(hidden[:, 0])))
        return mlm_logits, nsp_logits


def pretraining_loss(mlm_logits: Tensor, labels: Tensor, nsp_logits: Tensor, nsp_labels: Tensor) -> Tensor:
    """The mean cross-entropy of all the batch's chosen tokens + the mean cross-entropy of its next-sentence answers.

    mlm_logits is (batch, tokens, vocab_size), and labels is (batch, tokens), with -100 where a token was not chosen.
    nsp_logits is (batch, 2), and nsp_labels is (batch,), with the index of the right answer.
    Returns a tensor of one number, on which training can call backward().
    """
    mlm_loss = F.cross_entropy(mlm_logits.flatten(0, 1), labels.flatten(), ignore_index=-100)
    nsp_loss = F.cross_entropy(nsp_logits, nsp_labels)
    return mlm_loss + nsp_loss


class Bert(nn.Module):
    def __init__(self, vocab_size: int, width: int, heads: int, ffn_width: int, layers: int, max_tokens: int) -> None:
        super().__init__()
        self.embeddings = Embeddings(vocab_size, width, max_tokens)
        self.layers = nn.ModuleList(Block(width, heads, ffn_width) for _ in range(layers))
        self.pretraining_heads = PretrainingHeads(vocab_size, width)

    def forward(self, ids: Tensor, segment_ids: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The embeddings, then each layer under the padding mask, and then the heads, with the token embeddings' table.

        ids and segment_ids are (batch, tokens), and lengths is (batch,). Returns mlm_logits and nsp_logits.
        """
        x = self.embeddings(ids, segment_ids)
        mask = padding_mask(lengths, ids.shape[1])
        for layer in self.layers:
            x = layer(x, mask)
        return self.pretraining_heads(x, self.embeddings.tokens.weight)


# BERT ends here. The rest adds a decoder, as in the 2017 Transformer, and trains it.


class DecoderBlock(nn.Module):
    def __init__(self, width: int, heads: int, ffn_width: int) -> None:
        super().__init__()
        self.attention = MultiHeadAttention(width, heads)
        self.attention_norm = nn.LayerNorm(width, eps=1e-12)
        self.cross_attention = MultiHeadAttention(width, heads)
        self.cross_attention_norm = nn.LayerNorm(width, eps=1e-12)
        self.mlp = FeedForward(width, ffn_width)
        self.mlp_norm = nn.LayerNorm(width, eps=1e-12)

    def forward(self, x: Tensor, encoder_output: Tensor) -> Tensor:
        """Self-attention under the causal mask, cross-attention to all of encoder_output, and the feed-forward step.

        Each does x = its norm(x + sublayer(x)). Cross-attention has its queries from x.
        x is (batch, tokens, width), and encoder_output is (batch, source tokens, width). Returns the shape of x.
        """
        x = self.attention_norm(x + self.attention(x, x, causal_mask(x.shape[1])))
        x = self.cross_attention_norm(x + self.cross_attention(x, encoder_output))
        return self.mlp_norm(x + self.mlp(x))


def train_step(
    model: nn.Module, optimizer: torch.optim.Optimizer, source: Tensor, target: Tensor, start_id: int
) -> float:
    """One gradient step on the mean cross-entropy between model(source, decoder_input) and target.

    source and target are (batch, tokens) ids, and the model gives (batch, tokens, vocab_size) logits.
    decoder_input is start_id and then the target without its last token: this is teacher forcing.
    Returns the loss before the step. It is called again and again, with the same model and optimizer.
    """
    start = torch.full((len(target), 1), start_id)
    logits = model(source, torch.cat([start, target[:, :-1]], dim=1))
    loss = F.cross_entropy(logits.flatten(0, 1), target.flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


def greedy_decode(model: nn.Module, source: Tensor, start_id: int, length: int) -> Tensor:
    """Begin with start_id, and `length` times append the likeliest next token.

    source is (batch, source tokens). model(source, the ids so far) gives (batch, ids so far, vocab_size) logits,
    at each position for the token after it. Returns (batch, length) ids, without start_id.
    """
    ids = torch.full((len(source), 1), start_id)
    for _ in range(length):
        next_ids = model(source, ids)[:, -1].argmax(dim=-1, keepdim=True)
        ids = torch.cat([ids, next_ids], dim=1)
    return ids[:, 1:]


class EncoderDecoder(nn.Module):
    def __init__(self, vocab_size: int, width: int, heads: int, ffn_width: int, layers: int) -> None:
        super().__init__()
        self.width = width
        self.tokens = nn.Embedding(vocab_size, width)
        self.encoder = nn.ModuleList(Block(width, heads, ffn_width) for _ in range(layers))
        self.decoder = nn.ModuleList(DecoderBlock(width, heads, ffn_width) for _ in range(layers))
        self.output = nn.Linear(width, vocab_size)

    def forward(self, source: Tensor, decoder_input: Tensor) -> Tensor:
        """Each side starts as tokens(its ids) + sinusoidal positions, with no scaling, and runs through its blocks.

        Every decoder block attends to the last encoder block's output. There is no padding.
        source is (batch, source tokens), and decoder_input is (batch, tokens).
        Returns output(the decoder's result), (batch, tokens, vocab_size): at each position, logits for the next token.
        """
        encoded = self.tokens(source) + sinusoidal_positions(source.shape[1], self.width)
        for block in self.encoder:
            encoded = block(encoded)
        x = self.tokens(decoder_input) + sinusoidal_positions(decoder_input.shape[1], self.width)
        for block in self.decoder:
            x = block(x, encoded)
        return self.output(x)
