"""Check yourself, for the lesson on neurons."""

from bertviz_core.analysis.neurons.gates import attribute_neurons
from bertviz_core.analysis.question import answer_name, make_target, output_kind
from bertviz_core.api import Model
from bertviz_core.ui.checks import AnswerKey, Check
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import current_model
from bertviz_core.ui.widgets.sentences import examples_for_model
from bertviz_core.wording import format_metric, reading
from pages.neurons.examples import examples_for
from pages.neurons.switches import SwitchedOff, answers_without
from pages.neurons.views import LISTED, neurons_in

SMALL_SHARE = 0.1


def _top_and_random(model: Model, text: str, pair: str) -> tuple[str, str, list[float]]:
    """The answer, its measure, and its value: intact, without its top neurons, and without as many random ones."""
    question = make_target(model, text, pair, truncate=True)
    top = neurons_in(attribute_neurons(model, question).table().head(LISTED))
    values = answers_without(model, question, SwitchedOff(frozenset(top)), 0).iloc[0, 1:].tolist()
    return answer_name(model, question), output_kind(model, question).resolve_measure(), values


def _judge_control(view: View) -> AnswerKey:
    model = current_model(view)
    example = examples_for_model(view, examples_for(model), with_pair=True)[0]
    answer, measure, (intact, top, random) = view.compute(_top_and_random, model, example.text, example.pair)
    explanations = (
        "That would happen if all neurons had a like share in every answer.",
        "That happens if a few neurons matter to this answer, and most have next to no part in it.",
    )
    result = " Here “{answer}” has {intact}, then {top} without its top five, and {random} without five at random."
    numbers = {"intact": intact, "top": top, "random": random}
    values = {name: format_metric(value, measure) for name, value in numbers.items()}
    reasons = [reading(explanation + result, answer=answer, **values) for explanation in explanations]
    return AnswerKey([int(abs(random - intact) < SMALL_SHARE * abs(top - intact))], reasons)


CHECKS = (
    Check(
        "On the first example, five random neurons go off in place of the top five. How far does the answer move?",
        ("At least a tenth as far", "Less than a tenth as far"),
        _judge_control,
    ),
    Check(
        "A neuron fires on “Lisbon”, and not on [MASK]. How can it change the guess at [MASK]?",
        ("It writes to every token", "Later attention carries its output there", "It cannot"),
        AnswerKey(
            [1],
            (
                "The feed-forward network works on each token alone, so it writes only to the vector of “Lisbon”.",
                "It adds to the vector of “Lisbon”. In a later layer, [MASK] looks at that token and takes it in.",
                "That holds only in the last layer. Before it, there is attention still to come.",
            ),
        ),
    ),
    Check(
        "A neuron's top texts are all about music. What does that prove?",
        ("It fires on nothing else", "Answers about music need it", "Neither"),
        AnswerKey(
            [2],
            (
                "You saw only its highest activations, in one corpus. Lower down, or in other texts, it may do more.",
                "Firing is not mattering. Only switching it off shows whether an answer needs it.",
                "It is only a guess. A test would give it new sentences, and switch it off beside a random control.",
            ),
        ),
    ),
)
