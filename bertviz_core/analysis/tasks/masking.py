"""BERT's masking for masked language modelling (MLM), applied to one text with a seed."""

import pandas as pd
import torch

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.errors import whole_number
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.masking import MASK_ACTIONS, MaskedBatch, MaskingConfig, MaskVocabulary, mask_batch

MAX_SEED = 2**32 - 1


def sample_masks(
    model: LoadedModel, encoded: Encoded, masking: MaskingConfig, seed: int, count: int = 1
) -> MaskedBatch:
    """`count` draws on one text, a row each. They are made on the CPU, so a seed means the same on every device."""
    seed = whole_number("The seed", seed, 0, MAX_SEED)
    generator, vocabulary = torch.Generator().manual_seed(seed), MaskVocabulary.from_tokenizer(model.tokenizer)

    def rows(number: int) -> MaskedBatch:
        ids, words = (torch.tensor(values).expand(number, -1) for values in (encoded.ids, encoded.words))
        return mask_batch(ids, torch.full((number,), len(encoded)), vocabulary, masking, generator, words)

    first = rows(1)  # by itself, so that it does not depend on how many follow
    return first if count == 1 else MaskedBatch(*map(torch.cat, zip(first, rows(count - 1), strict=True)))


def mask_table(model: LoadedModel, encoded: Encoded, masking: MaskingConfig, seed: int) -> pd.DataFrame:
    shown, fates = (rows[0].tolist() for rows in sample_masks(model, encoded, masking, seed))
    columns = {
        "token": encoded.tokens,
        "shown": map(model.tokenizer.token, shown),
        "fate": [MASK_ACTIONS[f] for f in fates],
    }
    return pd.DataFrame({name: list(values) for name, values in columns.items()})
