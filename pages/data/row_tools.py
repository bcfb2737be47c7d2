"""What every list of rows has: a search, pages, a checkbox for each row, and buttons to correct the ticked rows."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from bertviz_core.analysis.evaluation import slices
from bertviz_core.analysis.evaluation.row_results import RowResults
from bertviz_core.figures.evaluation.parts import text
from bertviz_core.figures.tags import tag
from bertviz_core.ui.settings import Settings
from bertviz_core.ui.view import View
from bertviz_core.wording import counted
from pages.data.data_file import DROP, RELABEL, RESTORE, DataFile
from pages.data.label_menus import LIST_SETTINGS
from pages.data.panel import button, panel

EXPLAIN = "explain"
MAX_EXPLAINED = 200  # rows whose influence is found together; they stand in the link
MAX_LABEL_BUTTONS = 3  # more labels than this get a menu


def explaining(rows: Sequence[int]) -> dict[str, object]:
    """The settings that lead to the training rows behind these test rows."""
    named = ",".join(map(str, rows[:MAX_EXPLAINED]))
    return dict.fromkeys(LIST_SETTINGS) | {"view": "influence", "mistakes": named, "train_search": None}


def searched(
    view: View, results: RowResults, chosen: np.ndarray, title: str, everywhere: bool
) -> tuple[np.ndarray, str, str]:
    """A search box. Returns the positions and the title that its query leaves, and the query."""
    settings = view.settings

    def search(query: str) -> None:
        settings.change(**dict.fromkeys(LIST_SETTINGS[1:]), search=query or None)

    options = {"placeholder": "Search the rows", "label_visibility": "collapsed"}
    query = view.control("line", "Search the rows", "search", settings.text("search"), search, **options).strip()
    if query:
        found = np.flatnonzero(slices.search(results, query))
        chosen, title = (found, "All rows") if everywhere else (np.intersect1d(chosen, found), title)
        title += f", with “{query[:40]}”"
    return chosen, title, query


@dataclass
class PagedList:
    view: View
    file: DataFile | None  # None if the rows cannot be corrected
    rows: list[int]  # their numbers in the file, in the list's order
    per_page: int
    setting: str = "page"

    def __post_init__(self) -> None:
        self.file = None if self.view.screen.offline else self.file
        self.pages = max(1, -(-len(self.rows) // self.per_page))
        self.page = min(self.view.settings.number(self.setting, 1, 1, 10**6), self.pages)
        self.shown = slice((self.page - 1) * self.per_page, self.page * self.per_page)

    def button(self, label: str, name: str, **changes: object) -> str:
        values = self.view.settings.values
        kept = {one: values.get(one) for one in ("chosen", "page", "second_page")}
        attributes = {"disabled": changes.pop("disabled", ""), "aria-label": changes.pop("told", "")}
        return "" if self.view.screen.offline else button(label, name, kept | changes, **attributes)

    def tick(self, row: int) -> str:
        box = f'<input type="checkbox" value="{row}" aria-label="Tick row {row}" data-name="tick {row}">'
        return tag("label", box, {"class": "tick"}) if self.file else ""

    def correction(self, row: int) -> str:
        """A mark on a row that was corrected."""
        if not (self.file and row in self.file.changes):
            return ""
        return tag("span", self.file.correction_of(row, text), {"class": "changed"})

    def _pager(self, title: str, more: str) -> str:
        count, first = len(self.rows), self.shown.start + 1
        shown = f"{first:,}–{min(count, self.shown.stop):,} of {count:,}" if self.pages > 1 else counted(count, "row")
        steps = [
            self.button(label, label, disabled="" if 1 <= page <= self.pages else "disabled", **{self.setting: page})
            for label, page in (("Previous", self.page - 1), ("More", self.page + 1))
            if self.pages > 1
        ]
        return tag("div", [tag("p", f"{tag('b', escape(title))}: {shown}"), more, *steps], {"class": "pager"})

    def _tools(self, file: DataFile, explains: bool, offers_all: bool) -> str:
        def tool(label: str, action: str, choice: str | None = None, told: str = "") -> str:
            attributes = {"type": "button", "disabled": "disabled", "aria-label": told}
            return tag("button", label, attributes, fix=json.dumps([action, choice]), name=f"{action} {choice or ''}")

        def box(label: str, name: str, told: str) -> str:
            return tag("label", f'<input type="checkbox" name="{name}" aria-label="{told}" data-name="{name}">{label}')

        parts, choices = [box("these", "page", "Tick these rows")], file.labels.choices
        if self.pages > 1 and offers_all:
            parts.append(box(f"all {len(self.rows):,}", "all", f"Tick all {len(self.rows):,} rows"))
        field = {"name": "choice", "aria-label": "The new label", "data-name": "choice"}
        if file.labels.takes_numbers:
            parts += [
                tag("input", "", field | {"placeholder": "new score"}).removesuffix("</input>"),
                tool("Relabel", RELABEL),
            ]
        elif len(choices) > MAX_LABEL_BUTTONS:
            options = (tag("option", escape(title), {"value": value}) for value, title in choices.items())
            parts += [tag("select", options, field), tool("Relabel", RELABEL)]
        elif choices:
            parts.append(tag("span", "Relabel as"))
            parts += [tool(text(title, 18), RELABEL, value, f"Relabel as {title}") for value, title in choices.items()]
        parts.append(tool("Drop", DROP))
        parts += [tool("Restore", RESTORE)] if file.changes.keys() & self.rows[self.shown] else []
        parts += [tool("Influence", EXPLAIN, told="Influence on the ticked rows")] if explains else []
        return tag(
            "div", parts, {"class": "tools", "role": "group", "aria-label": "The ticked rows"}, rows=len(self.rows)
        )

    def show(
        self, key: str, title: str, items: str, more: str = "", explains: bool = False, offers_all: bool = True
    ) -> None:
        """`items` and `more` are HTML. The latter stands beside the title."""
        tools = self._tools(self.file, explains, offers_all) if self.file and self.rows else ""
        on_fix = _handler(self.view.settings, self.file, self.rows) if self.file else None
        panel(self.view, key, "", self._pager(title, more) + tools + items, on_fix)


def _handler(settings: Settings, file: DataFile, listed: list[int]) -> Callable[[Any], None]:
    def fix(event: Any) -> None:
        match event:
            case {"action": str(action), "choice": str(choice), "rows": list(ticked), "all": int(count)}:
                rows = listed if count == len(listed) else [row for row in listed if row in ticked]
                if count not in (0, len(listed)) or not rows or len(rows) < len(ticked):
                    settings.notify("The list changed meanwhile, so nothing was corrected. Tick the rows again.")
                elif action == EXPLAIN:
                    settings.change(**explaining(rows))
                elif action in (DROP, RESTORE, RELABEL):
                    settings.notices.clear()
                    file.correct(rows, action, choice)

    return fix
