"""Check yourself. The recording answers, whatever model is in the sidebar."""

from bertviz_core.analysis.pretraining import baselines, latest
from bertviz_core.figures.finetune import percent
from bertviz_core.training.tasks.finetune import ON_TOP
from bertviz_core.ui.checks import Check, Verdict
from bertviz_core.ui.training.lesson import recording
from bertviz_core.ui.training.readings import percentage
from bertviz_core.ui.view import View
from bertviz_core.wording import joined, number, reading

NEARLY_ALL, CLEARLY, A_LITTLE = 0.95, 0.1, 0.25  # a score, a lead over the baseline, and a distance moved


def _core_moved(view: View) -> Verdict:
    moved = recording(view, "reviews").run.report["moved"]
    core = max(far for part, far in moved.items() if part not in ON_TOP.values())
    found = reading(
        "In the recording, the part of the core that moved most did so by {core} of its starting size, "
        "and the classifier by {top}.",
        core=percent(core),
        top=percent(moved["classifier"]),
    )
    reasons = (
        "Only a frozen core stands still. Ordinary fine-tuning lets every weight learn.",
        "A low learning rate and few training steps adjust what pre-training built, and do not replace it.",
        "That would throw away what pre-training taught, which a few hundred reviews cannot teach again.",
    )
    return Verdict([0 if not core else 1 if core < A_LITTLE else 2], [joined(found, reading(text)) for text in reasons])


def _held_out(view: View) -> Verdict:
    run = recording(view, "reviews").run
    score, baseline = latest(run, "accuracy"), baselines(run)["accuracy"]
    found = reading(
        "The recording ends with a training loss of {loss}, and gets {score} of held-out reviews right "
        "(baseline: {baseline}).",
        loss=number(run.frames[-1]["loss"], 3),
        score=percentage(score),
        baseline=percentage(baseline),
    )
    reasons = (
        "The loss is measured on reviews that it has met many times, and it can learn those by heart.",
        "Part of what it learns holds for new reviews, and part is overfitting. Only held-out rows tell which.",
        "That is what learning by heart, and nothing else, would give.",
    )
    right = 0 if score >= NEARLY_ALL else 1 if score >= baseline + CLEARLY else 2
    return Verdict([right], [joined(found, reading(reason)) for reason in reasons])


CHECKS = (
    Check(
        "After “What is kept, what is new”: in the recording, BERT-tiny is fine-tuned in the ordinary way. "
        "How far do the weights of its core move?",
        ("Not at all", "A little", "Beyond recognition"),
        _core_moved,
    ),
    Check(
        "The recording sees its training reviews many times. How many held-out ones does it get right in the end?",
        ("Nearly all", "Clearly more than the baseline, but not nearly all", "About as many as the baseline"),
        _held_out,
    ),
    Check(
        "After “What is kept, what is new”: you want to know how much pre-training helped. "
        "Which run do you set beside the ordinary one?",
        ("Frozen core", "From random", "The same, for longer"),
        Verdict(
            [1],
            (
                "A frozen core is pre-trained too. That run shows what is gained by letting the core learn on.",
                "It has the same shape and the same reviews, and lacks only the pre-training.",
                "Both runs would start from the pre-trained weights, so their difference says nothing about those.",
            ),
        ),
    ),
)
