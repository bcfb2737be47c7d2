"""A sentence that a page offers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Example:
    label: str
    text: str
    pair: str = ""
    word: str = ""  # the word to pin, or to look for
