"""What a prediction needs: head ablation, pruning, word attribution and activation patching."""

from bertviz_core.analysis.examples import example_for
from bertviz_core.analysis.outputs import SCORE
from bertviz_core.analysis.question import available_tasks
from bertviz_core.api import Model
from bertviz_core.ui.page import Page
from bertviz_core.ui.parts import Box
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import current_model
from bertviz_core.ui.widgets.question_controls import QuestionControls
from bertviz_core.ui.widgets.sentences import refuse_if_too_long, sentence_pair
from bertviz_core.ui.widgets.written import WRITTEN_SETTINGS
from pages.what_matters import patching, views

VIEWS = {"heads": "Ablation", "pruning": "Pruning", "words": "Attribution", "patching": "Activation patching"}
LOG_ODDS_NOTE = "**Log-odds** still move when the probability is stuck near 0 or 1."
SCORE_NOTE = "**The score** is the head's own output. Whatever supports it raises it, and need not make it right."


def _first_view(model: Model) -> str:
    return "heads" if model.is_native else "words"


def show(view: View) -> None:
    model = current_model(view)
    which = view.settings.choice("view", list(VIEWS), _first_view(model))
    if which != "words" and not model.is_native and available_tasks(model):
        with view.row():
            view.caption("This model allows occlusion alone.")
            view.button("Which words does its answer rest on?", {"view": "words"})
        model.require_native()
    if which == "patching":
        inputs = view.group("patch-inputs")
        toolbar = _toolbar(view, model)
        view.notes("How patching works")
        with inputs:
            boxes = patching.PatchingInputs(view, model)
            boxes.example_buttons()
        return patching.show(view, model, boxes, toolbar)
    text, pair = sentence_pair(view, example_for(model), resets=WRITTEN_SETTINGS)
    toolbar = _toolbar(view, model)
    refuse_if_too_long(text, pair)
    controls = QuestionControls(view, model, text, pair, toolbar)
    view.notes(
        "What these methods can and cannot say", measure=SCORE_NOTE if controls.measure == SCORE else LOG_ODDS_NOTE
    )
    attribution = views.show_attribution if model.is_native else views.show_occlusion
    chosen = {"heads": views.show_ablation, "pruning": views.show_pruning, "words": attribution}
    return chosen[which](view, model, controls)


def _toolbar(view: View, model: Model) -> Box:
    """The toolbar with the view switch, and the experiments."""
    with view.row() as toolbar:
        view.choices("View", "view", VIEWS, _first_view(model))
    if not model.is_native:
        return toolbar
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
    model_settings="task answer off blank written chat",
    resumed_settings="view by clean corrupt wanted rival",
    sample_queries="view=pruning view=words view=patching view=patching&by=residual",
)
