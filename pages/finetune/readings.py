"""The Fine-tune page's computed sentences."""

import math

import numpy as np

from bertviz_core.analysis.classify import Verdict
from bertviz_core.analysis.evaluation.marked import Marked
from bertviz_core.analysis.evaluation.metrics import interval
from bertviz_core.analysis.transfer import Transfer
from bertviz_core.figures.finetune import percent
from bertviz_core.training.tasks.finetune import ON_TOP
from bertviz_core.ui.training.readings import OVERFLOWED, percentage
from bertviz_core.wording import Reading, and_others, chance, leaders, reading

FAINT, DECISIVE = 0.0005, 0.01  # changes of a probability: the least that three decimals show, and one that counts


def read_marks(marked: Marked, baseline: float) -> Reading:
    if not np.isfinite(marked.values).all():
        return OVERFLOWED
    right = int((marked.errors == 0).sum())
    low, high = interval(right, len(marked))
    return reading(
        "It gets {right} of {count} unseen rows right ({share}; 95% interval {interval}). "
        "Always giving the commonest label gets {baseline}.",
        right=f"{right:,}",
        count=f"{len(marked):,}",
        share=percentage(marked.accuracy),
        interval=f"{math.floor(round(100 * low, 6))}–{math.ceil(round(100 * high, 6))}%",  # outwards, so it holds
        baseline=percentage(baseline),
    )


def read_transfer(transfer: Transfer, width: int, labels: int) -> Reading:
    return reading(
        "Of {total} weights, {copied} come from pre-training and {new} are new; {learning} may learn. "
        "The classifier has {width} × {labels} + {labels} = {top}: for each label, one weight for each number of the "
        "vector that it reads, and one that is simply added.",
        total=f"{transfer.total:,}",
        copied=f"{transfer.copied:,}",
        new=f"{transfer.total - transfer.copied:,}",
        learning="all" if transfer.learning == transfer.total else f"{transfer.learning:,}",
        width=width,
        labels=labels,
        top=f"{transfer.after[-1].weights:,}",
    )


def read_moved(moved: dict[str, float], learning: int, frozen: bool) -> Reading:
    """`learning` is the number of weights that could."""
    core, count = {part: far for part, far in moved.items() if part not in ON_TOP.values()}, f"{learning:,}"
    if not all(map(math.isfinite, moved.values())):
        return OVERFLOWED
    if not any(core.values()):
        which = "Only the {count} weights on top could learn." if frozen else "All {count} weights can learn."
        return reading("The core moved by {far}. " + which, far="exactly 0", count=count)
    tied = leaders(list(core.values()))
    return reading(
        "All {count} weights could learn. In the core, {part}"
        + and_others(tied, "part")
        + " moved most: by {far} of "
        + ("its starting size." if len(tied) == 1 else "their starting sizes."),
        count=count,
        part=list(core)[tied[0]],
        far=percent(max(core.values())),
    )


def read_verdict(verdict: Verdict) -> Reading:
    if not all(map(math.isfinite, [*verdict.probabilities.values(), *(after for _, after in verdict.without)])):
        return OVERFLOWED
    label, p = verdict.label, chance(verdict.probability)
    if len(top := leaders(list(verdict.probabilities.values()))) > 1:
        return reading("It cannot choose: {label}" + and_others(top, "label") + " each get {p}.", label=label, p=p)
    said = "It says {label}, with probability {p}."
    if not verdict.without:
        return reading(said, label=label, p=p)
    changes = [abs(after - verdict.probability) for _, after in verdict.without]
    strongest = leaders(changes)
    word, after = verdict.without[strongest[0]]
    if max(changes) < FAINT:
        return reading(
            said + " No one word decides: leaving out any changes that by less than 0.001.", label=label, p=p
        )
    if max(changes) < DECISIVE:
        said += " No one word decides. None does more than “{word}”"
    else:
        said += (
            " The word that counts most is “{word}”" if len(strongest) == 1 else " No word counts more than “{word}”"
        )
    said += ", which speaks against it" * (after > verdict.probability) + ": without it, that becomes {after}."
    return reading(said, label=label, p=p, word=word[:40], after=chance(after))
