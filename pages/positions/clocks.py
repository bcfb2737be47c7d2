"""Why sinusoids: a count beside three clock hands, whose periods are made up so that every angle is round."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from bertviz_core.figures import spec
from bertviz_core.figures.base import chart
from bertviz_core.figures.spec import Figure, Spec
from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.parts import Box
from bertviz_core.ui.view import View
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import Reading, listed, reading

PERIODS = {"fast": 8, "middle": 24, "slow": 72}  # how many positions each hand takes for a full turn
LENGTH = max(PERIODS.values())
HEIGHT = 330
MAX_SHIFT = 7  # less than one period of the fast hand


def hand_tips(period: int) -> Tensor:
    """(LENGTH,): the hand's tip at each position, as a complex number: the cosine across, and the sine up."""
    return torch.exp(1j * math.tau * torch.arange(LENGTH, dtype=torch.float64) / period)


def confusable_positions(position: int, *periods: int) -> list[int]:
    """The other positions at which all of these hands stand as they do at `position`."""
    tips = torch.stack([hand_tips(period) for period in periods])
    same = torch.isclose(tips, tips[:, [position]]).all(dim=0)
    return [other for other in same.nonzero().flatten().tolist() if other != position]


def rotation_degrees(shift: int, period: int) -> float:
    """How far a shift turns a hand. The position that it starts from plays no part."""
    return 360 * shift / period


# Figures


def _curve(heights: Sequence[float], name: str, position: int, shift: int, palette: Palette) -> list[Spec]:
    """A number for every position, with the chosen one and the shifted one marked."""
    hover = f"position %{{x}}<br>{name} <b>%{{y:.2~f}}</b><extra></extra>"
    line = {"color": palette.faint, "width": 1.5, "shape": "spline"}
    marks = [
        spec.scatter(x=[at], y=[heights[at]], mode="markers", marker=marker, name=f"position {at}", hovertemplate=hover)
        for at, marker in _markers(position, shift, palette).items()
    ]
    return [spec.scatter(y=heights, mode="lines", line=line, hovertemplate=hover, showlegend=False), *marks]


def _markers(position: int, shift: int, palette: Palette) -> dict[int, Spec]:
    return {
        position: {"color": palette.ink, "size": 10},
        position + shift: {"color": palette.chosen, "size": 11, "symbol": "diamond"},
    }


def count_chart(length: int, position: int, shift: int, palette: Palette) -> Figure:
    traces = _curve(range(length), "count", position, shift, palette)
    legend = {"orientation": "v", "x": 0.03, "y": 1, "yanchor": "top"}
    return chart(*traces, height=HEIGHT, x_title="position", y_title="the number that is added", legend=legend)


def clock_chart(tips: Tensor, position: int, shift: int, degrees: float, palette: Palette) -> Figure:
    """Above, the face with the hand before and after the shift. Below, the tip's height at every position."""
    points, face = tips.numpy(), {"xaxis": "x2", "yaxis": "y2"}
    traces = _curve(points.imag.tolist(), "sine", position, shift, palette)
    arc = 0.45 * points[position] * np.exp(1j * np.radians(np.linspace(0, degrees, 30)))
    line = {"color": palette.faint, "width": 1.5, "dash": "dot"}
    traces.append(spec.scatter(x=arc.real, y=arc.imag, mode="lines", line=line, hoverinfo="skip", **face))
    for at, marker in _markers(position, shift, palette).items():
        tip = complex(points[at])
        hover = f"position {at}<br>sine <b>{tip.imag:z.2f}</b>, cosine <b>{tip.real:z.2f}</b><extra></extra>"
        style = {"line": {"color": marker["color"], "width": 3}, "marker": marker | {"size": [0, 11], "opacity": 1}}
        traces.append(spec.scatter(x=[0, tip.real], y=[0, tip.imag], hovertemplate=hover, **style, **face))
    rim = {"type": "circle", "xref": "x2", "yref": "y2", "x0": -1, "x1": 1, "y0": -1, "y1": 1, "layer": "below"}
    turn = {"text": f"turns {degrees:g}°", "xref": "x2", "yref": "y2", "x": 0, "y": -1.25, "showarrow": False}
    return chart(
        *traces,
        height=HEIGHT,
        x_title="position",
        y_title="tip's height",
        xaxis={"range": [-2, len(points) + 1], "zeroline": False},
        yaxis={"domain": [0, 0.36], "range": [-1.25, 1.25], "tickvals": [-1, 0, 1]},
        xaxis2={"anchor": "y2", "visible": False, "range": [-1.15, 1.15]},
        yaxis2={"anchor": "x2", "visible": False, "range": [-1.45, 1.15], "domain": [0.39, 1], "scaleanchor": "x2"},
        shapes=[rim | {"line": {"color": palette.faint, "width": 1}}],
        annotations=[turn],
        showlegend=False,
    )


# The reading and the view


def read_clocks(position: int, shift: int) -> Reading:
    return reading(
        "The fast hand alone confuses position {position} with {fast} others of these {length}; the three together "
        "confuse it with {together}. A shift of {shift} turns them by {turns}, wherever it starts.",
        position=position,
        fast=len(confusable_positions(position, PERIODS["fast"])),
        length=LENGTH,
        together=len(confusable_positions(position, *PERIODS.values())) or "none",
        shift=shift,
        turns=listed([f"{rotation_degrees(shift, period):g}°" for period in PERIODS.values()]),
    )


def show_clocks(view: View, control_row: Box) -> None:
    with control_row:
        position = view.slider("Position", "position", 20, 0, LENGTH - 1 - MAX_SHIFT, width=230)
        shift = view.number_box("Shift", "shift", 3, 1, MAX_SHIFT, width=125)
    view.explain(view.prose["Clocks"])
    first, *others = view.columns(1, 1, 1, 1)
    with first:
        view.markdown("**A count** never stops growing")
        view.chart(count_chart(LENGTH, position, shift, view.palette), "count", "The position as a count")
    table = pd.DataFrame({"position": range(LENGTH)})
    for column, (name, period) in zip(others, PERIODS.items(), strict=True):
        tips = hand_tips(period)
        table[f"{name} sine"], table[f"{name} cosine"] = tips.imag.numpy(), tips.real.numpy()
        with column:
            view.markdown(f"**{name.title()} hand**: a turn in {period} positions")
            figure = clock_chart(tips, position, shift, rotation_degrees(shift, period), view.palette)
            view.chart(figure, f"clock_{name}", f"The {name} hand, and the wave that its tip traces")
    view.read(read_clocks(position, shift))
    view.data("The tips of the three hands", table)
    show_prose(view, "Why sinusoids, and not a count?")
    view.code(hand_tips, confusable_positions, rotation_degrees)
