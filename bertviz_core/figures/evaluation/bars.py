"""Tables in which each line has a bar: slices, bins of calibration, and what a second model changes."""

import math

import numpy as np
import pandas as pd

from bertviz_core.analysis.evaluation.marked import Marked
from bertviz_core.analysis.evaluation.readings import amount
from bertviz_core.analysis.evaluation.slices import Versus, measure_of
from bertviz_core.analysis.outputs import Output
from bertviz_core.figures.evaluation.parts import Press, headings, line, note, table, text
from bertviz_core.figures.tags import tag
from bertviz_core.wording import counted, percent


class Scale:
    """From 0 to 1 for shares. For scores, from zero or the least to the largest."""

    def __init__(self, values: object = (0, 1)) -> None:
        self.low, self.high = (float(end(np.append(np.asarray(values, float), 0))) for end in (np.nanmin, np.nanmax))

    def place(self, value: float) -> float:
        return min(1, max(0, (value - self.low) / (self.high - self.low or 1)))

    def piece(self, look: str, start: float, end: float) -> str:
        if math.isnan(start + end):
            return ""
        left, right = sorted(map(self.place, (start, end)))
        return tag("i", "", {"class": look, "style": f"left:{left:.1%};width:{right - left:.1%}"})

    def bar(self, value: float, tick: float = math.nan, margin: tuple[float, float] = (math.nan,) * 2) -> str:
        pieces = [self.piece("bar", 0, value), self.piece("margin", *margin), self.piece("tick", tick, tick)]
        return tag("span", pieces, {"class": "track"})


def slice_bars(marked: Marked, slices: pd.DataFrame, press: Press) -> str:
    measure, lines = measure_of(marked), []
    scale = Scale(slices[[measure, "high", "baseline"]]) if marked.is_regression else Scale()
    for at, (name, rows, value, low, high, baseline, _) in enumerate(slices.itertuples(index=False)):
        label = press(text(name, 22), str(at), f"{name}: {counted(rows, 'row')}") if rows else text(name, 22)
        cells = [f"{rows:,}", amount(marked, value), scale.bar(value, baseline, (low, high))]
        lines.append(line(label, *cells, *[amount(marked, baseline)] * bool(marked.labelled.any())))
    top = headings("slice", "rows", measure, "", *["baseline"] * bool(marked.labelled.any()))
    words = "The thin line is one slice's 95% margin. Among many slices, some miss by luck."
    words += " The tick is the baseline: one answer for the whole slice." * bool(marked.labelled.any())
    return table([top, *lines], "bars", "Slices") + note(words)


def calibration_bars(marked: Marked, bins: pd.DataFrame, press: Press) -> str:
    scale, lines = Scale(bins[["claimed", "found"]]) if marked.is_regression else Scale(), []
    for at, name, rows, claimed, found in bins.itertuples():
        cells = [f"{rows:,}", amount(marked, claimed), amount(marked, found), scale.bar(found, claimed)]
        lines.append(line(press(name, str(at), f"{name}: {counted(rows, 'row')}"), *cells))
    sure, seen = {
        Output.SOFTMAX: ("sure", "right"),
        Output.SIGMOID: ("claimed", "have it"),
        Output.REGRESSION: ("model", "file"),
    }[marked.output]
    top = headings("score" if marked.is_regression else "probability", "rows", sure, seen, "")
    words = "The tick is what the model claims, and the bar what the labels show. Ideally the bar ends at the tick."
    diagram = _reliability(marked, bins, scale) if bins.found.notna().any() else ""
    return table([top, *lines], "bars", "Calibration") + note(words) + diagram


def _reliability(marked: Marked, bins: pd.DataFrame, scale: Scale) -> str:
    """The same bins as dots, with an area by their rows."""

    def x(value: float) -> float:
        return round(70 + 280 * scale.place(value), 1)

    def y(value: float) -> float:
        return round(200 - 180 * scale.place(value), 1)

    def words(text: str, left: float, top: float, anchor: str = "middle", turn: str = "") -> str:
        return tag("text", text, {"x": left, "y": top, "text-anchor": anchor, "transform": turn})

    ends = (scale.low, scale.high)
    marks = [tag("path", "", {"d": "M70 20V200H350"}), tag("path", "", {"d": "M70 200L350 20", "class": "ideal"})]
    for end, name in zip(ends, (amount(marked, end).replace(".0%", "%") for end in ends), strict=True):
        marks += [words(name, x(end), 218), words(name, 62, y(end) + 4, "end")]
    marks += [words("the model claims", 210, 222), words("the labels show", -110, 20, turn="rotate(-90)")]
    marks.append(words("ideal", 200, 100, "end"))
    for name, rows, claimed, found in bins.itertuples(index=False):
        hover = tag("title", f"{name}: {counted(rows, 'row')}, {amount(marked, claimed)} and {amount(marked, found)}")
        size = round(3 + 11 * math.sqrt(rows / bins.rows.max()), 1)
        marks.append(tag("circle", hover, {"cx": x(claimed), "cy": y(found), "r": size}))
    return tag("svg", marks, {"viewBox": "0 0 370 230", "role": "img", "aria-label": "Reliability diagram"})


def change_bars(found: Versus, press: Press) -> str:
    total, lines = sum(found.counts.values()), []
    for at, (name, rows) in enumerate(found.counts.items()):
        label = press(name, str(at), f"{name}: {counted(rows, 'row')}") if rows else name
        lines.append(line(label, f"{rows:,}", percent(rows / total, 1), Scale().bar(rows / total)))
    top = headings("from A to B", "rows", "share", "")
    names = tag("p", f"A is {text(found.first.model, 90)}.<br>B is {text(found.second.model, 90)}.", {"class": "note"})
    return table([top, *lines], "bars", "What the second model changes") + _both_scores(found) + names


def _both_scores(found: Versus) -> str:
    if not found.has_labels:
        return ""
    first, sides = found.first, {"model A": found.first, "model B": found.second}
    values = {name: side.mean_error if side.is_regression else side.accuracy for name, side in sides.items()}
    values["baseline"] = first.baseline
    scale = Scale(list(values.values())) if first.is_regression else Scale()
    lines = (line(name, amount(first, value), scale.bar(value)) for name, value in values.items())
    return table([headings("", measure_of(first), ""), *lines], "bars", "Both models")
