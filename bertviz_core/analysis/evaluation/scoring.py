"""A classifier's logits for any number of texts, in memory that does not grow with them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.analysis.tasks.classification import label_logits
from bertviz_core.errors import EmptyTextError
from bertviz_core.text.user_input import MAX_CHARACTERS

TextPair = tuple[str, str]  # a text, and the second one or ""
# Wraps the work on one chunk. With a cache there, interrupted work resumes where it stopped.
Cached = Callable[[Callable[..., Any]], Callable[..., Any]]
Input = TypeVar("Input")
T = TypeVar("T")

CHUNK_SIZE = 512  # inputs that are tokenized at a time


@dataclass(frozen=True, eq=False)
class ScoredTexts:
    logits: np.ndarray  # (inputs, labels)
    tokens: np.ndarray  # how many the model read; 0 if it found none, and then the logits mean nothing
    cut: np.ndarray  # whether the text had more than that
    text_tokens: np.ndarray  # those of `tokens` that come from the text, unlike [CLS]
    unknown_tokens: np.ndarray  # those that became [UNK]


def clip_text(model: LoadedModel, text: str) -> str:
    """At most MAX_CHARACTERS, from the side of the text that the tokenizer keeps."""
    return text[-MAX_CHARACTERS:] if model.tokenizer.truncates_left else text[:MAX_CHARACTERS]


def _score_chunk(model: LoadedModel, inputs: tuple[TextPair, ...], *, report: Callable[[int], None]) -> ScoredTexts:
    logits = np.zeros((len(inputs), len(model.config.labels)), dtype=np.float32)
    counts, cut, encoded = np.zeros((3, len(inputs)), dtype=int), np.zeros(len(inputs), dtype=bool), {}
    for index, texts in enumerate(inputs):
        with suppress(EmptyTextError):
            text, pair = (clip_text(model, text) for text in texts)
            encoded[index] = one = model.tokenizer.encode(text, pair, truncate=True)
            counts[:, index] = len(one), one.special.count(False), len(one.unknown)
            cut[index] = one.dropped > 0 or (text, pair) != texts
    if encoded:
        logits[list(encoded)] = label_logits(model, list(encoded.values()), lambda done, _: report(done)).numpy()
    return ScoredTexts(logits, counts[0], cut, counts[1], counts[2])


def uncached(step: Callable[..., T]) -> Callable[..., T]:
    return step


def in_chunks(
    step: Callable[[tuple[Input, ...], Callable[[int], None]], T],
    inputs: Sequence[Input],
    length: Callable[[Input], int],
    progress: Progress,
) -> tuple[list[T], np.ndarray]:
    """`step(chunk, report)` for each chunk, the longest inputs first. Also returns each input's place in that order."""
    order, parts = np.argsort([-length(one) for one in inputs], kind="stable"), []
    for first in range(0, len(inputs), CHUNK_SIZE):
        chunk = tuple(inputs[index] for index in order[first : first + CHUNK_SIZE])
        parts.append(step(chunk, partial(lambda first, done: progress(first + done, len(inputs)), first)))
    progress(len(inputs), len(inputs))
    return parts, order.argsort()


def score_texts(
    model: LoadedModel, inputs: Sequence[TextPair], progress: Progress = no_progress, cached: Cached = uncached
) -> ScoredTexts:
    step = cached(_score_chunk)
    parts, back = in_chunks(
        lambda chunk, report: step(model, chunk, report=report), inputs, lambda pair: sum(map(len, pair)), progress
    )
    return ScoredTexts(*(np.concatenate([getattr(part, name) for part in parts])[back] for name in vars(parts[0])))
