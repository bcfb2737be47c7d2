"""Held-out MLM tests, each of which isolates one skill."""

from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from bertviz_core.text import stories
from bertviz_core.text.masking import UNTOUCHED, MaskingConfig, MaskVocabulary, mask_batch
from bertviz_core.text.stories import INTRODUCTION, LIKING, NAMING
from bertviz_core.training.tasks.corpus import PairBatch, PairEncoder

ALWAYS_MASK, NEVER_MASK = MaskingConfig(split=(1.0, 0.0, 0.0)), MaskingConfig(split=(0.0, 0.5, 0.5))


class MLMProbe(NamedTuple):
    """The model sees `input_ids`, and must predict the true ids at the `scored` positions."""

    rows: PairBatch
    input_ids: Tensor
    scored: Tensor  # (rows, tokens), true at those words

    @property
    def truth(self) -> Tensor:
        return self.rows.ids[self.scored]

    @property
    def intact(self) -> Tensor:
        """For each scored position, whether the input gives it away."""
        return self.input_ids[self.scored] == self.truth


def masked_tokens_probe(
    rows: PairBatch, vocabulary: MaskVocabulary, masking: MaskingConfig, generator: torch.Generator
) -> MLMProbe:
    """Asks for the 15% that masking chooses."""
    input_ids, fates = mask_batch(rows.ids, rows.lengths, vocabulary, masking, generator)
    return MLMProbe(rows, input_ids, fates != UNTOUCHED)


def _questions() -> list[tuple[str, str]]:
    """An introduction, and a sentence that gives the role away."""
    people = [
        stories.Person(name, pronoun, hobby, "")
        for name, own_pronoun, hobby in stories.pairings(held_out=True)
        for pronoun in ("I", own_pronoun)
    ]
    return sorted({(person.says(INTRODUCTION), person.says(clue)) for person in people for clue in (LIKING, NAMING)})


def role_probe(encoder: PairEncoder, mask_id: int, clue_first: bool) -> MLMProbe:
    """Asks for the role in "I am a [MASK]", with the only clue in the other sentence. Chance is one in ten."""
    rows = encoder.rows([([b], [a], True) if clue_first else ([a], [b], True) for a, b in _questions()])
    scored = torch.isin(rows.ids, torch.tensor([encoder.ids(hobby.role)[0] for hobby in stories.HOBBIES]))
    return MLMProbe(rows, rows.ids.masked_fill(scored, mask_id), scored)


def reserved_pairs(encoder: PairEncoder) -> PairBatch:
    """Excluded from training: the probes' pairs, with any role. The false ones alone would teach it to doubt clues."""
    introductions, clues = map(set, zip(*_questions(), strict=True))
    return encoder.rows([([a], [b], True) for both in product(introductions, clues) for a, b in (both, both[::-1])])
