"""The report: one HTML file, with no script and nothing to fetch."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from bertviz_core.analysis.evaluation import metrics, readings, slices
from bertviz_core.analysis.evaluation.predictions import Predictions
from bertviz_core.analysis.evaluation.row_results import RowResults
from bertviz_core.analysis.evaluation.shortcuts import SHORTCUT, WordTest
from bertviz_core.analysis.evaluation.span_results import SpanResults
from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.figures.evaluation import bars, lists, parts, spans
from bertviz_core.figures.evaluation.matrix import confusion_matrix
from bertviz_core.figures.evaluation.parts import no_link, note, text
from bertviz_core.figures.tags import reading_html, tag
from bertviz_core.viewer.palette import DARK, LIGHT
from bertviz_core.wording import counted, number

MAX_ROWS = 50  # of one list
MAX_MATRICES, MAX_COLUMNS = 20, 6  # labels with a matrix of their own, and columns to slice by
POLICY = "default-src 'none'; style-src 'unsafe-inline'"
STYLE = f"""
:root {{ {parts.css_variables(LIGHT)} color-scheme: light dark; }}
@media screen and (prefers-color-scheme: dark) {{ :root {{ {parts.css_variables(DARK)} }} }}
body {{ max-width: 820px; margin: 0 auto; padding: 0 12px 3rem; background: var(--paper); print-color-adjust: exact; }}
h1, h2, h3, h4 {{ margin: 1.3em 0 0.4em; overflow-wrap: anywhere; break-after: avoid; }}
.panel p.reading {{ margin: 6px 0; font-size: 17px; }}
.matrix {{ max-width: 560px; }}
li, tr {{ break-inside: avoid; }}
"""


def _rows(
    predictions: RowResults, chosen: np.ndarray, second: RowResults | None = None, focus: int | None = None
) -> str:
    """`chosen` are positions. The worst come first."""
    order = predictions.sort_worst_first(chosen, focus)
    more = note(f"The first {MAX_ROWS} of {len(order):,}. The CSV has all.") if len(order) > MAX_ROWS else ""
    sides: list[Any] = [predictions, second] if second else [predictions]
    if isinstance(predictions, SpanResults):
        return more + lists.row_list([spans.row_item(sides, at) for at in order[:MAX_ROWS]])
    other = sides[1] if second else None
    return more + lists.row_list([lists.row_item(sides[0], at, second=other, focus=focus) for at in order[:MAX_ROWS]])


def _number_table(table: pd.DataFrame, name: str) -> str:
    def cell(value: object) -> str:
        return "–" if pd.isna(value) else number(value, 3) if isinstance(value, float) else f"{value:,}"

    lines = (parts.table_row(text(label, 60), *map(cell, rest)) for label, *rest in table.itertuples(index=False))
    return parts.table([parts.headings(*table.columns), *lines], "bars", name)


def _matrix(predictions: Predictions, focus: int, cells: list[str]) -> str:
    """The lists that its cells lead to are added to `cells`."""
    found = metrics.confusion(predictions, focus)

    def link(inside: str, cell: str, name: str) -> str:
        truth, answer = map(int, cell.split("-"))
        if truth == answer:
            return inside
        cells.append(tag("h3", escape(name), {"id": (place := f"cell-{focus}-{cell}")}))
        cells.append(_rows(predictions, np.flatnonzero(found.rows_in(truth, answer)), focus=focus))
        return tag("a", inside, {"href": f"#{place}", "aria-label": name})

    return confusion_matrix(found, link, scores=predictions.is_regression)


def _shortcuts(predictions: Predictions, tests: Sequence[WordTest]) -> Iterator[str]:
    yield reading_html(readings.all_shortcuts(list(tests)))
    if tests:
        yield lists.word_table(predictions, tests, no_link)
    for one in (one for one in tests if one.verdict == SHORTCUT):
        yield (
            tag("h3", text(one.association.word))
            + reading_html(readings.word(predictions, one))
            + lists.counterfactual_list(predictions, one)
        )


def comparison_section(comparison: slices.ModelComparison) -> Iterator[str]:
    yield reading_html(readings.comparison(comparison)) + bars.change_bars(comparison, no_link)
    yield from map(note, readings.second_model_notes(comparison))
    for name, chosen in list(comparison.groups.items())[:2]:
        if len(chosen):
            yield tag("h3", name.capitalize()) + _rows(comparison.first, chosen, comparison.second)


def _slices_section(predictions: RowResults) -> Iterator[str]:
    yield tag("h2", "Slices")
    for by, title in list(slices.slice_options(predictions).items())[: 2 + MAX_COLUMNS]:
        if len((sliced := slices.analyse_slices(predictions, by)).table) > 1:
            yield tag("h3", escape(title)) + reading_html(readings.slices(predictions, sliced))
            yield bars.slice_bars(predictions, sliced.table, no_link)


def _span_sections(results: SpanResults, comparison: slices.ModelComparison | None) -> Iterator[str]:
    mistakes = {kind: f"outcome-{at}" for at, (kind, count) in enumerate(results.outcomes.items()) if at and count}

    def link(inside: str, kind: str, name: str) -> str:
        return tag("a", inside, {"href": f"#{mistakes[kind]}", "aria-label": name}) if kind in mistakes else inside

    yield tag("h2", "Answers") + spans.overview(results, link)
    if comparison:
        yield tag("h2", "Two models") + spans.key(results)
        yield from comparison_section(comparison)
    yield from _slices_section(results)
    if not results.labelled.any():
        yield tag("h2", "Rows") + spans.key(results) + _rows(results, np.arange(len(results)))
    elif mistakes:
        yield tag("h2", "Mistakes") + spans.key(results)
        for kind, place in mistakes.items():
            yield tag("h3", kind.capitalize(), {"id": place}) + _rows(results, results.rows_with(kind))


def _sections(
    predictions: Predictions, tests: Sequence[WordTest] | None, comparison: slices.ModelComparison | None
) -> Iterator[str]:
    focuses = range(1 if predictions.output is OutputKind.SOFTMAX else min(MAX_MATRICES, len(predictions.labels)))
    titles = [tag("h3", text(label, 80)) if len(focuses) > 1 else "" for label in predictions.labels]
    cells: list[str] = []
    yield tag("h2", "Answers") + "".join(titles[focus] + _matrix(predictions, focus, cells) for focus in focuses)
    if predictions.labelled.any():
        yield _number_table(metrics.per_label_metrics(predictions), "Each label") + tag("h2", "Shortcuts")
        yield from [note("They were not looked for.")] if tests is None else _shortcuts(predictions, tests)
    if comparison:
        yield tag("h2", "Two models")
        yield from comparison_section(comparison)
    yield tag("h2", "Calibration")
    for focus in focuses:
        found = metrics.calibration(predictions, focus)
        yield titles[focus] + reading_html(readings.calibration(predictions, found, focus))
        yield bars.calibration_bars(predictions, found.table(), no_link)
    yield from _slices_section(predictions)
    # The matrix has only some of them.
    if len(focuses) == 1 and len(predictions.labels) > 8 and predictions.labelled.any():
        yield tag("h2", "The most confident mistakes") + _rows(predictions, np.flatnonzero(predictions.errors == 1))
    if cells:
        yield tag("h2", "Mistakes" if predictions.labelled.any() else "Rows") + "".join(cells)


def report(
    predictions: Predictions | SpanResults,
    source: str,
    tests: Sequence[WordTest] | None = None,
    comparison: slices.ModelComparison | None = None,
    opening: str = "",
) -> bytes:
    """`source` names the file. `tests` is None if shortcuts were not looked for. `opening` is HTML that comes first."""
    title = f"{predictions.model} on {source}"
    top = [tag("h1", escape(title)), opening, *map(note, filter(None, [readings.provenance(predictions)]))]
    for caveat in readings.caveats(predictions):
        top.append(tag("p", tag("b", escape(caveat), {"class": "wrong"}), {"class": "reading"}))
    top += [reading_html(readings.overall(predictions)), note(readings.column_and_label_note(predictions))]
    end = [
        tag("h2", "How the file was read"),
        note(f"{counted(len(predictions), 'row')}."),
        *map(note, predictions.notes),
    ]
    head = (
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1">{tag("title", escape(title))}'
        + tag("style", parts.STYLE.read_text(encoding="utf-8") + STYLE)
    )
    if isinstance(predictions, SpanResults):
        sections = _span_sections(predictions, comparison)
    else:
        sections = _sections(predictions, tests, comparison)
    body = tag("main", [*top, *sections, *end], {"class": "panel"})
    return f"<!doctype html>{tag('html', [tag('head', head), tag('body', body)], {'lang': 'en'})}".encode(
        errors="replace"
    )
