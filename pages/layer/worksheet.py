"""A sum laid out as a picture: heatmaps and bars side by side, whose rows line up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bertviz_core.figures.base import colour_scale, signed, signed_colours
from bertviz_core.figures.spec import Figure
from bertviz_core.viewer.palette import Palette


class PanelBox(NamedTuple):
    """Across in fractions of the width; down in pixels, since text does not stretch."""

    left: float
    right: float
    top: int
    height: int


@dataclass(frozen=True)
class RowLabels:
    """Both are Plotly markup, so users' text must be escaped already."""

    names: Sequence[str]  # all different; shown on hover
    ticks: Sequence[str]

    @classmethod
    def named(cls, *names: str) -> "RowLabels":
        return cls(names, names)

    def __len__(self) -> int:
        return len(self.names)

    def axis(self) -> dict[str, Any]:
        return {"type": "category", "tickvals": list(range(len(self))), "ticktext": list(self.ticks)}


class Worksheet:
    """Signed heatmaps share one colour scale, so that they can be compared."""

    def __init__(self, palette: Palette, height: int) -> None:
        self.palette, self.height = palette, height
        self.traces: list[dict[str, Any]] = []
        self.layout: dict[str, Any] = {"annotations": [], "shapes": []}
        self.magnitudes: list[np.ndarray] = []
        self.panels = 0

    def _paper_y(self, pixels_down: float) -> float:
        return 1 - pixels_down / self.height

    def panel(self, box: PanelBox, title: str, x: dict[str, Any], y: dict[str, Any]) -> dict[str, str]:
        """A new pair of axes. Returns what puts a trace on them."""
        self.panels += 1
        number = "" if self.panels == 1 else str(self.panels)
        plain = {"showgrid": False, "zeroline": False, "fixedrange": True, "ticks": "", "tickfont": {"size": 13}}
        down = [self._paper_y(box.top + box.height), self._paper_y(box.top)]
        self.layout[f"xaxis{number}"] = plain | {"domain": [box.left, box.right], "anchor": f"y{number}"} | x
        self.layout[f"yaxis{number}"] = plain | {"domain": down, "anchor": f"x{number}"} | y
        for axis, standoff in ((f"xaxis{number}", 4), (f"yaxis{number}", 16)):
            self.layout[axis]["title"] = self.layout[axis].get("title", {}) | {
                "font": {"size": 14},
                "standoff": standoff,
            }
        if title:
            self.note(title, box.left, box.top - 1)
        return {"xaxis": f"x{number}", "yaxis": f"y{number}"}

    def note(self, text: str, left: float, bottom: int) -> None:
        place = {"x": left, "y": self._paper_y(bottom), "xanchor": "left", "yanchor": "bottom"}
        self.layout["annotations"].append(
            {"text": text, "xref": "paper", "yref": "paper", "showarrow": False, "align": "left", **place}
        )

    def outline(self, box: PanelBox, colour: str) -> None:
        corners = {
            "x0": box.left,
            "x1": box.right,
            "y0": self._paper_y(box.top),
            "y1": self._paper_y(box.top + box.height),
        }
        line = {"color": colour, "width": 2}
        self.layout["shapes"].append({"type": "rect", "xref": "paper", "yref": "paper", "line": line, **corners})

    def _rows(self, box: PanelBox, rows: RowLabels, title: str = "") -> dict[str, Any]:
        """Rows from the top down, named only at the left edge."""
        shown = {
            "showticklabels": box.left == 0,
            "tickfont": {"size": 14},
            "ticklabelstandoff": 4,
            "title": {"text": title},
        }
        return rows.axis() | shown | {"range": [len(rows) - 0.5, -0.5]}

    def heatmap(
        self, box: PanelBox, values: ArrayLike, rows: RowLabels, title: str = "", x_title: str = "", y_title: str = ""
    ) -> None:
        """Vectors as rows of colour. A single vector is one row."""
        cells = np.atleast_2d(np.asarray(values, dtype=np.float32))
        self.magnitudes.append(np.abs(cells).ravel())
        x = {"title": {"text": x_title}, "showticklabels": bool(x_title), "range": [-0.5, cells.shape[1] - 0.5]}
        self.traces.append(
            {
                "type": "heatmap",
                "z": cells,
                "y": list(rows.names),
                "ygap": 2,
                "hoverongaps": False,
                "coloraxis": "coloraxis",
                "hovertemplate": "%{y}<br>dimension %{x}<br><b>%{z:.4~g}</b><extra></extra>",
                **self.panel(box, title, x, self._rows(box, rows, y_title)),
            }
        )

    def own_scale(self, title: str, top: int, height: int) -> None:
        """Take the last heatmap off the shared scale, where its numbers would bleach all the others."""
        del self.traces[-1]["coloraxis"]
        self.traces[-1] |= signed_colours(self.palette, colour_limit(self.magnitudes.pop()))
        self.traces[-1]["colorbar"] = self.colour_bar(title, top, height)

    def wrapped_heatmap(self, box: PanelBox, vector: ArrayLike, columns: int, title: str, unit: str) -> None:
        """A long vector in lines, like text. On one line it would have more numbers than the screen has pixels."""
        numbers = np.asarray(vector, dtype=np.float32)
        cells = np.pad(numbers, (0, -len(numbers) % columns), constant_values=np.nan).reshape(-1, columns)
        starts = range(0, len(numbers), columns)
        self.heatmap(box, cells, RowLabels.named(*(f"{i}–{min(i + columns, len(numbers)) - 1}" for i in starts)), title)
        self.traces[-1]["customdata"] = np.arange(cells.size, dtype=np.int32).reshape(cells.shape)
        self.traces[-1]["hovertemplate"] = f"{unit} %{{customdata}}<br><b>%{{z:.3f}}</b><extra></extra>"

    def bars(
        self,
        box: PanelBox,
        values: ArrayLike,
        rows: RowLabels,
        title: str,
        colour: str,
        digits: int = 2,
        top: float | None = None,
        overrides: Sequence[str] = (),
        y_title: str = "",
    ) -> None:
        """A column of numbers, with a bar beside each. Where `overrides` has a text, it replaces both."""
        numbers = np.asarray(values, dtype=float)
        overrides = overrides or [""] * len(numbers)
        lengths = np.where([bool(text) for text in overrides], 0, numbers)
        low, high = min(lengths.min(), 0), max(lengths.max(), 0) if top is None else top
        span = (high - low) or 1
        room = span * 0.05 / (box.right - box.left - 0.05)  # for the numbers, left of the bars
        axes = self.panel(box, title, {"visible": False, "range": [low - room, high]}, self._rows(box, rows, y_title))
        all_tiny = lengths.any() and not lengths.round(digits).any()  # or long bars would stand beside zeros
        written = [f"{value:z.0e}".replace("-", "−") if all_tiny else signed(value, digits) for value in numbers]
        texts = [text or own for text, own in zip(overrides, written, strict=True)]
        exact = [text or f"{value:z.4g}".replace("-", "−") for text, value in zip(overrides, numbers, strict=True)]
        hover = {"customdata": exact, "hovertemplate": "%{y}<br><b>%{customdata}</b><extra></extra>"}
        common = {"y": list(rows.names), "text": texts} | hover | axes
        bar = {"type": "bar", "orientation": "h", "marker": {"color": colour}, "textposition": "none", "width": 0.7}
        figures = {"type": "scatter", "mode": "text", "textposition": "middle left", "cliponaxis": False}
        self.traces += [common | bar | {"x": lengths}, common | figures | {"x": [low - room / 8] * len(texts)}]

    def colour_bar(self, title: str, top: int, height: int) -> dict[str, Any]:
        place = {"x": 1, "xpad": 10, "y": self._paper_y(top), "yanchor": "top", "ypad": 0, "len": height / self.height}
        look = {"thickness": 10, "outlinewidth": 0, "tickfont": {"size": 13}, "nticks": 5}
        return place | look | {"title": {"text": title, "side": "right", "font": {"size": 13}}}

    def figure(self, scale_top: int = 24, scale_height: int = 150) -> Figure:
        if self.magnitudes:
            limit = colour_limit(np.concatenate(self.magnitudes))
            self.layout["coloraxis"] = {
                "colorscale": colour_scale(self.palette.signed),
                "cmin": -limit,
                "cmax": limit,
                "colorbar": self.colour_bar("number", scale_top, scale_height),
            }
        frame = {"height": self.height, "margin": {"l": 4, "r": 4, "t": 0, "b": 0}}
        return Figure(self.traces, frame | {"showlegend": False} | self.layout)


def colour_limit(values: ArrayLike) -> float:
    """Where the scale ends. A few of BERT's dimensions are huge, and would bleach all the others."""
    magnitudes = np.abs(np.asarray(values))
    return float(np.nanquantile(magnitudes, 0.99) or np.nanmax(magnitudes) or 1)
