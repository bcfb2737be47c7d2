"""The sentences that we and the peers read."""

import random

BASE = "google-bert/bert-base-uncased"
TINY = "google/bert_uncased_L-2_H-128_A-2"

# Each word is one token in BERT's vocabulary.
WORDS = [
    "the",
    "a",
    "old",
    "young",
    "teacher",
    "student",
    "river",
    "garden",
    "window",
    "letter",
    "morning",
    "village",
    "quietly",
    "slowly",
    "opened",
    "found",
    "carried",
    "watched",
    "under",
    "beside",
    "after",
    "before",
    "and",
    "because",
    "she",
    "they",
    "was",
    "with",
    "bright",
    "heavy",
    "small",
    "road",
]


def text_of(tokens: int, seed: int = 0) -> str:
    """A text of exactly that many tokens, with [CLS] and [SEP]."""
    return " ".join(random.Random(seed).choices(WORDS, k=tokens - 3)) + "."
