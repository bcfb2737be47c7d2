"""The embedding tables: what they add up to, and which of their rows lie close together."""

import itertools
import math
from dataclasses import dataclass

import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.model.tap import Recorder, chain, replace
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.tokenizer import Tokenizer

# The power of the width that multiplies the token embeddings.
SCALE_EXPONENTS = {"none": 0.0, "sqrt": 0.5, "inverse-sqrt": -0.5}


@torch.no_grad()
def embedding_steps(model: LoadedModel, encoded: Encoded, scale: str = "none") -> dict[str, Tensor]:
    """tokens, positions, segments, sum, narrow and output, each (tokens, width), as far as the model has them.

    The last enters the first layer. `narrow` is the normalised sum, in a model that then projects it to its width.
    """
    factor = math.pow(model.config.embedding_width, SCALE_EXPONENTS[scale])
    recorder, batch = Recorder("*"), model.collate([encoded])
    model.network.embeddings(batch.ids, batch.segment_ids, chain(replace("tokens", lambda x: x * factor), recorder))
    missing = {
        "segments": not model.has_segments,
        "sum": not model.has_segments and "positions" not in recorder,
        "narrow" if "narrow" in recorder else "output": not model.config.embedding_norm,
    }
    return {name: model.check_finite(vectors[0]).cpu() for name, vectors in recorder.items() if not missing.get(name)}


def position_ids(model: LoadedModel, encoded: Encoded) -> list[int | None]:
    """Which position embedding each token gets. RoBERTa's padding gets none of them, and is not counted."""
    count = itertools.count()
    return [None if token_id == model.config.padding_id else next(count) for token_id in encoded.ids]


def segment_ids(model: LoadedModel, encoded: Encoded) -> list[int] | None:
    """Which segment embedding each token gets, if the model has any. It need not be that of the token's sentence."""
    return model.collate([encoded]).segment_ids[0].tolist() if model.has_segments else None


def summand_lengths(vectors: dict[str, Tensor], position: int) -> dict[str, float]:
    """How long each part of one token's sum is."""
    return {
        name: float(vectors[name][position].norm()) for name in ("tokens", "positions", "segments") if name in vectors
    }


def token_label(tokenizer: Tokenizer, token_id: int) -> str:
    """A vocabulary that marks spaces may have both "␣bank" and "bank", each with its own row."""
    token = tokenizer.token(token_id)
    marks_spaces = tokenizer.byte_level or tokenizer.sentence_piece
    return f"␣{token}" if marks_spaces and tokenizer.has_leading_space(token_id) else token


@dataclass(frozen=True)
class Neighbours:
    tokens: list[str]  # nearest first
    similarities: list[float]
    median: float  # of all the others: the baseline
    counts: Tensor  # a histogram of all the others
    edges: Tensor


@torch.no_grad()
def nearest_neighbours(model: LoadedModel, token_id: int, centred: bool = False, top_k: int = 10) -> Neighbours:
    """By cosine, among the tokens that text can produce. `centred` first subtracts their mean embedding."""
    table, ordinary = model.network.input_embeddings, model.tokenizer.ordinary_ids
    controls = torch.tensor(list(model.tokenizer.control_ids), dtype=torch.long)
    ordinary = ordinary[~torch.isin(ordinary, controls) & (ordinary < len(table))].to(model.device)
    mean_weights = torch.zeros_like(table[:, 0]).index_fill(0, ordinary, centred / len(ordinary))
    centre = mean_weights @ table
    query = table[token_id] - centre
    # |row − centre| is multiplied out, because a centred copy of the table would take up to 370 MB.
    lengths = (table.norm(dim=1) ** 2 - 2 * (table @ centre) + centre @ centre).clamp(min=1e-12).sqrt()
    cosines = (table @ query - centre @ query) / (lengths * lengths[token_id])

    others = ordinary[ordinary != token_id]
    cosines = model.check_finite(cosines[others]).cpu().clamp(-1, 1)
    nearest = cosines.topk(min(top_k, len(others)))
    tokens = [token_label(model.tokenizer, found) for found in others.cpu()[nearest.indices].tolist()]
    counts, edges = torch.histogram(cosines, bins=80, range=(-1, 1))
    return Neighbours(tokens, nearest.values.tolist(), float(cosines.median()), counts, edges)
