"""Asking once more before something is deleted."""

from collections.abc import Callable
from functools import partial

from bertviz_core.ui.parts import Button
from bertviz_core.ui.view import View


def delete_button(view: View, label: str, deck_id: str) -> None:
    """A button that only brings up `confirm_delete`."""
    view.add(Button(f"{label} {deck_id}", label, partial(view.memory.update, confirming=(label, deck_id))))


def confirm_delete(view: View, label: str, deck_id: str, question: str, delete: Callable[[], None]) -> None:
    def confirmed() -> None:
        view.memory.pop("confirming")
        delete()

    with view.group():
        if view.memory.get("confirming") == (label, deck_id):
            with view.row("confirmation"):
                view.plain(question)
                view.action("Yes, delete", confirmed, "primary", key=f"yes {label} {deck_id}")
                view.add(Button("keep", "No, keep", partial(view.memory.update, confirming=None), "tall"))
