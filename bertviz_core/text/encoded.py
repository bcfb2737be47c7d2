"""One input after tokenizing, and several of them as a padded batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from bertviz_core.errors import quoted
from bertviz_core.text.byte_level import LONE_SPACE, is_whitespace
from bertviz_core.text.words import Span, strip_span
from bertviz_core.wording import counted, listed


@dataclass(frozen=True)
class Encoded:
    """Every list has an entry for each token."""

    texts: tuple[str, ...]  # the one or two sentences that were read
    ids: list[int]
    tokens: list[str]  # as the vocabulary spells them, but readable; "##" marks a piece that continues a word
    labels: list[str]  # as people should see them: an [UNK] says what it stands for
    segments: list[int]  # 0 in the first sentence, 1 in the second
    words: list[int]  # the pieces of one word share a number, counting up from 0; `text.words` has the rule
    special: list[bool]  # [CLS], [SEP] or [PAD], whether added or typed
    spans: list[tuple[int, int]]  # where the token stands in its sentence; (0, 0) if it was added
    unknown: list[str]  # not for each token: the stretches of text that became [UNK]
    dropped: int = 0  # how many tokens were cut off to fit the model
    word_texts: dict[int, str] = field(default_factory=dict)  # by word: its text, if its pieces do not spell it
    truncated_from: str = "end"  # where the dropped tokens stood
    word_ids: Sequence[int | None] = ()  # from `encode`: the stretches that the tokenizer cut into pieces, one by one

    def __hash__(self) -> int:
        return hash(self.texts)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def word_positions(self) -> list[list[int]]:
        """For each word, the positions of its pieces."""
        groups: list[list[int]] = [[] for _ in range(self.words[-1] + 1)]
        for position, word in enumerate(self.words):
            groups[word].append(position)
        return groups

    @property
    def word_text_positions(self) -> list[list[int]]:
        """The same, without the lone space that a word may start with."""
        return [
            pieces[1:]
            if self.tokens[pieces[0]] == LONE_SPACE and not is_whitespace(self.tokens[pieces[-1]])
            else pieces
            for pieces in self.word_positions
        ]

    @property
    def word_spans(self) -> list[Span]:
        """For each word, where it stands in its sentence. An added token or a blank spans nothing."""
        spans = []
        for pieces in self.word_text_positions:
            first, start = pieces[0], self.spans[pieces[0]][0]
            end = start if is_whitespace(self.tokens[first]) else self.spans[pieces[-1]][1]
            spans.append(strip_span(self.texts[self.segments[first]], start, end) if end else (0, 0))
        return spans

    def source_text(self, first: int, last: int) -> str:
        """What was typed from the token at `first` to that at `last`."""
        return self.texts[self.segments[first]][self.spans[first][0] : self.spans[last][1]].strip()

    def word_totals(self, values: Tensor) -> list[float]:
        """From a number for each token to each word's sum."""
        return [float(values[pieces].sum()) for pieces in self.word_positions]

    def join_words(self, pieces: Sequence[str]) -> list[str]:
        """`tokens` or `labels`, with the pieces of each word joined."""
        return [
            self.word_texts.get(word) or pieces[first] + "".join(pieces[at].removeprefix("##") for at in rest)
            for word, (first, *rest) in enumerate(self.word_text_positions)
        ]

    @property
    def truncation_notice(self) -> str:
        """A sentence that says what was cut off, or nothing."""
        if not self.dropped:
            return ""
        return (
            f"The text has {len(self) + self.dropped:,} tokens and the model reads {len(self):,} at most, "
            f"so {self.dropped:,} {'was' if self.dropped == 1 else 'were'} cut from the {self.truncated_from}."
        )


def unknown_notice(texts: Sequence[Encoded]) -> str:
    """A sentence that says how much of the texts the model could not read, or nothing."""
    unknown = [piece for text in texts for piece in text.unknown]
    if not unknown:
        return ""
    tokens = counted(sum(text.special.count(False) for text in texts), "token")
    pieces = listed([quoted(piece, 20) for piece in dict.fromkeys(unknown)], 5)
    named = (pair for text in texts for pair in zip(text.tokens, text.labels, strict=True))
    name = next((token for token, label in named if label == f"{token} {unknown[0]}"), "[UNK]")
    return (
        f"This model's vocabulary cannot spell {pieces}, so it sees {name} for {len(unknown):,} of {tokens}. "
        "It cannot tell one such token from another."
    )


class Batch(NamedTuple):
    """The arguments of `Transformer.forward`, in order."""

    ids: Tensor  # (batch, tokens)
    segment_ids: Tensor  # (batch, tokens)
    lengths: Tensor | None  # (batch,), or None if nothing is padded


def pad_batch(inputs: Sequence[Encoded], pad_id: int, device: torch.device | str = "cpu") -> Batch:
    lengths = [len(encoded) for encoded in inputs]
    longest = max(lengths)
    ids = [encoded.ids + [pad_id] * (longest - len(encoded)) for encoded in inputs]
    segments = [encoded.segments + [0] * (longest - len(encoded)) for encoded in inputs]
    # Made here and then sent, since making a tensor on a GPU waits for all of its work so far.
    sent = [torch.tensor(values).to(device, non_blocking=True) for values in (ids, segments, lengths)]
    return Batch(sent[0], sent[1], sent[2] if min(lengths) < longest else None)
