"""The sentence that reads the player aloud."""

from collections.abc import Sequence
from dataclasses import replace

from bertviz_core.analysis.decoding import first_step_reaching, share_on_answer
from bertviz_core.training.job import Job
from bertviz_core.training.run import Run
from bertviz_core.ui.safe import say

LEARNED, LOST = 0.9, 0.1  # shares of whole sequences right


def read_runs(shown: Sequence[Job]) -> None:
    runs = [job.run for job in shown]
    if any(job.active for job in shown):
        say("It starts from random weights. Watch the cross-attention map as the loss falls.")
    elif not all(run.frames for run in runs):
        say("Training has not begun. Press Resume.")
    elif len(runs) == 1:
        _one(runs[0])
    elif _is_positions_experiment(runs):
        _positions(*sorted(runs, key=lambda run: run.recipe.positions == "none"))
    else:
        scores = "; ".join(f"{run.recipe.title}, {_score(run):.1%} at step {run.step:,}" for run in runs)
        say("Whole sequences right: {scores}.", scores=scores)


def _score(run: Run) -> float:
    return run.frames[-1]["metrics"]["exact_match"]


def _one(run: Run) -> None:
    share, even = share_on_answer(run)
    reached = first_step_reaching(run, LEARNED)
    say(
        "At step {step} it gets {score} of fresh sequences wholly right"
        + ("" if reached is None else f", having passed {LEARNED:.0%} at step {{reached}}")
        + ". Cross-attention puts {share} on the symbol that is to be written; an even spread would put {even}.",
        step=f"{run.step:,}",
        score=f"{_score(run):.1%}",
        reached=f"{reached or 0:,}",
        share=f"{share:.2f}",
        even=f"{even:.2f}",
    )


def _is_positions_experiment(runs: Sequence[Run]) -> bool:
    alike = {(replace(run.recipe, positions="none"), run.step) for run in runs}
    return len(alike) == 1 and sorted(run.recipe.positions == "none" for run in runs) == [False, True]


def _positions(ordered: Run, unordered: Run) -> None:
    sorting = ordered.recipe.task == "sort"
    if sorting and _score(unordered) >= LEARNED:
        moral = "Sorting needs no order: however the input is shuffled, the answer is the same."
    elif not sorting and _score(ordered) >= LEARNED and _score(unordered) <= LOST:
        moral = "Without positions the input is a bag of symbols: attention finds which are there, but not their order."
    else:
        moral = "That settles nothing yet: train more, or go back to the preset learning rate."
    say(
        "At step {step}, {ordered} of fresh sequences are wholly right with positions, and {unordered} without. "
        + moral,
        step=f"{ordered.step:,}",
        ordered=f"{_score(ordered):.1%}",
        unordered=f"{_score(unordered):.1%}",
    )
