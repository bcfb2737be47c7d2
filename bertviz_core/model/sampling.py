"""From the scores of the next token to one token: the checkpoint's own rules, then temperature, top-k and top-p."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

import torch
from torch import Tensor

from bertviz_core.errors import ExplorerError, quoted


@dataclass(frozen=True)
class Rules:
    """What a checkpoint's generation_config.json asks for, however tokens are chosen."""

    end_ids: tuple[int, ...] = ()
    repetition_penalty: float = 1.0
    no_repeat_ngram_size: int = 0
    banned: tuple[tuple[int, ...], ...] = ()  # runs of ids that are never completed
    min_length: int = 0  # of all that the writing stack reads
    min_new_tokens: int = 0
    forced_first: int | None = None  # a decoder's first token
    forced_last: tuple[int, ...] = ()  # the tokens allowed when the length runs out
    refusal: str = ""  # why the model cannot write, if a setting is not followed
    notes: tuple[str, ...] = ()  # why the checkpoint may have other rules than these

    def apply(self, logits: Tensor, so_far: Sequence[int], written: int, is_last: bool) -> Tensor:
        """`so_far` is all that the writing stack has read, and `written` how many of those tokens are its own."""
        forced = self.forced_last if is_last else ()
        if not forced and self.forced_first is not None and len(so_far) == 1:
            forced = (self.forced_first,)
        if forced:
            return torch.full_like(logits, -math.inf).index_fill(0, torch.tensor(forced), 0)
        if self.repetition_penalty != 1:
            seen, penalty = torch.tensor(so_far), self.repetition_penalty
            lowered = torch.where(logits[seen] < 0, logits[seen] * penalty, logits[seen] / penalty)
            logits = logits.index_put((seen,), lowered)
        size = self.no_repeat_ngram_size
        repeats = [tuple(so_far[at : at + size]) for at in range(len(so_far) - size + 1)] if size else []
        closed = [
            run[-1] for run in (*self.banned, *repeats) if tuple(so_far[len(so_far) + 1 - len(run) :]) == run[:-1]
        ]
        closed += self.end_ids if len(so_far) < self.min_length or written < self.min_new_tokens else ()
        closed = [token for token in closed if token < len(logits)]
        return logits.index_fill(0, torch.tensor(closed), -math.inf) if closed else logits


@dataclass(frozen=True)
class Sampling:
    """A temperature of 0 always takes the likeliest token."""

    temperature: float = 0.0
    top_k: int | None = None
    top_p: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if not (isinstance(self.temperature, Real) and 0 <= self.temperature < math.inf):
            raise ExplorerError(f"The temperature must be finite and 0 or more, not {quoted(self.temperature)}.")
        if self.top_k is not None and not (isinstance(self.top_k, Integral) and self.top_k >= 1):
            raise ExplorerError(f"top_k must be a whole number above 0, or None, not {quoted(self.top_k)}.")
        if self.top_p is not None and not (isinstance(self.top_p, Real) and 0 < self.top_p <= 1):
            raise ExplorerError(f"top_p must be above 0 and at most 1, or None, not {quoted(self.top_p)}.")
        if not (isinstance(self.seed, Integral) and 0 <= self.seed < 2**63):
            raise ExplorerError(f"The seed must be a whole number from 0 to 2⁶³ − 1, not {quoted(self.seed)}.")

    def tempered(self, logits: Tensor) -> Tensor:
        """softmax(logits / temperature). Below 1 the favourite gains; above 1 the others do."""
        if not self.temperature:
            return torch.zeros_like(logits).index_fill_(0, torch.tensor(likeliest(logits)), 1)
        return ((logits - logits.max()).double() / self.temperature).softmax(dim=0)

    def cut(self, chances: Tensor) -> Tensor:
        """Keep the `top_k` likeliest, and of those the fewest that hold `top_p` of what is left. The rest get 0."""
        if not self.temperature or (self.top_k is None and self.top_p in (None, 1)):
            return chances
        kept, ids = chances.topk(min(self.top_k or len(chances), len(chances)))
        if self.top_p is not None and self.top_p < 1:
            kept = kept * (kept.cumsum(dim=0) - kept < self.top_p * kept.sum())
        return torch.zeros_like(chances).index_put((ids,), kept / kept.sum())

    def lots(self, count: int) -> list[float]:
        """A number from 0 to 1 for each step. They do not depend on the text, so a seed can be replayed."""
        generator = torch.Generator().manual_seed(int(self.seed))
        return [float(torch.rand((), generator=generator, dtype=torch.float64)) for _ in range(count)]


def likeliest(scores: Tensor) -> int:
    return int(scores.numpy().argmax())  # torch's takes ten times as long


def draw(chances: Tensor, lot: float) -> int:
    """Lay the chances end to end, and take the token on which the lot falls."""
    ends = chances.cumsum(dim=0, dtype=torch.float64)
    return int(torch.searchsorted(ends, lot * ends[-1], right=True))
