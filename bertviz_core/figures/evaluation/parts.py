"""The HTML tables, cells and notes that the panels are made of."""

import math
from collections.abc import Callable, Iterable
from html import escape
from pathlib import Path

from bertviz_core.figures.tags import tag
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import percent

STYLE = Path(__file__).with_name("panels.css")

# Makes a piece of HTML lead to its rows. It gets the HTML, a value that stands for the rows, and a name to read out.
LinkToRows = Callable[[str, str, str], str]


def no_link(inside: str, value: str, name: str) -> str:
    return inside


def css_variables(palette: Palette) -> str:
    """The variables of panels.css."""
    names = ("paper", "panel", "ink", "faint", "rule", "attention", "chosen")
    return "".join(f"--{name}:{getattr(palette, name)};" for name in names) + f"--wrong:{palette.signed[-1]};"


def text(words: object, max_length: int = 28) -> str:
    """Escape a user's text and shorten it in the middle. The whole shows on hover."""
    whole = str(words)
    # Names often differ at the end.
    shown = whole if len(whole) <= max_length else f"{whole[: max_length // 2]}…{whole[1 - max_length // 2 :]}"
    return tag("bdi", escape(shown), {"title": whole[:500] if shown != whole else ""})


def format_share(value: float) -> str:
    return "–" if math.isnan(value) else percent(value)


def headings(*names: str) -> str:
    return tag("thead", tag("tr", (tag("th", name, {"scope": "col"}) if name else tag("td", "") for name in names)))


def table_row(name: str, *cells: str) -> str:
    return tag("tr", [tag("th", name, {"scope": "row"}), *(tag("td", cell) for cell in cells)])


def table(inside: Iterable[str], css_class: str, name: str) -> str:
    """A table that scrolls sideways on a narrow screen."""
    attributes = {"class": "scrolls", "tabindex": "0", "role": "group", "aria-label": name}
    return tag("div", tag("table", inside, {"class": css_class}), attributes)


def note(words: str) -> str:
    return tag("p", escape(words), {"class": "note"})
