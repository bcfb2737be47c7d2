"""Charts of circuits: what a patch restores at each layer and token, and a head on repeated tokens."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from bertviz_core.figures.base import attention_map, heatmap, signed_colours, weight_colours
from bertviz_core.figures.spec import Figure
from bertviz_core.viewer.palette import Palette

REPEAT_HEIGHT = 330
OUTLINE_MARGIN = 0.03  # of the map's width, between the links that a score counts and their outline


def residual_patching_heatmap(restored: ArrayLike, labels: Sequence[str], palette: Palette) -> Figure:
    """`restored` is (layers, tokens). The scale reaches 100%, or further if a patch overshoots."""
    shares = np.asarray(restored)
    layers, colours = len(shares), signed_colours(palette, max(1.0, float(np.abs(shares).max())))
    titles = {"x_title": "this token's vector…", "y_title": "…as it enters layer", "value_title": "gap restored"}
    figure = heatmap(shares, colours, height=min(350, 190 + 30 * layers), columns=labels, **titles)
    hover = "%{x}<br>entering layer %{y}<br>restores <b>%{z:.1%}</b><extra></extra>"
    figure.update_traces(y=range(1, layers + 1), hovertemplate=hover, colorbar_tickformat=".0%", xgap=1, ygap=1)
    return figure.update_layout(yaxis={"tick0": 1, "dtick": -(-layers // 14)})


def _outline(corners: Sequence[tuple[float, float]], palette: Palette) -> dict[str, object]:
    path = "M" + "L".join(f"{x:g},{y:g}" for x, y in corners) + "Z"
    return {"type": "path", "path": path, "line": {"color": palette.chosen, "width": 2}}


def repeat_map(
    weights: ArrayLike, labels: Sequence[str], repeat_start: int, rows: range, offset: int, palette: Palette
) -> Figure:
    """One head's attention, with an outline around the links from each of `rows` to `back` tokens before it.

    `again` is the position at which the repeat starts.
    """
    figure, last = attention_map(weights, labels, palette, REPEAT_HEIGHT), len(labels) - 0.5
    top, bottom, margin = rows.start - 0.5, rows.stop - 0.5, max(1.0, OUTLINE_MARGIN * len(labels))
    corners = [(top, -margin), (top, margin), (bottom, margin), (bottom, -margin)]
    figure.add_shape(**_outline([(row - offset + side, row) for row, side in corners], palette))
    dotted = {"type": "line", "line": {"color": palette.faint, "width": 1, "dash": "dot"}}
    figure.add_shape(x0=repeat_start - 0.5, x1=repeat_start - 0.5, y0=-0.5, y1=last, **dotted)
    figure.add_shape(y0=repeat_start - 0.5, y1=repeat_start - 0.5, x0=-0.5, x1=last, **dotted)
    halves = {"tickvals": [repeat_start / 2, (repeat_start + last) / 2], "ticktext": ["first time", "repeat"]}
    return figure.update_traces(showscale=False).update_layout(
        xaxis=halves | {"range": [-0.5, last], "tickangle": 0},
        yaxis=halves | {"range": [last, -0.5], "autorange": False, "tickangle": -90},
    )


def repeat_close_up(
    weights: ArrayLike, labels: Sequence[str], rows: range, columns: range, offset: int, palette: Palette
) -> Figure:
    """A few of the repeat's `rows` by name, with a frame around each link that goes `back` tokens."""
    where = "in the repeat" if columns.start >= rows.start else "the first time"
    figure = heatmap(
        np.asarray(weights)[np.ix_(rows, columns)],
        weight_colours(palette),
        height=REPEAT_HEIGHT,
        x_title=f"…looks at, {where}",
        y_title="this token, in the repeat…",
        value_title="attention",
        columns=[labels[at] for at in columns],
        rows=[labels[at] for at in rows],
    )
    for y, row in enumerate(rows):
        if row - offset in columns:
            x, sides = columns.index(row - offset), ((-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5))
            figure.add_shape(**_outline([(x + across, y + down) for across, down in sides], palette))
    return figure.update_layout(xaxis={"tickangle": 90})
