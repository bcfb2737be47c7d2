"""Profile every head over many sentences, score it against a treebank, and try it on repeated tokens."""

from bertviz_core.ui.page import Page
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import current_model
from pages.atlas import induction, patterns, syntax

VIEWS = {"habits": "Patterns", "alike": "Similar heads", "syntax": "Syntax", "repeats": "Induction"}
NO_HEAD = {"layer": None, "head": None}
EXPERIMENTS: dict[str, dict[str, object]] = {
    "Find the direct-object head": {"view": "syntax", **NO_HEAD},
    "Which head looks one token back?": {"measure": "previous", **NO_HEAD},
    "Find the induction heads": {"view": "repeats", **NO_HEAD},
    "Which head spreads its attention widest?": {"measure": "entropy", **NO_HEAD},
}


def show(view: View) -> None:
    inputs = view.group()
    with view.row() as toolbar:
        which = view.choices("View", "view", VIEWS)
    view.try_this(EXPERIMENTS)
    view.notes("How to read the atlas")
    model = current_model(view)
    if which == "repeats":
        return induction.show(view, model, inputs)
    if which == "syntax":
        return syntax.show(view, model, inputs, toolbar)
    return patterns.show(view, model, inputs, similar=which == "alike")


PAGE = Page(
    "What does each head do?",
    show,
    settings="view source sentences files measure treebank parses relation sentence score seed",
    resumed_settings="source sentences files treebank parses",
    sample_queries="view=alike view=syntax view=repeats source=text",
)
