"""The lesson on neurons: which of them carry an answer, what activates each, and what is lost without them."""

from bertviz_core.analysis.question import available_tasks
from bertviz_core.ui.lesson import choose_view
from bertviz_core.ui.page import Page
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import current_model
from bertviz_core.ui.widgets.question_controls import QuestionControls
from bertviz_core.ui.widgets.sentences import example_buttons, refuse_if_too_long, sentence_pair
from pages.neurons import views
from pages.neurons.checks import CHECKS
from pages.neurons.examples import LISBON, examples_for

TEXT_SETTINGS = ("neuron", "off", "side", "answer")
EXPERIMENTS: dict[str, dict[str, object]] = {
    "Does the Portugal neuron fire for Madrid?": {"text": LISBON.text, "probe": "We flew from Madrid to Porto."},
    "Move her to Madrid: do the same neurons carry it?": {"text": LISBON.text.replace("Lisbon", "Madrid")},
    "Which layer's neurons does the answer need most?": {"view": "layers"},
    "Does a random neuron have a meaning?": {"view": "any"},
}


def show(view: View) -> None:
    model = current_model(view)
    model.require_native()
    inputs = view.group()
    name = choose_view(view, "neurons")
    view.notes("What these neurons do not tell you")
    if name != "any" and not available_tasks(model):
        view.notice(f"{model.name} has no head that chooses a word or a label, so this shows its neurons on their own.")
        name = "any"
    if name == "any":
        return views.show_any_neuron(view, model)

    with inputs:
        text, pair = sentence_pair(view, (examples := examples_for(model))[0], resets=TEXT_SETTINGS)
        with view.row() as row:
            if len(examples) > 1:
                example_buttons(view, examples, text, pair, resets=TEXT_SETTINGS)
    view.try_this(EXPERIMENTS, keep=["task", "source"])
    refuse_if_too_long(text, pair)
    with view.further_settings():
        toolbar = view.row()
    controls = QuestionControls(view, model, text, pair, toolbar, brief=True)
    if name == "layers":
        return views.show_layers(view, model, controls)
    return views.show_answer(view, model, controls, row)


PAGE = Page(
    "What do the feed-forward layers know?",
    show,
    settings="view probe seed source sentences files",
    model_settings="task answer neuron off within side",
    resumed_settings="source sentences files",
    sample_queries="view=layers view=any view=any&source=text",
    minimap="layers",
    checks=CHECKS,
)
