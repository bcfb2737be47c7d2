"""The end of the course."""

from pathlib import Path

from bertviz_core.ui.prose import list_items, sections
from bertviz_core.ui.view import View

# The path and the settings of each place under "Where to go next" in prose.md.
PLACES: dict[str, tuple[str, dict[str, str]]] = {
    "Head atlas": ("atlas", {}),
    "What matters": ("what-matters", {}),
    "Compare": ("compare", {}),
    "Tasks": ("tasks", {}),
    "Your data": ("data", {}),
    "Your own labels": ("finetune", {"part": "train", "data": "own"}),
    "Your own text": ("pretrain", {"part": "train", "view": "documents"}),
}


def show_course_end(view: View) -> None:
    """It stands below Check yourself."""
    prose = sections(Path(__file__).parent)
    with view.slots["further"], view.group("onward"):
        view.heading("Where to go next")
        view.explain(prose["The end"])
        for label, question in list_items(prose["Where to go next"]):
            path, settings = PLACES[label]
            left, right = view.columns(1, 5, gap="xsmall")
            with left:
                view.link(label, path, **settings)
            with right:
                view.explain(question)
        view.explain(prose["Your own model"])
        view.heading("Three papers to read")
        view.markdown(prose["Three papers to read"])
