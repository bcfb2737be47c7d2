"""The Export menu. Tables and files are written here; streamlit/web/export.js saves figures from the screen."""

import re
from collections.abc import Iterator
from functools import partial
from html import escape

from bertviz_core.errors import quoted
from bertviz_core.figures.spreadsheet import as_csv
from bertviz_core.figures.tags import tag
from bertviz_core.ui.markup import plain_button
from bertviz_core.ui.parts import Chart, Download, Table
from bertviz_core.ui.view import View

ADD_TO_DECK = "Add to deck"


def file_name(view: View, title: str) -> str:
    model = re.split(r"[\\/]", view.about.get("model", "").rstrip("\\/"))[-1]
    return "-".join(re.findall(r"\w+", f"{title[:50]} {model[:50]}".lower()))


def downloads(view: View) -> dict[str, Download]:
    tables = [
        Download(
            table.title, f"{file_name(view, table.title)}.csv", "text/csv", partial(as_csv, table.rows, view.about)
        )
        for table in view.all(Table)
    ]
    return {file.title: file for file in (*tables, *view.all(Download))}


def caption(view: View) -> str:
    """For the top of an exported figure."""
    return " · ".join(text if "model" in name else quoted(text, 300) for name, text in view.about.items())


def _entries(view: View) -> Iterator[str]:
    for figure in view.figures:
        key = f"chart_{figure.key}" if isinstance(figure, Chart) else figure.key
        name = file_name(view, figure.title)
        yield tag("span", escape(figure.title)) + "".join(
            plain_button(kind.upper(), name=f"{figure.title}: {kind.upper()}", figure=key, file=f"{name}.{kind}")
            for kind in ("png", "svg")
        )
    for title, file in downloads(view).items():
        kind = file.name.rpartition(".")[2].upper()
        yield tag("span", escape(title)) + plain_button(kind, name=f"{title}: {kind}", download=title)


def menu(view: View | None, offers_deck: bool = False) -> str:
    """Link and Export, for the right of the title."""
    entries = [tag("li", entry) for entry in _entries(view)] if view else []
    listed = tag("ul", entries or tag("li", "There is nothing to export yet."))
    adding = plain_button(ADD_TO_DECK, press=ADD_TO_DECK, action="true") if offers_deck else ""
    export = tag("details", [tag("summary", "Export", {"class": "button"}), listed], {"class": "export"})
    return tag("div", [adding, plain_button("Copy link", copy="true"), export], {"class": "buttons"})
