"""A cross-encoder reads a query and a passage together, and gives one score. Which words does that rest on?"""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.analysis.tasks.classification import label_logits, leave_one_word_out
from bertviz_core.analysis.tasks.similarity import (
    UNRELATED_SENTENCES,
    require_two_texts,
    sentence_config,
    tokenizer_for,
    with_prompt,
)
from bertviz_core.checkpoints.pooling import ACTIVATIONS
from bertviz_core.checkpoints.sbert import MODEL_CONFIG, activation_name
from bertviz_core.errors import CheckpointError, quoted
from bertviz_core.text.encoded import Encoded

SCORE_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = ACTIVATIONS | {"Sigmoid": torch.sigmoid}


@dataclass(frozen=True, eq=False)
class Relevance:
    encoded: Encoded
    logit: float
    activation: str  # what turns the logit into the score, by its name in torch
    score: float
    words: pd.DataFrame  # position, text ("query" or "passage"), word, fall: how far the logit falls without the word

    def __repr__(self) -> str:
        return f"<Relevance: a score of {self.score:.4f}>"


def is_cross_encoder(model: LoadedModel) -> bool:
    """Whether it gives one number for a pair of texts."""
    return model.network.sequence_head is not None and len(model.config.labels) == 1


def activation_for(model: LoadedModel) -> str:
    """The one that its files state, or else sentence-transformers' default."""
    if not is_cross_encoder(model):
        usual = f"{model.name} is no cross-encoder: it has no head that gives a pair one score."
        raise model.network.missing_head_error("sequence_head", usual)
    config = sentence_config(model)
    if config.prompt:
        raise CheckpointError(f"{model.name} sets default_prompt_name in {MODEL_CONFIG}, which is not supported here.")
    if (name := activation_name(config.activation or "torch.nn.Sigmoid")) not in SCORE_ACTIVATIONS:
        raise CheckpointError(
            f"{model.name} states the activation {quoted(config.activation)}, which is not supported. "
            "Read as a classifier, it still gives its logit."
        )
    return name


def _encode(model: LoadedModel, query: str, passage: str) -> Encoded:
    require_two_texts(query, passage)
    return tokenizer_for(model).encode(with_prompt(model, query), with_prompt(model, passage), truncate=True)


def relevance(model: LoadedModel, query: str, passage: str, progress: Progress = no_progress) -> Relevance:
    activation, encoded = activation_for(model), _encode(model, query, passage)
    words = list(leave_one_word_out(encoded))
    logits = label_logits(model, [encoded, *(shorter for _, _, shorter in words)], progress)[:, 0]
    rows = [(first, ("query", "passage")[encoded.segments[first]], word) for first, word, _ in words]
    table = pd.DataFrame(rows, columns=["position", "text", "word"]).assign(fall=(logits[0] - logits[1:]).numpy())
    return Relevance(
        encoded, float(logits[0]), activation, float(SCORE_ACTIVATIONS[activation](logits[0].double())), table
    )


def unrelated_scores(model: LoadedModel, query: str, passage: str = "") -> pd.DataFrame:
    """The baseline: the query with sentences on other subjects, leaving out `passage`. Columns: text, score."""
    activation, others = activation_for(model), [one for one in UNRELATED_SENTENCES if one not in (query, passage)]
    logits = label_logits(model, [_encode(model, query, one) for one in others])[:, 0]
    return pd.DataFrame({"text": others, "score": SCORE_ACTIVATIONS[activation](logits.double()).numpy()})
