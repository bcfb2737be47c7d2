"""From a head's logits to the numbers that people see. Every page and explanation goes through here."""

import math
from enum import Enum

import torch
from torch import Tensor

from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.model.config import MULTI_LABEL, REGRESSION, Config

MEASURES = ("probability", "log-odds")
SCORE = "score"  # the only measure of a regression


def log_odds(logits: Tensor, target: int) -> Tensor:
    """log(p / (1 − p)) of one answer in a softmax. Unlike p, it still moves when the model is all but certain."""
    is_target = torch.arange(logits.shape[-1], device=logits.device) == target
    return logits[..., target] - logits.masked_fill(is_target, -math.inf).logsumexp(dim=-1)


class OutputKind(Enum):
    """What a head's logits, (..., answers), mean."""

    SOFTMAX = "the answers compete, and their probabilities sum to 1"
    SIGMOID = "each answer has a probability of its own"
    REGRESSION = "each logit is a score, and there is no probability"

    @property
    def measures(self) -> tuple[str, ...]:
        """The measures in which an explanation can be given. The first is the default."""
        return (SCORE,) if self is OutputKind.REGRESSION else MEASURES

    def resolve_measure(self, measure: str | None = None) -> str:
        if measure is not None and measure not in self.measures:
            raise ExplorerError(f"The measure must be {' or '.join(self.measures)}, not {quoted(measure)}.")
        return measure or self.measures[0]

    def probabilities(self, logits: Tensor) -> Tensor:
        if self is OutputKind.REGRESSION:
            return torch.full_like(logits, math.nan)
        return logits.softmax(dim=-1) if self is OutputKind.SOFTMAX else logits.sigmoid()

    def display_values(self, logits: Tensor) -> Tensor:
        """Every answer in the default measure."""
        return logits if self is OutputKind.REGRESSION else self.probabilities(logits)

    def target_score(self, logits: Tensor, target: int) -> Tensor:
        """One answer's log-odds, or its score. Under a sigmoid, the logit is the log-odds."""
        return log_odds(logits, target) if self is OutputKind.SOFTMAX else logits[..., target]


def classifier_output(config: Config) -> OutputKind:
    """The rule of transformers' text-classification pipeline."""
    if config.problem_type == REGRESSION:
        return OutputKind.REGRESSION
    return OutputKind.SIGMOID if config.problem_type == MULTI_LABEL or len(config.labels) == 1 else OutputKind.SOFTMAX


def to_measure(score: Tensor, measure: str) -> Tensor:
    """Convert the result of `OutputKind.target_score` to a measure."""
    if measure not in (*MEASURES, SCORE):
        raise ExplorerError(f"The measure must be {' or '.join(MEASURES)}, not {quoted(measure)}.")
    return score.sigmoid() if measure == "probability" else score


def score_drop(before: Tensor, after: Tensor, measure: str) -> Tensor:
    """`before` − `after` in a measure. Near p = 1 it is computed from 1 − p, which does not lose its digits."""
    before, after = before.double(), after.double()
    from_top = to_measure(-after, measure) - to_measure(-before, measure)
    return torch.where(before > 0, from_top, to_measure(before, measure) - to_measure(after, measure))
