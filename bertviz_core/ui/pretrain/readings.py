"""The sentence above the player, which reads the runs' latest scores beside their baselines."""

from collections.abc import Sequence

from bertviz_core.analysis.pretraining import baselines, experiment, latest, next_sentence_climb
from bertviz_core.training.job import Job
from bertviz_core.training.run import Run
from bertviz_core.ui.safe import say

NEEDED = {"masked_accuracy", "nsp_accuracy"}


def _percentage(share: float) -> str:
    """Only a perfect score reads as 100%."""
    return f"{min(share, 0.999):.1%}" if 0.99 < share < 1 else f"{share:.0%}"


def read_aloud(shown: Sequence[Job]) -> None:
    runs = [job.run for job in shown]
    if any(job.active or not baselines(job.run).keys() >= NEEDED or not job.run.step for job in shown):
        say(
            "From random weights, it learns to guess hidden words, and whether B follows A. "
            "The next-sentence score tends to lie flat for hundreds of steps before it climbs."
        )
    elif len(runs) == 1:
        _one_run(runs[0])
    elif found := experiment(runs):
        name, usual, other = found
        {"direction": _directions, "masking": _maskings, "schedule": _schedules}[name](usual, other)
    else:
        _several(runs)


def _percentages(*runs: Run, **keys: str) -> dict[str, str]:
    """For `words="masked_accuracy"`: each run's score as words1, words2…, and the baseline as words0."""
    found = {f"{name}0": baselines(runs[0]).get(key, 0.0) for name, key in keys.items()}
    found |= {f"{name}{i}": latest(run, key) for name, key in keys.items() for i, run in enumerate(runs, 1)}
    return {name: _percentage(value) for name, value in found.items()}


def _one_run(run: Run) -> None:
    climb = next_sentence_climb(run)
    if climb.flat_until == run.step:
        shape = "That score is still near chance: it can lie flat for hundreds of steps."
    elif climb.learned_at is None:
        shape = "That score was near chance until step {flat}."
    else:
        shape = "That score lay flat until step {flat}, and had climbed by step {learned}."
    if run.recipe.schedule == "mlm-first":
        shape += " It is trained only after step {half}."
    say(
        "After {steps} steps it gets {words1} of held-out masked words (commonest token: {words0}) "
        "and {next1} of next sentences (chance: {next0}). " + shape,
        steps=f"{run.step:,}",
        flat=f"{climb.flat_until:,}",
        learned=f"{climb.learned_at or 0:,}",
        half=f"{run.recipe.stage(0)[1] // 2:,}",
        **_percentages(run, words="masked_accuracy", next="nsp_accuracy"),
    )


def _has(run: Run, *keys: str) -> bool:
    return run.frames[-1]["metrics"].keys() >= set(keys)


def _directions(both: Run, leftward: Run) -> None:
    if all(_has(run, "right_clue", "left_clue") for run in (both, leftward)):
        say(
            "In “I am a [MASK]. I like playing cricket.” the only clue is on the right. On such pairs, both directions "
            "gets {right1} and left to right {right2} (chance: {right0}). "
            "With the clue first they get {left1} and {left2}.",
            **_percentages(both, leftward, right="right_clue", left="left_clue"),
        )
    else:
        say(
            "Reading both directions gets {words1} of held-out masked words, and left to right {words2} "
            "(commonest token: {words0}).",
            **_percentages(both, leftward, words="masked_accuracy"),
        )


def _maskings(mixed: Run, always: Run) -> None:
    if not all(_has(run, "without_mask") for run in (mixed, always)):
        return _several([mixed, always])
    return say(
        "Real text has no [MASK]. Asked for words that are left in view, half of them swapped at random, 80/10/10 gets "
        "{bare1} and always [MASK] {bare2} (copying the input: {bare0}). Under a [MASK] they get {words1} and {words2} "
        "(commonest token: {words0}).",
        **_percentages(mixed, always, bare="without_mask", words="masked_accuracy"),
    )


def _schedules(joint: Run, staged: Run) -> None:
    say(
        "Both losses at once ends with {words1} of masked words and {next1} of next sentences. Words first, then pairs "
        "alone, ends with {words2} and {next2} (baselines: {words0} and {next0}); at its best it had {best} of words.",
        best=f"{max(frame['metrics']['masked_accuracy'] for frame in staged.frames):.0%}",
        **_percentages(joint, staged, words="masked_accuracy", next="nsp_accuracy"),
    )


def _several(runs: Sequence[Run]) -> None:
    words = (f"{latest(run, 'masked_accuracy'):.0%} ({baselines(run)['masked_accuracy']:.0%})" for run in runs)
    say(
        "From left to right, the runs get {words} of masked words, with the commonest token's score in brackets, "
        "and {pairs} of next sentences (chance: 50%).",
        words=", ".join(words),
        pairs=", ".join(_percentage(latest(run, "nsp_accuracy")) for run in runs),
    )
