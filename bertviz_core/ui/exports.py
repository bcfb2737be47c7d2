"""What can be taken from a view. Tables and files are written here, and figures by web/export.js from the screen."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from html import escape

import pandas as pd

from bertviz_core.errors import quoted
from bertviz_core.ui.markup import plain_button, tag
from bertviz_core.ui.parts import Chart, File, Table
from bertviz_core.ui.view import View
from bertviz_core.viewer.export import spreadsheet_text

ADD = "Add to deck"
REPEATED = 500  # characters; a longer text stands in a table's first row alone


def file_name(view: View, title: str) -> str:
    model = re.split(r"[\\/]", view.about.get("model", "").rstrip("\\/"))[-1]
    return "-".join(re.findall(r"\w+", f"{title[:50]} {model[:50]}".lower()))


def as_csv(table: pd.DataFrame, about: Mapping[str, str]) -> bytes:
    """With a last column for the model, and for each text."""

    def safe(value: object) -> object:
        return spreadsheet_text(value) if isinstance(value, str) else value

    named = table.reset_index(drop=True)
    for name, text in about.items():
        named[f"input {name}" if name in named else name] = text if len(text) <= REPEATED else pd.Series([text])
    return named.map(safe).rename(columns=safe).to_csv(index=False).encode("utf-8-sig")


def files(view: View) -> dict[str, File]:
    tables = [
        File(table.title, f"{file_name(view, table.title)}.csv", "text/csv", partial(as_csv, table.rows, view.about))
        for table in view.all(Table)
    ]
    return {file.title: file for file in (*tables, *view.all(File))}


def caption(view: View) -> str:
    """For the top of an exported figure."""
    return " · ".join(text if "model" in name else quoted(text, 300) for name, text in view.about.items())


def _entries(view: View) -> Iterator[str]:
    for figure in view.figures:
        key, name = "chart_" * isinstance(figure, Chart) + figure.key, file_name(view, figure.title)
        yield tag("span", escape(figure.title)) + "".join(
            plain_button(kind.upper(), name=f"{figure.title}: {kind.upper()}", figure=key, file=f"{name}.{kind}")
            for kind in ("png", "svg")
        )
    for title, file in files(view).items():
        kind = file.name.rpartition(".")[2].upper()
        yield tag("span", escape(title)) + plain_button(kind, name=f"{title}: {kind}", download=title)


def menu(view: View | None, offers_deck: bool = False) -> str:
    """Link and Export, for the right of the title."""
    entries = [tag("li", entry) for entry in _entries(view)] if view else []
    listed = tag("ul", entries or tag("li", "There is nothing to export yet."))
    adding = plain_button(ADD, press=ADD, action="true") * offers_deck
    export = tag("details", [tag("summary", "Export", {"class": "button"}), listed], {"class": "export"})
    return tag("div", [adding, plain_button("Copy link", copy="true"), export], {"class": "buttons"})
