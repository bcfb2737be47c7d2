"""The list of rows beside each picture: searched, a page at a time, and with one row open for editing."""

from dataclasses import replace
from html import escape

import numpy as np

from bertviz_core.analysis.evaluation import slices
from bertviz_core.analysis.evaluation.marked import Marked
from bertviz_core.analysis.evaluation.scoring import Input, Scored, score, within_limit
from bertviz_core.analysis.outputs import Output
from bertviz_core.api import Model
from bertviz_core.figures.evaluation import lists
from bertviz_core.figures.tags import tag
from bertviz_core.text.typed import MAX_CHARACTERS
from bertviz_core.ui.view import View
from bertviz_core.wording import counted
from pages.data.asking import OF_THE_LIST
from pages.data.panel import button, panel

PAGE = 7  # rows


def _answer(model: Model, text: str, pair: str) -> Scored:
    return score(model, [(text, pair)])


class Listing:
    """`models` and `sides` are one or two, in the same order. Links lead to the last.

    `focus` is the label by which the rows were chosen, where labels do not compete.
    """

    def __init__(self, view: View, models: list[Model], sides: list[Marked], focus: int | None = None) -> None:
        self.view, self.models, self.sides, self.focus = view, models, sides, focus
        self.marked, self.second = sides[0], sides[1] if len(sides) > 1 else None

    def show(self, chosen: np.ndarray, title: str, word: str = "", everywhere: bool = False) -> None:
        """`chosen` are positions. With `everywhere`, a search looks at all rows and not only at those."""
        view, marked, settings = self.view, self.marked, self.view.settings

        def search(wanted: str) -> None:
            settings.change(**dict.fromkeys(OF_THE_LIST[1:]), search=wanted or None)

        look = {"placeholder": "Search the rows", "label_visibility": "collapsed"}
        wanted = view.control("line", "Search the rows", "search", settings.text("search"), search, **look).strip()
        if wanted:
            found = np.flatnonzero(slices.search(marked, wanted))
            chosen, title = (found, "All rows") if everywhere else (np.intersect1d(chosen, found), title)
            title += f", with “{wanted[:40]}”"
        order = marked.ordered(chosen, self.focus)
        pages = max(1, -(-len(order) // PAGE))
        self.page = min(settings.number("page", 1, 1, 10**6), pages)
        self.editing = settings.number("row", 0, 1, 10**9)
        items = [self._item(int(at), wanted or word) for at in order[(self.page - 1) * PAGE :][:PAGE]]
        panel(view, "row_list", "", self._pager(title, len(order), pages) + lists.row_list(items))
        view.data("The listed rows", marked.rows.iloc[order].reset_index(drop=True))

    def _button(self, label: str, name: str, **changes: object) -> str:
        kept = {"chosen": self.view.settings.text("chosen") or None, "page": self.page if self.page > 1 else None}
        attributes = {"disabled": changes.pop("disabled", ""), "aria-label": changes.pop("told", "")}
        return "" if self.view.screen.offline else button(label, name, kept | changes, **attributes)

    def _pager(self, title: str, count: int, pages: int) -> str:
        first = (self.page - 1) * PAGE + 1
        shown = f"{first:,}–{min(count, first + PAGE - 1):,} of {count:,}" if pages > 1 else counted(count, "row")
        steps = [
            self._button(label, label, page=page, disabled="disabled" * (not 1 <= page <= pages))
            for label, page in (("Previous", self.page - 1), ("More", self.page + 1))
        ]
        return tag("div", [tag("p", f"{tag('b', escape(title))}: {shown}"), *steps * (pages > 1)], {"class": "pager"})

    def _links(self, position: int, texts: Input) -> str:
        model, marked = self.models[-1], self.sides[-1]
        if not model.is_native or self.view.screen.offline:
            return ""
        text, pair = (within_limit(model, text) for text in texts)
        same = {"model": model.name, "text": text, "pair": pair, "task": "label"}
        by_name: dict[str, object] = {}
        by_number: dict[str, object] = {}
        if marked.output is not Output.SOFTMAX:
            was_mended = marked.errors[position] == 0 and marked.labels == self.marked.labels
            at = (self.marked if was_mended else marked).label_to_explain(position, self.focus)
            by_name, by_number = {"answer": model.config.labels[at]}, {"answer": at}
        why = self.view.screen.link("what-matters", **same, **by_name, view="words")
        whole = self.view.screen.link("model", **same, **by_number)
        return tag("a", "What matters", why) + tag("a", "Whole model", whole)

    def _item(self, position: int, word: str) -> str:
        row = int(self.marked.inputs.row[position])
        if row == self.editing:
            return self._editor(position, row)
        edit = self._button("Edit", f"edit {row}", row=row, told=f"Edit row {row}")
        if edit:  # panel.js shows these at the click, so that no key is lost while the server answers
            edit += tag("template", self._boxes(row, *self._texts(position)))
        actions = tag("span", [self._links(position, self.marked.texts[position]), edit], {"class": "actions"})
        return lists.row_item(self.marked, position, word, self.second, actions, self.focus)

    def _texts(self, position: int) -> list[str]:
        return [within_limit(self.models[0], text) for text in self.marked.texts[position]]

    def _boxes(self, row: int, text: str, pair: str) -> list[str]:
        fields = [("edited", "text", text), *[("edited_pair", "pair", pair)] * ("pair" in self.marked.inputs)]
        return [
            tag(
                "textarea",
                "\n" + escape(value),
                _box(name, f"The {side} of row {row}"),
                side=side,
                name=f"{side} {row}",
            )
            for name, side, value in fields
        ]

    def _editor(self, position: int, row: int) -> str:
        was = self._texts(position)
        text, pair = self.view.settings.text("edited", was[0]), self.view.settings.text("edited_pair", was[1])
        run = tag("button", "Run it", {"type": "button"}, name="run")
        close = self._button("Close", f"edit {row}")
        actions = tag("span", [run, self._links(position, (text, pair)), close], {"class": "actions"})
        now = "Change the text, then press Enter." if [text, pair] == was else self._now(position, (text, pair))
        facts = tag("div", lists.row_facts(self.marked, position, self.second, self.focus), {"class": "facts"})
        news = tag("span", now, {"class": "edited", "role": "status"})
        return tag("li", [*self._boxes(row, text, pair), facts, tag("div", [news, actions], {"class": "facts"})])

    def _now(self, position: int, texts: Input) -> str:
        said = []
        for model, side, who in zip(self.models, self.sides, "AB" if self.second else ["the model"], strict=True):
            scored = self.view.compute(_answer, model, *texts)
            if not scored.tokens[0]:
                return "There is nothing to read. Type a text."
            edited = replace(side.only(np.array([position])), logits=scored.logits)
            focus = side.label_to_explain(position, self.focus)  # the same as before the edit
            cut = " (cut to its length)" if scored.cut[0] else ""
            unknown = f" ({counted(count, 'unknown token')})" if (count := int(scored.unknown_tokens[0])) else ""
            said.append(lists.answer_of(edited, 0, f"{who} says", focus) + cut + unknown)
        return f"Now {' and '.join(said)}"


def _box(name: str, label: str) -> dict[str, object]:
    return {"name": name, "aria-label": label, "maxlength": MAX_CHARACTERS, "dir": "auto"}
