"""The sentence above the player, which reads the runs' latest scores beside their baselines."""

import math
from collections.abc import Sequence

from bertviz_core.training.run import TrainingRun, baseline_scores, latest_metric
from bertviz_core.ui.training.readings import percentage
from bertviz_core.wording import Reading, reading
from pages.pretrain.history import (
    NEAR_CHANCE,
    controlled_experiment,
    held_out_pairs,
    next_sentence_climb,
    within_chance,
)

REQUIRED_METRICS = {"masked_accuracy", "nsp_accuracy"}


def read_runs(runs: Sequence[TrainingRun], training: bool) -> Reading:
    if training or any(not baseline_scores(run).keys() >= REQUIRED_METRICS or not run.step for run in runs):
        return reading(
            "From random weights, it learns to guess hidden words, and whether B follows A. "
            "The next-sentence score tends to lie flat for hundreds of steps before it climbs."
        )
    if len(runs) == 1:
        return _one_run(runs[0])
    if found := controlled_experiment(runs):
        name, usual, other = found
        return {"direction": _direction_experiment, "masking": _masking_experiment, "schedule": _schedule_experiment}[
            name
        ](usual, other)
    return _several_runs(runs)


def _percentages(*runs: TrainingRun, **keys: str) -> dict[str, str]:
    """For `words="masked_accuracy"`: each run's score as words1, words2…, and the baseline as words0."""
    found = {f"{name}0": baseline_scores(runs[0]).get(key, 0.0) for name, key in keys.items()}
    found |= {f"{name}{i}": latest_metric(run, key) for name, key in keys.items() for i, run in enumerate(runs, 1)}
    return {name: percentage(value) for name, value in found.items()}


def _nsp_curve(run: TrainingRun) -> str:
    """A sentence on the shape of the NSP accuracy curve."""
    climb, now = next_sentence_climb(run), latest_metric(run, "nsp_accuracy")
    early = [frame["metrics"]["nsp_accuracy"] for frame in run.frames if frame["step"] <= climb.flat_until]
    flat = all(1 - NEAR_CHANCE < score < NEAR_CHANCE for score in early)
    if not math.isfinite(now):
        return ""
    if not 1 - NEAR_CHANCE < now < NEAR_CHANCE and within_chance(now, held_out_pairs(run)):
        return " On only {pairs} pairs, that score cannot be told from chance."
    if now <= 1 - NEAR_CHANCE:
        return " That score is below chance."
    if now < NEAR_CHANCE:
        still = " That score is still near chance: it can lie flat for hundreds of steps."
        return still if flat else " That score is near chance now."
    if not early[-1] < NEAR_CHANCE:
        return " That score was above chance from the start."
    start = " That score lay flat until step {flat}" if flat else " That score was low as late as step {flat}"
    return start + ("." if climb.learned_at is None else ", and had climbed by step {learned}.")


def _one_run(run: TrainingRun) -> Reading:
    climb, shape = next_sentence_climb(run), _nsp_curve(run)
    if run.recipe.schedule == "mlm-first":
        shape += " It is trained only after step {half}."
    return reading(
        "After {steps} steps it gets {words1} of held-out masked words (commonest token: {words0}) "
        "and {next1} of next sentences (chance: {next0})." + shape,
        steps=f"{run.step:,}",
        pairs=held_out_pairs(run),
        flat=f"{climb.flat_until:,}",
        learned=f"{climb.learned_at or 0:,}",
        half=f"{run.recipe.stage_bounds(0)[1] // 2:,}",
        **_percentages(run, words="masked_accuracy", next="nsp_accuracy"),
    )


def _has_metrics(run: TrainingRun, *keys: str) -> bool:
    return run.frames[-1]["metrics"].keys() >= set(keys)


def _direction_experiment(bidirectional: TrainingRun, causal: TrainingRun) -> Reading:
    if all(_has_metrics(run, "right_clue", "left_clue") for run in (bidirectional, causal)):
        return reading(
            "In “I am a [MASK]. I like playing cricket.” the only clue is on the right. On such pairs, both directions "
            "gets {right1} and left to right {right2} (chance: {right0}). "
            "With the clue first they get {left1} and {left2}.",
            **_percentages(bidirectional, causal, right="right_clue", left="left_clue"),
        )
    return reading(
        "Reading both directions gets {words1} of held-out masked words, and left to right {words2} "
        "(commonest token: {words0}).",
        **_percentages(bidirectional, causal, words="masked_accuracy"),
    )


def _masking_experiment(mixed: TrainingRun, always: TrainingRun) -> Reading:
    if not all(_has_metrics(run, "without_mask") for run in (mixed, always)):
        return _several_runs([mixed, always])
    return reading(
        "Real text has no [MASK]. Asked for words that are left in view, half of them swapped at random, 80/10/10 gets "
        "{bare1} and always [MASK] {bare2} (copying the input: {bare0}). Under a [MASK] they get {words1} and {words2} "
        "(commonest token: {words0}).",
        **_percentages(mixed, always, bare="without_mask", words="masked_accuracy"),
    )


def _schedule_experiment(joint: TrainingRun, staged: TrainingRun) -> Reading:
    return reading(
        "Both losses at once gets {words1} of masked words and {next1} of next sentences. Words first, then pairs "
        "alone, gets {words2} and {next2} (baselines: {words0} and {next0}); at its best it had {best} of words.",
        best=percentage(max(frame["metrics"]["masked_accuracy"] for frame in staged.frames)),
        **_percentages(joint, staged, words="masked_accuracy", next="nsp_accuracy"),
    )


def _several_runs(runs: Sequence[TrainingRun]) -> Reading:
    words = (
        f"{percentage(latest_metric(run, 'masked_accuracy'))} ({percentage(baseline_scores(run)['masked_accuracy'])})"
        for run in runs
    )
    return reading(
        "From left to right, the runs get {words} of masked words, with the commonest token's score in brackets, "
        "and {pairs} of next sentences (chance: 50%).",
        words=", ".join(words),
        pairs=", ".join(percentage(latest_metric(run, "nsp_accuracy")) for run in runs),
    )
