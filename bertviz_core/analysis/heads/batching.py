"""Any amount of text through the model, a small batch and one layer's attention at a time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice
from typing import TypeVar

import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.text.encoded import Encoded

T = TypeVar("T")

SORT_BUFFER = 128  # inputs that are sorted by length together, so that little of a batch is padding
BATCH_TOKENS = 384


def length_sorted_batches(items: Iterable[tuple[T, Encoded]]) -> Iterator[list[tuple[T, Encoded]]]:
    """Batch inputs of similar length. It never holds more than SORT_BUFFER of them."""
    stream = iter(items)
    while buffer := sorted(islice(stream, SORT_BUFFER), key=lambda item: -len(item[1])):
        while buffer:
            size = max(1, BATCH_TOKENS // len(buffer[0][1]))
            yield buffer[:size]
            del buffer[:size]


def equal_length_batches(
    items: Iterable[tuple[T, Encoded]], buffer_size: int, tokens: int
) -> Iterator[list[tuple[T, Encoded]]]:
    """Batches with no padding at all. That pays if `buffer_size` inputs hold many of each length."""
    stream = iter(items)
    while buffer := sorted(islice(stream, buffer_size), key=lambda item: len(item[1])):
        for length, group in groupby(buffer, key=lambda item: len(item[1])):
            while batch := list(islice(group, max(1, tokens // length))):
                yield batch


def reduce_attention(model: LoadedModel, inputs: list[Encoded], reduce: Callable[[Tensor], Tensor]) -> Tensor:
    """`reduce` of each layer's (batch, heads, tokens, tokens) attention, stacked as (batch, layers, ...)."""
    results = []

    def tap(name: str, tensor: Tensor) -> Tensor:
        if name.endswith(".weights"):
            results.append(reduce(tensor))
        return tensor

    model.check_finite(model.observe(inputs, tap))
    return torch.stack(results, dim=1)
