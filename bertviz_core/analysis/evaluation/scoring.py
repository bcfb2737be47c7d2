"""A classifier's logits for any number of texts, in memory that does not grow with them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from bertviz_core.analysis.progress import Progress, silent
from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import EmptyTextError, MissingHeadError
from bertviz_core.model.speed import summary_alone
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.typed import MAX_CHARACTERS

Input = tuple[str, str]  # a text, and the second one or ""

WINDOW = 512  # inputs that are tokenized at a time
CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 768, 16_384


@dataclass(frozen=True, eq=False)
class Scored:
    logits: np.ndarray  # (inputs, labels)
    tokens: np.ndarray  # how many the model read; 0 if it found none, and then the logits mean nothing
    cut: np.ndarray  # whether the text had more than that


def need_classifier(reader: Reader) -> None:
    if reader.network.sentence_head is None:
        raise MissingHeadError(f"{reader.name} has no sentence classifier. Fine-tune one, or open one that is.")


@torch.inference_mode()
def label_logits(reader: Reader, inputs: Sequence[Encoded]) -> Tensor:
    """(inputs, labels), on the model's device."""
    network, batch = reader.network, reader.batch(inputs)
    if not reader.reads_one_token:
        return network.sentence_logits(network(*batch), lengths=batch.lengths)
    if reader.config.causal:
        summaries = network(*batch)[range(len(inputs)), [reader.summary_position(encoded) for encoded in inputs]]
    else:
        summaries = summary_alone(network, *batch)
    return network.sentence_logits(summaries[:, None])


def within_limit(reader: Reader, text: str) -> str:
    """The end of a very long text that the model would keep."""
    return text[-MAX_CHARACTERS:] if reader.tokenizer.cuts_start else text[:MAX_CHARACTERS]


def _batches(encoded: dict[int, Encoded], most_tokens: int) -> Iterator[list[int]]:
    """Inputs of like length go together, so that little of a batch is padding."""
    waiting = sorted(encoded, key=lambda index: -len(encoded[index]))
    while waiting:
        longest = len(encoded[waiting[0]])
        batch = waiting[: max(1, most_tokens // longest)]
        yield batch
        del waiting[: len(batch)]


def _score_window(reader: Reader, inputs: tuple[Input, ...], *, tell: Callable[[int], None]) -> Scored:
    logits = np.zeros((len(inputs), len(reader.config.labels)), dtype=np.float32)
    tokens, cut, encoded = np.zeros(len(inputs), dtype=int), np.zeros(len(inputs), dtype=bool), {}
    for index, texts in enumerate(inputs):
        with suppress(EmptyTextError):
            text, pair = (within_limit(reader, text) for text in texts)
            encoded[index] = one = reader.tokenizer.encode(text, pair, truncate=True)
            tokens[index], cut[index] = len(one), one.dropped > 0 or (text, pair) != texts
    order: list[int] = []
    found = []
    for batch in _batches(encoded, CPU_BATCH_TOKENS if reader.device.type == "cpu" else GPU_BATCH_TOKENS):
        tell(len(order))
        found.append(label_logits(reader, [encoded[index] for index in batch]))
        order += batch
    if found:
        logits[order] = reader.finite(torch.cat(found).cpu()).numpy()
    return Scored(logits, tokens, cut)


def score(
    reader: Reader,
    inputs: Sequence[Input],
    progress: Progress = silent,
    remember: Callable[[Callable[..., Scored]], Callable[..., Scored]] = lambda step: step,
) -> Scored:
    """`remember` wraps the work on one window. With a cache there, interrupted work goes on where it stopped."""
    need_classifier(reader)
    order = np.argsort([-len(text) - len(pair) for text, pair in inputs], kind="stable")
    step, parts = remember(_score_window), []
    for first in range(0, len(inputs), WINDOW):
        window = tuple(inputs[index] for index in order[first : first + WINDOW])
        parts.append(step(reader, window, tell=lambda done, first=first: progress(first + done, len(inputs))))
    progress(len(inputs), len(inputs))
    back = order.argsort()
    return Scored(*(np.concatenate([getattr(part, name) for part in parts])[back] for name in vars(parts[0])))
