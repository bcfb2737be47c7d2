"""What the history of a pre-training run says."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bertviz_core.training.run import TrainingRun, baseline_scores

NEAR_CHANCE, LEARNED = 0.6, 0.8  # next-sentence accuracy; chance is 0.5
EXPERIMENTS = {"direction": "left-to-right", "masking": "always-mask", "schedule": "mlm-first"}  # against BERT's own


def first_step_above_baseline(run: TrainingRun, key: str, lead: float) -> float:
    """Infinite if the score never had that lead."""
    goal = baseline_scores(run)[key] + lead
    return next((frame["step"] for frame in run.frames if frame["metrics"][key] >= goal), math.inf)


@dataclass(frozen=True)
class NspClimb:
    flat_until: int  # the last step at which the next-sentence score was near chance
    learned_at: int | None  # the first step of those at the end in which it stayed high


def next_sentence_climb(run: TrainingRun) -> NspClimb:
    curve = [(frame["step"], frame["metrics"]["nsp_accuracy"]) for frame in run.frames]
    last_low = max((step for step, score in curve if score < LEARNED), default=-1)
    return NspClimb(
        max((step for step, score in curve if score < NEAR_CHANCE), default=0),
        min((step for step, _ in curve if step > last_low), default=None),
    )


def held_out_pairs(run: TrainingRun) -> int:
    """A run's legend holds this number only in words, as in "600 pairs from held-out stories"."""
    found = re.match(r"\d{1,3}(?= pairs)", run.legend["held_out"])
    return int(found[0]) if found else 0


def within_chance(accuracy: float, pairs: int) -> bool:
    """Whether a coin is as far from one half more than one time in twenty: the two-sided binomial test."""
    fewer = round(min(accuracy, 1 - accuracy) * pairs)
    return 2 * sum(math.comb(pairs, right) for right in range(fewer + 1)) / 2**pairs > 0.05


def controlled_experiment(runs: Sequence[TrainingRun]) -> tuple[str, TrainingRun, TrainingRun] | None:
    """If two runs are a fair test of one choice: its name, the run that does as BERT did, and the other."""
    if len(runs) != 2 or runs[0].legend != runs[1].legend or runs[0].step != runs[1].step:
        return None
    for usual, other in (runs, runs[::-1]):
        for name, value in EXPERIMENTS.items():
            if getattr(usual.recipe, name) != value and replace(usual.recipe, **{name: value}) == other.recipe:  # type: ignore[arg-type]
                return name, usual, other
    return None
