"""The inputs on which each exercise is judged: drawn afresh from a seed, and the smallest first.

Later cases give every axis another size, so that code which mixes two of them up cannot pass by luck.
"""

import math
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import torch
from torch import Tensor, nn

from bertviz_core.exercises import bert
from bertviz_core.exercises.calls import START_ID, Call, perform

SHAPES = ((1, 2, 4, 2), (3, 5, 24, 4), (2, 9, 18, 3))  # batch, tokens, width and heads
VOCAB_SIZE = 13


@cache
def _skeleton(name: str, *sizes: int) -> nn.Module:
    return getattr(bert, name)(*sizes)


class Cases:
    """Has a method for each exercise, under its name. mask_tokens is judged by its statistics instead."""

    def __init__(self, seed: int) -> None:
        self.generator = torch.Generator().manual_seed(seed)

    def of(self, name: str) -> list[Call]:
        return [Call(name, *case) for case in getattr(self, name)()]

    def numbers(self, *shape: int) -> Tensor:
        """With one decimal, so that a message can print them whole."""
        return torch.randn(shape, generator=self.generator).round(decimals=1)

    def ids(self, high: int, *shape: int, low: int = 0) -> Tensor:
        return torch.randint(low, high, shape, generator=self.generator)

    def size(self, low: int, high: int) -> int:
        return int(self.ids(high + 1, low=low))

    def lengths(self, batch: int, tokens: int) -> Tensor:
        """The first row has padding, and with several rows the last has none."""
        lengths = self.ids(tokens, batch, low=1)
        lengths[1:][-1:] = tokens
        return lengths

    def mask(self, batch: int, queries: int, keys: int) -> Tensor:
        """Each query may look somewhere, and not everywhere."""
        draws = torch.rand(batch, 1, queries, keys, generator=self.generator)
        return draws.argsort(dim=-1) < keys // 2

    def weights(self, name: str, untrained: bool = False, /, **sizes: int) -> tuple[dict[str, int], dict[str, Tensor]]:
        """Unless `untrained`, biases and norms are random too, since their zeros and ones would hide a mix-up."""
        module, weights = _skeleton(name, *sizes.values()), {}
        for key, parameter in module.named_parameters():
            owner = module.get_submodule(key.rpartition(".")[0])
            values = torch.randn(parameter.shape, generator=self.generator)
            if parameter.ndim == 1:
                is_gain = isinstance(owner, nn.LayerNorm) and key.endswith("weight")
                values = values * (0.0 if untrained else 0.2) + is_gain
            elif isinstance(owner, nn.Linear):
                values /= math.sqrt(owner.in_features * (3 if untrained else 1))
            weights[key] = values
        return sizes, weights

    def attention(self) -> Iterator[Any]:
        for batch, heads, queries, keys, d in ((1, 1, 2, 2, 2), (2, 3, 5, 5, 4), (3, 2, 4, 7, self.size(8, 16))):
            q, k, v = (self.numbers(batch, heads, tokens, d) for tokens in (queries, keys, keys))
            masks = [self.mask(batch, queries, keys), bert.padding_mask(self.lengths(batch, keys), keys)]
            yield ({"q": q, "k": k, "v": v},)
            for mask in masks + [bert.causal_mask(keys)] * (queries == keys):
                yield ({"q": q, "k": k, "v": v, "mask": mask},)

    def causal_mask(self) -> Iterator[Any]:
        for length in (1, 2, 3, self.size(5, 40)):
            yield ({"length": length},)

    def padding_mask(self) -> Iterator[Any]:
        for batch, length in ((1, 2), (2, 3), (self.size(3, 6), self.size(7, 30))):
            yield ({"lengths": self.lengths(batch, length), "length": length},)
        yield ({"lengths": self.lengths(4, 5), "length": 8},)

    def sinusoidal_positions(self) -> Iterator[Any]:
        for length, width in ((1, 2), (2, 2), (2, 4), (3, 6), (self.size(20, 60), 2 * self.size(4, 32))):
            yield ({"length": length, "width": width},)

    def MultiHeadAttention(self) -> Iterator[Any]:
        for batch, tokens, width, heads in SHAPES[:2]:
            module = self.weights("MultiHeadAttention", width=width, heads=heads)
            x, context = self.numbers(batch, tokens, width), self.numbers(batch, tokens + 2, width)
            yield {"x": x, "context": x}, *module
            yield {"x": x, "context": x.flip(-1), "mask": self.mask(batch, tokens, tokens)}, *module
            mask = bert.padding_mask(self.lengths(batch, tokens + 2), tokens + 2)
            yield {"x": x, "context": context, "mask": mask}, *module
        yield {"x": x, "context": x, "mask": bert.causal_mask(tokens)}, *module

    def Embeddings(self) -> Iterator[Any]:
        for batch, tokens, width, _ in SHAPES:
            module = self.weights("Embeddings", vocab_size=VOCAB_SIZE, width=width, max_tokens=16)
            segment_ids = (torch.arange(tokens) >= self.ids(tokens, batch, 1, low=1)).long()
            yield {"ids": self.ids(VOCAB_SIZE, batch, tokens), "segment_ids": segment_ids}, *module

    def FeedForward(self) -> Iterator[Any]:
        for batch, tokens, width, _ in SHAPES:
            module = self.weights("FeedForward", width=width, ffn_width=2 * width)
            yield {"x": self.numbers(batch, tokens, width)}, *module

    def Block(self) -> Iterator[Any]:
        for batch, tokens, width, heads in SHAPES[:2]:
            module = self.weights("Block", width=width, heads=heads, ffn_width=2 * width)
            yield {"x": (x := self.numbers(batch, tokens, width))}, *module
            yield {"x": x, "mask": bert.padding_mask(self.lengths(batch, tokens), tokens)}, *module

    def PretrainingHeads(self) -> Iterator[Any]:
        for batch, tokens, width, _ in SHAPES:
            module = self.weights("PretrainingHeads", vocab_size=tokens + 1, width=width)
            yield {"hidden": self.numbers(batch, tokens, width), "embeddings": self.numbers(tokens + 1, width)}, *module

    def pretraining_loss(self) -> Iterator[Any]:
        for batch, tokens, vocab_size in ((1, 2, 3), (2, 3, 4), (3, 8, VOCAB_SIZE)):
            labels = self.ids(vocab_size, batch, tokens, low=1)
            labels[:, 0], labels[1:, 2::2], labels[2:, -1] = -100, -100, 0  # rows differ in count, and 0 is a label
            mlm = {"mlm_logits": self.numbers(batch, tokens, vocab_size), "labels": labels}
            yield (mlm | {"nsp_logits": self.numbers(batch, 2), "nsp_labels": torch.arange(batch) % 2},)

    def Bert(self) -> Iterator[Any]:
        for layers, (batch, tokens, width, heads) in enumerate(SHAPES[:2], 1):
            sizes = {"width": width, "heads": heads, "ffn_width": 2 * width, "layers": layers, "max_tokens": 16}
            ids = {"ids": self.ids(VOCAB_SIZE, batch, tokens), "segment_ids": self.ids(2, batch, tokens)}
            yield ids | {"lengths": self.lengths(batch, tokens)}, *self.weights("Bert", vocab_size=VOCAB_SIZE, **sizes)

    def DecoderBlock(self) -> Iterator[Any]:
        for (batch, tokens, width, heads), more in zip(SHAPES, (0, 0, 2), strict=True):
            args = {
                "x": self.numbers(batch, tokens, width),
                "encoder_output": self.numbers(batch, tokens + more, width),
            }
            yield args, *self.weights("DecoderBlock", width=width, heads=heads, ffn_width=2 * width)

    def _encoder_decoder(self, layers: int = 1) -> tuple[dict[str, int], dict[str, Tensor]]:
        return self.weights("EncoderDecoder", vocab_size=VOCAB_SIZE, width=16, heads=2, ffn_width=16, layers=layers)

    def train_step(self) -> Iterator[Any]:
        for steps, batch, tokens, more in ((1, 1, 2, 0), (3, 3, 4, 1)):
            sources, targets = (self.ids(VOCAB_SIZE, steps, batch, size, low=1) for size in (tokens + more, tokens))
            yield {"sources": sources, "targets": targets, "optimizer": "SGD"}, *self._encoder_decoder()

    def greedy_decode(self) -> Iterator[Any]:
        for batch, tokens, length, start_id in ((1, 2, 1, START_ID), (2, 3, 3, 1), (24, 4, 6, self.size(2, 12))):
            args = {"source": self.ids(VOCAB_SIZE, batch, tokens), "start_id": start_id, "length": length}
            sizes, weights = self._encoder_decoder()
            for key in ("attention.output.weight", "cross_attention.output.weight"):
                weights[f"decoder.0.{key}"] *= 3  # or it would mostly repeat one token, whatever it has read
            yield args, sizes, weights

    def EncoderDecoder(self) -> Iterator[Any]:
        for layers, batch, tokens, more in ((1, 1, 2, 0), (2, 3, 4, 2)):
            source, decoder_input = (self.ids(VOCAB_SIZE, batch, size) for size in (tokens + more, tokens))
            yield {"source": source, "decoder_input": decoder_input}, *self._encoder_decoder(layers)


@lru_cache(maxsize=64)
def solved_cases(name: str, seed: int) -> list[tuple[Call, Any]]:
    """Each with the solution's result. They are kept for the next save, or for the next file of a class."""
    return [(call, perform(vars(bert), call)) for call in Cases(seed).of(name)]
