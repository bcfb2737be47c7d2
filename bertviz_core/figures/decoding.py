"""One step of greedy decoding: the three kinds of attention, and the choice that they lead to."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from bertviz_core.figures.base import bars, heatmap, token_axis, weight_colours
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
    across: dict = token_axis(columns, 15) | {"side": "top", "range": [-0.5, len(columns) - 0.5]}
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
