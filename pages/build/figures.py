"""Three charts of a comparison: the student's result, the right one, and their difference."""

from dataclasses import replace

import numpy as np
import pandas as pd
from torch import Tensor

from bertviz_core.figures import spec
from bertviz_core.figures.base import bars, chart, colour_scale, heatmap, signed_colours, weight_colours
from bertviz_core.figures.spec import Figure
from bertviz_core.figures.strips import visible_range
from bertviz_core.viewer.palette import Palette
from pages.build.comparisons import Comparison
from pages.build.samples import Axes

HEIGHT, MAX_LABELS = 320, 16  # more labels would not fit three charts side by side
YOURS, RIGHT, DIFFERENCE = "Yours", "The right one", "Yours − the right one"


def _limit(values: np.ndarray) -> float:
    """A few of BERT's dimensions are far larger than the rest, and would leave those no colour."""
    sizes = np.abs(values[np.isfinite(values)])
    return float(np.quantile(sizes, 0.99) or sizes.max()) if sizes.size else 0.0


def _map(values: np.ndarray, axes: Axes, colours: dict[str, object], title: str) -> Figure:
    titles = {"x_title": axes.x, "y_title": axes.y, "value_title": axes.value}
    figure = heatmap(values, colours, height=HEIGHT, columns=axes.columns or None, rows=axes.rows or None, **titles)
    bar = {"orientation": "h", "yref": "container", "y": 1, "yanchor": "top", "ypad": 0, "thickness": 8, "nticks": 4}
    figure.update_traces(colorbar=bar | {"title": {"text": f"<b>{title}</b>: {axes.value}", "side": "top"}})
    figure.update_layout(margin_t=60)
    return figure.update_traces(texttemplate="%{z}") if axes.kind == "ids" else figure


def _series(values: np.ndarray, axes: Axes, colour: str, title: str, span: list[float]) -> Figure:
    heading = {"title": {"text": f"<b>{title}</b>", "font": {"size": 14}, "y": 1, "yanchor": "top", "pad": {"t": 6}}}
    if axes.kind == "bars":
        figure = bars(axes.columns, np.nan_to_num(values, posinf=0, neginf=0), colour, axes.value, xaxis_range=span)
        texts = [f"{value:z.3f}".replace("-", "−") for value in values]
        figure.update_traces(text=texts).update_layout(height=90 + 30 * len(values))
    else:
        hover = f"{axes.x} %{{x}}<br>{axes.value} <b>%{{y:.4g}}</b><extra></extra>"
        line = spec.scatter(
            x=np.arange(1, len(values) + 1), y=values, mode="lines", line_color=colour, hovertemplate=hover
        )
        figure = chart(line, height=250, x_title=axes.x, y_title=axes.value, yaxis_range=span)
    return figure.update_layout(margin_t=28, **heading)


def _span(arrays: list[np.ndarray], room: float) -> list[float]:
    values = np.concatenate([[0.0], *(array[np.isfinite(array)] for array in arrays)])
    low, high = float(values.min()), float(values.max())
    return [low - room * (high - low) * (low < 0), high + room * (high - low)]


def results(comparison: Comparison) -> dict[str, np.ndarray]:
    right, yours = comparison.right.numpy(), comparison.yours
    if not isinstance(yours, Tensor):
        return {RIGHT: right}
    return {YOURS: yours.numpy(), RIGHT: right, DIFFERENCE: (yours - comparison.right).numpy()}


def excerpt(comparison: Comparison) -> Comparison:
    """As much of a map as its axes can name, around the largest gap."""
    axes, right, yours = comparison.axes, comparison.right, comparison.yours
    if max(len(axes.rows), len(axes.columns)) <= MAX_LABELS:
        return comparison
    at = 0 if yours is None else int((yours - right).abs().argmax())
    rows, columns = (
        visible_range(len(labels), centre, MAX_LABELS) if labels else slice(None)
        for labels, centre in zip((axes.rows, axes.columns), divmod(at, right.shape[1]), strict=True)
    )
    return replace(
        comparison,
        about=f"{comparison.about} The charts show {MAX_LABELS} tokens, and the table under Export has all.",
        axes=replace(axes, rows=axes.rows[rows], columns=axes.columns[columns]),
        right=right[rows, columns],
        yours=None if yours is None else yours[rows, columns],
    )


def figures(comparison: Comparison, palette: Palette) -> dict[str, Figure]:
    """The scale of the difference is never much finer than that of the results, or rounding would look like a bug."""
    axes, arrays = comparison.axes, results(comparison)
    if axes.kind in ("bars", "curve"):
        span = _span(list(arrays.values()), 0.4 if axes.kind == "bars" else 0.05)
        colours = {YOURS: palette.series[1], RIGHT: palette.series[0], DIFFERENCE: palette.faint}
        return {title: _series(values, axes, colours[title], title, span) for title, values in arrays.items()}
    limit = _limit(arrays[RIGHT]) or 1.0
    shared = weight_colours(palette) if axes.kind == "shares" else signed_colours(palette, limit)
    if axes.kind == "ids":
        shared = {"colorscale": colour_scale(palette.weights), "zmin": 0, "zmax": limit}
    scales = dict.fromkeys(arrays, shared)
    if DIFFERENCE in arrays:
        scales[DIFFERENCE] = signed_colours(palette, max(_limit(arrays[DIFFERENCE]), limit / 2))
    return {title: _map(values, axes, scales[title], title) for title, values in arrays.items()}


def table(comparison: Comparison) -> pd.DataFrame:
    """A row for each number."""
    axes, places = comparison.axes, np.indices(comparison.right.shape).reshape(comparison.right.ndim, -1)
    named = [(axes.y, axes.rows), (axes.x, axes.columns)][-len(places) :]
    first = 1 if axes.kind == "curve" else 0
    columns = {
        name: np.asarray(labels)[at] if labels else at + first for (name, labels), at in zip(named, places, strict=True)
    }
    return pd.DataFrame(columns | {title.lower(): values.ravel() for title, values in results(comparison).items()})
