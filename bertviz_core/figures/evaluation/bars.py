"""Tables in which each line has a bar: slices, bins of calibration, and what a second model changes."""

import math

import numpy as np
import pandas as pd

from bertviz_core.analysis.evaluation.predictions import Predictions
from bertviz_core.analysis.evaluation.readings import format_metric
from bertviz_core.analysis.evaluation.row_results import RowResults
from bertviz_core.analysis.evaluation.slices import ModelComparison
from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.figures.evaluation.parts import LinkToRows, headings, note, table, table_row, text
from bertviz_core.figures.tags import tag
from bertviz_core.wording import counted, percent


class BarScale:
    """From 0 to 1 for shares. For scores, from zero or the least to the largest."""

    def __init__(self, values: object = (0, 1)) -> None:
        self.low, self.high = (float(end(np.append(np.asarray(values, float), 0))) for end in (np.nanmin, np.nanmax))

    def fraction(self, value: float) -> float:
        return min(1, max(0, (value - self.low) / (self.high - self.low or 1)))

    def segment(self, css_class: str, start: float, end: float) -> str:
        if math.isnan(start + end):
            return ""
        left, right = sorted(map(self.fraction, (start, end)))
        return tag("i", "", {"class": css_class, "style": f"left:{left:.1%};width:{right - left:.1%}"})

    def bar(self, value: float, tick: float = math.nan, margin: tuple[float, float] = (math.nan,) * 2) -> str:
        pieces = [self.segment("bar", 0, value), self.segment("margin", *margin), self.segment("tick", tick, tick)]
        return tag("span", pieces, {"class": "track"})


def slice_bars(predictions: RowResults, slices: pd.DataFrame, link: LinkToRows) -> str:
    measure, has_labels, lines = predictions.metric_name, predictions.labelled.any(), []
    scale = BarScale(slices[[measure, "high", "baseline"]]) if predictions.is_regression else BarScale()
    for at, (name, rows, value, low, high, baseline, _) in enumerate(slices.itertuples(index=False)):
        label = link(text(name, 22), str(at), f"{name}: {counted(rows, 'row')}") if rows else text(name, 22)
        cells = [f"{rows:,}", format_metric(predictions, value), scale.bar(value, baseline, (low, high))]
        lines.append(table_row(label, *cells, *([format_metric(predictions, baseline)] if has_labels else [])))
    top = headings("slice", "rows", measure, "", *(["baseline"] if has_labels else []))
    words = "The thin line is a slice's 95% confidence interval. Among many slices, some miss by chance."
    if has_labels:
        is_classifier = isinstance(predictions, Predictions)
        words += f" The tick is the baseline{': one prediction for the whole slice' if is_classifier else ''}."
    return table([top, *lines], "bars", "Slices") + note(words)


def calibration_bars(predictions: Predictions, bins: pd.DataFrame, link: LinkToRows) -> str:
    scale, lines = BarScale(bins[["claimed", "found"]]) if predictions.is_regression else BarScale(), []
    for at, name, rows, claimed, found in bins.itertuples():
        cells = [
            f"{rows:,}",
            format_metric(predictions, claimed),
            format_metric(predictions, found),
            scale.bar(found, claimed),
        ]
        lines.append(table_row(link(name, str(at), f"{name}: {counted(rows, 'row')}"), *cells))
    sure, seen = {
        OutputKind.SOFTMAX: ("confidence", "accuracy"),
        OutputKind.SIGMOID: ("predicted", "observed"),
        OutputKind.REGRESSION: ("model", "file"),
    }[predictions.output]
    top = headings("score" if predictions.is_regression else "probability", "rows", sure, seen, "")
    words = "The tick is what the model predicts, and the bar what the labels show. If it is calibrated, they meet."
    diagram = _reliability_diagram(predictions, bins, scale) if bins.found.notna().any() else ""
    return table([top, *lines], "bars", "Calibration") + note(words) + diagram


def _reliability_diagram(predictions: Predictions, bins: pd.DataFrame, scale: BarScale) -> str:
    """The bins as dots, each with an area in proportion to its rows."""

    def x(value: float) -> float:
        return round(70 + 280 * scale.fraction(value), 1)

    def y(value: float) -> float:
        return round(200 - 180 * scale.fraction(value), 1)

    def words(text: str, left: float, top: float, anchor: str = "middle", transform: str = "") -> str:
        return tag("text", text, {"x": left, "y": top, "text-anchor": anchor, "transform": transform})

    ends = (scale.low, scale.high)
    marks = [tag("path", "", {"d": "M70 20V200H350"}), tag("path", "", {"d": "M70 200L350 20", "class": "ideal"})]
    for end, name in zip(ends, (format_metric(predictions, end).replace(".0%", "%") for end in ends), strict=True):
        marks += [words(name, x(end), 218), words(name, 62, y(end) + 4, "end")]
    marks += [words("predicted", 210, 222), words("observed", -110, 20, transform="rotate(-90)")]
    marks.append(words("ideal", 200, 100, "end"))
    for name, rows, claimed, found in bins.itertuples(index=False):
        hover = tag(
            "title",
            f"{name}: {counted(rows, 'row')}, "
            f"{format_metric(predictions, claimed)} and {format_metric(predictions, found)}",
        )
        size = round(3 + 11 * math.sqrt(rows / bins.rows.max()), 1)
        marks.append(tag("circle", hover, {"cx": x(claimed), "cy": y(found), "r": size}))
    return tag("svg", marks, {"viewBox": "0 0 370 230", "role": "img", "aria-label": "Reliability diagram"})


def change_bars(comparison: ModelComparison, link: LinkToRows) -> str:
    total, lines = sum(comparison.counts.values()), []
    for at, (name, rows) in enumerate(comparison.counts.items()):
        label = link(name, str(at), f"{name}: {counted(rows, 'row')}") if rows else name
        lines.append(table_row(label, f"{rows:,}", percent(rows / total, 1), BarScale().bar(rows / total)))
    top = headings("from A to B", "rows", "share", "")
    names = tag(
        "p", f"A is {text(comparison.first.model, 90)}.<br>B is {text(comparison.second.model, 90)}.", {"class": "note"}
    )
    return table([top, *lines], "bars", "What the second model changes") + _both_scores(comparison) + names


def _both_scores(comparison: ModelComparison) -> str:
    if not comparison.has_labels:
        return ""
    first, sides = comparison.first, {"model A": comparison.first, "model B": comparison.second}
    values = {name: side.score for name, side in sides.items()}
    values["baseline"] = first.baseline
    scale = BarScale(list(values.values())) if first.is_regression else BarScale()
    lines = (table_row(name, format_metric(first, value), scale.bar(value)) for name, value in values.items())
    return table([headings("", first.metric_name, ""), *lines], "bars", "Both models")
