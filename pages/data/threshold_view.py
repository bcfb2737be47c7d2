"""One label's precision-recall curve, with a threshold to move."""

import math
from functools import partial

import numpy as np
import pandas as pd

from bertviz_core.analysis.evaluation import threshold
from bertviz_core.analysis.evaluation.predictions import Predictions
from bertviz_core.analysis.evaluation.threshold import CHOOSING, HELD_OUT, USUAL, Halves
from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.figures import spec
from bertviz_core.figures.base import chart
from bertviz_core.figures.spec import Figure
from bertviz_core.server.cache import KeyedArgument
from bertviz_core.ui.view import View
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import Reading, counted, number, percent, reading
from pages.data.file_run import FileRun
from pages.data.label_menus import LIST_SETTINGS
from pages.data.row_list import RowList

MAX_POINTS = 1000  # of a curve that is drawn
HOVER = "threshold %{customdata:.4g}<br>precision %{y:.1%}<br>recall %{x:.1%}<extra></extra>"


def curve_figure(halves: Halves, table: pd.DataFrame, palette: Palette) -> Figure:
    traces = []
    for part, line in ((CHOOSING, {"color": palette.faint, "dash": "dot"}), (HELD_OUT, {"color": palette.attention})):
        curve = threshold.precision_recall_curve(*halves.parts[part])
        curve = curve.iloc[np.unique(np.linspace(0, len(curve) - 1, MAX_POINTS).astype(int))]
        points = {"x": curve.recall.tolist(), "y": curve.precision.tolist(), "customdata": curve.threshold.tolist()}
        traces.append(spec.scatter(name=part, mode="lines", line=line, hovertemplate=HOVER, **points))
    held_out = (row for _, row in table[table.part == HELD_OUT].iterrows())
    for row, symbol, colour in zip(held_out, ("circle", "diamond-open"), (palette.chosen, palette.ink), strict=True):
        if not math.isnan(row.precision):
            point = {"x": [row.recall], "y": [row.precision], "customdata": [row.threshold], "cliponaxis": False}
            marker = {"symbol": symbol, "size": 13, "color": colour}
            traces.append(
                spec.scatter(name=f"at {row.threshold:g}", mode="markers", marker=marker, hovertemplate=HOVER, **point)
            )
    share = float(halves.parts[HELD_OUT][1].mean())
    dashed = {"color": palette.faint, "dash": "dash", "width": 1}
    traces.append(spec.scatter(name="chance", mode="lines", x=[0, 1], y=[share] * 2, line=dashed, hoverinfo="y+name"))
    axis = {"range": [0, 1.02], "tickformat": ".0%"}
    return chart(*traces, height=330, x_title="Recall", y_title="Precision", xaxis=axis, yaxis=axis)


def read_threshold(label: str, table: pd.DataFrame, best: float) -> Reading:
    choosing, _, held_out, usual = (row for _, row in table.iterrows())
    chosen = "{best} gives {label} the best F1 on {half}."
    scored = (
        "the precision is {precision}, the recall {recall} and" if held_out.precision >= 0 else "no row gets it, so"
    )
    values = {
        **{"best": f"{best:g}", "label": label, "half": counted(choosing.rows, "row"), "others": f"{held_out.rows:,}"},
        **{"at": f"{held_out.threshold:g}", "f1": number(held_out.f1, 3), "usual": number(usual.f1, 3)},
        **{"precision": percent(np.nan_to_num(held_out.precision), 1), "recall": percent(held_out.recall, 1)},
    }
    where = "On the other {others}," if held_out.threshold == best else "On the other {others}, at your {at},"
    beside = "" if held_out.threshold == USUAL else ", against {usual} at 0.5"
    return reading(f"A threshold of {chosen} {where} {scored} F1 is {{f1}}{beside}.", **values)


def _halves(predictions: KeyedArgument[Predictions], label: int) -> Halves:
    return threshold.split_rows(predictions.value, label)


def _change(view: View, name: str, value: object) -> None:
    view.settings.change(**dict.fromkeys([*LIST_SETTINGS, "threshold"]) | {name: value})


def show_threshold(view: View, run: FileRun) -> list[str]:
    predictions, sentence = run.predictions, view.group()
    left, right = view.columns(2, 3)
    with left:
        name = view.settings.choice(
            "focus", predictions.labels, predictions.labels[threshold.default_label(predictions)]
        )
        with view.row(align="bottom") as controls:
            if len(predictions.labels) > 1 and not predictions.is_regression:
                options = {"choices": {label: label for label in predictions.labels}, "width": 140}
                view.control("menu", "Label to look at", "focus", name, partial(_change, view, "focus"), **options)
    label = predictions.labels.index(name)
    halves = view.compute(_halves, run.keyed, label)
    at = round(view.settings.number("threshold", halves.best, 0.001, 0.999), 3)
    with controls:
        limits = {"min_value": 0.001, "max_value": 0.999, "step": 0.001, "format": "%.3f"}
        view.control("slider", "Threshold", "threshold", at, partial(_change, view, "threshold"), **limits)
    table = halves.table(at)
    with sentence:
        view.read(read_threshold(name, table, halves.best))
    with left:
        view.chart(curve_figure(halves, table, view.palette), "curve", "Precision-recall curve")
        if at != halves.best:
            view.button(f"Back to {halves.best:g}", dict.fromkeys([*LIST_SETTINGS, "threshold"]))
            view.caption("If you choose by the held-out half's figures, they are held out no more.")
    view.data("Thresholds", table)
    view.data(
        "Precision and recall on all rows",
        threshold.precision_recall_curve(*threshold.scores_and_truth(predictions, label)),
    )
    scores = predictions.values[:, label]
    changed = np.flatnonzero((scores >= at) != (scores >= USUAL))
    with right:
        focus = None if predictions.output is OutputKind.SOFTMAX else label
        title = f"Rows that {'lose' if at > USUAL else 'gain'} “{name}” at {at:g}"
        rows = RowList(view, run.file, [run.model], [predictions], focus)
        rows.show(*((changed, title) if len(changed) else (np.flatnonzero(predictions.errors == 1), "Mistakes")))
    view.code(threshold.Halves, threshold.metrics_at, threshold.split_rows)
    own = [] if at == halves.best else [f"best = result.threshold({name!r}).threshold[0]", "print(f'best {best}')"]
    return [*own, f"table = result.threshold({name!r}{f', at={at}' if own else ''})"]
