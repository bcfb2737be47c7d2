"""The Copy task page's computed sentences."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from bertviz_core.errors import quoted
from bertviz_core.training.run import TrainingRun
from bertviz_core.training.tasks.sequences import LENGTH
from bertviz_core.ui.training.readings import OVERFLOWED, percentage
from bertviz_core.wording import Reading, and_others, argmax_ties, format_prob, reading
from pages.copy_task.decoding import MAX_OUTPUT_SYMBOLS, GreedyDecoding, first_step_reaching, share_on_answer

LEARNED, FAILED = 0.9, 0.1  # shares of whole sequences right


def read_runs(runs: Sequence[TrainingRun], training: bool) -> Reading:
    if training:
        return reading("It starts from random weights. Watch the cross-attention map as the loss falls.")
    if not all(run.frames for run in runs):
        return reading("Training has not begun.")
    if len(runs) == 1:
        return _one_run(runs[0])
    if _is_positions_experiment(runs):
        return _positions_experiment(*sorted(runs, key=lambda run: run.recipe.positions == "none"))
    scores = "; ".join(f"{run.recipe.title}, {percentage(_exact_match(run), 1)} at step {run.step:,}" for run in runs)
    return reading("Whole sequences right: {scores}.", scores=scores)


def _exact_match(run: TrainingRun) -> float:
    return run.frames[-1]["metrics"]["exact_match"]


def _one_run(run: TrainingRun) -> Reading:
    share, uniform = share_on_answer(run)
    reached = first_step_reaching(run, LEARNED)
    how = "having reached" if _exact_match(run) >= LEARNED else "though it had reached"
    return reading(
        "At step {step} it gets {score} of fresh sequences wholly right"
        + ("" if reached is None else f", {how} {LEARNED:.0%} at step {{reached}}")
        + ". Cross-attention puts {share} on the symbol that is to be written; an even spread would put {even}.",
        step=f"{run.step:,}",
        score=percentage(_exact_match(run), 1),
        reached=f"{reached or 0:,}",
        share=f"{share:.2f}",
        even=f"{uniform:.2f}",
    )


def _is_positions_experiment(runs: Sequence[TrainingRun]) -> bool:
    alike = {(replace(run.recipe, positions="none"), run.step) for run in runs}
    return len(alike) == 1 and sorted(run.recipe.positions == "none" for run in runs) == [False, True]


def _positions_experiment(ordered: TrainingRun, unordered: TrainingRun) -> Reading:
    sorting = ordered.recipe.task == "sort"
    if sorting and _exact_match(unordered) >= LEARNED:
        conclusion = "Sorting needs no order: however the input is shuffled, the answer is the same."
    elif not sorting and _exact_match(ordered) >= LEARNED and _exact_match(unordered) <= FAILED:
        conclusion = (
            "Without positions the input is a bag of symbols: attention finds which are there, but not their order."
        )
    else:
        conclusion = "That settles nothing yet: train more, or go back to the preset learning rate."
    return reading(
        "At step {step}, {ordered} of fresh sequences are wholly right with positions, and {unordered} without. "
        + conclusion,
        step=f"{ordered.step:,}",
        ordered=percentage(_exact_match(ordered), 1),
        unordered=percentage(_exact_match(unordered), 1),
    )


def read_output(decoding: GreedyDecoding, target: tuple[str, ...], run: TrainingRun) -> Reading:
    if not decoding.probabilities.isfinite().all():
        return OVERFLOWED
    outcome = "which is right." if decoding.output == target else "but the right answer is {wanted}."
    reasons = []
    if len(decoding.source) != LENGTH:
        reasons.append(
            f"It was trained on exactly {LENGTH} symbols, not {{count}}, and never saw another place to end."
        )
    if decoding.unknown:
        reasons.append("It knows only 1 to 10: {unknown} is read as “?”, which it never met or wrote in training.")
    if not decoding.ended:
        reasons.append(f"It did not write “end”, and was stopped after {MAX_OUTPUT_SYMBOLS} symbols.")
    if decoding.output != target and run.recipe.positions == "none" and run.recipe.task != "sort":
        reasons.append("With no positions, every shuffle of this input gets the same output.")
    return reading(
        " ".join(["With the weights of step {step} it writes {written},", outcome, *reasons]),
        step=f"{run.step:,}",
        written=" ".join(decoding.output),
        wanted=" ".join(symbol if len(symbol) <= 24 else symbol[:23] + "…" for symbol in target),
        count=len(decoding.source),
        unknown=" or ".join(quoted(symbol, 24) for symbol in decoding.unknown[:3]),
    )


def read_step(decoding: GreedyDecoding, cross: Tensor, step: int) -> Reading:
    """`cross` is the map on the page, (output, source). `step` counts from 1."""
    weights, probabilities = cross[step - 1], decoding.probabilities[step - 1]
    if not (weights.isfinite().all() and probabilities.isfinite().all()):
        return OVERFLOWED
    places = argmax_ties(weights)
    if len(places) == 1:
        looks = "looks most at symbol {place} of the input, the {symbol} ({weight})"
    elif len(places) == len(weights):
        looks = "is spread evenly over the input ({weight} each)"
    else:
        looks = (
            "looks most, and equally, at symbol {place} of the input"
            + and_others(places, "symbol")
            + " ({weight} each)"
        )
    return reading(
        f"For symbol {{step}} of its output, cross-attention {looks}. It writes {{written}}, with probability {{p}}.",
        step=step,
        place=places[0] + 1,
        symbol=quoted(decoding.source[places[0]], 24),
        weight=f"{weights.max():.2f}",
        written=decoding.output[step - 1],
        p=format_prob(float(probabilities.max())),
    )
