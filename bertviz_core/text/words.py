"""What a word is, in a text and among its tokens.

A word is a run of letters and digits, with their accents and vowel signs. Any other mark is a word by itself. In
scripts without spaces, such as Chinese, Japanese and Thai, a token is a word; without tokens, a character is.
A single space that is a token by itself belongs to the word after it.
"""

import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache

import regex

from bertviz_core.text.byte_level import LONE_SPACE, is_whitespace

UNSPACED = r"[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Yi}\p{Line_Break=Complex_Context}]"
_LETTER = rf"[[\p{{L}}\p{{N}}]--{UNSPACED}]"
_LETTERS = rf"{_LETTER}[{_LETTER}\p{{M}}\u00ad\u200c\u200d]*"  # with the soft hyphen and the joiners
_CHARACTER = r"(?=\S)\X"  # as people count them: a Thai consonant with its signs, or an emoji of several code points

WORD = regex.compile(rf"{_LETTERS}(?:['’]{_LETTERS})*|{_CHARACTER}", regex.V1)
# Tokenizers cut at an apostrophe, and taggers rely on that: the entity in “Rome's” or “l'Europe” is without it.
_WORD_OF_TOKENS = regex.compile(f"{_LETTERS}|{_CHARACTER}", regex.V1)

Span = tuple[int, int]


def count_words(text: str) -> int:
    """Without punctuation."""
    return sum(word[0].isalnum() for word in WORD.findall(text))


@lru_cache(maxsize=16)
def _spellings(word: str) -> regex.Pattern[str]:
    forms = (unicodedata.normalize(form, word).split() for form in ("NFC", "NFD"))
    return regex.compile("|".join(r"\s+".join(map(regex.escape, parts)) for parts in forms), regex.V1 | regex.I)


def find_word(word: str, text: str) -> list[Span]:
    """Where a word or a phrase stands whole, in any case: “bank” is in “Bank's”, and not in “banker”."""
    if not (found := [match.span() for match in _spellings(word).finditer(text)]):
        return []
    words = [match.span() for match in _WORD_OF_TOKENS.finditer(text)]
    starts, ends = {start for start, _ in words}, {end for _, end in words}
    return [(start, end) for start, end in found if start in starts and end in ends]


def is_unspaced(character: str) -> bool:
    """Whether its script puts no space between words."""
    return bool(regex.match(UNSPACED, character))


def is_letters(text: str) -> bool:
    """As `str.isalpha`, which rejects vowel signs."""
    return bool(regex.fullmatch(r"\p{L}[\p{L}\p{M}]*", text))


def strip_span(text: str, start: int, end: int) -> Span:
    """The span without the blanks at its ends."""
    inside = text[start:end]
    start += len(inside) - len(inside.lstrip())
    return start, start + len(inside.strip())


def word_starts(text: str, spans: Sequence[Span]) -> list[bool]:
    """For each token of a text, whether it starts a word. One that spans nothing, or blanks alone, stands by itself."""
    starts, last_end = [], 0  # of the token before, or 0 if that stands by itself
    edges: list[int] = []
    for start, end in spans:
        if start < end and (text[start].isspace() or text[end - 1].isspace()):
            start, end = strip_span(text, start, end)
        if start == end or not last_end or (start >= last_end and text[start - 1] == " "):
            starts.append(True)
        elif start == last_end and (pair := text[start - 1 : start + 1]).isascii():  # quicker than the pattern
            starts.append(not pair.isalnum())
        else:  # the tokens that spell one character's bytes all span it, so each starts where the last one ended
            edges = edges or [word.start() for word in _WORD_OF_TOKENS.finditer(text)]
            starts.append(bisect_right(edges, start) > bisect_right(edges, last_end - 1))
        last_end = end if start < end else 0
    return starts


def attach_lone_spaces(starts: Sequence[bool], tokens: Sequence[str], apart: Sequence[bool]) -> list[bool]:
    """`word_starts`, with each single space token made the start of the next word. A run of blanks stays as it is.

    `apart` marks the tokens that never take such a space: special ones, and those that have their own.
    """
    starts = list(starts)
    for at in range(1, len(tokens)):
        if tokens[at - 1] == LONE_SPACE and not apart[at]:
            starts[at] = is_whitespace(tokens[at]) or (at > 1 and is_whitespace(tokens[at - 2]))
    return starts


def remove_span(text: str, start: int, end: int) -> str:
    """The text without a span, and without the space that went with it."""
    before, after = text[:start], text[end:]
    if not before or before[-1].isspace():
        if after[:1].isspace():
            after = after[1:]
        elif not after[:1].isalnum():
            before = before.rstrip()
    return before + after
