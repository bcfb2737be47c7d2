"""Statistics over many draws of BERT's masking, and the MLM loss under other masking strategies."""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from bertviz_core.analysis.examples import Example
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.tasks.fill_mask import lm_logits
from bertviz_core.analysis.tasks.masking import sample_masks
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.mask_tokens import replace_tokens
from bertviz_core.text.masking import MASK_ACTIONS, UNTOUCHED, MaskingConfig, num_to_mask

STORY = Example(
    "A short story",
    "One hot day a thirsty crow found a jug with a little water at the bottom. Her beak could not reach it, and the "
    "jug was too heavy to tip. So she dropped in pebbles, one by one, until the water rose to the top and she "
    "drank.",
)
PIECES = Example(
    "Words in pieces",
    "The unflappable beekeeper restacked her overflowing hives, unbothered by the thunderclaps, while the "
    "hummingbirds zigzagged through the honeysuckle.",
)
PAIR = Example("A sentence pair", "Maya bought an old violin at the market.", "She plays it every day after school.")
MASKING_EXAMPLES = (STORY, PIECES, PAIR)


def maskable(model: LoadedModel, encoded: Encoded) -> list[bool]:
    return torch.isin(torch.tensor(encoded.ids), model.tokenizer.special_ids, invert=True).tolist()


def mask_count(encoded: Encoded, masking: MaskingConfig) -> int:
    """How many tokens the rule asks for."""
    return int(num_to_mask(len(encoded), masking.rate)[-1])


def cumulative_counts(fates: Tensor) -> Tensor:
    """(draws, MASK_ACTIONS): how many tokens have had each action so far, after each draw."""
    return torch.stack([(fates == fate).sum(dim=1) for fate in range(len(MASK_ACTIONS))], dim=1).cumsum(dim=0)


def fate_shares(counts: Tensor) -> Tensor:
    """The running shares of masked, random and kept among the chosen tokens. NaN until one is chosen."""
    chosen = counts[..., 1:]
    return chosen / chosen.sum(dim=-1, keepdim=True)


def over_epochs(fates: Tensor, dynamic: bool) -> Tensor:
    """(epochs, tokens): a new draw for each epoch, or the first one again and again."""
    return fates if dynamic else fates[:1].expand_as(fates)


def coverage(fates: Tensor) -> list[int]:
    """After each epoch, how many positions have carried loss at least once."""
    return ((fates != UNTOUCHED).cumsum(dim=0) > 0).sum(dim=1).tolist()


class MaskingStrategy(NamedTuple):
    name: str
    masking: MaskingConfig


def strategies(masking: MaskingConfig) -> list[MaskingStrategy]:
    """With one seed they all choose the same positions, and differ only in what they put there."""
    split = "/".join(f"{100 * share:.0f}" for share in masking.split)
    return [
        MaskingStrategy(f"{split} by token", masking),
        MaskingStrategy("Always masked", replace(masking, split=(1, 0, 0))),
        MaskingStrategy("Always random", replace(masking, split=(0, 1, 0))),
        MaskingStrategy(f"{split} by sentence", replace(masking, per_sentence=True)),
    ]


def mlm_losses(model: LoadedModel, encoded: Encoded, masking: MaskingConfig, seed: int) -> pd.DataFrame:
    """The model's prediction and loss at each chosen position. The mean loss is the MLM loss of pre-training."""
    tokenizer = model.tokenizer
    shown, fates = (rows[0] for rows in sample_masks(model, encoded, masking, seed))
    chosen = (fates != UNTOUCHED).nonzero()[:, 0].tolist()
    corrupted = replace_tokens(tokenizer, encoded, {position: int(shown[position]) for position in chosen})
    logits = lm_logits(model, model.run([corrupted])[0, chosen])
    originals, guesses = torch.tensor(encoded.ids)[chosen], logits.argmax(dim=-1)
    return pd.DataFrame(
        {
            "position": chosen,
            "token": [encoded.labels[position] for position in chosen],
            "shown": [corrupted.labels[position] for position in chosen],
            "fate": [MASK_ACTIONS[fate] for fate in fates[chosen]],
            "guess": [tokenizer.token(guess) for guess in guesses.tolist()],
            "right": (guesses == originals).tolist(),
            "loss": functional.cross_entropy(logits, originals, reduction="none").tolist(),
        }
    )


def mlm_losses_by_strategy(
    model: LoadedModel, encoded: Encoded, masking: MaskingConfig, seed: int
) -> dict[str, pd.DataFrame]:
    return {name: mlm_losses(model, encoded, other, seed) for name, other in strategies(masking)}
