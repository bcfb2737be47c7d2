"""Check yourself, for Next sentence."""

from bertviz_core.analysis.tasks.next_sentence import next_sentence_probability
from bertviz_core.ui.checks import AnswerKey, Check
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import current_model, require_head
from bertviz_core.wording import format_prob, reading

FIRST, SECOND = "Maya plays the violin.", "She brings her bow."
ORDERS = {  # whether the model says IsNext for the true order and for the reverse, and what that would show
    "Only for the true order": (True, False, "That would take a sense of order, beyond the shared topic."),
    "For both orders": (True, True, "That is what going by the shared topic gives: a swap leaves the topic as it is."),
    "For neither": (False, False, "That would mean that the model sees no link between the two sentences."),
    "Only for the reverse": (False, True, "That would make the model wrong both times."),
}


def _judge_swapped(view: View) -> AnswerKey:
    model = current_model(view)
    require_head(view, model, "nsp_head")
    true, reverse = (
        view.compute(next_sentence_probability, model, *pair, True) for pair in ((FIRST, SECOND), (SECOND, FIRST))
    )
    result = (
        " This model's P(IsNext) is {true} for the true order and {reverse} for the reverse; 0.5 or more is IsNext."
    )
    return AnswerKey(
        [choice for choice, way in enumerate(ORDERS.values()) if way[:2] == (true >= 0.5, reverse >= 0.5)],
        [
            reading(reason + result, true=format_prob(true), reverse=format_prob(reverse))
            for *_, reason in ORDERS.values()
        ],
    )


CHECKS = (
    Check(
        f"A story runs “{FIRST} {SECOND}” The model reads the two sentences in this order, then in reverse. "
        "When does it say IsNext?",
        tuple(ORDERS),
        _judge_swapped,
    ),
    Check(
        "Where do the right answers for this task come from?",
        ("People mark each pair", "From how each pair was made", "From the model's own predictions"),
        AnswerKey(
            [1],
            (
                "Nobody has to. The program that makes a pair knows where it took B from.",
                "B is either the text that came next or text from another document, and the program knows which.",
                "Then the model could never be found wrong, and there would be no loss to learn from.",
            ),
        ),
    ),
    Check(
        "When does BERT learn next-sentence prediction?",
        ("Before the hidden words", "Together with them", "After them"),
        AnswerKey(
            [1],
            (
                "There are no stages. Every pair that it trains on has hidden tokens too.",
                "Each example is a pair with hidden tokens, and each gradient step lowers the sum of the two losses.",
                "Training on pairs alone could undo what it had learned about words. The two losses are summed.",
            ),
        ),
    ),
)
