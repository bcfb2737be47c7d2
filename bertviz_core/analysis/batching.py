"""Inputs of similar length share a batch, so that little of it is padding."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.text.encoded import Encoded

T = TypeVar("T")

CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 768, 16_384


def batch_tokens(model: LoadedModel) -> int:
    return CPU_BATCH_TOKENS if model.device.type == "cpu" else GPU_BATCH_TOKENS


def length_sorted_batches(
    inputs: Sequence[Encoded], max_tokens: int, max_rows: int = sys.maxsize, min_tokens: int = sys.maxsize
) -> Iterator[list[int]]:
    """Indices of `inputs`, the longest first. Once a batch has `min_tokens`, it takes none that would need padding."""
    waiting = sorted(range(len(inputs)), key=lambda index: -len(inputs[index]))
    while waiting:
        longest = len(inputs[waiting[0]])
        fitting = waiting[: max(1, min(max_rows, max_tokens // longest))]
        batch = [
            index for at, index in enumerate(fitting) if at * longest < min_tokens or len(inputs[index]) == longest
        ]
        yield batch
        del waiting[: len(batch)]


def streamed_batches(
    items: Iterable[tuple[T, Encoded]], max_tokens: int = 384, buffer_size: int = 128, pads: bool = True
) -> Iterator[list[tuple[T, Encoded]]]:
    """The same for any amount of text: it reads and sorts `buffer_size` items at a time.

    Unless it `pads`, a batch has inputs of one length. The shortest then come first.
    """
    stream = iter(items)
    while buffer := list(islice(stream, buffer_size)):
        batches = length_sorted_batches([one for _, one in buffer], max_tokens, min_tokens=sys.maxsize if pads else 1)
        for batch in batches if pads else sorted(batches, key=lambda batch: len(buffer[batch[0]][1])):
            yield [buffer[index] for index in batch]
        buffer.clear()  # before the next items are read
