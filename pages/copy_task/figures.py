"""One step of greedy decoding: the three kinds of attention, and the choice that they lead to."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from bertviz_core.figures import spec
from bertviz_core.figures.base import bars, categories, chart, colour_scale, heatmap, token_axis, weight_colours
from bertviz_core.figures.spec import Figure
from bertviz_core.viewer.palette import Palette

HEIGHT, TOP = 310, 66


def attention_map(
    weights: ArrayLike,
    rows: Sequence[str],
    columns: Sequence[str],
    titles: tuple[str, str],
    palette: Palette,
    step: int | None = None,
    causal: bool = False,
    with_scale: bool = False,
) -> Figure:
    """With a `step` (from 1), its row is framed and what is still to come is blank. `titles` name rows and columns."""
    cells = np.asarray(weights, dtype=np.float32).copy()
    if step:
        cells[step:] = np.nan
        rows = [*rows[:step], *[""] * (len(rows) - step)]
    if causal:
        cells[np.triu_indices(len(cells), 1)] = np.nan
        columns = [*columns[:step], *[""] * (len(columns) - len(columns[:step]))]
    names = {"y_title": titles[0], "x_title": titles[1], "value_title": "attention"}
    figure = heatmap(cells, weight_colours(palette), height=HEIGHT, rows=rows, columns=columns, **names)
    figure.update_traces(xgap=1, ygap=1, hoverongaps=False, showscale=with_scale, colorbar_dtick=0.5)
    if step:
        frame = {"color": palette.chosen, "width": 2.5}
        figure.add_shape(type="rect", xref="paper", x0=0, x1=1, y0=step - 1.5, y1=step - 0.5, line=frame)
    upright = len(columns) <= 11 and max(map(len, columns[causal:]), default=0) <= 2
    across: dict = token_axis(columns) | {"side": "top", "range": [-0.5, len(columns) - 0.5]}
    across["tickangle"] = 0 if upright else -90
    if upright and causal:
        across["ticktext"][0] += "<br> "  # "start" is wider than its column, so it goes on a line of its own
    down = {"autorange": False, "range": [len(rows) - 0.5, -0.5]}
    fixed = {"fixedrange": True, "ticks": "", "ticklabelstandoff": 3, "tickfont": {"size": 13}}
    return figure.update_layout(xaxis=across | fixed, yaxis=down | fixed, margin={"t": TOP, "l": 52})


def next_symbol_bars(symbols: Sequence[str], probabilities: ArrayLike, palette: Palette) -> Figure:
    probs = np.asarray(probabilities)
    colours = [palette.chosen if index == probs.argmax() else palette.faint for index in range(len(probs))]
    figure = bars(symbols, probs, colours, "probability", height=HEIGHT, xaxis_range=[0, 1.4], margin={"t": TOP})
    figure.update_traces(text=[f"{p:.2f}" for p in probs], textfont_size=13, constraintext="none")
    across = {"tickvals": [0, 0.5, 1], "side": "top", "tickangle": 0, "fixedrange": True}
    return figure.update_layout(xaxis=across, yaxis={"tickfont_size": 13, "title_text": "symbol", "fixedrange": True})


FIXED_AXIS = {"fixedrange": True, "showgrid": False, "zeroline": False}


def attention_mask_grid(attn_mask: Tensor, tokens: Sequence[str], palette: Palette, inputs: int = 0) -> Figure:
    """Which token may look at which. In an encoder-decoder the first `inputs` tokens are the encoder's."""
    trace = spec.heatmap(
        z=attn_mask.int().tolist(),
        x=categories(tokens),
        y=categories(tokens),
        text=[["yes" if cell else "no" for cell in row] for row in attn_mask.tolist()],
        texttemplate="%{text}",
        textfont_size=13,
        hovertemplate="May %{y} look at %{x}? <b>%{text}</b><extra></extra>",
        colorscale=colour_scale([palette.weights[0], palette.attention]),
        showscale=False,
        **{"zmin": 0, "zmax": 1, "xgap": 2, "ygap": 2},
    )
    edges = [-0.5, len(tokens) - 0.5]
    axis = token_axis(tokens) | FIXED_AXIS | {"tickfont_size": 13, "ticks": ""}
    figure = chart(
        trace,
        height=235,
        x_title="…may look at",
        y_title="this token…",
        xaxis=axis | {"tickangle": 0, "range": edges, "side": "top"},
        yaxis=axis | {"range": edges[::-1]},
        margin={"l": 76, "t": 48},
    )
    if inputs:
        frame = {"color": palette.chosen, "width": 3}
        figure.add_shape(type="rect", x0=-0.5, x1=inputs - 0.5, y0=inputs - 0.5, y1=edges[1], line=frame)
    return figure
