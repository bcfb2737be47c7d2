"""A model's name with its options: MODEL|TOKENIZER|use=adapter|labels=ham,spam.

So the options go wherever a name goes: into links, decks, commands and `load`. No hub id or Windows path has a bar.
"""

import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Self
from urllib.parse import quote, unquote

SEPARATOR = "|"
USES = ("model", "adapter")


@dataclass(frozen=True)
class ModelName:
    model: str
    tokenizer: str = ""  # another model, whose tokenizer is used
    use: str = ""  # one of USES, for a folder that holds both
    problem_type: str = ""  # as in config.json
    labels: tuple[str, ...] = ()

    @classmethod
    def parse(cls, name: str) -> Self:
        model, *parts = name.split(SEPARATOR)
        options: dict[str, Any] = {}
        for part in filter(None, map(str.strip, parts)):
            key, marked, value = part.partition("=")
            options |= {key: value} if marked and key in ("use", "problem_type", "labels") else {"tokenizer": part}
        options["labels"] = tuple(map(unquote, split_labels(options.get("labels", ""))))
        return cls(model.strip() if parts else model, **options)

    @property
    def title(self) -> str:
        """What a page calls it, without the path to it."""
        return PurePath(self.model).name or self.model

    def __str__(self) -> str:
        labels = ",".join(re.sub("[%,|]", lambda found: quote(found[0]), label) for label in self.labels)
        options = {"use": self.use, "problem_type": self.problem_type, "labels": labels}
        parts = [self.tokenizer, *(f"{key}={value}" for key, value in options.items() if value)]
        return SEPARATOR.join([self.model, *filter(None, parts)])


def split_labels(typed: str) -> tuple[str, ...]:
    return tuple(label.strip() for label in typed.split(",")) if typed.strip() else ()
