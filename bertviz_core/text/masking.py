"""BERT's masking: choose 15% of the tokens, then draw 80/10/10 for each one that was chosen.

The lessons and the trainer share this code. It works on (batch, tokens) tensors, on any device.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from bertviz_core.errors import ExplorerError, MissingHeadError, quoted
from bertviz_core.text.tokenizer import Tokenizer

MASK_ACTIONS = ("untouched", "masked", "random", "kept")
UNTOUCHED, MASKED, RANDOM, KEPT = range(4)


@dataclass(frozen=True)
class MaskingConfig:
    rate: float = 0.15
    split: tuple[float, ...] = (0.8, 0.1, 0.1)  # masked, random, kept
    whole_word: bool = False
    per_sentence: bool = False  # one action for all of a sentence's chosen tokens, as in some tutorials; not BERT's

    def __post_init__(self) -> None:
        if not isinstance(self.rate, int | float) or not 0 <= self.rate <= 1:
            raise ExplorerError(f"The rate must be a fraction from 0 to 1, such as 0.15, not {quoted(self.rate)}.")
        three = isinstance(self.split, tuple | list) and len(self.split) == 3
        shares = three and all(isinstance(share, int | float) and share >= 0 for share in self.split)
        if not shares or not math.isclose(sum(self.split), 1, abs_tol=1e-6):
            raise ExplorerError(
                f"The split must be three fractions (masked, random, kept) that sum to 1, not {quoted(self.split)}."
            )


class MaskVocabulary(NamedTuple):
    mask_id: int
    special_ids: Tensor  # never chosen
    ordinary_ids: Tensor  # where random replacements come from

    @classmethod
    def from_tokenizer(cls, tokenizer: Tokenizer, device: torch.device | str = "cpu") -> "MaskVocabulary":
        if tokenizer.mask_id is None:
            raise MissingHeadError("This model's vocabulary has no mask token. bert-base-uncased has one.")
        return cls(tokenizer.mask_id, tokenizer.special_ids.to(device), tokenizer.ordinary_ids.to(device))


class MaskedBatch(NamedTuple):
    input_ids: Tensor  # the ids that the model sees
    actions: Tensor  # an index into MASK_ACTIONS; all but UNTOUCHED carry loss


def mask_batch(
    ids: Tensor,
    lengths: Tensor,
    vocabulary: MaskVocabulary,
    masking: MaskingConfig,
    generator: torch.Generator,
    words: Tensor | None = None,
) -> MaskedBatch:
    """`lengths` count [CLS] and [SEP] but not padding. `words` numbers each token's word, for whole-word masking."""

    def uniform(*shape: int) -> Tensor:
        return torch.rand(shape, generator=generator, device=ids.device)

    real = torch.arange(ids.shape[1], device=ids.device) < lengths[:, None]
    candidates = real & (ids[..., None] != vocabulary.special_ids).all(dim=-1)
    budget = num_to_mask(ids.shape[1], masking.rate).to(ids.device)[lengths]
    if masking.whole_word and words is not None:
        chosen = choose_words(candidates, words, budget, uniform(*ids.shape))
    else:
        chosen = choose_tokens(candidates, budget, uniform(*ids.shape))

    action_draw = uniform(*ids.shape)
    if masking.per_sentence:
        action_draw = action_draw[:, :1]
    masked, random, _ = masking.split
    actions = chosen * (MASKED + (action_draw >= masked).long() + (action_draw >= masked + random).long())
    random_indices = torch.randint(len(vocabulary.ordinary_ids), ids.shape, generator=generator, device=ids.device)
    input_ids = torch.where(actions == RANDOM, vocabulary.ordinary_ids[random_indices], ids)
    return MaskedBatch(input_ids.masked_fill(actions == MASKED, vocabulary.mask_id), actions)


def num_to_mask(max_length: int, rate: float) -> Tensor:
    """How many tokens to choose, for each length up to `max_length`, by Google's rule. A rate of 0 chooses none."""
    return torch.tensor([max(1, round(rate * length)) if rate else 0 for length in range(max_length + 1)])


def choose_tokens(candidates: Tensor, budget: Tensor, uniform: Tensor) -> Tensor:
    """The `budget` candidates of each row with the lowest random numbers."""
    rank = uniform.masked_fill(~candidates, 2).argsort(dim=1).argsort(dim=1)
    return candidates & (rank < budget[:, None])


def choose_words(candidates: Tensor, words: Tensor, budget: Tensor, uniform: Tensor) -> Tensor:
    """Whole words in random order. One that would exceed the budget is skipped."""
    pieces = torch.zeros_like(words).scatter_add(1, words, candidates.long())  # in each word
    taken = torch.zeros_like(candidates)
    left = budget[:, None]
    for word in uniform.argsort(dim=1).split(1, dim=1):  # every row takes its next word at once
        size = pieces.gather(1, word)
        fits = size <= left
        taken.scatter_(1, word, fits)
        left = left - size * fits
    return candidates & taken.gather(1, words)
