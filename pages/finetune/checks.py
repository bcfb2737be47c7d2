"""Check yourself. The recording answers, whatever model is in the sidebar."""

from bertviz_core.training.run import baseline_scores, latest_metric
from bertviz_core.training.tasks.finetune import HEAD_PARTS
from bertviz_core.ui.checks import AnswerKey, Check
from bertviz_core.ui.training.lesson import recording
from bertviz_core.ui.training.readings import percentage
from bertviz_core.ui.view import View
from bertviz_core.wording import joined, number, reading
from pages.finetune.figures import format_change

NEARLY_ALL, CLEAR_LEAD, SMALL_CHANGE = 0.95, 0.1, 0.25  # a score, a lead over the baseline, and a distance moved


def _judge_encoder_change(view: View) -> AnswerKey:
    moved = recording(view, "reviews").run.report["moved"]
    encoder = max(change for part, change in moved.items() if part not in HEAD_PARTS.values())
    evidence = reading(
        "In the recording, the part of the encoder that moved most did so by {encoder} of its starting size, "
        "and the classifier by {top}.",
        encoder=format_change(encoder),
        top=format_change(moved["classifier"]),
    )
    reasons = (
        "Only a frozen encoder stands still. Ordinary fine-tuning lets every weight learn.",
        "A low learning rate and few training steps adjust what pre-training built, and do not replace it.",
        "That would throw away what pre-training taught, which a few hundred reviews cannot teach again.",
    )
    return AnswerKey(
        [0 if not encoder else 1 if encoder < SMALL_CHANGE else 2],
        [joined(evidence, reading(text)) for text in reasons],
    )


def _judge_held_out(view: View) -> AnswerKey:
    run = recording(view, "reviews").run
    score, baseline = latest_metric(run, "accuracy"), baseline_scores(run)["accuracy"]
    evidence = reading(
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
    right = 0 if score >= NEARLY_ALL else 1 if score >= baseline + CLEAR_LEAD else 2
    return AnswerKey([right], [joined(evidence, reading(reason)) for reason in reasons])


CHECKS = (
    Check(
        "In the recording, BERT-tiny is fine-tuned in the ordinary way. How far do the weights of its encoder move?",
        ("Not at all", "A little", "Beyond recognition"),
        _judge_encoder_change,
    ),
    Check(
        "The recording sees its training reviews many times. How many held-out ones does it get right in the end?",
        ("Nearly all", "Clearly more than the baseline, but not nearly all", "About as many as the baseline"),
        _judge_held_out,
    ),
    Check(
        "You want to know how much pre-training helped. Which run do you set beside the ordinary one?",
        ("Frozen encoder", "From random", "The same, for longer"),
        AnswerKey(
            [1],
            (
                "A frozen encoder is pre-trained too. That run shows what is gained by training the encoder further.",
                "It has the same shape and the same reviews, and lacks only the pre-training.",
                "Both runs would start from the pre-trained weights, so their difference says nothing about those.",
            ),
        ),
    ),
)
