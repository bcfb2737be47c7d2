"""Vectors as columns under their tokens, in several aligned heatmaps."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from bertviz_core.figures import spec
from bertviz_core.figures.base import categories, chart, colour_scale, token_axis
from bertviz_core.figures.spec import Figure
from bertviz_core.viewer.palette import Palette

MAX_TOKENS = 24
MAX_DIMENSIONS = 12


class VectorStrip(NamedTuple):
    name: str
    vectors: Tensor  # (tokens, width)
    own_scale: bool = False  # only for the last strip; the others share one


def visible_range(count: int, chosen: int, size: int) -> slice:
    """The block of `size` indices that holds the chosen one. The last block is moved back to be full."""
    start = max(0, min(chosen - chosen % size, count - size))
    return slice(start, min(count, start + size))


def strip_chart(
    rows: Sequence[VectorStrip], labels: Sequence[str], token: int, dimension: int, palette: Palette, height: int
) -> Figure:
    """The tokens around `token`, which is outlined, and the dimensions around `dimension`."""
    across, down = (
        visible_range(len(labels), token, MAX_TOKENS),
        visible_range(rows[0].vectors.shape[1], dimension, MAX_DIMENSIONS),
    )
    values = [row.vectors[across, down].T.numpy() for row in rows]
    band, shared = 1 / len(rows), sum(not row.own_scale for row in rows)

    def colours(cells: Sequence[np.ndarray], top: float, length: float) -> dict:
        limit = float(np.quantile(np.abs(cells), 0.98)) or 1.0  # a few outliers would wash out the rest
        bar = {"y": top, "yanchor": "top", "len": length, "thickness": 10, "outlinewidth": 0, "ypad": 4, "xpad": 4}
        named = {"title": {"text": "value", "side": "right"}, "tickformat": ".2~g", "tickfont": {"size": 13}}
        ticks = {"tickvals": [-0.8 * limit, 0, 0.8 * limit]}
        return {
            "colorscale": colour_scale(palette.signed),
            "cmin": -limit,
            "cmax": limit,
            "colorbar": bar | named | ticks,
        }

    traces, notes = [], []
    axes: dict[str, Any] = {}
    for index, (row, cells) in enumerate(zip(rows, values, strict=True)):
        suffix, top = str(index + 1) if index else "", 1 - index * band
        traces.append(
            spec.heatmap(
                z=cells,
                x=categories(labels)[across],
                y0=down.start,
                yaxis=f"y{suffix}",
                coloraxis="coloraxis2" if row.own_scale else "coloraxis",
                xgap=2,
                hovertemplate=f"%{{x}}, dimension %{{y}}<br>{row.name} <b>%{{z:.4~g}}</b><extra></extra>",
            )
        )
        axes[f"yaxis{suffix}"] = {
            "domain": [max(0, top - 0.88 * band), top],
            "range": [down.stop - 0.5, down.start - 0.5],
            "tickvals": [dimension],
            "ticks": "outside",
            "showgrid": False,
            "zeroline": False,
        }
        beside = {"xref": "paper", "yref": "paper", "x": 0, "xanchor": "right", "xshift": -32, "yanchor": "middle"}
        notes.append({"text": f"<b>{row.name}</b>", "y": top - 0.44 * band, "showarrow": False, **beside})

    column = token - across.start
    outline = {"type": "rect", "x0": column - 0.5, "x1": column + 0.5, "yref": "paper", "y0": 0, "y1": 1}
    rows_are = {"xref": "paper", "yref": "paper", "x": 0.5, "y": 0, "yanchor": "top", "showarrow": False}
    notes.append({"text": f"Rows: dimensions {down.start}–{down.stop - 1} of {rows[0].vectors.shape[1]}", **rows_are})
    return chart(
        *traces,
        height=height,
        margin={"l": 120, "b": 22},
        xaxis={
            "side": "top",
            "tickangle": -90 if across.stop - across.start > 12 else None,
            **token_axis(labels[across]),
        },
        coloraxis=colours(values[:shared], 1, shared * band),
        coloraxis2=colours(values[-1:], band, band),
        annotations=notes,
        shapes=[{**outline, "line": {"color": palette.chosen, "width": 2.5}}],
        **axes,
    )
