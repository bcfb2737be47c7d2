"""How large language models have become, and where encoders are still used."""

from bertviz_core.ui.lesson import choose_view, show_prose
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets import model_sizes

ENCODER_JOBS = {"Search by meaning": "similar", "Reranking": "rank", "Classifying": "label", "Tagging": "tag"}


def show_sizes(view: View) -> None:
    with view.row():
        view.caption("Sizes as their papers give them")
        view.spacer()
        choose_view(view, "write")
    model_sizes.show_model_sizes(view)
    show_prose(view, "Larger, and built the same way", "Where encoders are still used")
    with view.row():
        for label, task in ENCODER_JOBS.items():
            view.link(label, "tasks", task=task)
    view.code(model_sizes.size_chart)
