"""The list of rows beside each picture: searched, a page at a time, and with one row open for editing."""

from dataclasses import replace
from html import escape

import numpy as np

from bertviz_core.analysis.evaluation.predictions import Predictions
from bertviz_core.analysis.evaluation.scoring import ScoredTexts, TextPair, clip_text, score_texts
from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.api import Model
from bertviz_core.figures.evaluation import lists
from bertviz_core.figures.tags import tag
from bertviz_core.text.user_input import MAX_CHARACTERS
from bertviz_core.ui.view import View
from bertviz_core.wording import counted
from pages.data.data_file import DataFile
from pages.data.row_tools import PagedList, explaining, searched

ROWS_PER_PAGE = 7  # rows


def _score_row(model: Model, text: str, pair: str) -> ScoredTexts:
    return score_texts(model, [(text, pair)])


class RowList:
    """`models` and `sides` are one or two, in the same order. Links lead to the last.

    `focus` is the label by which the rows were chosen, where labels do not compete.
    """

    def __init__(
        self, view: View, file: DataFile | None, models: list[Model], sides: list[Predictions], focus: int | None = None
    ) -> None:
        self.view, self.models, self.sides, self.focus = view, models, sides, focus
        self.predictions, self.second = sides[0], sides[1] if len(sides) > 1 else None
        self.file, self.explains = file, len(models) == 1 and models[0].is_native

    def show(self, chosen: np.ndarray, title: str, word: str = "", everywhere: bool = False) -> None:
        """`chosen` are positions. With `everywhere`, a search looks at all rows and not only at those."""
        view, predictions, settings = self.view, self.predictions, self.view.settings
        chosen, title, query = searched(view, predictions, chosen, title, everywhere)
        order = predictions.sort_worst_first(chosen, self.focus)
        self.paged = paged = PagedList(view, self.file, predictions.inputs.row.iloc[order].tolist(), ROWS_PER_PAGE)
        self.editing = settings.number("row", 0, 1, 10**9)
        items = [self._item(int(at), query or word) for at in order[paged.shown]]
        whole = self._influence_button(order, "Influence on these mistakes")
        paged.show("row_list", title, lists.row_list(items), whole, self.explains and bool(predictions.labelled.any()))
        view.data("The listed rows", predictions.rows.iloc[order].reset_index(drop=True))

    def _influence_button(self, positions: np.ndarray, told: str) -> str:
        wrong = self.predictions.inputs.row.iloc[positions[self.predictions.errors[positions] > 0]].tolist()
        return self.paged.button("Influence", told, told=told, **explaining(wrong)) if wrong and self.explains else ""

    def _links(self, position: int, texts: TextPair) -> str:
        model, predictions = self.models[-1], self.sides[-1]
        if self.view.screen.offline:
            return ""
        text, pair = (clip_text(model, text) for text in texts)
        same = {"model": model.name, "text": text, "pair": pair, "task": "label"}
        by_name: dict[str, object] = {}
        by_number: dict[str, object] = {}
        if predictions.output is not OutputKind.SOFTMAX:
            was_fixed = predictions.errors[position] == 0 and predictions.labels == self.predictions.labels
            at = (self.predictions if was_fixed else predictions).label_to_explain(position, self.focus)
            by_name, by_number = {"answer": model.config.labels[at]}, {"answer": at}
        why = self.view.screen.link("what-matters", **same, **by_name, view="words")
        whole = self.view.screen.link("model", **same, **by_number)
        return tag("a", "What matters", why) + (tag("a", "Whole model", whole) if model.is_native else "")

    def _item(self, position: int, word: str) -> str:
        row = int(self.predictions.inputs.row[position])
        if row == self.editing:
            return self._editor(position, row)
        edit = self.paged.button("Edit", f"edit {row}", row=row, told=f"Edit row {row}")
        if edit:  # panel.js shows these at the click, so that no key is lost while the server answers
            edit += tag("template", self._textareas(row, *self._texts(position)))
        links = self._links(position, self.predictions.texts[position])
        traced = self._influence_button(np.array([position]), f"Influence on row {row}")
        actions = tag("span", [traced, links, edit], {"class": "actions"})
        if self.paged.correction(row):
            actions = tag("span", "relabelled", {"class": "changed"}) + actions
        return lists.row_item(self.predictions, position, word, self.second, actions, self.focus, self.paged.tick(row))

    def _texts(self, position: int) -> list[str]:
        return [clip_text(self.models[0], text) for text in self.predictions.texts[position]]

    def _textareas(self, row: int, text: str, pair: str) -> list[str]:
        fields = [("edited", "text", text)]
        if "pair" in self.predictions.inputs:
            fields.append(("edited_pair", "pair", pair))
        return [
            tag(
                "textarea",
                "\n" + escape(value),
                _textarea_attributes(name, f"The {side} of row {row}"),
                side=side,
                name=f"{side} {row}",
            )
            for name, side, value in fields
        ]

    def _editor(self, position: int, row: int) -> str:
        original = self._texts(position)
        text, pair = self.view.settings.text("edited", original[0]), self.view.settings.text("edited_pair", original[1])
        run = tag("button", "Run it", {"type": "button"}, name="run")
        close = self.paged.button("Close", f"edit {row}")
        actions = tag("span", [run, self._links(position, (text, pair)), close], {"class": "actions"})
        result = (
            "Change the text, then press Enter."
            if [text, pair] == original
            else self._edited_result(position, (text, pair))
        )
        facts = tag("div", lists.row_facts(self.predictions, position, self.second, self.focus), {"class": "facts"})
        status = tag("span", result, {"class": "edited", "role": "status"})
        return tag("li", [*self._textareas(row, text, pair), facts, tag("div", [status, actions], {"class": "facts"})])

    def _edited_result(self, position: int, texts: TextPair) -> str:
        answers = []
        for model, side, who in zip(self.models, self.sides, "AB" if self.second else ["the model"], strict=True):
            scored = self.view.compute(_score_row, model, *texts)
            if not scored.tokens[0]:
                return "There is nothing to read. Type a text."
            edited = replace(side.subset(np.array([position])), logits=scored.logits)
            focus = side.label_to_explain(position, self.focus)  # the same as before the edit
            cut = " (cut to its length)" if scored.cut[0] else ""
            unknown = f" ({counted(count, 'unknown token')})" if (count := int(scored.unknown_tokens[0])) else ""
            answers.append(lists.prediction_html(edited, 0, f"{who} says", focus) + cut + unknown)
        return f"Now {' and '.join(answers)}"


def _textarea_attributes(name: str, label: str) -> dict[str, object]:
    return {"name": name, "aria-label": label, "maxlength": MAX_CHARACTERS, "dir": "auto"}
