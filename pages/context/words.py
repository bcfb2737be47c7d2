"""The lesson's words, each with its uses and their model-labelled senses."""

import tomllib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Word:
    example: str  # stands in the learner's box
    senses: dict[str, list[str]]  # each sense's sentences, with one use in each

    @property
    def texts(self) -> list[str]:
        return [text for texts in self.senses.values() for text in texts]

    @property
    def labels(self) -> list[str]:
        return [sense for sense, texts in self.senses.items() for _ in texts]


_FILE = Path(__file__).with_name("uses.toml")
WORDS = {word: Word(**fields) for word, fields in tomllib.loads(_FILE.read_text("utf-8")).items()}
