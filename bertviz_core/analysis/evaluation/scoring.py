"""A classifier's logits for any number of texts, in memory that does not grow with them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from bertviz_core.analysis.classify import label_logits
from bertviz_core.analysis.progress import Progress, silent
from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import EmptyTextError
from bertviz_core.text.typed import MAX_CHARACTERS

Input = tuple[str, str]  # a text, and the second one or ""

WINDOW = 512  # inputs that are tokenized at a time


@dataclass(frozen=True, eq=False)
class Scored:
    logits: np.ndarray  # (inputs, labels)
    tokens: np.ndarray  # how many the model read; 0 if it found none, and then the logits mean nothing
    cut: np.ndarray  # whether the text had more than that
    text_tokens: np.ndarray  # those of `tokens` that come from the text, unlike [CLS]
    unknown_tokens: np.ndarray  # those that became [UNK]


def within_limit(reader: Reader, text: str) -> str:
    """The end of a very long text that the model would keep."""
    return text[-MAX_CHARACTERS:] if reader.tokenizer.cuts_start else text[:MAX_CHARACTERS]


def _score_window(reader: Reader, inputs: tuple[Input, ...], *, tell: Callable[[int], None]) -> Scored:
    logits = np.zeros((len(inputs), len(reader.config.labels)), dtype=np.float32)
    counts, cut, encoded = np.zeros((3, len(inputs)), dtype=int), np.zeros(len(inputs), dtype=bool), {}
    for index, texts in enumerate(inputs):
        with suppress(EmptyTextError):
            text, pair = (within_limit(reader, text) for text in texts)
            encoded[index] = one = reader.tokenizer.encode(text, pair, truncate=True)
            counts[:, index] = len(one), one.special.count(False), len(one.unknown)
            cut[index] = one.dropped > 0 or (text, pair) != texts
    if encoded:
        logits[list(encoded)] = label_logits(reader, list(encoded.values()), lambda done, _: tell(done)).numpy()
    return Scored(logits, counts[0], cut, counts[1], counts[2])


def score(
    reader: Reader,
    inputs: Sequence[Input],
    progress: Progress = silent,
    remember: Callable[[Callable[..., Scored]], Callable[..., Scored]] = lambda step: step,
) -> Scored:
    """`remember` wraps the work on one window. With a cache there, interrupted work goes on where it stopped."""
    order = np.argsort([-len(text) - len(pair) for text, pair in inputs], kind="stable")
    step, parts = remember(_score_window), []
    for first in range(0, len(inputs), WINDOW):
        window = tuple(inputs[index] for index in order[first : first + WINDOW])
        parts.append(step(reader, window, tell=lambda done, first=first: progress(first + done, len(inputs))))
    progress(len(inputs), len(inputs))
    back = order.argsort()
    return Scored(*(np.concatenate([getattr(part, name) for part in parts])[back] for name in vars(parts[0])))
