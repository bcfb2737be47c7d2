"""Any amount of text through the model, a small batch and one layer's attention at a time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

import torch
from torch import Tensor

from bertviz_core.analysis.reader import Reader
from bertviz_core.text.encoded import Encoded

T = TypeVar("T")

WINDOW = 128  # inputs that are sorted by length together, so that little of a batch is padding
BATCH_TOKENS = 384


def batches(items: Iterable[tuple[T, Encoded]]) -> Iterator[list[tuple[T, Encoded]]]:
    """Never holds more than a window of `items`."""
    stream = iter(items)
    while window := sorted(islice(stream, WINDOW), key=lambda item: -len(item[1])):
        while window:
            size = max(1, BATCH_TOKENS // len(window[0][1]))
            yield window[:size]
            del window[:size]


def each_layer(reader: Reader, inputs: list[Encoded], reduce: Callable[[Tensor], Tensor]) -> Tensor:
    """`reduce` of each layer's (batch, heads, tokens, tokens) attention, stacked as (batch, layers, ...)."""
    results = []

    def tap(name: str, tensor: Tensor) -> Tensor:
        if name.endswith(".weights"):
            results.append(reduce(tensor))
        return tensor

    reader.finite(reader.watch(inputs, tap))
    return torch.stack(results, dim=1)
