"""The training set for next-sentence prediction. The lesson and the trainer share this code."""

import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

from bertviz_core.errors import TextError


class Passage(NamedTuple):
    """Sentences `start` to `stop` (not included) of one document."""

    document: int
    start: int
    stop: int

    def of(self, documents: Sequence[Sequence[str]]) -> str:
        return " ".join(documents[self.document][self.start : self.stop])


class Pair(NamedTuple):
    first: Passage
    second: Passage
    is_next: bool


def build_pairs(
    documents: Sequence[Sequence[object]],
    draw: random.Random,
    longest: int = 1,
    others: Callable[[int], Sequence[int]] | None = None,
) -> list[Pair]:
    """Two pairs for each sentence that has a next one, so the set is exactly balanced.

    In one, B really follows A (IsNext). In the other, B comes from another document (NotNext): any other, or one of
    `others(document)` if that names any with a sentence in it. A side has up to `longest` sentences.
    """
    filled = [index for index, document in enumerate(documents) if document]
    if len(filled) < 2:
        raise TextError("NotNext pairs take B from another document, so two documents are needed. Add a second one.")
    if all(len(document) < 2 for document in documents):
        raise TextError("IsNext pairs need a document with at least two sentences. Add a longer one.")

    def starting_at(index: int, start: int) -> Passage:
        return Passage(index, start, min(start + draw.randint(1, longest), len(documents[index])))

    pairs = []
    for index, document in enumerate(documents):
        wanted = others(index) if others else filled
        if not any(other != index and documents[other] for other in wanted):
            wanted = filled
        for boundary in range(1, len(document)):
            first = Passage(index, max(0, boundary - draw.randint(1, longest)), boundary)
            while (other := draw.choice(wanted)) == index or not documents[other]:
                pass
            # An IsNext B never opens a document, so a NotNext B that did would give itself away.
            start = draw.randrange(min(1, len(documents[other]) - 1), len(documents[other]))
            pairs += [Pair(first, starting_at(index, boundary), True), Pair(first, starting_at(other, start), False)]
    return pairs
