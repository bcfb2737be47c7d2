"""The report: one HTML file, with no script and nothing to fetch."""

from collections.abc import Iterator, Sequence
from html import escape

import numpy as np
import pandas as pd

from bertviz_core.analysis.evaluation import metrics, readings, slices
from bertviz_core.analysis.evaluation.marked import Marked
from bertviz_core.analysis.evaluation.shortcuts import SHORTCUT, Tested
from bertviz_core.analysis.outputs import Output
from bertviz_core.figures.evaluation import bars, lists, parts
from bertviz_core.figures.evaluation.matrix import confusion_matrix
from bertviz_core.figures.evaluation.parts import note, text, unpressed
from bertviz_core.figures.tags import reading, tag
from bertviz_core.viewer.palette import DARK, LIGHT
from bertviz_core.wording import counted, number

MAX_ROWS = 50  # of one list
MAX_FOCUSES, MAX_COLUMNS = 20, 6  # labels with a matrix of their own, and columns to slice by
POLICY = "default-src 'none'; style-src 'unsafe-inline'"
STYLE = f"""
:root {{ {parts.colours(LIGHT)} color-scheme: light dark; }}
@media screen and (prefers-color-scheme: dark) {{ :root {{ {parts.colours(DARK)} }} }}
body {{ max-width: 820px; margin: 0 auto; padding: 0 12px 3rem; background: var(--paper); print-color-adjust: exact; }}
h1, h2, h3, h4 {{ margin: 1.3em 0 0.4em; overflow-wrap: anywhere; break-after: avoid; }}
.panel p.reading {{ margin: 6px 0; font-size: 17px; }}
.matrix {{ max-width: 560px; }}
li, tr {{ break-inside: avoid; }}
"""


def _rows(marked: Marked, chosen: np.ndarray, second: Marked | None = None, focus: int | None = None) -> str:
    """`chosen` are positions. The worst come first."""
    order = marked.ordered(chosen, focus)
    more = note(f"The first {MAX_ROWS} of {len(order):,}. The CSV has all.") * (len(order) > MAX_ROWS)
    return more + lists.row_list([lists.row_item(marked, at, second=second, focus=focus) for at in order[:MAX_ROWS]])


def _numbers(table: pd.DataFrame, name: str) -> str:
    def cell(value: object) -> str:
        return "–" if pd.isna(value) else number(value, 3) if isinstance(value, float) else f"{value:,}"

    lines = (parts.line(text(label, 60), *map(cell, rest)) for label, *rest in table.itertuples(index=False))
    return parts.table([parts.headings(*table.columns), *lines], "bars", name)


def _matrix(marked: Marked, focus: int, cells: list[str]) -> str:
    """The lists that its cells lead to are added to `cells`."""
    found = metrics.confusion(marked, focus)

    def link(inside: str, cell: str, name: str) -> str:
        truth, answer = map(int, cell.split("-"))
        if truth == answer:
            return inside
        cells.append(tag("h3", escape(name), {"id": (place := f"cell-{focus}-{cell}")}))
        cells.append(_rows(marked, np.flatnonzero(found.rows_in(truth, answer)), focus=focus))
        return tag("a", inside, {"href": f"#{place}", "aria-label": name})

    return confusion_matrix(found, link, scores=marked.is_regression)


def _shortcuts(marked: Marked, tested: Sequence[Tested]) -> Iterator[str]:
    yield reading(readings.all_shortcuts(list(tested)))
    yield lists.word_table(marked, tested, unpressed) * bool(tested)
    for one in (one for one in tested if one.verdict == SHORTCUT):
        yield tag("h3", text(one.lean.word)) + reading(readings.word(marked, one)) + lists.trial_list(marked, one)


def _sections(marked: Marked, tested: Sequence[Tested] | None, versus: slices.Versus | None) -> Iterator[str]:
    focuses = range(1 if marked.output is Output.SOFTMAX else min(MAX_FOCUSES, len(marked.labels)))
    titles, cells = [tag("h3", text(label, 80)) * (len(focuses) > 1) for label in marked.labels], list[str]()
    yield tag("h2", "Answers") + "".join(titles[focus] + _matrix(marked, focus, cells) for focus in focuses)
    if marked.labelled.any():
        yield _numbers(metrics.by_label(marked), "Each label") + tag("h2", "Shortcuts")
        yield from [note("They were not looked for.")] if tested is None else _shortcuts(marked, tested)
    if versus:
        yield tag("h2", "Two models") + reading(readings.versus(versus)) + bars.change_bars(versus, unpressed)
        yield from map(note, readings.about_second(versus))
        for name, chosen in list(versus.groups.items())[:2]:
            yield (tag("h3", name.capitalize()) + _rows(versus.first, chosen, versus.second)) * bool(len(chosen))
    yield tag("h2", "Calibration")
    for focus in focuses:
        found = metrics.calibration(marked, focus)
        yield titles[focus] + reading(readings.calibration(marked, found, focus))
        yield bars.calibration_bars(marked, found.table(), unpressed)
    yield tag("h2", "Slices")
    for by, title in list(slices.ways(marked).items())[: 2 + MAX_COLUMNS]:
        if len((sliced := slices.slices(marked, by)).table) > 1:
            yield tag("h3", escape(title)) + reading(readings.slices(marked, sliced))
            yield bars.slice_bars(marked, sliced.table, unpressed)
    if len(focuses) == 1 and len(marked.labels) > 8 and marked.labelled.any():  # the matrix has only some of them
        yield tag("h2", "The most confident mistakes") + _rows(marked, np.flatnonzero(marked.errors == 1))
    yield tag("h2", "Mistakes" if marked.labelled.any() else "Rows") * bool(cells) + "".join(cells)


def report(
    marked: Marked, source: str, tested: Sequence[Tested] | None = None, versus: slices.Versus | None = None
) -> bytes:
    """`source` names the file. `tested` is None if shortcuts were not looked for."""
    title = f"{marked.model} on {source}"
    top = [tag("h1", escape(title)), *map(note, filter(None, [readings.provenance(marked)]))]
    if caveat := readings.caveat(marked):
        top.append(tag("p", tag("b", escape(caveat), {"class": "wrong"}), {"class": "reading"}))
    top += [reading(readings.overall(marked)), note(readings.matching(marked))]
    end = [tag("h2", "How the file was read"), note(f"{counted(len(marked), 'row')}."), *map(note, marked.notes)]
    head = (
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1">{tag("title", escape(title))}'
        + tag("style", parts.STYLE.read_text(encoding="utf-8") + STYLE)
    )
    body = tag("main", [*top, *_sections(marked, tested, versus), *end], {"class": "panel"})
    return f"<!doctype html>{tag('html', [tag('head', head), tag('body', body)], {'lang': 'en'})}".encode(
        errors="replace"
    )
