"""Labelled rows made ready for fine-tuning: checked, split into training and held-out rows, and tokenized."""

import random
import re
from collections import Counter
from collections.abc import Sequence

from bertviz_core.errors import TextError, quoted
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.reviews import built_in_reviews
from bertviz_core.text.tokenizer import Tokenizer
from bertviz_core.text.user_input import MAX_CHARACTERS
from bertviz_core.training.run import DROPPED, TrainingData

TextOrPair = str | tuple[str, str]  # a text or a pair, as tokenizers takes them
LabelledRow = tuple[TextOrPair, str]  # with its label

MIN_ROWS, MAX_ROWS, MAX_HELD_OUT, MAX_LABELS = 20, 50_000, 1000, 100
MAX_TOKENS = 128  # tokens


def _texts(given: TextOrPair) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else given


def shorten(given: TextOrPair, length: int) -> str:
    """In about that many characters, of which a pair's second text gets its half."""
    texts = _texts(given)
    return " [SEP] ".join(text[: length // len(texts)] for text in texts)


def canonical(text: str) -> str:
    """Equal for texts that differ only in case and spacing, which make no new row."""
    return " ".join(re.findall(r"\w+|\S", text.casefold()))


def _all_rows(data: TrainingData) -> list[LabelledRow]:
    inputs: Sequence[TextOrPair] = list(zip(data.texts, data.pairs, strict=True)) if data.pairs else data.texts
    return list(zip(inputs, data.labels, strict=True))


def given_held_out(data: TrainingData, training: list[LabelledRow]) -> list[LabelledRow]:
    """The rows that the data itself holds out, if it does. Those with a label that is never trained are left out."""
    labels = {label for _, label in training} - {DROPPED}
    rows = [row for row in _all_rows(data)[len(data.texts) - data.held_out :] if row[1] in labels]
    if data.held_out and not rows:
        raise TextError("No test row has a label that the training rows have. Check the labels of both.")
    return rows


def usable_rows(data: TrainingData) -> tuple[list[LabelledRow], list[str]]:
    """The rows without repeats, and notes. Refuses rows from which nothing could be both learned and tested."""
    rows: Sequence[LabelledRow] = _all_rows(data)[: -data.held_out or None] if data.texts else built_in_reviews()
    first: dict[tuple[str, ...], LabelledRow] = {}
    disagreeing = 0
    for text, label in rows:
        spelling = tuple(map(canonical, _texts(text)))
        if spelling not in first or first[spelling][1] == DROPPED != label:
            first[spelling] = text, label
        disagreeing += label not in (first[spelling][1], DROPPED)
    distinct, notes = [row for row in first.values() if row[1] != DROPPED], []
    if repeats := sum(label != DROPPED for _, label in rows) - len(distinct):
        others = f" ({disagreeing:,} with another label)" if disagreeing else ""
        notes.append(f"Rows left out because they repeat an earlier row's text: {repeats:,}{others}.")

    counts = Counter(label for _, label in distinct)
    if not MIN_ROWS <= len(distinct) <= MAX_ROWS:
        advice = "Add more rows." if len(distinct) < MIN_ROWS else "Use a part of the data."
        raise TextError(
            f"Fine-tuning takes from {MIN_ROWS} to {MAX_ROWS:,} different rows, "
            f"and there are {len(distinct):,}. {advice}"
        )
    if len(counts) > MAX_LABELS:
        raise TextError(
            f"These rows have {len(counts):,} different labels, and the limit is {MAX_LABELS}. "
            "Check that the label column is the right one."
        )
    singletons = [label for label, count in counts.items() if count == 1]
    if len(counts) - len(singletons) < 2:
        cause = "There is only one class" if len(counts) == 1 else "Fewer than two labels have more than one row"
        raise TextError(f"{cause}. A classifier needs two labels or more, with several different rows each.")
    if singletons and not data.held_out:
        notes.append(f"Labels with a single row are trained on but not tested: {', '.join(map(quoted, singletons))}.")
    return (list(first.values()) if data.held_out else distinct), notes


def split_rows(rows: list[LabelledRow], rng: random.Random) -> tuple[list[LabelledRow], list[LabelledRow]]:
    """Training rows and held-out rows. A fifth of each label is held out, or less of a very large set."""
    share = min(0.2, MAX_HELD_OUT / len(rows))
    counts = Counter(label for _, label in rows)
    room = {label: max(1, round(share * count)) if count > 1 else 0 for label, count in counts.items()}
    training: list[LabelledRow] = []
    held_out: list[LabelledRow] = []
    for text, label in rng.sample(rows, len(rows)):
        (held_out if room[label] > 0 else training).append((text, label))
        room[label] -= 1
    return training, held_out


def encode_rows(rows: list[LabelledRow], tokenizer: Tokenizer) -> tuple[list[Encoded], list[str]]:
    """Each row's tokens, and notes on what the model will not see."""
    short = Tokenizer(tokenizer.pipeline, min(MAX_TOKENS, tokenizer.max_tokens), tokenizer.special)
    inputs, unreadable, notes = [], 0, []
    for text, _ in rows:
        try:
            first, *second = (one[:MAX_CHARACTERS] for one in _texts(text))
            inputs.append(short.encode(first, "".join(second), truncate=True))
        except TextError:
            inputs.append(short.encode(short.special.unknown))
            unreadable += 1
    if unreadable:
        notes.append(f"Rows that could not be tokenized, and count as {short.special.unknown}: {unreadable:,}.")
    if cut := sum(encoded.dropped > 0 for encoded in inputs):
        notes.append(f"Rows cut to {short.max_tokens} tokens: {cut:,}.")
    unknown = sum(encoded.tokens.count(short.special.unknown) for encoded in inputs) / sum(map(len, inputs))
    if unknown > 0.05:
        notes.append(f"This model's vocabulary cannot spell {unknown:.0%} of the tokens in these rows.")
    return inputs, notes
