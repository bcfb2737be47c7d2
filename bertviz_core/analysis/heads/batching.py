"""Any amount of text through the model, a small batch and one layer's attention at a time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.text.encoded import Encoded

T = TypeVar("T")

SORT_BUFFER = 128  # inputs that are sorted by length together, so that little of a batch is padding
BATCH_TOKENS = 384


def length_sorted_batches(
    items: Iterable[tuple[T, Encoded]], sort_buffer: int = SORT_BUFFER, batch_tokens: int = BATCH_TOKENS
) -> Iterator[list[tuple[T, Encoded]]]:
    """Batch inputs of similar length. It never holds more than `sort_buffer` of them."""
    stream = iter(items)
    while buffer := sorted(islice(stream, sort_buffer), key=lambda item: -len(item[1])):
        while buffer:
            size = max(1, batch_tokens // len(buffer[0][1]))
            yield buffer[:size]
            del buffer[:size]


def reduce_attention(model: LoadedModel, inputs: list[Encoded], reduce: Callable[[Tensor], Tensor]) -> Tensor:
    """`reduce` of each layer's (batch, heads, tokens, tokens) attention, stacked as (batch, layers, ...)."""
    results = []

    def tap(name: str, tensor: Tensor) -> Tensor:
        if name.endswith(".weights"):
            results.append(reduce(tensor))
        return tensor

    model.check_finite(model.observe(inputs, tap))
    return torch.stack(results, dim=1)
