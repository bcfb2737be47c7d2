"""Masked language modelling (MLM): the model's predictions for the masks in a text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.errors import TextError, whole_number
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.mask_tokens import mask_positions
from bertviz_core.text.tokenizer import Tokenizer
from bertviz_core.text.user_input import validate_text

OPENING_MARKS = "([{\"'“‘«-/"


class TokenPrediction(NamedTuple):
    token_id: int
    token: str
    probability: float
    rank: int  # from 1


@torch.no_grad()
def lm_logits(model: LoadedModel, vectors: Tensor) -> Tensor:
    """(..., width) vectors to (..., vocab_size) logits, on the CPU."""
    logits = model.network.lm_logits(vectors)
    return model.check_finite(logits).cpu()


def mask_probs(
    model: LoadedModel, encoded: Encoded, positions: Sequence[int], progress: Progress = no_progress
) -> Tensor:
    """(positions, vocab_size) probabilities. One pass answers every mask, and no mask sees another's answer."""
    if model.is_causal_lm:
        return torch.stack(
            [probabilities for _, probabilities in fill_left_to_right(model, encoded, positions, progress)]
        )
    vectors = model.run([encoded])[0, list(positions)]
    return lm_logits(model, vectors).softmax(dim=-1)


def fill_left_to_right(
    model: LoadedModel, encoded: Encoded, positions: Sequence[int], progress: Progress = no_progress
) -> Iterator[tuple[Encoded, Tensor]]:
    """How a causal model fills masks: predict each from the text before it. Yields each prefix and its probs."""
    ids = list(encoded.ids)
    for done, position in enumerate(positions):
        progress(done, len(positions))
        before = ids[:position] or [model.tokenizer.pad_id]  # <|endoftext|>, which stands before every text
        prefix = replace(encoded, ids=before, segments=[0] * len(before))
        probabilities = lm_logits(model, model.run([prefix])[0, -1]).softmax(dim=-1)
        ids[position] = int(probabilities.argmax())
        yield prefix, probabilities


def top_predictions(tokenizer: Tokenizer, probabilities: Tensor, count: int) -> list[TokenPrediction]:
    values, ids = probabilities.topk(min(count, len(probabilities)))
    ranked = enumerate(zip(ids.tolist(), values.tolist(), strict=True), start=1)
    return [TokenPrediction(token_id, tokenizer.token(token_id), value, rank) for rank, (token_id, value) in ranked]


def prediction_for(tokenizer: Tokenizer, probabilities: Tensor, token_id: int) -> TokenPrediction:
    """One token's probability and rank."""
    value = probabilities[token_id]
    return TokenPrediction(token_id, tokenizer.token(token_id), float(value), 1 + int((probabilities > value).sum()))


def top_predictions_with_ties(tokenizer: Tokenizer, probabilities: Tensor, count: int) -> list[TokenPrediction]:
    """As `top_predictions`, but predictions that tie share a rank."""
    return [
        prediction_for(tokenizer, probabilities, guess.token_id)
        for guess in top_predictions(tokenizer, probabilities, count)
    ]


def prediction_table(column: str, groups: Mapping[Any, Iterable[TokenPrediction | None]]) -> pd.DataFrame:
    """A row for each distinct prediction of each group. The groups' names go in `column`."""
    rows = [(name, *guess) for name, group in groups.items() for guess in dict.fromkeys(group) if guess]
    return pd.DataFrame(rows, columns=[column, *TokenPrediction._fields])


def token_ids_of(tokenizer: Tokenizer, word: str, spaced: bool = True) -> list[int]:
    """The ids that spell a word which the user names. "##ing" names that piece itself.

    RoBERTa and GPT-2 have one token for a word after a space, and another without. See `has_leading_space`.
    """
    word = validate_text(word).strip()
    if word.startswith("##") and (piece := tokenizer.pipeline.token_to_id(word)) is not None:
        return [piece]
    return tokenizer.pipeline.encode(f" {word}" if spaced else word, add_special_tokens=False).ids if word else []


def has_leading_space(encoded: Encoded, position: int) -> bool:
    """Whether a word here has a space before it. It has none at the start of a text, or after a bracket."""
    text, (start, end) = encoded.texts[min(encoded.segments[position], len(encoded.texts) - 1)], encoded.spans[position]
    if text[start:end].startswith(" "):
        return True
    space_is_a_token = text[start - 1 : start].isspace() and encoded.spans[position - 1][1] == start
    return start > 0 and text[start - 1] not in OPENING_MARKS and not space_is_a_token


def fill_mask(model: LoadedModel, encoded: Encoded, top_k: int) -> pd.DataFrame:
    top_k = whole_number("top_k", top_k, 1)
    positions, mask = mask_positions(model.mask_tokenizer, encoded), model.mask_tokenizer.special.mask
    if not positions:
        raise TextError(f"The text has no mask. Put {mask} where a word should be guessed.")
    rows = [
        (position, guess.rank, guess.token, guess.probability)
        for position, probabilities in zip(positions, mask_probs(model, encoded, positions), strict=True)
        for guess in top_predictions(model.tokenizer, probabilities, top_k)
    ]
    return pd.DataFrame(rows, columns=["position", "rank", "token", "probability"])
