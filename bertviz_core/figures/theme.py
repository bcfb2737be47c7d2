"""A figure in a theme's fonts and colours, ready for plotly.js."""

from typing import Any

from bertviz_core.figures.sizing import min_height
from bertviz_core.figures.spec import Figure, Spec
from bertviz_core.viewer.palette import Palette

TRANSPARENT = "rgba(0,0,0,0)"
LARGE_FONT_SCALE, LARGE_HEIGHT_SCALE = 1.25, 1.12  # for a presenter


def _enlarged(part: Any, name: str = "") -> Any:
    """A figure's dictionary with every font larger."""
    if isinstance(part, list | tuple):
        return [_enlarged(item) for item in part]
    if not isinstance(part, dict):
        return part
    larger = {"size": part["size"] * LARGE_FONT_SCALE} if name.endswith("font") and "size" in part else {}
    return {key: _enlarged(value, key) for key, value in part.items()} | larger


def themed(figure: Figure, colours: Palette, large: bool = False) -> Spec:
    title = {"standoff": 8, "font": {"size": 15}}
    axis = {"automargin": True, "gridcolor": colours.rule, "zerolinecolor": colours.faint, "title": title}
    template = {
        "layout": {
            "font": {"family": '"Source Sans", sans-serif', "size": 14, "color": colours.ink},
            "hoverlabel": {"font": {"size": 14, "color": colours.ink}, "bgcolor": colours.panel},
            "xaxis": axis,
            "yaxis": axis,
        },
        "data": {"heatmap": [{"colorbar": {"title": {"font": title["font"]}}}]},
    }
    drawn = figure.to_dict()
    drawn["layout"] = drawn["layout"] | {
        "height": max(figure.layout["height"], min_height(figure)),
        "template": template,
        "paper_bgcolor": TRANSPARENT,
        "plot_bgcolor": TRANSPARENT,
    }
    if large:
        drawn = _enlarged(drawn)
        drawn["layout"]["height"] = round(drawn["layout"]["height"] * LARGE_HEIGHT_SCALE)
    return drawn
