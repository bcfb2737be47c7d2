"""Ten measures of where a head looks, and the name that they give it."""

import unicodedata
from dataclasses import dataclass

import torch
from torch import Tensor

from bertviz_core.analysis.reader import Reader
from bertviz_core.analysis.trace import Trace
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.tokenizer import SpecialTokens
from bertviz_core.wording import percent

# The first eight are shares of a token's attention. Entropy is in bits, and distance in tokens.
SHARES = ("previous", "next", "self", "cls", "sep", "punctuation", "same_word", "other_segment")
MEASURES = (*SHARES, "distance", "entropy")
BROAD, MIXED = "broad", "mixed"
PATTERNS = (*SHARES, BROAD, MIXED)

CLEAR = 0.25  # a share names a head when it has come this far from even attention towards all of it
SPREAD = 0.8  # a head without such a share is broad when its entropy is this much of even attention's
STRETCH = 8192  # links that are measured at a time; so few stay in the processor's cache, which halves the time


def names(special: SpecialTokens) -> dict[str, str]:
    """The measures and patterns in words, with this model's own special tokens."""
    return {
        "previous": "previous token",
        "next": "next token",
        "self": "self",
        "cls": special.start or "first token",
        "sep": special.separator or "separator",
        "punctuation": "punctuation",
        "same_word": "same word",
        "other_segment": "other segment",
        "distance": "distance",
        "entropy": "entropy",
        BROAD: "spread widely",
        MIXED: "no simple pattern",
    }


def _is_punctuation(word: str) -> bool:
    return bool(word) and all(unicodedata.category(letter).startswith("P") for letter in word)


def link_values(encoded: Encoded, separator: str) -> Tensor:
    """(9, tokens, tokens): for each share, 1 where the link from row to column counts; then each link's length."""
    position, segment = torch.arange(len(encoded)), torch.tensor(encoded.segments)
    step = position - position[:, None]
    spelled = [word.strip().casefold() for word in encoded.join_words(encoded.labels)]
    numbers = {word: number for number, word in enumerate(spelled)}
    word = torch.tensor([numbers[spelled[index]] for index in encoded.words])
    mark = torch.tensor([_is_punctuation(spelled[index]) for index in encoded.words])
    plain = ~torch.tensor(encoded.special)
    links = (
        step == -1,
        step == 1,
        step == 0,
        position == 0,
        torch.tensor([token == separator for token in encoded.tokens]),
        mark,
        (word == word[:, None]) & (step != 0) & plain & ~mark,  # its other pieces, and its other uses
        (segment != segment[:, None]) & plain,
        step.abs(),
    )
    values = torch.empty(len(links), *step.shape)
    for index, link in enumerate(links):
        values[index] = link
    return values


def measure(attention: Tensor, values: Tensor) -> Tensor:
    """(heads, tokens, tokens) to (heads, 10): each measure, summed over the tokens that look."""
    sums = attention.new_zeros(len(attention), len(MEASURES))
    for weights, links in zip(*(part.flatten(1).split(STRETCH, dim=1) for part in (attention, values)), strict=True):
        sums[:, :-1] += weights @ links.T
        sums[:, -1] -= (weights * weights.clamp(min=1e-30).log2()).sum(dim=1)
    return sums


def measure_even(values: Tensor, causal: bool) -> Tensor:
    """(10,): the baseline, a head that looks equally at every token that it may see."""
    allowed = torch.ones_like(values[:1]).tril() if causal else torch.ones_like(values[:1])
    return measure(allowed / allowed.sum(dim=-1, keepdim=True), values)[0]


@dataclass(frozen=True, eq=False)
class Measured:
    """Means over the tokens that look."""

    heads: Tensor  # (layers, heads, 10), in the order of MEASURES
    even: Tensor  # (10,)

    def patterns(self) -> list[list[str]]:
        """For each layer and head, one of PATTERNS."""
        shares, even = self.heads[..., : len(SHARES)], self.even[: len(SHARES)]
        lead, strongest = ((shares - even) / (1 - even).clamp(min=1e-3)).nan_to_num().max(dim=-1)
        broad = (self.heads[..., -1] >= SPREAD * self.even[-1]) & (self.even[-1] > 0)  # one token leaves no choice
        rest = torch.where(broad, PATTERNS.index(BROAD), PATTERNS.index(MIXED))
        return [[PATTERNS[index] for index in layer] for layer in strongest.where(lead >= CLEAR, rest).tolist()]

    def labels(self, special: SpecialTokens) -> list[list[str]]:
        """For each layer and head, a few words, such as "86% to next token"."""
        named = names(special)

        def label(pattern: str, values: list[float]) -> str:
            if pattern not in SHARES:
                return named[pattern]
            return f"{percent(values[SHARES.index(pattern)])} to {named[pattern]}"

        return [list(map(label, *layer)) for layer in zip(self.patterns(), self.heads.tolist(), strict=True)]


def measure_trace(reader: Reader, trace: Trace) -> Measured:
    values, tokens = link_values(trace.encoded, reader.tokenizer.special.separator), len(trace.encoded)
    groups = trace.attention.flatten(0, 1).split(max(reader.config.heads, 12 * STRETCH // tokens**2))
    heads = torch.cat([measure(group, values) for group in groups]).unflatten(0, trace.attention.shape[:2])
    return Measured(heads / tokens, measure_even(values, reader.config.causal) / tokens)
