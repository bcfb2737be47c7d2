"""Check yourself, for Words in context."""

from bertviz_core.ui.checks import AnswerKey, Check
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import current_model
from bertviz_core.wording import argmax_ties, format_pair, number, reading
from pages.context.queued import compare_uses

SAME_PLACE = ("He robbed the bank.", "He climbed the bank.")
RIVER, SAME_WORDS, SAME_SENSE = (
    "The boat went to the bank.",
    "The money went to the bank.",
    "Reeds cover the muddy bank.",
)


def _judge_start(view: View) -> AnswerKey:
    (first,), *_, (last,) = view.compute(compare_uses, current_model(view), "bank", SAME_PLACE)
    result = "In this model their cosine is {first} before the first layer, and {last} after the last. "
    reasons = (
        "The table has one row for “bank”. Only the layers can bring in the words around it.",
        "The table has no row for each sense: a token picks its row by its id alone.",
        "Nothing is mixed in before the first layer's attention. At most the token's position is added.",
    )
    return AnswerKey([0], [reading(result + reason, first=number(first), last=number(last)) for reason in reasons])


def _judge_nearer(view: View) -> AnswerKey:
    cosines = view.compute(compare_uses, current_model(view), "bank", (RIVER, SAME_WORDS, SAME_SENSE))[-1]
    right, (words, sense) = argmax_ties(cosines), format_pair(cosines[0], cosines[1])
    verdicts = (
        "Here the shared words count for more than the sense: this model does not get it right.",
        "The sense counts for more than the shared words.",
    )
    verdict = verdicts[right[0]] if len(right) == 1 else "This model does not tell them apart."
    result = "The cosine is {words} with the money's bank, and {sense} with the muddy one. "
    return AnswerKey(right, [reading(result + verdict, words=words, sense=sense)] * 2)


CHECKS = (
    Check(
        f"“{SAME_PLACE[0]}” and “{SAME_PLACE[1]}” Before the first layer, what does each “bank” start from?",
        ("The same embedding", "An embedding for its sense", "A mix of its sentence's embeddings"),
        _judge_start,
    ),
    Check(
        f"After the last layer, which “bank” is nearer to the one in “{RIVER}”",
        (SAME_WORDS, SAME_SENSE),
        _judge_nearer,
    ),
    Check(
        "GPT-2 has a causal mask. It reads “The bank was robbed” and “The bank was muddy”. After its last layer, how "
        "do the two hidden states of “bank” compare?",
        ("They have parted by sense", "They are exactly the same"),
        AnswerKey(
            [1],
            (
                "They would in BERT. But here “bank” can look only at “The” and at itself, and the clue comes later.",
                "Both have seen only “The bank”. The sense can show only in the hidden states of later tokens.",
            ),
        ),
    ),
)
