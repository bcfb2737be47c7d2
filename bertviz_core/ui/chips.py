"""A row of tokens, coloured and clickable. Labels are always plain text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import streamlit as st

from bertviz_core.ui.browser import WEB, component
from bertviz_core.ui.charts import palette
from bertviz_core.viewer import assets

STRONGEST_TINT = 0.55  # between this and solid, neither dark nor light text is easy to read


@dataclass(frozen=True)
class Chip:
    label: str
    above: str = ""  # small lines over and under the label
    below: str = ""
    colour: str = ""  # from the palette; it tints the chip and underlines it
    tint: float = 0.2  # up to STRONGEST_TINT, or 1 for a solid chip
    chosen: bool = False
    hover: str = ""
    clickable: bool = True


def chips(
    items: Sequence[Chip], key: str, label: str, on_click: Callable[[int], None] | None = None, height: int = 150
) -> None:
    """`on_click(index)` runs before the page, like any widget's callback. Past `height` pixels the row scrolls."""

    def clicked() -> None:
        index = st.session_state[f"chips_{key}"]["click"]
        if on_click and isinstance(index, int) and 0 <= index < len(items):
            on_click(index)

    colours = palette()
    data = {
        "chips": [vars(chip) for chip in items],
        "label": label,
        "clickable": on_click is not None,
        "style": {
            "--chosen": colours.chosen,
            "--faint": colours.faint,
            "--paper": colours.paper,
            "max-height": f"{height}px",
        },
    }
    component("chips", assets.text(WEB / "chips.css"))(key=f"chips_{key}", data=data, on_click_change=clicked)
