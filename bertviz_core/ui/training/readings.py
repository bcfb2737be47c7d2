"""What the training pages' sentences share."""

import math
from collections.abc import Sequence
from contextlib import suppress

from bertviz_core.errors import RunError
from bertviz_core.training.job import TrainingJob
from bertviz_core.training.recipe import SEQUENCE_TASKS
from bertviz_core.training.run import Json, TrainingRun
from bertviz_core.wording import Reading, percent, reading

OVERFLOWED = reading("The model's numbers have overflowed, so it has no answer. Train again with a lower rate.")


def percentage(share: float, digits: int = 0) -> str:
    return percent(share, digits) if math.isfinite(share) else "not a number"


def baseline(score: Json) -> str:
    """To a hundredth of a percent, as on the chart: the chance of guessing a whole sequence is as good as none."""
    return percentage(round(score["baseline"], 4))


def read_start(run: TrainingRun) -> Reading:
    """A recording's scores before its first training step."""
    parts, values = [], {}
    for i, score in enumerate(run.legend["scores"][:2]):
        parts.append(f"“{score['label']}” is {{score{i}}} ({score['baseline_label']}: {{baseline{i}}})")
        values[f"score{i}"] = percentage(run.frames[0]["metrics"][score["key"]])
        values[f"baseline{i}"] = baseline(score)
    return reading(f"A recording of a real run. At its start, {', and '.join(parts)}.", **values)


def _held_out_key(job: TrainingJob) -> tuple[object, ...]:
    """What decides the held-out questions. Fresh sequences are all drawn alike; of text, the seed picks a part."""
    recipe = job.run.recipe
    if recipe.task in SEQUENCE_TASKS:
        return recipe.task, job.run.legend["held_out"]
    if "test" in job.run.legend:
        return recipe.task, job.run.legend["test"]
    with suppress(RunError):
        return recipe.task, recipe.seed, job.data_summary.digest
    return (job.id,)


def held_out_warning(shown: Sequence[TrainingJob]) -> str:
    """A warning, if runs that stand side by side are not scored on the same questions."""
    begun = [job for job in shown if job.run.legend]
    if len(set(map(_held_out_key, begun))) < 2:
        return ""
    tests = []
    for job in begun:
        score = job.run.legend["scores"][0]
        tests.append(f"{job.run.legend['held_out']} ({score['baseline_label']}: {baseline(score)})")
    return f"These runs have different test sets, so compare their scores with care. In order: {'; '.join(tests)}."
