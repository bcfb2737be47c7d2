"""A row of tokens, coloured and clickable. Labels are always plain text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bertviz_core.ui.parts import Precomputed
from bertviz_core.ui.view import View

SCRIPT = Path(__file__).with_name("web") / "chips.js"
MAX_PRECOMPUTED = 32  # chips that can be clicked on the static site
MAX_TINT = 0.55  # between this and solid, neither dark nor light text is easy to read


@dataclass(frozen=True)
class Chip:
    label: str
    above: str = ""  # small lines over and under the label
    below: str = ""
    colour: str = ""  # from the palette; it tints the chip and underlines it
    tint: float = 0.2  # up to MAX_TINT, or 1 for a solid chip
    chosen: bool = False
    hover: str = ""
    clickable: bool = True


def chips(
    view: View,
    items: Sequence[Chip],
    key: str,
    label: str,
    on_click: Callable[[int], None] | None = None,
    height: int = 150,
) -> None:
    """`on_click(index)` runs before the next view is made. Past `height` pixels the row scrolls."""
    count, colours = len(items), view.palette

    def clicked(index: object) -> None:
        if on_click and isinstance(index, int) and 0 <= index < count:
            on_click(index)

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
    clickable = [at for at, chip in enumerate(items) if on_click and chip.clickable]
    view.picture(SCRIPT, data, label, f"chips_{key}", click=Precomputed(clicked, clickable[:MAX_PRECOMPUTED]))
