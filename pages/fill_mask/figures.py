"""Charts of the predictions for a mask."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from bertviz_core.analysis.tasks.fill_mask import TokenPrediction
from bertviz_core.figures import spec
from bertviz_core.figures.base import categories, chart, escaped, token_axis, weight_colours
from bertviz_core.figures.predictions import HOVER, hover_text
from bertviz_core.figures.spec import Figure, Spec
from bertviz_core.viewer.palette import Palette


def _rank_axis(vocab_size: int) -> dict[str, Any]:
    ticks = [10**power for power in range(len(str(vocab_size)))]
    limits = [-0.15, math.log10(vocab_size) + 0.1]
    return {"type": "log", "tickvals": ticks, "ticktext": [f"{tick:,}" for tick in ticks], "range": limits}


def rank_probability_plot(
    probabilities: Tensor, marked: TokenPrediction, is_tracked: bool, palette: Palette, height: int
) -> Figure:
    """Every token's probability by its rank, with one token marked, beside a blind guess."""
    size = len(probabilities)
    ranks = np.unique(np.geomspace(1, size, 160).round().astype(int))
    ordered = np.sort(probabilities.numpy())[::-1]
    colour = palette.chosen_ink if is_tracked else palette.ink
    return chart(
        spec.scatter(
            x=ranks,
            y=ordered[ranks - 1],
            mode="lines",
            name=f"all {size:,} tokens",
            line={"color": palette.masked, "width": 2.5},
            hovertemplate="rank %{x:,}<br>probability <b>%{y:.2g}</b><extra></extra>",
        ),
        spec.scatter(
            x=[1, size],
            y=[1 / size] * 2,
            mode="lines",
            name="a blind guess",
            line={"color": palette.faint, "dash": "dot", "width": 1.5},
            hovertemplate="a blind guess <b>%{y:.2g}</b><extra></extra>",
        ),
        spec.scatter(
            x=[marked.rank],
            y=[marked.probability],
            mode="markers+text",
            text=[f"<b>{escaped(marked.token)}</b>"],
            textposition="top right" if marked.rank < size**0.5 else "bottom left",
            textfont={"color": colour, "size": 15},
            marker={"color": colour, "size": 12},
            customdata=[hover_text(marked)],
            hovertemplate=HOVER,
            showlegend=False,
            cliponaxis=False,
        ),
        height=height,
        x_title="rank among all tokens",
        y_title="probability",
        xaxis=_rank_axis(size),
        yaxis={"type": "log", "exponentformat": "power", "nticks": 6, "minorloglabels": "none"},
    )


def _track(
    track: Sequence[TokenPrediction], index: int, tracked_id: int | None, palette: Palette, **points: Any
) -> Spec:
    """One token's line. Its dashes and markers tell it from the others without colour."""
    dash, symbol, colour = [("solid", "circle", palette.ink), ("dot", "square", palette.faint)][index % 2]
    if track[0].token_id == tracked_id:
        dash, symbol, colour = "solid", "diamond", palette.chosen
    return spec.scatter(
        mode="lines+markers",
        name=escaped(track[0].token, 16),
        line={"color": colour, "dash": dash, "width": 2},
        marker={"symbol": symbol, "size": 8},
        customdata=list(map(hover_text, track)),
        hovertemplate=HOVER,
        **points,
    )


def reveal_lines(
    steps: Sequence[str],
    tracks: Sequence[Sequence[TokenPrediction]],
    tracked_id: int | None,
    now: float,
    palette: Palette,
    height: int,
) -> Figure:
    """A few tokens' probabilities as each right-hand word appears. `now` is the slider's place among the steps."""
    lines = [
        _track(track, index, tracked_id, palette, x=categories(steps), y=[guess.probability for guess in track])
        for index, track in enumerate(tracks)
    ]
    band = {"type": "rect", "x0": now - 0.35, "x1": now + 0.35, "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    return chart(
        *lines,
        height=height,
        x_title="last word revealed",
        y_title="probability",
        xaxis=token_axis(steps),
        yaxis_rangemode="tozero",
        showlegend=True,
        shapes=[{**band, "fillcolor": palette.rule, "opacity": 0.6, "line": {"width": 0}}],
    )


def _layer_frame(rows: int) -> dict[str, Any]:
    """Fixed margins keep each layer at the same height in the two charts that stand side by side."""
    names = ["input", *map(str, range(1, rows))]
    return {
        "height": 84 + max(18 * rows, 150),
        "y_title": "after layer",
        "margin": {"l": 4, "r": 4, "t": 32, "b": 52},
        "yaxis": {"tickvals": list(range(rows)), "ticktext": names, "range": [rows - 0.5, -0.5], "zeroline": False},
    }


def logit_lens_grid(tops: Sequence[Sequence[TokenPrediction]], palette: Palette) -> Figure:
    """The top predictions after each layer, shaded by probability."""
    places = list(range(1, len(tops[0]) + 1))
    cells = spec.heatmap(
        z=[[guess.probability for guess in row] for row in tops],
        x=places,
        text=[[escaped(guess.token, 13) for guess in row] for row in tops],
        texttemplate="%{text}",
        textfont={"size": 14},
        customdata=[list(map(hover_text, row)) for row in tops],
        hovertemplate=HOVER,
        xgap=2,
        ygap=2,
        colorbar={"title": {"text": "probability", "side": "right"}, "thickness": 10, "outlinewidth": 0, "xpad": 4},
        **weight_colours(palette),
    )
    figure = chart(cells, x_title="rank of the prediction", xaxis={"tickvals": places}, **_layer_frame(len(tops)))
    return figure.update_layout(xaxis_showgrid=False, yaxis_showgrid=False)


def logit_lens_ranks(
    tracks: Sequence[Sequence[TokenPrediction]], tracked_id: int | None, vocab_size: int, palette: Palette
) -> Figure:
    """How a few tokens climb the ranking, layer by layer."""
    layers = list(range(len(tracks[0])))
    lines = [
        _track(track, index, tracked_id, palette, x=[guess.rank for guess in track], y=layers)
        for index, track in enumerate(tracks)
    ]
    frame = _layer_frame(len(layers))
    return chart(
        *lines, x_title="rank (1 is the top prediction)", xaxis=_rank_axis(vocab_size), showlegend=True, **frame
    )
