"""The explanations under a picture, and the way from there to another."""

from collections.abc import Mapping

from bertviz_core.ui.parts import Button
from bertviz_core.ui.view import TOP, View


def teach(view: View, *headings: str) -> None:
    """These sections of prose.md, in the open."""
    for heading in headings:
        view.heading(heading)
        view.explain(view.prose[heading])


def go_to(view: View, label: str, changes: Mapping[str, object]) -> None:
    """A button far down the page, so it also brings the picture back into sight."""

    def go() -> None:
        view.settings.change(**changes)
        view.memory["scroll to"] = TOP

    view.add(Button(label, label, go))
