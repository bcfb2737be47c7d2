"""Attention by hand, one token through a real layer, the two masks, and architectures side by side."""

from collections.abc import Iterable

from bertviz_core.analysis.examples import ATTENTION_EXAMPLES, FULL, THIRSTY
from bertviz_core.ui.lesson import choose_view, mistakes_fold
from bertviz_core.ui.page import Page
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import current_model
from bertviz_core.ui.widgets.sentences import example_buttons, refuse_if_too_long, sentence_pair, single_sentence
from pages.layer.architectures import custom_architecture, show_architectures
from pages.layer.by_hand import show_by_hand
from pages.layer.checks import CHECKS
from pages.layer.masks import MAX_PADDING, SHORT_TEXT, show_masks
from pages.layer.real_model import missing_switches, show_real_model
from pages.layer.steps import POST_NORM

EXAMPLES = (THIRSTY, FULL, *(example for example in ATTENTION_EXAMPLES if example.pair))
EXPERIMENTS: dict[str, dict[str, object]] = {
    "Make “it” ask for nothing": {"view": "hand", "vectors": "1,-1,-1,-1,0,0"},
    "Leave the scores undivided: does one token take it all?": {"step": "softmax", "scale": False},
    "Pad the text further: what leaks in?": {"view": "masks", "padding": MAX_PADDING},
}
MISTAKES: dict[str, dict[str, object]] = {
    "What if a head only copied a slice of the input?": {"view": "layer", "step": "qkv", "slices": True},
    "Could BERT's vectors have 784 numbers?": {"view": "models", "layers": 12, "heads": 12, "width": 784},
}


def _offer_experiments(view: View, missing: Iterable[str]) -> None:
    """Those that need none of the `missing` settings."""
    experiments, mistakes = (
        {label: changes for label, changes in listed.items() if changes.keys().isdisjoint(missing)}
        for listed in (EXPERIMENTS, MISTAKES)
    )
    view.try_this(experiments)
    mistakes_fold(view, "What tutorials often get wrong", mistakes)


def show(view: View) -> None:
    above = view.group()
    with (row := view.row()):
        view_name = choose_view(view, "layer")
        if view_name == "layer":
            with above:
                text, pair = sentence_pair(view, THIRSTY)
            example_buttons(view, EXAMPLES, text, pair, resets=["target"])
        view.spacer()
    if view_name != "layer":
        _offer_experiments(view, ())
    if view_name == "masks":
        with above:
            text = single_sentence(view, SHORT_TEXT)
        refuse_if_too_long(text)
        return show_masks(view, current_model(view), text, row)
    if view_name == "hand":
        return show_by_hand(view, row)
    if view_name == "models":
        return show_architectures(view, custom_architecture(view))
    model = current_model(view)
    _offer_experiments(view, missing_switches(model.config) if model.is_native else ["step", "padding"])
    refuse_if_too_long(text, pair)
    return show_real_model(view, model, text, pair, row)


PAGE = Page(
    "What happens inside a layer?",
    show,
    settings="view vectors looker step target unit scale causal slices rows matrix padding "
    "kind layers heads width neurons vocabulary",
    sample_queries="view=hand view=masks view=models "
    + " ".join(f"step={step.name}" for step in POST_NORM if step.name != "scores"),
    minimap="layers",
    checks=CHECKS,
)
