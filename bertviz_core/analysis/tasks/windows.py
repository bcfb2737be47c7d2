"""Sliding windows over a text that is longer than the model's limit.

Each token belongs to the one window in which it is furthest from an edge, and takes its result from there.
"""

import copy
import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from bertviz_core.errors import TextError
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.tokenizer import Tokenizer
from bertviz_core.wording import counted

STRIDE = 128  # tokens that two neighbours share, or half a window if that is less


class Window(NamedTuple):
    """All positions are those of the whole text."""

    prefix: range  # [CLS], and the question if there is one: the same in every window
    body: range
    suffix: range  # [SEP]
    owned: range  # the tokens that belong to this window

    @property
    def positions(self) -> list[int]:
        return [*self.prefix, *self.body, *self.suffix]

    def extract(self, whole: Encoded) -> Encoded:
        """What the model reads."""
        return excerpt(whole, self.positions)


def encode_whole(tokenizer: Tokenizer, text: str, pair: str | None = None) -> Encoded:
    """Every token, however many the model reads at once."""
    unlimited = copy.copy(tokenizer)
    unlimited.max_tokens = unlimited.truncate_at = sys.maxsize
    return unlimited.encode(text, pair)


def for_documents(tokenizer: Tokenizer) -> Tokenizer:
    """For the texts of a file, which may have any length, and in which a [SEP] is no frame."""
    plain = copy.copy(tokenizer)
    plain.strips_special_tokens, plain.max_characters = False, sys.maxsize
    return plain


def encode_question_and_passage(tokenizer: Tokenizer, question: str, passage: str, truncate: bool = False) -> Encoded:
    """The whole passage. Every window repeats the question, so that must leave a quarter of one free."""
    whole = encode_whole(tokenizer, question, passage)
    question_positions, passage_positions = _text_positions(whole, 0), _text_positions(whole, 1)
    room = tokenizer.max_tokens - (len(whole) - len(question_positions) - len(passage_positions))
    limit = max(1, room - min(len(passage_positions), max(1, room // 4)))
    if not passage_positions or len(question_positions) <= limit:
        return whole
    if not truncate:
        raise TextError(
            f"The question has {len(question_positions):,} tokens, and beside this passage the model has room "
            f"for {limit:,}. Shorten it, or pass truncate=True."
        )
    kept = [*range(question_positions[limit]), *range(question_positions[-1] + 1, len(whole))]
    return replace(excerpt(whole, kept), dropped=len(question_positions) - limit)


def sliding_windows(whole: Encoded, max_tokens: int, repeat_first: bool = False) -> list[Window]:
    """One window if the text fits. With `repeat_first`, each holds the whole first text and part of the second."""
    sliding = (repeat_first and _text_positions(whole, 1)) or _text_positions(whole, 0) + _text_positions(whole, 1)
    first, end = sliding[0], sliding[-1] + 1
    size = max_tokens - first - (len(whole) - end)
    if size < 1:
        raise TextError(f"The model reads {max_tokens:,} tokens at most, which leaves no room for the text.")
    overlap = min(STRIDE, size // 2)
    starts = range(first, max(first + 1, end - overlap), size - overlap)
    borders = [0, *(start + overlap // 2 for start in starts[1:]), len(whole)]
    return [
        Window(range(first), range(start, min(start + size, end)), range(end, len(whole)), range(*own))
        for start, own in zip(starts, pairwise(borders), strict=True)
    ]


def window_of(windows: Sequence[Window], position: int) -> int:
    """The index of the window to which a token belongs."""
    return next(index for index, window in enumerate(windows) if position in window.owned)


def window_notes(whole: Encoded, windows: Sequence[Window], index: int, shown: str) -> list[str]:
    """How a long text was read. `shown` says what is done with window `index`, as in "The chart shows"."""
    cut = f"The question leaves too little room for the passage, so it lost its last {counted(whole.dropped, 'token')}."
    split = (
        f"The text has {len(whole):,} tokens and the model reads {len(windows[0].positions):,} at a time, so it is "
        f"read in {len(windows):,} overlapping windows. {shown} window {index + 1:,}."
    )
    return [note for note, applies in ((cut, whole.dropped), (split, len(windows) > 1)) if applies]


def excerpt(whole: Encoded, positions: Sequence[int]) -> Encoded:
    """Some of the tokens as an input of their own, with `texts` cut to match."""
    if len(positions) == len(whole):
        return whole
    typed = [at for at in positions if not _is_added(whole, at)]
    lowest, highest = whole.segments[typed[0]], whole.segments[typed[-1]]
    starts, texts = {}, []
    for segment in range(lowest, highest + 1):
        spans = [whole.spans[at] for at in typed if whole.segments[at] == segment]
        starts[segment] = spans[0][0]
        texts.append(whole.texts[segment][spans[0][0] : spans[-1][1]])

    def span(at: int) -> tuple[int, int]:
        start = 0 if _is_added(whole, at) else starts[whole.segments[at]]
        return whole.spans[at][0] - start, whole.spans[at][1] - start

    old_words = [whole.words[at] for at in positions]
    words = list(accumulate((now != before for before, now in pairwise(old_words)), initial=0))
    return replace(
        whole,
        texts=tuple(texts),
        ids=[whole.ids[at] for at in positions],
        tokens=[whole.tokens[at] for at in positions],
        labels=[whole.labels[at] for at in positions],
        segments=[min(max(whole.segments[at], lowest), highest) - lowest for at in positions],
        words=words,
        special=[whole.special[at] for at in positions],
        spans=[span(at) for at in positions],
        word_texts={
            new: whole.word_texts[old] for old, new in zip(old_words, words, strict=True) if old in whole.word_texts
        },
    )


def position_when_retyped(tokenizer: Tokenizer, seen: Encoded, position: int) -> int:
    """A token's position when the window's texts are tokenized again. A word at its edge may split differently."""
    again = tokenizer.encode(seen.texts[0], "".join(seen.texts[1:]), truncate=True)
    if again.spans == seen.spans or _is_added(seen, position):
        return min(position, len(again) - 1)
    same_text = _text_positions(again, seen.segments[position])
    return min(same_text, key=lambda at: abs(again.spans[at][1] - seen.spans[position][1]), default=0)


def _is_added(encoded: Encoded, position: int) -> bool:
    return encoded.special[position] and encoded.spans[position] == (0, 0)


def _text_positions(encoded: Encoded, segment: int) -> list[int]:
    return [at for at, windows in enumerate(encoded.segments) if windows == segment and not _is_added(encoded, at)]
