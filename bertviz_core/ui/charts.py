"""Put a figure on the page, in the visitor's theme."""

from collections.abc import Callable
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from bertviz_core.figures.spec import Figure, Spec
from bertviz_core.ui import state
from bertviz_core.viewer.palette import DARK, LIGHT, Palette

CLEAR = "rgba(0,0,0,0)"
LARGE_TYPE, TALLER = 1.25, 1.12  # for a presenter


class _Finished(go.Figure):
    """Streamlit takes only Plotly's class. This one hands over our dictionary, and neither checks nor copies it."""

    def __init__(self, drawn: Spec) -> None:
        self._drawn = drawn

    def to_dict(self) -> Spec:
        return self._drawn


def palette() -> Palette:
    return DARK if st.context.theme.type == "dark" else LIGHT


def _enlarged(part: Any, name: str = "") -> Any:
    """A figure's dictionary with every font larger."""
    if isinstance(part, list | tuple):
        return [_enlarged(item) for item in part]
    if not isinstance(part, dict):
        return part
    larger = {"size": part["size"] * LARGE_TYPE} if name.endswith("font") and "size" in part else {}
    return {key: _enlarged(value, key) for key, value in part.items()} | larger


def show(figure: Figure, key: str, alt: str, on_point: Callable[[dict], None] | None = None) -> None:
    """`key` keeps the chart in place between runs, so that it does not flicker. `alt` is for screen readers."""
    colours = palette()
    title = {"standoff": 8, "font": {"size": 15}}
    axis = {"automargin": True, "gridcolor": colours.rule, "zerolinecolor": colours.faint, "title": title}
    figure.layout["template"] = {
        "layout": {
            "font": {"family": '"Source Sans", sans-serif', "size": 14, "color": colours.ink},
            "hoverlabel": {"font": {"size": 14, "color": colours.ink}, "bgcolor": colours.panel},
            "xaxis": axis,
            "yaxis": axis,
        },
        "data": {"heatmap": [{"colorbar": {"title": {"font": title["font"]}}}]},
    }
    drawn = figure.update_layout(paper_bgcolor=CLEAR, plot_bgcolor=CLEAR).to_dict()
    if state.flag("present"):
        drawn = _enlarged(drawn)
        drawn["layout"]["height"] = round(drawn["layout"]["height"] * TALLER)

    def selected() -> None:
        if on_point and (points := st.session_state[f"chart_{key}"]["selection"]["points"]):
            on_point(points[0])

    clicks: dict[str, Any] = {"on_select": selected, "selection_mode": "points"} if on_point else {}
    config = {"displayModeBar": False}
    st.plotly_chart(_Finished(drawn), theme=None, key=f"chart_{key}", alt=alt, config=config, **clicks)
