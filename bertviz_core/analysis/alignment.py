"""Line up two inputs, so that a row or a column means the same thing in both."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest

import torch
from torch import Tensor

from bertviz_core.text.encoded import Encoded

CharPosition = tuple[int, float]  # a sentence, and a character in it
TokenGroup = list[int]  # token positions


@dataclass(frozen=True)
class AlignedSlot:
    """One aligned position of two inputs. Each side has one token there, the subword tokens of a word, or nothing."""

    positions: tuple[TokenGroup, TokenGroup]
    labels: tuple[str, str]
    special: bool

    @property
    def paired(self) -> bool:
        return all(self.positions)

    @property
    def same(self) -> bool:
        return self.labels[0].casefold() == self.labels[1].casefold()

    @property
    def label(self) -> str:
        return self.labels[0] if self.same else " / ".join(label or "–" for label in self.labels)


def align(first: Encoded, second: Encoded) -> list[AlignedSlot]:
    """Every token of both inputs, each in one slot and in order."""
    if first.labels == second.labels:
        groups = [([position], [position]) for position in range(len(first))]
    elif first.texts == second.texts:
        groups = _align_by_characters(first, second)
    else:
        groups = _align_by_words(first, second)
    return [
        AlignedSlot((a, b), (_label(first, a), _label(second, b)), first.special[a[0]] if a else second.special[b[0]])
        for a, b in groups
    ]


def pool_attention(attention: Tensor, groups: Sequence[TokenGroup]) -> Tensor:
    """(..., tokens, tokens) to (..., slots, slots): summed over a slot's keys, and averaged over its queries."""
    sizes = torch.tensor([len(group) for group in groups])
    if (sizes == 1).all():
        return attention
    slot_of, batch_shape, count = torch.arange(len(groups)).repeat_interleave(sizes), attention.shape[:-2], len(groups)
    key_sums = attention.new_zeros(*batch_shape, len(slot_of), count).index_add_(-1, slot_of, attention)
    return (
        attention.new_zeros(*batch_shape, count, count).index_add_(-2, slot_of, key_sums) / sizes.clamp(min=1)[:, None]
    )


def _align_by_words(first: Encoded, second: Encoded) -> list[tuple[TokenGroup, TokenGroup]]:
    """Two texts: match equal words as a diff does, then pair what stands between them in order."""
    spelled = [[word.casefold() for word in side.join_words(side.labels)] for side in (first, second)]
    ours, theirs = first.word_positions, second.word_positions
    groups: list[tuple[TokenGroup, TokenGroup]] = []
    matcher = SequenceMatcher(None, spelled[0], spelled[1], autojunk=False)
    for kind, start, end, other_start, other_end in matcher.get_opcodes():
        for a, b in zip_longest(ours[start:end], theirs[other_start:other_end]):
            if kind == "equal" and [first.tokens[at] for at in a] == [second.tokens[at] for at in b]:
                groups += [([one], [other]) for one, other in zip(a, b, strict=True)]
            else:
                groups.append((a or [], b or []))
    return groups


def _align_by_characters(first: Encoded, second: Encoded) -> list[tuple[TokenGroup, TokenGroup]]:
    """Align one text under two tokenizers: a slot starts where both start a token, or after one was truncated."""
    starts = [_token_starts(first), _token_starts(second)]
    cuts = set(starts[0]) & set(starts[1])
    for own, other in ((starts[0], second), (starts[1], first)):
        read_to = dict.fromkeys((0, 1), 0)
        for segment, (_, end) in zip(other.segments, other.spans, strict=True):
            read_to[segment] = max(read_to[segment], end)
        cuts |= {own[0], *(place for place in own if place[0] < 0 or place[1] >= read_to[place[0]])}
    ordered = sorted(cuts | {min(place for side in starts for place in side if place[0] == 0)})
    groups: list[tuple[TokenGroup, TokenGroup]] = [([], []) for _ in ordered]
    for side, places in enumerate(starts):
        for position, place in enumerate(places):
            groups[bisect_right(ordered, place) - 1][side].append(position)
    return groups


def _token_starts(encoded: Encoded) -> list[CharPosition]:
    """Where each token starts, blanks aside. [CLS] comes before everything, and [SEP] after all of its sentence."""
    places: list[CharPosition] = []
    for segment, (start, end), special in zip(encoded.segments, encoded.spans, encoded.special, strict=True):
        if special and start == end:
            places.append((places[-1][0], math.inf) if places else (-1, 0))
        else:
            text = encoded.texts[segment]
            places.append((segment, len(text) - len(text[start:].lstrip())))
    return places


def _label(encoded: Encoded, group: TokenGroup) -> str:
    if len(group) > 1 and not encoded.special[group[0]]:
        typed = encoded.source_text(group[0], group[-1])
        if typed:
            return f"##{typed}" if encoded.labels[group[0]].startswith("##") else typed
    return "".join(encoded.labels[position] for position in group)
