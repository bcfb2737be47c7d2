"""Find, remove and insert a word or phrase in texts. A punctuation mark counts as a word."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from bertviz_core.analysis.evaluation.scoring import TextPair
from bertviz_core.text.words import WORD, is_unspaced, remove_span


def _normalise(text: str) -> str:
    return text.lower().replace("’", "'")


def rows_by_word(inputs: Sequence[TextPair], min_rows: int) -> dict[str, np.ndarray]:
    """For each word that occurs in at least `min_rows` rows, those rows' positions."""
    found = defaultdict(list)
    for position, texts in enumerate(inputs):
        for word in dict.fromkeys(WORD.findall(_normalise(" ".join(texts)))):
            found[word].append(position)
    return {word: np.array(positions) for word, positions in found.items() if len(positions) >= min_rows}


def find_spans(text: str, phrase: str) -> list[tuple[int, int]]:
    """Where the whole word or words stand, in any case."""
    wanted = WORD.findall(_normalise(phrase))
    if not wanted or wanted[0] not in _normalise(text):
        return []
    found = list(WORD.finditer(text))
    words = [_normalise(word[0]) for word in found]
    starts = (at for at in range(len(words)) if words[at : at + len(wanted)] == wanted)
    return [(found[at].start(), found[at + len(wanted) - 1].end()) for at in starts]


def contains(inputs: Sequence[TextPair], phrase: str) -> np.ndarray:
    return np.array([any(find_spans(text, phrase) for text in texts) for texts in inputs], dtype=bool)


def remove_phrase(text: str, phrase: str) -> str:
    for start, end in reversed(find_spans(text, phrase)):
        text = remove_span(text, start, end)
    return text


def insert_phrase(text: str, template: str, phrase: str) -> str:
    """Insert the phrase into `text`, spelled as in `template` and at about the same relative position."""
    start, end = find_spans(template, phrase)[0]
    ends = (word.end() for word in WORD.finditer(text))
    gaps = [0, *(at for at in ends if text[at : at + 1].isspace() or is_unspaced(text[at - 1])), len(text)]
    share, spelled = start / max(1, len(template) - (end - start)), template[start:end]
    at = min(gaps, key=lambda gap: abs(gap - share * len(text)))
    space = "" if is_unspaced(spelled[0]) and is_unspaced(text[max(0, at - 1) :]) else " "
    if not at:
        return spelled + space + text
    is_attached = start and not template[start - 1].isspace() and not spelled[0].isalnum()  # as “!” is
    return text[:at] + ("" if is_attached else space) + spelled + text[at:]
