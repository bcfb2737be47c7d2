"""The parts that every chart is made of."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bertviz_core.figures import spec
from bertviz_core.figures.spec import Figure
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import number


def escaped(text: str, max_length: int = 24) -> str:
    """Users' text for a label or a hover. Plotly would read `<s>` as a tag and `$x$` as a formula."""
    short = text if len(text) <= max_length else text[: max_length - 1] + "…"
    return html.escape(short, quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def chart(*traces: Any, height: int, x_title: str = "", y_title: str = "", **layout: Any) -> Figure:
    """A figure with tight margins and named axes. `theme.themed` adds the fonts and colours."""
    figure = Figure(
        traces,
        {
            "height": height,
            "margin": {"l": 4, "r": 4, "t": 8, "b": 4},
            "xaxis": {"title": {"text": x_title}},
            "yaxis": {"title": {"text": y_title}},
            "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        },
    )
    return figure.update_layout(**layout)


def categories(labels: Sequence[str]) -> list[str]:
    """Coordinates for tokens. The position keeps repeated words apart, and shows on hover."""
    return [f"{escaped(label)} ({position})" for position, label in enumerate(labels)]


def token_axis(labels: Sequence[str]) -> dict[str, Any]:
    """An axis for `categories(labels)` that names them all. `sizing.py` gives the chart room for that."""
    return {
        "type": "category",
        "tickvals": list(range(len(labels))),
        "ticktext": [escaped(label, 16) for label in labels],
        "showgrid": False,
    }


def colour_scale(stops: Sequence[str]) -> list[tuple[float, str]]:
    return [(index / (len(stops) - 1), colour) for index, colour in enumerate(stops)]


def signed_colours(palette: Palette, limit: float) -> dict[str, Any]:
    """For a heatmap of signed values: a diverging scale that is centred on zero."""
    return {"colorscale": colour_scale(palette.signed), "zmin": -limit, "zmax": limit}


def weight_colours(palette: Palette) -> dict[str, Any]:
    """For a heatmap of attention weights or probabilities: the viewer's square-root scale, from 0 to 1."""
    return {"colorscale": [(place**2, colour) for place, colour in colour_scale(palette.weights)], "zmin": 0, "zmax": 1}


def heatmap(
    values: ArrayLike,
    colours: dict[str, Any],
    *,
    height: int,
    x_title: str,
    y_title: str,
    value_title: str,
    columns: Sequence[str] | None = None,
    rows: Sequence[str] | None = None,
) -> Figure:
    """A matrix with its first row on top. `rows` and `columns` are labels; without them an axis counts from 0."""
    trace = spec.heatmap(
        z=np.asarray(values, dtype=np.float32),
        x=categories(columns) if columns else None,
        y=categories(rows) if rows else None,
        colorbar={"title": {"text": value_title, "side": "right"}, "thickness": 10, "outlinewidth": 0, "xpad": 4},
        hovertemplate=f"{y_title} %{{y}}<br>{x_title} %{{x}}<br>{value_title} <b>%{{z:.4~g}}</b><extra></extra>",
        **colours,
    )
    plain = {"showgrid": False, "zeroline": False}
    return chart(
        trace,
        height=height,
        x_title=x_title,
        y_title=y_title,
        xaxis=token_axis(columns) if columns else plain,
        yaxis={"autorange": "reversed", **(token_axis(rows) if rows else plain)},
    )


def bars(labels: Sequence[str], values: ArrayLike, colour: str | Sequence[str], title: str, **layout: Any) -> Figure:
    """Labelled bars from the top down, each with its number. The axis runs from 0 unless `layout` says otherwise."""
    lengths = np.asarray(values, dtype=float)
    trace = spec.bar(
        x=lengths,
        y=categories(labels),
        orientation="h",
        marker_color=colour,
        text=[number(value, 3) for value in lengths],
        textposition="outside",
        cliponaxis=False,
        customdata=[escaped(label) for label in labels],
        hovertemplate=f"%{{customdata}}<br>{title} <b>%{{x:.4g}}</b><extra></extra>",
    )
    figure = chart(
        trace,
        height=56 + 26 * len(labels),
        x_title=title,
        xaxis_range=[min(0, 1.25 * lengths.min()), max(0, 1.25 * lengths.max()) if lengths.any() else 1],
        yaxis={"autorange": "reversed", **token_axis(labels)},
    )
    return figure.update_layout(**layout)


def attention_map(weights: ArrayLike, labels: Sequence[str], palette: Palette, height: int) -> Figure:
    """One head: each row looks at each column."""
    titles = {"x_title": "…looks at", "y_title": "this token…", "value_title": "attention"}
    return heatmap(weights, weight_colours(palette), height=height, columns=labels, rows=labels, **titles)


def signed(number: float, digits: int = 2) -> str:
    """With a real minus sign, and never −0.00."""
    return f"{number:z.{digits}f}".replace("-", "−")


def padded_range(values: ArrayLike, share: float) -> list[float]:
    """An axis through zero for bars of either sign, with room for a number beyond the end of each."""
    low, high = min(0.0, float(np.min(values))), max(0.0, float(np.max(values)))
    room = share * (high - low)
    return [low - room * (low < 0), high + room * (high > 0)] if room else [0, 1]
