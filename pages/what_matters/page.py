"""What a prediction needs: head ablation, pruning, word attribution and activation patching."""

from bertviz_core.analysis.examples import example_for
from bertviz_core.analysis.outputs import SCORE
from bertviz_core.api import Model
from bertviz_core.ui.page import Page
from bertviz_core.ui.parts import Box
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import current_model
from bertviz_core.ui.widgets.question_controls import QuestionControls
from bertviz_core.ui.widgets.sentences import refuse_if_too_long, sentence_pair
from pages.what_matters import patching, views

VIEWS = {"heads": "Ablation", "pruning": "Pruning", "words": "Attribution", "patching": "Activation patching"}
LOG_ODDS_NOTE = "**Log-odds** still move when the probability is stuck near 0 or 1."
SCORE_NOTE = "**The score** is the head's own output. Whatever supports it raises it, and need not make it right."


def show(view: View) -> None:
    model = current_model(view)
    if view.settings.choice("view", list(VIEWS)) == "patching":
        inputs = view.group("patch-inputs")
        toolbar = _toolbar(view, model)
        view.notes("How patching works")
        with inputs:
            boxes = patching.PatchingInputs(view, model)
            boxes.example_buttons()
        return patching.show(view, model, boxes, toolbar)
    text, pair = sentence_pair(view, example_for(model))
    toolbar = _toolbar(view, model)
    refuse_if_too_long(text, pair)
    controls = QuestionControls(view, model, text, pair, toolbar)
    view.notes(
        "What these methods can and cannot say", measure=SCORE_NOTE if controls.measure == SCORE else LOG_ODDS_NOTE
    )
    chosen = {"heads": views.show_ablation, "pruning": views.show_pruning, "words": views.show_attribution}
    return chosen[view.settings.choice("view", list(VIEWS))](view, model, controls)


def _toolbar(view: View, model: Model) -> Box:
    """The toolbar with the view switch, and the experiments."""
    with view.row() as toolbar:
        view.choices("View", "view", VIEWS)
    view.try_this(
        {
            "Switch off the first layer": {"off": ",".join(f"1-{head + 1}" for head in range(model.config.heads))},
            "How many heads can go?": {"view": "pruning"},
            "Does attention agree with the gradients?": {"view": "words"},
            "Where does one word's difference travel?": {"view": "patching", "by": "residual"},
        },
        keep=["task", "answer"],
    )
    return toolbar


PAGE = Page(
    "What does the prediction rest on?",
    show,
    settings="view measure method by clean corrupt wanted rival",
    model_settings="task answer off blank",
    resumed_settings="view by clean corrupt wanted rival",
    sample_queries="view=pruning view=words view=patching view=patching&by=residual",
)
