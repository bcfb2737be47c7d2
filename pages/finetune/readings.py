"""The Fine-tune page's computed sentences."""

import math

import numpy as np

from bertviz_core.analysis.evaluation.predictions import Predictions
from bertviz_core.analysis.evaluation.row_results import wilson_interval
from bertviz_core.training.tasks.finetune import HEAD_PARTS
from bertviz_core.ui.training.readings import OVERFLOWED, percentage
from bertviz_core.wording import Reading, and_others, argmax_ties, format_prob, reading
from pages.finetune.classification import Classification
from pages.finetune.figures import format_change
from pages.finetune.transfer_plan import TransferPlan

MIN_VISIBLE_CHANGE, MIN_DECISIVE_CHANGE = (
    0.0005,
    0.01,
)  # changes of a probability: the least that three decimals show, and one that counts


def read_accuracy(predictions: Predictions, baseline: float) -> Reading:
    if not np.isfinite(predictions.values).all():
        return OVERFLOWED
    right = int((predictions.errors == 0).sum())
    low, high = wilson_interval(right, len(predictions))
    return reading(
        "It gets {right} of {count} unseen rows right ({share}; 95% interval {interval}). "
        "Always giving the commonest label gets {baseline}.",
        right=f"{right:,}",
        count=f"{len(predictions):,}",
        share=percentage(predictions.accuracy),
        interval=f"{math.floor(round(100 * low, 6))}–{math.ceil(round(100 * high, 6))}%",  # outwards, so it holds
        baseline=percentage(baseline),
    )


def read_transfer(transfer: TransferPlan, width: int, labels: int) -> Reading:
    return reading(
        "Of {total} weights, {copied} come from pre-training and {new} are new; {learning} may learn. "
        "The classifier has {width} × {labels} + {labels} = {top}: for each label, one weight for each number of the "
        "vector that it reads, and one that is simply added.",
        total=f"{transfer.total:,}",
        copied=f"{transfer.copied:,}",
        new=f"{transfer.total - transfer.copied:,}",
        learning="all" if transfer.trainable == transfer.total else f"{transfer.trainable:,}",
        width=width,
        labels=labels,
        top=f"{transfer.after[-1].weights:,}",
    )


def read_weight_change(moved: dict[str, float], trainable: int, frozen: bool) -> Reading:
    """`trainable` is the number of weights that were not frozen."""
    encoder, count = (
        {part: change for part, change in moved.items() if part not in HEAD_PARTS.values()},
        f"{trainable:,}",
    )
    if not all(map(math.isfinite, moved.values())):
        return OVERFLOWED
    if not any(encoder.values()):
        which = "Only the {count} weights on top could learn." if frozen else "All {count} weights can learn."
        return reading("The encoder moved by {far}. " + which, far="exactly 0", count=count)
    tied = argmax_ties(list(encoder.values()))
    return reading(
        "All {count} weights could learn. In the encoder, {part}"
        + and_others(tied, "part")
        + " moved most: by {far} of "
        + ("its starting size." if len(tied) == 1 else "their starting sizes."),
        count=count,
        part=list(encoder)[tied[0]],
        far=format_change(max(encoder.values())),
    )


def read_classification(verdict: Classification) -> Reading:
    if not all(map(math.isfinite, [*verdict.probabilities.values(), *(after for _, after in verdict.leave_one_out)])):
        return OVERFLOWED
    label, p = verdict.label, format_prob(verdict.probability)
    if len(top := argmax_ties(list(verdict.probabilities.values()))) > 1:
        return reading("It cannot choose: {label}" + and_others(top, "label") + " each get {p}.", label=label, p=p)
    template = "It says {label}, with probability {p}."
    if not verdict.leave_one_out:
        return reading(template, label=label, p=p)
    changes = [abs(after - verdict.probability) for _, after in verdict.leave_one_out]
    strongest = argmax_ties(changes)
    word, after = verdict.leave_one_out[strongest[0]]
    if max(changes) < MIN_VISIBLE_CHANGE:
        return reading(
            template + " No one word decides: leaving out any changes that by less than 0.001.", label=label, p=p
        )
    if max(changes) < MIN_DECISIVE_CHANGE:
        template += " No one word decides. None does more than “{word}”"
    else:
        template += (
            " The word that counts most is “{word}”" if len(strongest) == 1 else " No word counts more than “{word}”"
        )
    template += ", which works against it" if after > verdict.probability else ""
    template += ": without it, that becomes {after}."
    return reading(template, label=label, p=p, word=word[:40], after=format_prob(after))
