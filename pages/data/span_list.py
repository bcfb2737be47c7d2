"""The list of a tagger's or a QA model's rows, each with a link to What matters."""

from collections.abc import Sequence

import numpy as np

from bertviz_core.analysis.evaluation.answers import AnsweredRow
from bertviz_core.analysis.evaluation.entities import RIGHT, TaggedRow
from bertviz_core.analysis.tasks.windows import encode_whole
from bertviz_core.api import Model
from bertviz_core.errors import EmptyTextError
from bertviz_core.figures.evaluation import lists, spans
from bertviz_core.figures.tags import tag
from bertviz_core.ui.view import View
from pages.data.row_tools import PagedList, searched
from pages.data.span_run import SpanRun

ROWS_PER_PAGE = 5
MAX_LINKED = 4000  # characters of a text that a link carries


def _around(text: str, at: int) -> tuple[str, int]:
    """As much of the text as a link carries, and where character `at` then stands."""
    first = max(0, min(at - MAX_LINKED // 2, len(text) - MAX_LINKED))
    return text[first : first + MAX_LINKED], at - first


def _tag_question(model: Model, text: str, rows: Sequence[TaggedRow], kind: str) -> dict[str, object]:
    """About the first word that is tagged wrongly, in the first mistake of this `kind` or else of any."""
    mistakes = [outcome for row in reversed(rows) for outcome in row.mistakes]
    outcome = next((one for one in (*rows[-1].outcomes, *mistakes) if one.kind == kind), next(iter(mistakes), None))
    at = outcome.entity.start if outcome else rows[-1].found[0].start if rows[-1].found else 0
    if outcome and outcome.kind != RIGHT and outcome.expected and outcome.found:
        (start, end, _), (found_start, found_end, _) = outcome.expected, outcome.found[0]
        at = min(start, found_start) if start != found_start or end == found_end else min(end, found_end)
    text, at = _around(text, at)
    encoded = encode_whole(model.tokenizer, text)
    token = next((position for position, (_, end) in enumerate(encoded.spans) if end > at), 0)
    return {"text": text, "pair": "", "task": "tag", "token": token}


def _answer_question(row: AnsweredRow) -> dict[str, object]:
    passage, _ = _around(row.given.passage, (row.span or row.given.span or (0, 0))[0])
    return {"text": row.given.question[:MAX_LINKED], "pair": passage, "task": "answer"}


class SpanList:
    """`runs` are one or two. Links lead to the last. `kind` is the outcome by which the rows were chosen."""

    def __init__(self, view: View, runs: Sequence[SpanRun], sides: Sequence, kind: str = "") -> None:
        self.view, self.model, self.sides, self.kind = view, runs[-1].model, sides, kind

    def show(self, chosen: np.ndarray, title: str, word: str = "", everywhere: bool = False) -> None:
        results = self.sides[0]
        chosen, title, query = searched(self.view, results, chosen, title, everywhere)
        order = results.sort_worst_first(chosen)
        paged = PagedList(self.view, None, results.inputs.row.iloc[order].tolist(), ROWS_PER_PAGE)
        items = [spans.row_item(self.sides, int(at), query or word, self._link(int(at))) for at in order[paged.shown]]
        paged.show("row_list", title, lists.row_list(items))
        self.view.data("The listed rows", results.rows.iloc[order].reset_index(drop=True))

    def _link(self, position: int) -> str:
        if not self.model or self.view.screen.offline:
            return ""
        rows = [side.marked[position] for side in self.sides]
        try:
            asked = (
                _tag_question(self.model, self.sides[0].texts[position][0], rows, self.kind)
                if isinstance(rows[0], TaggedRow)
                else _answer_question(rows[-1])
            )
        except EmptyTextError:  # the text is only a [SEP], which that page takes for a frame
            return ""
        link = self.view.screen.link("what-matters", model=self.model.name, **asked, view="words")
        return tag("span", tag("a", "What matters", link), {"class": "actions"})
