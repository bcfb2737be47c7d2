"""The training set for next-sentence prediction. The lesson and the trainer share this code."""

import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

from bertviz_core.errors import TextError


class SentenceRange(NamedTuple):
    """Sentences `start` to `stop` (not included) of one document."""

    document: int
    start: int
    stop: int

    def text(self, documents: Sequence[Sequence[str]]) -> str:
        return " ".join(documents[self.document][self.start : self.stop])


class NspPair(NamedTuple):
    first: SentenceRange
    second: SentenceRange
    is_next: bool


def build_nsp_pairs(
    documents: Sequence[Sequence[object]],
    rng: random.Random,
    max_sentences: int = 1,
    negative_documents: Callable[[int], Sequence[int]] | None = None,
) -> list[NspPair]:
    """Two pairs for each sentence that has a next one, so the set is exactly balanced.

    In one, B really follows A (IsNext). In the other, B comes from another document (NotNext): any other, or one of
    `negative_documents(document)` if any of those has a sentence. A side has up to `max_sentences` sentences.
    """
    filled = [index for index, document in enumerate(documents) if document]
    if len(filled) < 2:
        raise TextError("NotNext pairs take B from another document, so two documents are needed. Add a second one.")
    if all(len(document) < 2 for document in documents):
        raise TextError("IsNext pairs need a document with at least two sentences. Add a longer one.")

    def starting_at(index: int, start: int) -> SentenceRange:
        return SentenceRange(index, start, min(start + rng.randint(1, max_sentences), len(documents[index])))

    pairs = []
    for index, document in enumerate(documents):
        wanted = negative_documents(index) if negative_documents else filled
        if not any(other != index and documents[other] for other in wanted):
            wanted = filled
        for boundary in range(1, len(document)):
            first = SentenceRange(index, max(0, boundary - rng.randint(1, max_sentences)), boundary)
            while (other := rng.choice(wanted)) == index or not documents[other]:
                pass
            # An IsNext B never opens a document, so a NotNext B that did would give itself away.
            start = rng.randrange(min(1, len(documents[other]) - 1), len(documents[other]))
            pairs += [
                NspPair(first, starting_at(index, boundary), True),
                NspPair(first, starting_at(other, start), False),
            ]
    return pairs
