"""The room that a chart needs to name every token on its axes, in pixels.

Plotly fits the margins to the labels only in the browser, so they are estimated here.
"""

import html

from bertviz_core.figures.spec import Figure, Spec

LABEL_PITCH = 14  # from one label to the next
CHARACTER_WIDTH, TITLE_SIZE, COLOUR_BAR_WIDTH = 6.5, 26, 70


def _labels(axis: Spec) -> list[str]:
    """An axis with a domain belongs to one panel among several, which are laid out by hand."""
    return axis.get("ticktext", []) if axis.get("type") == "category" and "domain" not in axis else []


def _thickness(axis: Spec, lengthwise: bool) -> float:
    """Of an axis's labels and title. `lengthwise` labels point away from the plot."""
    longest = max((len(html.unescape(label)) for label in _labels(axis)), default=3)
    title = TITLE_SIZE if axis.get("title", {}).get("text") else 0
    return title + (CHARACTER_WIDTH * longest if lengthwise else LABEL_PITCH)


def _has_colour_bar_beside(figure: Figure) -> bool:
    return "coloraxis" in figure.layout or any(
        "colorbar" in trace and trace.get("showscale", True) and trace["colorbar"].get("orientation") != "h"
        for trace in figure.data
    )


def min_height(figure: Figure) -> int:
    """0 if its rows have no names."""
    across, margin = figure.layout.get("xaxis", {}), figure.layout.get("margin", {})
    if not (rows := _labels(figure.layout.get("yaxis", {}))):
        return 0
    near, far = (margin.get(side, 0) for side in ("tb" if across.get("side") == "top" else "bt"))
    turned = bool(_labels(across)) and across.get("tickangle") != 0
    return round(LABEL_PITCH * len(rows) + max(near, _thickness(across, turned)) + far)


def min_width(figure: Figure) -> int:
    """0 if its columns have no names. In less room than this, the chart scrolls sideways."""
    down, margin = figure.layout.get("yaxis", {}), figure.layout.get("margin", {})
    if not (columns := _labels(figure.layout.get("xaxis", {}))):
        return 0
    left = max(margin.get("l", 0), _thickness(down, down.get("tickangle") != -90))
    right = COLOUR_BAR_WIDTH if _has_colour_bar_beside(figure) else margin.get("r", 0)
    return round(LABEL_PITCH * len(columns) + left + right)
