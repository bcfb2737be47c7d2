"""A text cut into spans that cover it: its sentences or its words, each with the space that follows it."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

from bertviz_core.text.sentences import sentences_in
from bertviz_core.text.words import WORD, Span


def _cover(text: str, starts: Sequence[int]) -> list[Span]:
    """The first span also takes any blanks before it."""
    return list(pairwise([0, *starts[1:], len(text)]))


def sentence_spans(text: str) -> list[Span]:
    letters = [found.start() for found in re.finditer(r"\S", text)]  # cutting into sentences changes only blanks
    lengths = (len("".join(sentence.split())) for sentence in sentences_in(text))
    return _cover(text, [letters[count] for count in accumulate(lengths, initial=0) if count < len(letters)])


def word_spans(text: str) -> list[Span]:
    """Punctuation stays with the word that it touches. By itself, deleting it would join two words into one."""
    starts, has_letters = list[int](), False
    for word in WORD.finditer(text):
        is_letters = word[0][0].isalnum()
        if not starts or text[word.start() - 1].isspace() or (is_letters and has_letters):
            starts.append(word.start())
            has_letters = False
        has_letters |= is_letters
    return _cover(text, starts)
