"""Check yourself. The recordings answer, whatever model is in the sidebar."""

import math

from bertviz_core.training.run import latest_metric
from bertviz_core.ui.checks import AnswerKey, Check
from bertviz_core.ui.training.lesson import recording
from bertviz_core.ui.training.masking_comparison import RECORDINGS
from bertviz_core.ui.training.readings import percentage
from bertviz_core.ui.view import View
from bertviz_core.wording import joined, reading
from pages.pretrain.history import first_step_above_baseline

CLEAR_LEAD, TIE_MARGIN = 0.1, 0.02  # differences between shares


def _judge_first_to_climb(view: View) -> AnswerKey:
    run = recording(view, "toy").run
    words, pairs = (first_step_above_baseline(run, key, CLEAR_LEAD) for key in ("masked_accuracy", "nsp_accuracy"))
    evidence = reading(
        "In the recording, Masked words gets there {words}, and Next sentence {pairs}.",
        words="never" if math.isinf(words) else f"at step {words:,}",
        pairs="never" if math.isinf(pairs) else f"at step {pairs:,}",
    )
    reasons = (
        "Many hidden words follow from their neighbours alone, as “am” follows “I”. That is quick to learn.",
        "To judge a pair, the model must first know which words belong to one hobby, and then compare A with B.",
        "Both are trained from the first step, but that does not make them equally easy.",
    )
    right = 0 if words < pairs else 1 if pairs < words else 2
    return AnswerKey([right], [joined(evidence, reading(reason)) for reason in reasons])


def _judge_correction(view: View) -> AnswerKey:
    mixed, always = (latest_metric(recording(view, name).run, "mends_word") for name in RECORDINGS.values())
    evidence = reading(
        "In the recordings, 80/10/10 corrects {mixed} of such words, and always [MASK] {always}.",
        mixed=percentage(mixed),
        always=percentage(always),
    )
    reasons = (
        "Its training held random words, so it had reason to check every word against the rest.",
        "It had more practice with [MASK], but was never asked about a word that it could see.",
        "They read the same stories, but only one was ever asked about a word that it could see.",
    )
    right = 2 if abs(mixed - always) <= TIE_MARGIN else int(always > mixed)
    return AnswerKey([right], [joined(evidence, reading(reason)) for reason in reasons])


CHECKS = (
    Check(
        "Which score of the recording is first to stand 10 points above its baseline?",
        ("Masked words", "Next sentence", "Both at once"),
        _judge_first_to_climb,
    ),
    Check(
        "Recall the two toys of Masking. A word is swapped for a random one, with no [MASK] in sight. Which toy more "
        "often gives back the true word?",
        ("The one trained with 80/10/10", "The one trained with [MASK] alone", "They are alike"),
        _judge_correction,
    ),
    Check(
        "Where do the right answers in pre-training come from?",
        ("People mark them", "The text itself", "A larger model"),
        AnswerKey(
            [1],
            (
                "Nobody marks anything. That is why pre-training can use as much text as there is.",
                "The program that hid a word knows which it was, and the one that made a pair knows where B came from.",
                "No other model takes part: a hidden word's right answer is simply the word that stood there.",
            ),
        ),
    ),
)
