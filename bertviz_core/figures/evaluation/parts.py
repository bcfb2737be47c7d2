"""What the panels are made of."""

import math
from collections.abc import Callable, Iterable
from html import escape
from pathlib import Path

from bertviz_core.figures.tags import tag
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import percent

STYLE = Path(__file__).with_name("panels.css")

# Makes a piece of HTML lead to its rows. It gets the HTML, a value that stands for the rows, and a name to read out.
Press = Callable[[str, str, str], str]


def unpressed(inside: str, value: str, name: str) -> str:
    return inside


def colours(palette: Palette) -> str:
    """The variables of panels.css."""
    names = ("paper", "panel", "ink", "faint", "rule", "attention", "chosen")
    return "".join(f"--{name}:{getattr(palette, name)};" for name in names) + f"--wrong:{palette.signed[-1]};"


def text(words: object, most: int = 28) -> str:
    """Anyone's text. What is cut off shows on hover."""
    whole = str(words)
    shown = (
        whole if len(whole) <= most else f"{whole[: most // 2]}…{whole[1 - most // 2 :]}"
    )  # names often differ at the end
    return tag("bdi", escape(shown), {"title": whole[:500] * (shown != whole)})


def share(value: float) -> str:
    return "–" if math.isnan(value) else percent(value)


def headings(*names: str) -> str:
    return tag("thead", tag("tr", (tag("th", name, {"scope": "col"}) if name else tag("td", "") for name in names)))


def line(name: str, *cells: str) -> str:
    return tag("tr", [tag("th", name, {"scope": "row"}), *(tag("td", cell) for cell in cells)])


def table(inside: Iterable[str], look: str, name: str) -> str:
    """On a phone it scrolls by itself."""
    attributes = {"class": "scrolls", "tabindex": "0", "role": "group", "aria-label": name}
    return tag("div", tag("table", inside, {"class": look}), attributes)


def note(words: str) -> str:
    return tag("p", escape(words), {"class": "note"})
