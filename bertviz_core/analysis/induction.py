"""Induction heads (Olsson et al. 2022), scored on repeated random tokens, where only the repeat can help."""

from dataclasses import dataclass
from numbers import Integral

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.trace import trace
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.text.encoded import Encoded

SCORES = ("induction", "previous_token", "duplicate_token")
MAX_LENGTH = 50  # tokens, if the model has room for twice as many and knows as many
MIN_LENGTH = 3
CLOSE_UP_TOKENS = 6


@dataclass(frozen=True)
class RepeatedTokens:
    encoded: Encoded
    start: int  # the position of the first random token, after any [CLS]
    length: int  # of one of the two copies

    def links(self, score: str) -> tuple[range, int]:
        """The query positions that a score counts, and how far back each should attend."""
        repeat_start, end = self.start + self.length, self.start + 2 * self.length
        return {
            "induction": (range(repeat_start, end), self.length - 1),  # at what followed the same token the first time
            "previous_token": (range(self.start + 1, end), 1),
            "duplicate_token": (range(repeat_start, end), self.length),  # at the same token
        }[score]

    def close_up(self, score: str) -> tuple[range, range]:
        """A few rows of the repeat, whole words if possible, and the same tokens in the copy that a score looks at."""
        labels, repeat_start, size = self.encoded.labels, self.start + self.length, min(CLOSE_UP_TOKENS, self.length)
        starts = range(repeat_start, repeat_start + self.length - size + 1)
        first = max(starts, key=lambda at: sum(label.isalpha() and len(label) < 10 for label in labels[at : at + size]))
        first_key = first if score == "previous_token" else first - self.length
        return range(first, first + size), range(first_key, first_key + size)

    def weights(self, attention: Tensor, score: str) -> Tensor:
        """(..., tokens, tokens) attention to (..., links): the weight on each link that a score counts."""
        rows, offset = self.links(score)
        return attention.diagonal(-offset, -2, -1)[..., rows.start - offset : rows.stop - offset]


@dataclass(frozen=True, eq=False)
class RepeatScores:
    repeat: RepeatedTokens
    attention: Tensor  # (layers, heads, tokens, tokens)
    causal: bool

    def of(self, score: str) -> Tensor:
        """(layers, heads) for one of SCORES."""
        return self.repeat.weights(self.attention, score).mean(dim=-1)

    def uniform_baseline(self, score: str) -> float:
        """The score of uniform attention over the tokens that the mask allows."""
        rows = self.repeat.links(score)[0]
        return sum(1 / (row + 1 if self.causal else len(self.repeat.encoded)) for row in rows) / len(rows)

    def table(self) -> pd.DataFrame:
        """A row for each head: layer and head, from 1, and the three scores."""
        layers, heads = self.attention.shape[:2]
        places = pd.MultiIndex.from_product([range(1, layers + 1), range(1, heads + 1)], names=["layer", "head"])
        return pd.DataFrame({score: self.of(score).flatten().numpy() for score in SCORES}, places).reset_index()


def repeated_tokens(model: LoadedModel, seed: int = 0) -> RepeatedTokens:
    """Distinct random tokens and then the same again, between the model's usual special tokens."""
    if not (isinstance(seed, Integral) and 0 <= seed < 2**63):
        raise ExplorerError(f"The seed must be a whole number from 0, not {quoted(seed)}.")
    tokenizer, framed = model.tokenizer, model.tokenizer.encode("a")
    typed = [position for position, special in enumerate(framed.special) if not special]
    before, after = framed.ids[: typed[0]], framed.ids[typed[-1] + 1 :]
    ids = tokenizer.ordinary_ids[tokenizer.ordinary_ids < model.config.vocab_size]
    ids = ids[~torch.isin(ids, torch.tensor(sorted(tokenizer.control_ids), dtype=torch.long))]
    length = min(MAX_LENGTH, len(ids), (tokenizer.max_tokens - len(before) - len(after)) // 2)
    if length < MIN_LENGTH:
        raise ExplorerError(f"{model.name} cannot read {MIN_LENGTH} different tokens twice. Try a larger model.")
    drawn = ids[torch.randperm(len(ids), generator=torch.Generator().manual_seed(int(seed)))[:length]].tolist()
    return RepeatedTokens(tokenizer.from_ids([*before, *drawn, *drawn, *after]), len(before), length)


def repeat_scores(model: LoadedModel, seed: int = 0) -> RepeatScores:
    repeat = repeated_tokens(model, seed)
    return RepeatScores(repeat, trace(model, repeat.encoded).attention, model.config.causal)


def induction_scores(model: LoadedModel, seed: int = 0) -> Tensor:
    """(layers, heads): in the repeat, the mean weight on the token after the same token's first occurrence."""
    return repeat_scores(model, seed).of("induction")
