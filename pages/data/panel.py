"""A panel of HTML on the page. A click in it changes settings."""

import json
from pathlib import Path
from typing import Any

from bertviz_core.figures.evaluation.parts import STYLE, LinkToRows, css_variables
from bertviz_core.figures.tags import tag
from bertviz_core.ui.parts import Handler, Picture
from bertviz_core.ui.view import View
from bertviz_core.viewer import assets
from pages.data.label_menus import LIST_SETTINGS

SCRIPT = Path(__file__).with_name("panel.js")
CLICKED_SETTINGS = (*LIST_SETTINGS, "view", "mistakes", "train_search")


def _ignore(event: Any) -> None:
    """A panel keeps its events from run to run, whether or not it has rows to correct."""


def panel(view: View, key: str, title: str, html: str, on_fix: Handler | None = None) -> None:
    """`on_fix` gets what a button asks to be done with the ticked rows."""

    def clicked(changes: Any) -> None:
        if isinstance(changes, dict):
            view.settings.change(**{name: value for name, value in changes.items() if name in CLICKED_SETTINGS})

    data = {"html": html, "colours": css_variables(view.palette)}
    view.add(Picture(key, title, SCRIPT, data, {"set": clicked, "fix": on_fix or _ignore}, {}, assets.read_text(STYLE)))


def button(inside: str, name: str, changes: dict[str, object], **attributes: object) -> str:
    """`name` lets the focus survive a redraw. A click resets the list's settings that are not in `changes`."""
    sets = json.dumps(dict.fromkeys(LIST_SETTINGS) | changes)
    return tag("button", inside, {"type": "button", **attributes}, set=sets, name=name)


def chooser(view: View, chosen: str) -> LinkToRows:
    """For a cell or a line whose rows can be listed. A second click deselects it."""

    def press(inside: str, value: str, name: str) -> str:
        attributes = {"aria-label": name, "title": name, "aria-pressed": str(value == chosen).lower()}
        attributes["aria-disabled"] = "true" if view.screen.offline else ""
        return button(inside, value, {"chosen": None if value == view.settings.text("chosen") else value}, **attributes)

    return press
