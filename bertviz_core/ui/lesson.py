"""What all lessons share: numbered views, the paragraphs under a picture, and the way on to the next view."""

from collections.abc import Mapping

from bertviz_core.ui.parts import Button
from bertviz_core.ui.view import TOP, View


def numbered(labels: Mapping[str, str]) -> dict[str, str]:
    """For the view switch. `labels` are in teaching order."""
    return {name: f"{number}. {label}" for number, (name, label) in enumerate(labels.items(), 1)}


def show_prose(view: View, *headings: str) -> None:
    """Add these sections of the page's prose.md, unfolded."""
    for heading in headings:
        view.heading(heading)
        view.explain(view.prose[heading])


def jump_button(view: View, label: str, changes: Mapping[str, object], variant: str = "") -> None:
    """A button far down the page, so it also brings the picture back into sight."""

    def go() -> None:
        view.settings.change(**changes)
        view.memory["scroll to"] = TOP

    view.add(Button(label, label, go, variant))


def next_view_button(view: View, labels: Mapping[str, str], current: str, setting: str = "view") -> None:
    """On every view but the last, since the frame's Next link skips to the next lesson."""
    names = list(labels)
    if current != names[-1]:
        following = names[names.index(current) + 1]
        jump_button(view, f"Next view: {labels[following]}", {setting: following}, "primary")
