"""Profile every head over many sentences, score it against a treebank, and try it on repeated tokens."""

from bertviz_core.ui.page import Page
from bertviz_core.ui.picker import current_model
from bertviz_core.ui.view import View
from pages.atlas import habits, repeats, syntax

VIEWS = {"habits": "Habits", "alike": "Alike heads", "syntax": "Syntax", "repeats": "Repeats"}
UNCHOSEN = {"layer": None, "head": None}
EXPERIMENTS: dict[str, dict[str, object]] = {
    "Find the direct-object head": {"view": "syntax", **UNCHOSEN},
    "Which head looks one token back?": {"measure": "previous", **UNCHOSEN},
    "Find the induction heads": {"view": "repeats", **UNCHOSEN},
    "Which head spreads its attention widest?": {"measure": "entropy", **UNCHOSEN},
}


def show(view: View) -> None:
    inputs = view.group()
    with view.row() as toolbar:
        which = view.choices("View", "view", VIEWS)
    view.try_this(EXPERIMENTS)
    view.notes("How to read the atlas")
    model = current_model(view)
    if which == "repeats":
        return repeats.show(view, model, inputs)
    if which == "syntax":
        return syntax.show(view, model, inputs, toolbar)
    return habits.show(view, model, inputs, alike=which == "alike")


PAGE = Page(
    "What does each head do?",
    show,
    settings="view source sentences files measure treebank parses relation sentence score seed",
    resumes="source sentences files treebank parses",
    samples="view=alike view=syntax view=repeats source=text",
)
