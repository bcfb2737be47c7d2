"""Held-out questions about the story world, each of which isolates one skill."""

import random
from dataclasses import dataclass

import torch
from torch import Tensor

from bertviz_core.text import stories
from bertviz_core.text.stories import INTRODUCTION, LIKING, NAMING
from bertviz_core.text.tokenizer import Tokenizer
from bertviz_core.training.tasks.corpus import Encoder, Rows


@dataclass(frozen=True)
class Probe:
    """One word of each row is asked for. The model sees `shown`, which may differ from the true ids there."""

    label: str
    rows: Rows
    shown: Tensor
    asked: Tensor  # (rows, tokens), true at the word


def story_probes(tokenizer: Tokenizer, draw: random.Random) -> dict[str, Probe]:
    """Every probe asks for the role, as in "I am a cricketer", so chance is one in ten. Training sees none of them."""
    people = [
        stories.Person(name, pronoun, hobby, "")
        for name, own_pronoun, hobby in stories.pairings(held_out=True)
        for pronoun in ("I", own_pronoun)
    ]
    pairs = sorted({(person.says(INTRODUCTION), person.says(clue)) for person in people for clue in (LIKING, NAMING)})
    encoder = Encoder(tokenizer)
    roles = torch.tensor([encoder.ids(hobby.role)[0] for hobby in stories.HOBBIES])

    words = tokenizer.ordinary_ids

    def probe(label: str, clue_first: bool, show: str) -> Probe:
        rows = encoder.rows([([b], [a], True) if clue_first else ([a], [b], True) for a, b in pairs])
        rows = rows.take(torch.arange(len(pairs)))
        asked, shown = torch.isin(rows.ids, roles), rows.ids.clone()
        if show == "mask":
            shown[asked] = tokenizer.pipeline.token_to_id(tokenizer.special.mask)
        elif show == "wrong":
            shown[asked] = torch.tensor([draw.choice(words[words != role].tolist()) for role in rows.ids[asked]])
        return Probe(label, rows, shown, asked)

    return {
        "right_clue": probe("Clue only on the right", False, "mask"),
        "left_clue": probe("Clue on the left", True, "mask"),
        "keeps_word": probe("Keeps a right word", True, "right"),
        "mends_word": probe("Mends a random word", True, "wrong"),
    }
