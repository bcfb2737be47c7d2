"""Lesson 3: one token through one layer, and whole models side by side."""

from bertviz_core.analysis.examples import ATTENTION_EXAMPLES, FULL, THIRSTY
from bertviz_core.ui.page import Page
from bertviz_core.ui.sentences import example_buttons, refuse_if_too_long, sentence_pair
from bertviz_core.ui.view import View
from pages.layer.models import own_design, whole_models
from pages.layer.one_token import one_token
from pages.layer.steps import POST_NORM

EXAMPLES = (THIRSTY, FULL, *(example for example in ATTENTION_EXAMPLES if example.pair))
VIEWS = {"layer": "One layer", "models": "Whole models"}
EXPERIMENTS: dict[str, dict[str, object]] = {
    "Leave out √d: does one token take it all?": {"step": "softmax", "scale": False},
    "Is a head a slice of the input?": {"step": "qkv"},
    "Could BERT-Base be 784 wide?": {"view": "models", "layers": 12, "heads": 12, "width": 784},
}


def show(view: View) -> None:
    view.try_this(EXPERIMENTS)
    if view.settings.choice("view", list(VIEWS)) == "models":
        own = own_design(view)
        view.choices("View", "view", VIEWS)
        return whole_models(view, own)

    text, pair = sentence_pair(view, THIRSTY)
    with (row := view.row()):
        example_buttons(view, EXAMPLES, text, pair, ending=["target"])
        view.choices("View", "view", VIEWS)
        view.spacer()
    refuse_if_too_long(text, pair)
    return one_token(view, text, pair, row)


PAGE = Page(
    "What happens inside a layer?",
    show,
    settings="view step target unit scale causal slices rows matrix kind layers heads width neurons vocabulary",
    samples=" ".join(["view=models", *(f"step={step.name}" for step in POST_NORM if step.name != "scores")]),
)
