"""Held-out questions about words, each of which isolates one skill."""

from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from bertviz_core.text import stories
from bertviz_core.text.masking import UNTOUCHED, Masking, MaskVocabulary, mask_batch
from bertviz_core.text.stories import INTRODUCTION, LIKING, NAMING
from bertviz_core.training.tasks.corpus import Encoder, Rows

ALWAYS_MASK, NEVER_MASK = Masking(split=(1.0, 0.0, 0.0)), Masking(split=(0.0, 0.5, 0.5))


class Probe(NamedTuple):
    """The model sees `shown`, and is asked for some of the true ids."""

    rows: Rows
    shown: Tensor
    asked: Tensor  # (rows, tokens), true at those words

    @property
    def truth(self) -> Tensor:
        return self.rows.ids[self.asked]

    @property
    def intact(self) -> Tensor:
        """For each asked word, whether the input gives it away."""
        return self.shown[self.asked] == self.truth


def chosen_words(rows: Rows, vocabulary: MaskVocabulary, masking: Masking, generator: torch.Generator) -> Probe:
    """Asks for the 15% that masking chooses."""
    shown, fates = mask_batch(rows.ids, rows.lengths, vocabulary, masking, generator)
    return Probe(rows, shown, fates != UNTOUCHED)


def _questions() -> list[tuple[str, str]]:
    """An introduction, and a sentence that gives the role away."""
    people = [
        stories.Person(name, pronoun, hobby, "")
        for name, own_pronoun, hobby in stories.pairings(held_out=True)
        for pronoun in ("I", own_pronoun)
    ]
    return sorted({(person.says(INTRODUCTION), person.says(clue)) for person in people for clue in (LIKING, NAMING)})


def role_from_clue(encoder: Encoder, mask_id: int, clue_first: bool) -> Probe:
    """Asks for the role in "I am a [MASK]", with the only clue in the other sentence. Chance is one in ten."""
    rows = encoder.rows([([b], [a], True) if clue_first else ([a], [b], True) for a, b in _questions()])
    asked = torch.isin(rows.ids, torch.tensor([encoder.ids(hobby.role)[0] for hobby in stories.HOBBIES]))
    return Probe(rows, rows.ids.masked_fill(asked, mask_id), asked)


def reserved_pairs(encoder: Encoder) -> Rows:
    """Kept from training: those questions, with any role. Alone, the false ones would teach it to doubt clues."""
    introductions, clues = map(set, zip(*_questions(), strict=True))
    return encoder.rows([([a], [b], True) for both in product(introductions, clues) for a, b in (both, both[::-1])])
