"""From logits to the next token: the checkpoint's generation config, then temperature, top-k and top-p."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

import torch
from torch import Tensor

from bertviz_core.errors import ExplorerError, quoted


@dataclass(frozen=True)
class GenerationConfig:
    """What a checkpoint's generation_config.json asks for, however tokens are chosen."""

    eos_ids: tuple[int, ...] = ()
    repetition_penalty: float = 1.0
    no_repeat_ngram_size: int = 0
    bad_words_ids: tuple[tuple[int, ...], ...] = ()  # sequences of ids that are never completed
    min_length: int = 0  # of the decoder's whole input, prompt included
    min_new_tokens: int = 0
    forced_bos_id: int | None = None  # a decoder's first token
    forced_eos_ids: tuple[int, ...] = ()  # the tokens allowed when the length runs out
    refusal: str = ""  # why the model cannot generate, if a setting is not followed
    notes: tuple[str, ...] = ()  # why the checkpoint may have other settings than these

    def process_logits(self, logits: Tensor, input_ids: Sequence[int], new_tokens: int, is_last: bool) -> Tensor:
        """`input_ids` is all that the decoder has read, and `new_tokens` is how many of those it generated."""
        forced = self.forced_eos_ids if is_last else ()
        if not forced and self.forced_bos_id is not None and len(input_ids) == 1:
            forced = (self.forced_bos_id,)
        if forced:
            return torch.full_like(logits, -math.inf).index_fill(0, torch.tensor(forced), 0)
        if self.repetition_penalty != 1:
            seen, penalty = torch.tensor(input_ids), self.repetition_penalty
            penalised = torch.where(logits[seen] < 0, logits[seen] * penalty, logits[seen] / penalty)
            logits = logits.index_put((seen,), penalised)
        size = self.no_repeat_ngram_size
        repeats = [tuple(input_ids[at : at + size]) for at in range(len(input_ids) - size + 1)] if size else []
        banned = [
            ngram[-1]
            for ngram in (*self.bad_words_ids, *repeats)
            if tuple(input_ids[len(input_ids) + 1 - len(ngram) :]) == ngram[:-1]
        ]
        banned += self.eos_ids if len(input_ids) < self.min_length or new_tokens < self.min_new_tokens else ()
        banned = [token for token in banned if token < len(logits)]
        return logits.index_fill(0, torch.tensor(banned), -math.inf) if banned else logits


@dataclass(frozen=True)
class SamplingParams:
    """A temperature of 0 is greedy decoding, which always takes the likeliest token."""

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

    def apply_temperature(self, logits: Tensor) -> Tensor:
        """softmax(logits / temperature). Below 1 the favourite gains; above 1 the others do."""
        if not self.temperature:
            return torch.zeros_like(logits).index_fill_(0, torch.tensor(greedy_token(logits)), 1)
        return ((logits - logits.max()).double() / self.temperature).softmax(dim=0)

    def apply_top_k_top_p(self, probs: Tensor) -> Tensor:
        """Keep the `top_k` likeliest, and of those the fewest that hold `top_p` of what is left. The rest get 0."""
        if not self.temperature or (self.top_k is None and self.top_p in (None, 1)):
            return probs
        kept, ids = probs.topk(min(self.top_k or len(probs), len(probs)))
        if self.top_p is not None and self.top_p < 1:
            kept = kept * (kept.cumsum(dim=0) - kept < self.top_p * kept.sum())
        return torch.zeros_like(probs).index_put((ids,), kept / kept.sum())

    def uniform_draws(self, count: int) -> list[float]:
        """A number from 0 to 1 for each step. They do not depend on the text, so a seed can be replayed."""
        generator = torch.Generator().manual_seed(int(self.seed))
        return [float(torch.rand((), generator=generator, dtype=torch.float64)) for _ in range(count)]


def greedy_token(scores: Tensor) -> int:
    return int(scores.numpy().argmax())  # torch's takes ten times as long


def sample_token(probs: Tensor, uniform: float) -> int:
    """Inverse transform sampling: lay the probabilities end to end, and take the token on which `uniform` falls."""
    cdf = probs.cumsum(dim=0, dtype=torch.float64)
    return int(torch.searchsorted(cdf, uniform * cdf[-1], right=True))
