"""The end of the course."""

from bertviz_core.ui.prose import list_items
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
    with view.slots["further"], view.group("onward"):
        view.heading("How BERT is trained, in four steps")
        view.markdown(view.prose["How BERT is trained, in four steps"])
        view.heading("Where to go next")
        view.explain(view.prose["The end"])
        for label, question in list_items(view.prose["Where to go next"]):
            path, settings = PLACES[label]
            left, right = view.columns(1, 5, gap="xsmall")
            with left:
                view.link(label, path, **settings)
            with right:
                view.explain(question)
        view.explain(view.prose["Your own model"])
        view.heading("Three papers to read")
        view.markdown(view.prose["Three papers to read"])
