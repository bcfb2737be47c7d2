"""BERT's masking on one text: a single draw, many draws, and what other recipes would ask of the model."""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from bertviz_core.analysis.examples import Example
from bertviz_core.analysis.fill_mask import word_scores
from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.text.blanks import swapped
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.masking import FATES, UNTOUCHED, Masked, Masking, MaskVocabulary, how_many, mask_batch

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

LARGEST_SEED = 2**32 - 1


def draw(reader: Reader, encoded: Encoded, masking: Masking, seed: int, count: int = 1) -> Masked:
    """`count` draws on one text, a row each. They are made on the CPU, so a seed means the same on every device."""
    if not isinstance(seed, int) or not 0 <= seed <= LARGEST_SEED:
        raise ExplorerError(f"The seed must be a whole number from 0 to {LARGEST_SEED:,}, not {quoted(seed)}.")
    generator, vocabulary = torch.Generator().manual_seed(seed), MaskVocabulary.of(reader.tokenizer)

    def rows(number: int) -> Masked:
        ids, words = (torch.tensor(values).expand(number, -1) for values in (encoded.ids, encoded.words))
        return mask_batch(ids, torch.full((number,), len(encoded)), vocabulary, masking, generator, words)

    first = rows(1)  # by itself, so that it does not depend on how many follow
    return first if count == 1 else Masked(*map(torch.cat, zip(first, rows(count - 1), strict=True)))


def mask_table(reader: Reader, encoded: Encoded, masking: Masking, seed: int) -> pd.DataFrame:
    shown, fates = (rows[0].tolist() for rows in draw(reader, encoded, masking, seed))
    columns = {"token": encoded.tokens, "shown": map(reader.tokenizer.token, shown), "fate": [FATES[f] for f in fates]}
    return pd.DataFrame({name: list(values) for name, values in columns.items()})


def choosable(reader: Reader, encoded: Encoded) -> list[bool]:
    return torch.isin(torch.tensor(encoded.ids), reader.tokenizer.special_ids, invert=True).tolist()


def budget(encoded: Encoded, masking: Masking) -> int:
    """How many tokens the rule asks for."""
    return int(how_many(len(encoded), masking.rate)[-1])


def tally(fates: Tensor) -> Tensor:
    """(draws, FATES): how many tokens have met each fate so far, after each draw."""
    return torch.stack([(fates == fate).sum(dim=1) for fate in range(len(FATES))], dim=1).cumsum(dim=0)


def shares(counts: Tensor) -> Tensor:
    """From a tally, the shares of masked, random and kept among the chosen tokens. NaN until one is chosen."""
    chosen = counts[..., 1:]
    return chosen / chosen.sum(dim=-1, keepdim=True)


def over_epochs(fates: Tensor, fresh: bool) -> Tensor:
    """(epochs, tokens): a new draw for each epoch, or the first one again and again."""
    return fates if fresh else fates[:1].expand_as(fates)


def coverage(fates: Tensor) -> list[int]:
    """After each epoch, how many positions have carried loss at least once."""
    return ((fates != UNTOUCHED).cumsum(dim=0) > 0).sum(dim=1).tolist()


class Strategy(NamedTuple):
    name: str
    masking: Masking


def strategies(masking: Masking) -> list[Strategy]:
    """With one seed they all choose the same positions, and differ only in what they put there."""
    split = "/".join(f"{100 * share:.0f}" for share in masking.split)
    return [
        Strategy(f"{split} by token", masking),
        Strategy("Always masked", replace(masking, split=(1, 0, 0))),
        Strategy("Always random", replace(masking, split=(0, 1, 0))),
        Strategy(f"{split} by sentence", replace(masking, per_sentence=True)),
    ]


def score_draw(reader: Reader, encoded: Encoded, masking: Masking, seed: int) -> pd.DataFrame:
    """The model's guess and loss at each chosen position. Their mean is the masked-word loss of pre-training."""
    tokenizer = reader.tokenizer
    shown, fates = (rows[0] for rows in draw(reader, encoded, masking, seed))
    chosen = (fates != UNTOUCHED).nonzero()[:, 0].tolist()
    corrupted = swapped(tokenizer, encoded, {position: int(shown[position]) for position in chosen})
    logits = word_scores(reader, reader.run([corrupted])[0, chosen])
    originals, guesses = torch.tensor(encoded.ids)[chosen], logits.argmax(dim=-1)
    return pd.DataFrame(
        {
            "position": chosen,
            "token": [encoded.labels[position] for position in chosen],
            "shown": [corrupted.labels[position] for position in chosen],
            "fate": [FATES[fate] for fate in fates[chosen]],
            "guess": [tokenizer.token(guess) for guess in guesses.tolist()],
            "right": (guesses == originals).tolist(),
            "loss": functional.cross_entropy(logits, originals, reduction="none").tolist(),
        }
    )


def score_strategies(reader: Reader, encoded: Encoded, masking: Masking, seed: int) -> dict[str, pd.DataFrame]:
    return {name: score_draw(reader, encoded, other, seed) for name, other in strategies(masking)}
