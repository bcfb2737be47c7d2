"""A cross-encoder reads a query and a passage together, and gives one score. Which words does that rest on?"""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.classify import label_logits, without_each_word
from bertviz_core.analysis.progress import Progress, silent
from bertviz_core.analysis.reader import Reader
from bertviz_core.analysis.similarity import UNRELATED, as_read, need_two, stated_by, tokenizer_for
from bertviz_core.checkpoints.pooling import ACTIVATIONS
from bertviz_core.checkpoints.sentence_files import GENERAL, activation_name
from bertviz_core.errors import CheckpointError, quoted
from bertviz_core.text.encoded import Encoded

SCORES: dict[str, Callable[[Tensor], Tensor]] = ACTIVATIONS | {"Sigmoid": torch.sigmoid}


@dataclass(frozen=True, eq=False)
class Relevance:
    encoded: Encoded
    logit: float
    activation: str  # what turns the logit into the score, by its name in torch
    score: float
    words: pd.DataFrame  # position, text ("query" or "passage"), word, fall: how far the logit falls without the word

    def __repr__(self) -> str:
        return f"<Relevance: a score of {self.score:.4f}>"


def ranks(reader: Reader) -> bool:
    """Whether it gives one number for a pair of texts."""
    return reader.network.sequence_head is not None and len(reader.config.labels) == 1


def activation_of(reader: Reader) -> str:
    """The one that its files state, or else sentence-transformers' default."""
    if not ranks(reader):
        usual = f"{reader.name} is no cross-encoder: it has no head that gives a pair one score."
        raise reader.network.missing_head_error("sequence_head", usual)
    stated = stated_by(reader)
    if stated.prompt:
        raise CheckpointError(f"{reader.name} sets default_prompt_name in {GENERAL}, which is not supported here.")
    if (name := activation_name(stated.activation or "torch.nn.Sigmoid")) not in SCORES:
        raise CheckpointError(
            f"{reader.name} states the activation {quoted(stated.activation)}, which is not supported. "
            "Read as a classifier, it still gives its logit."
        )
    return name


def _encode(reader: Reader, query: str, passage: str) -> Encoded:
    need_two(query, passage)
    return tokenizer_for(reader).encode(as_read(reader, query), as_read(reader, passage), truncate=True)


def relevance(reader: Reader, query: str, passage: str, progress: Progress = silent) -> Relevance:
    activation, encoded = activation_of(reader), _encode(reader, query, passage)
    words = list(without_each_word(encoded))
    found = label_logits(reader, [encoded, *(shorter for _, _, shorter in words)], progress)[:, 0]
    rows = [(first, ("query", "passage")[encoded.segments[first]], word) for first, word, _ in words]
    table = pd.DataFrame(rows, columns=["position", "text", "word"]).assign(fall=(found[0] - found[1:]).numpy())
    return Relevance(encoded, float(found[0]), activation, float(SCORES[activation](found[0].double())), table)


def unrelated_scores(reader: Reader, query: str, passage: str = "") -> pd.DataFrame:
    """The baseline: the query with sentences on other subjects, leaving out `passage`. Columns: text, score."""
    activation, others = activation_of(reader), [one for one in UNRELATED if one not in (query, passage)]
    found = label_logits(reader, [_encode(reader, query, one) for one in others])[:, 0]
    return pd.DataFrame({"text": others, "score": SCORES[activation](found.double()).numpy()})
