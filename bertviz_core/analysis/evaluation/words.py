"""The words of rows: finding them, taking them out and putting them in. A mark such as “!” counts as a word."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from bertviz_core.analysis.evaluation.scoring import Input

ALONE = "\u3040-\u30ff\u3400-\u9fff"  # scripts without spaces, where each character counts as a word
LETTER = rf"(?:[^\W{ALONE}]|[\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0980-\u0eff])"  # with the vowel signs
WORD = re.compile(rf"{LETTER}+(?:['’]{LETTER}+)*|\S")


def _plain(text: str) -> str:
    return text.lower().replace("’", "'")


def rows_by_word(inputs: Sequence[Input], least: int) -> dict[str, np.ndarray]:
    """For each word that at least so many rows have, their positions."""
    found = defaultdict(list)
    for position, texts in enumerate(inputs):
        for word in dict.fromkeys(WORD.findall(_plain(" ".join(texts)))):
            found[word].append(position)
    return {word: np.array(positions) for word, positions in found.items() if len(positions) >= least}


def places(text: str, phrase: str) -> list[tuple[int, int]]:
    """Where the whole word or words stand, in any case."""
    wanted = WORD.findall(_plain(phrase))
    if not wanted or wanted[0] not in _plain(text):
        return []
    found = list(WORD.finditer(text))
    words = [_plain(word[0]) for word in found]
    starts = (at for at in range(len(words)) if words[at : at + len(wanted)] == wanted)
    return [(found[at].start(), found[at + len(wanted) - 1].end()) for at in starts]


def has(inputs: Sequence[Input], phrase: str) -> np.ndarray:
    return np.array([any(places(text, phrase) for text in texts) for texts in inputs], dtype=bool)


def taken_out(text: str, phrase: str) -> str:
    for start, end in reversed(places(text, phrase)):
        before, after = text[:start], text[end:]
        if not before or before[-1].isspace():  # one space goes with it
            before, after = (before, after[1:]) if after[:1].isspace() else (before.rstrip(), after)
        text = before + after
    return text


def put_in(text: str, model: str, phrase: str) -> str:
    """The phrase as the text `model` spells it, and as far along."""
    start, end = places(model, phrase)[0]
    gaps = [0, *(gap.start() for gap in re.finditer(r"\s+", text)), len(text)]
    share = start / max(1, len(model) - (end - start))
    at = min(gaps, key=lambda gap: abs(gap - share * len(text)))
    if not at:
        return f"{model[start:end]} {text}"
    return (
        text[:at]
        + " " * (not start or model[start - 1].isspace() or model[start].isalnum())
        + model[start:end]
        + text[at:]
    )
