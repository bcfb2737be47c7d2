"""The base of `View`: its list of parts, and the methods that add boxes, text, figures, tables and downloads."""

import inspect
import textwrap
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from bertviz_core.figures.spec import Figure
from bertviz_core.ui.parts import (
    Box,
    Chart,
    Code,
    Download,
    Explanation,
    Handler,
    Level,
    Link,
    Part,
    Picture,
    Table,
    Text,
)
from bertviz_core.wording import Reading

P = TypeVar("P", bound=Part)

# In the order of every page.
OPEN_SLOTS, FOLDED_SLOTS = ("body", "try_this", "checks", "deeper"), ("further", "formula", "notes")


@cache
def _source(obj: Any) -> str:
    return textwrap.dedent(inspect.getsource(obj)).strip()


class Layout:
    def __init__(self, prose: Mapping[str, str], on_part: Callable[[Box, Part], None]) -> None:
        self.prose, self.on_part = prose, on_part
        self.parts: list[Part] = []
        self.box_stack: list[Box] = []
        self.slots = {name: Box("slot", name, {}, self.box_stack) for name in (*OPEN_SLOTS, *FOLDED_SLOTS)}
        self.steps_left = 0  # in a view that has steps of its own: how many Next would skip
        self._further: Box | None = None

    def add(self, part: P, box: Box | None = None) -> P:
        self.parts.append(part)
        self.on_part(box or (self.box_stack or [self.slots["body"]])[-1], part)
        return part

    def all(self, kind: type[P]) -> list[P]:
        return [part for part in self.parts if isinstance(part, kind)]

    @property
    def figures(self) -> list[Chart | Picture]:
        return [part for part in self.parts if isinstance(part, Chart | Picture) and part.title]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {table.title: table.rows for table in self.all(Table)}

    @property
    def reading(self) -> str:
        return " ".join(map(str, self.all(Reading)))

    def box(self, kind: str, name: str = "", into: Box | None = None, **options: Any) -> Box:
        return self.add(Box(kind, name, options, self.box_stack), into)

    def row(self, key: str = "", align: str = "center") -> Box:
        """A horizontal container that wraps. `key` gives it the class `st-key-KEY`."""
        return self.box("row", key, align=align)

    def group(self, key: str = "") -> Box:
        """A vertical container. It can be added now and filled later."""
        return self.box("group", key)

    def columns(self, *widths: float, gap: str = "small") -> list[Box]:
        """On a phone they stand one under the other."""
        together = self.box("columns", widths=widths, gap=gap)
        return [self.box("column", into=together, index=index) for index in range(len(widths))]

    def popover(self, label: str) -> Box:
        return self.box("popover", label)

    def fold(self, label: str) -> Box:
        """A collapsed section among the caveats, at the end of the page."""
        return self.box("fold", label, self.slots["notes"])

    def further_settings(self) -> Box:
        self._further = self._further or self.box("fold", "Further settings", self.slots["further"])
        return self._further

    def notes(self, *headings: str, **values: object) -> None:
        """A fold for each of these sections of prose.md. `values` fill its {names}, and must not be users' text."""
        for heading in headings:
            with self.fold(heading):
                self.markdown(self.prose[heading].format(**values) if values else self.prose[heading])

    def markdown(self, trusted_text: str) -> None:
        """Never for users' text: Markdown would fetch its pictures."""
        self.add(Text("markdown", trusted_text))

    def explain(self, trusted_text: str, css_class: str = "explanation") -> None:
        """Plain paragraphs that teach, such as a section of prose.md."""
        self.add(Explanation(trusted_text, css_class))

    def formula(self, latex: str) -> None:
        self.add(Text("formula", latex))

    def heading(self, text: str) -> None:
        self.add(Text("heading", text))

    def caption(self, text: str) -> None:
        self.add(Text("caption", text))

    def plain(self, text: str) -> None:
        self.add(Text("plain", text))

    def notice(self, text: str, level: Level = "info") -> None:
        self.add(Text(level, text))

    def spacer(self) -> None:
        """In a row: what follows goes to the right."""
        self.add(Text("spacer", ""))

    def read(self, reading: Reading) -> None:
        """The computed sentence that reads a picture."""
        self.add(reading)

    def chart(self, figure: Figure, key: str, title: str, on_point: Handler | None = None) -> None:
        """`key` keeps it in place between runs. `title` names it for screen readers and under Export."""
        self.add(Chart(key, title, figure, on_point))

    def picture(self, script: Path, data: Any, title: str, key: str = "", **on: Handler) -> None:
        self.add(Picture(key or script.stem, title, script, data, on, {}))

    def table(self, title: str, rows: pd.DataFrame, **options: Any) -> None:
        """On the page and under Export. `options` are `height`, and `formats` such as {"fall": "%.6g"}."""
        self.add(Table(title, rows, True, options))

    def data(self, title: str, rows: pd.DataFrame) -> None:
        """The numbers behind a figure, for Export alone."""
        self.add(Table(title, rows))

    def file(self, title: str, name: str, mime: str, write: Callable[[], bytes], button: bool = False) -> None:
        """For Export. It is written only when it is asked for."""
        self.add(Download(title, name, mime, write, button))

    def link(self, label: str, path: str, **settings: object) -> None:
        """A link to another page. The model and what the user typed go along, unless `settings` name others."""
        self.add(Link(label, path, settings))

    def code(self, *objects: Any, formula: str = "") -> None:
        """The formula, and the real source of the functions and classes that computed the view."""
        title = "The formula and the code" if formula else "The code"
        self.add(Code(title, lambda: "\n\n\n".join(map(_source, objects)), formula), self.slots["formula"])
