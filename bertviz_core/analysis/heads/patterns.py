"""Ten measures of a head's attention, and the pattern that they name, such as a previous-token head."""

import unicodedata
from dataclasses import dataclass

import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.trace import Trace
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.tokenizer import SpecialTokens
from bertviz_core.wording import argmax_ties, percent

# The first eight are shares of a token's attention. Entropy is in bits, and distance in tokens.
SHARES = ("previous", "next", "self", "cls", "sep", "punctuation", "same_word", "other_segment")
MEASURES = (*SHARES, "distance", "entropy")
BROAD, MIXED = "broad", "mixed"
PATTERNS = (*SHARES, BROAD, MIXED)

MIN_PATTERN_LEAD = 0.25  # a pattern's share must be this far along the way from uniform attention to 100%
MIN_BROAD_ENTROPY = 0.8  # a head with no pattern is broad from this fraction of uniform attention's entropy
CHUNK_SIZE = 8192  # links that are measured at a time; so few stay in the processor's cache, which halves the time


def pattern_names(special: SpecialTokens) -> dict[str, str]:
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


def link_features(encoded: Encoded, separator: str) -> Tensor:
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
    features = torch.empty(len(links), *step.shape)
    for index, link in enumerate(links):
        features[index] = link
    return features


def measure_heads(attention: Tensor, features: Tensor) -> Tensor:
    """(heads, tokens, tokens) to (heads, 10): each measure, summed over the queries."""
    sums = attention.new_zeros(len(attention), len(MEASURES))
    for weights, links in zip(
        *(part.flatten(1).split(CHUNK_SIZE, dim=1) for part in (attention, features)), strict=True
    ):
        sums[:, :-1] += weights @ links.T
        sums[:, -1] -= (weights * weights.clamp(min=1e-30).log2()).sum(dim=1)
    return sums


def measure_uniform(features: Tensor, causal: bool) -> Tensor:
    """(10,): the baseline, uniform attention over the tokens that the mask allows."""
    attn_mask = torch.ones_like(features[:1]).tril() if causal else torch.ones_like(features[:1])
    return measure_heads(attn_mask / attn_mask.sum(dim=-1, keepdim=True), features)[0]


@dataclass(frozen=True, eq=False)
class HeadMeasures:
    """Means over the queries."""

    heads: Tensor  # (layers, heads, 10), in the order of MEASURES
    uniform: Tensor  # (10,)

    def patterns(self) -> list[list[str]]:
        """For each layer and head, one of PATTERNS."""
        shares, uniform = self.heads[..., : len(SHARES)], self.uniform[: len(SHARES)]
        lead, strongest = ((shares - uniform) / (1 - uniform).clamp(min=1e-3)).nan_to_num().max(dim=-1)
        # One token leaves no choice.
        broad = (self.heads[..., -1] >= MIN_BROAD_ENTROPY * self.uniform[-1]) & (self.uniform[-1] > 0)
        rest = torch.where(broad, PATTERNS.index(BROAD), PATTERNS.index(MIXED))
        return [
            [PATTERNS[index] for index in layer] for layer in strongest.where(lead >= MIN_PATTERN_LEAD, rest).tolist()
        ]

    def labels(self, special: SpecialTokens) -> list[list[str]]:
        """For each layer and head, a few words, such as "86% to next token"."""
        named = pattern_names(special)

        def label(pattern: str, measures: list[float]) -> str:
            if pattern not in SHARES:
                return named[pattern]
            return f"{percent(measures[SHARES.index(pattern)])} to {named[pattern]}"

        return [list(map(label, *layer)) for layer in zip(self.patterns(), self.heads.tolist(), strict=True)]


def measure_trace(model: LoadedModel, trace: Trace) -> HeadMeasures:
    features, tokens = link_features(trace.encoded, model.tokenizer.special.separator), len(trace.encoded)
    groups = trace.attention.flatten(0, 1).split(max(model.config.heads, 12 * CHUNK_SIZE // tokens**2))
    heads = torch.cat([measure_heads(group, features) for group in groups]).unflatten(0, trace.attention.shape[:2])
    return HeadMeasures(heads / tokens, measure_uniform(features, model.config.causal) / tokens)


def top_head_names(values: Tensor) -> list[str]:
    heads = values.shape[1]
    return [f"{at // heads + 1}-{at % heads + 1}" for at in argmax_ties(values.flatten())]
