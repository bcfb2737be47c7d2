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
    """`models` and `sides` are one or two, in the same order. Links lead to the last."""

    def __init__(self, view: View, models: list[Model], sides: list[Marked], focus: int = 0) -> None:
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
        order = marked.worst_first[np.isin(marked.worst_first, chosen)]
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

    def _links(self, texts: Input) -> str:
        model, marked = self.models[-1], self.sides[-1]
        if not model.is_native or self.view.screen.offline:
            return ""
        text, pair = (within_limit(model, text) for text in texts)
        same = {"model": model.name, "text": text, "pair": pair, "task": "label"}
        follows = {"answer": model.config.labels[self.focus]} if marked.output is not Output.SOFTMAX else {}
        why = self.view.screen.link("what-matters", **same, **follows, view="words")
        return tag("a", "What matters", why) + tag("a", "Whole model", self.view.screen.link("model", **same))

    def _item(self, position: int, word: str) -> str:
        row = int(self.marked.inputs.row[position])
        if row == self.editing:
            return self._editor(position, row)
        edit = self._button("Edit", f"edit {row}", row=row, told=f"Edit row {row}")
        actions = tag("span", [self._links(self.marked.texts[position]), edit], {"class": "actions"})
        return lists.row_item(self.marked, position, word, self.second, actions)

    def _editor(self, position: int, row: int) -> str:
        was = [within_limit(self.models[0], text) for text in self.marked.texts[position]]
        text, pair = self.view.settings.text("edited", was[0]), self.view.settings.text("edited_pair", was[1])
        fields = [("edited", "text", text), *[("edited_pair", "pair", pair)] * ("pair" in self.marked.inputs)]
        boxes = [
            tag(
                "textarea",
                "\n" + escape(value),
                _box(name, f"The {side} of row {row}"),
                side=side,
                name=f"{side} {row}",
            )
            for name, side, value in fields
        ]
        run = tag("button", "Run it", {"type": "button"}, name="run")
        close = self._button("Close", f"edit {row}")
        actions = tag("span", [run, self._links((text, pair)), close], {"class": "actions"})
        now = "Change the text, then press Enter." if [text, pair] == was else self._now(position, (text, pair))
        facts = tag("div", lists.row_facts(self.marked, position, self.second), {"class": "facts"})
        news = tag("span", now, {"class": "edited", "role": "status"})
        return tag("li", [*boxes, facts, tag("div", [news, actions], {"class": "facts"})])

    def _now(self, position: int, texts: Input) -> str:
        said = []
        for model, side, who in zip(self.models, self.sides, "AB" if self.second else ["the model"], strict=True):
            scored = self.view.compute(_answer, model, *texts)
            if not scored.tokens[0]:
                return "There is nothing to read. Type a text."
            edited = replace(side.only(np.array([position])), logits=scored.logits)
            said.append(lists.answer_of(edited, 0, f"{who} says") + " (cut to its length)" * bool(scored.cut[0]))
        return f"Now {' and '.join(said)}"


def _box(name: str, label: str) -> dict[str, object]:
    return {"name": name, "aria-label": label, "maxlength": MAX_CHARACTERS, "dir": "auto"}
