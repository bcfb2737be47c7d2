"""Rotary positions: some pairs as clocks, the speeds of all, and one score as its two tokens move."""

import cmath
import math
from collections.abc import Mapping

from torch import Tensor

from bertviz_core.analysis.rotary import ShiftedScores, RopeFrequencies, wavelengths
from bertviz_core.figures import spec
from bertviz_core.figures.base import chart
from bertviz_core.figures.positions import spread_indices
from bertviz_core.figures.spec import Figure, Spec
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import number

HEIGHT, SCORE_HEIGHT = 290, 220
MAX_CLOCKS = 4
ACROSS, DOWN = 2.6, 3.6  # from one clock's centre to the next; a hand is 1 long


def _lines(by_layer_type: Mapping[str, RopeFrequencies], palette: Palette) -> list[tuple[str, str, Tensor, Spec]]:
    """A kind of layer, a name, speeds and a line's look. Those that the model uses come last, and so lie on top."""
    lines: list[tuple[str, str, Tensor, Spec]] = []
    for (kind, frequencies), colour in zip(by_layer_type.items(), (palette.series[0], palette.series[2]), strict=False):
        name = f"{kind} layers"
        if frequencies.n_scaled:
            lines.append((kind, f"{name}, plain", frequencies.unscaled, {"color": palette.faint, "dash": "dot", "width": 2}))
        style = {"color": colour, "dash": "dash" if kind == "local" else "solid", "width": 3}
        lines.append((kind, name + ", scaled" * bool(frequencies.n_scaled), frequencies.used, style))
    return lines


def clock_chart(by_layer_type: Mapping[str, RopeFrequencies], position: int, palette: Palette) -> Figure:
    """A row for each kind of layer. Every hand points right at position 0."""
    count = len(next(iter(by_layer_type.values())).used)
    pairs = spread_indices(count, 0, MAX_CLOCKS)
    traces, faces, notes = [], [], []
    for kind, name, frequencies, style in _lines(by_layer_type, palette):
        for column, pair in enumerate(pairs):
            x, y, angle = ACROSS * column, -DOWN * list(by_layer_type).index(kind), position * float(frequencies[pair])
            tip, degrees = cmath.exp(1j * angle), number(math.degrees(angle), 0) + "°"
            hover = f"{name}, pair {pair}<br>turned by <b>{degrees}</b><extra></extra>"
            marker = {"size": [0, 9], "color": style["color"], "opacity": 1, "line": {"width": 0}}
            hand = {"line": style | {"dash": "solid"}, "marker": marker, "hovertemplate": hover}
            traces.append(spec.scatter(x=[x, x + tip.real], y=[y, y + tip.imag], **hand))
            if frequencies is by_layer_type[kind].used:
                rim = {"line": {"color": palette.faint, "width": 1}, "layer": "below"}
                faces.append({"type": "circle", "x0": x - 1, "x1": x + 1, "y0": y - 1, "y1": y + 1, **rim})
                faces.append({"type": "line", "x0": x, "x1": x + 1, "y0": y, "y1": y, **rim})
                notes.append({"text": f"pair {pair}<br>{degrees}", "x": x, "y": y - 1, "yanchor": "top"})
    rows = {"tickvals": [-DOWN * row for row in range(len(by_layer_type))], "ticktext": [f"{kind}<br>layers" for kind in by_layer_type]}
    bare = {"showgrid": False, "zeroline": False, "constrain": "domain"}
    return chart(
        *traces,
        height=HEIGHT,
        xaxis={**bare, "visible": False, "range": [-1.3, ACROSS * (len(pairs) - 1) + 1.3]},
        yaxis={**bare, **rows, "scaleanchor": "x", "range": [-DOWN * (len(by_layer_type) - 1) - 2.4, 1.2]},
        shapes=faces,
        annotations=[note | {"showarrow": False, "font": {"size": 13}} for note in notes],
        showlegend=False,
    )


def wavelength_chart(by_layer_type: Mapping[str, RopeFrequencies], palette: Palette) -> Figure:
    hover = "pair %{x}<br>a lap in <b>%{y:,.1f}</b> positions"
    traces = [
        spec.scatter(y=wavelengths(frequencies).numpy(), mode="lines", name=name, line=style, hovertemplate=hover)
        for _, name, frequencies, style in _lines(by_layer_type, palette)
    ]
    steps = {"type": "log", "dtick": 1, "tickformat": ","}
    return chart(*traces, height=HEIGHT, x_title="pair", y_title="positions for a lap (log scale)", yaxis=steps)


def _score_chart(scores: ShiftedScores, x: Tensor, y: Tensor, typed: int, name: str, title: str, palette: Palette) -> Figure:
    """Both charts have the same scale, so that rounding does not look like a change."""
    low, high = float(scores.by_distance.min()), float(scores.by_distance.max())
    room = max(0.1 * (high - low), 0.01 * abs(scores.score), 0.001)
    hover = f"{name} %{{x}}<br>score <b>%{{y:.4f}}</b><extra></extra>"
    line, marker = {"color": palette.ink, "width": 2}, {"color": palette.chosen, "size": 12, "symbol": "diamond"}
    own = {"mode": "markers", "marker": marker, "name": "as typed", "cliponaxis": False}
    return chart(
        spec.scatter(x=x.numpy(), y=y.numpy(), mode="lines", line=line, showlegend=False, hovertemplate=hover),
        spec.scatter(x=[typed], y=[scores.score], hovertemplate=hover, **own),
        height=SCORE_HEIGHT,
        x_title=title,
        y_title="score",
        xaxis_zeroline=False,
        yaxis={"range": [low - room, high + room], "zeroline": False},
        legend={"x": 1, "xanchor": "right"},
        showlegend=True,
    )


def shift_chart(scores: ShiftedScores, palette: Palette) -> Figure:
    moves = scores.distances.new_tensor(range(len(scores.by_shift)))
    return _score_chart(scores, moves, scores.by_shift, 0, "moved by", "both tokens moved along by this many places", palette)


def distance_chart(scores: ShiftedScores, palette: Palette) -> Figure:
    """Shaded where the layer lets no token look."""
    title = "the key's distance from the query (− is to the left)"
    figure = _score_chart(scores, scores.distances, scores.by_distance, scores.distance, "distance", title, palette)
    for side in (scores.distances < 0, scores.distances > 0):
        if len(hidden := scores.distances[side & ~scores.visible]):
            across = {"x0": int(hidden[0]) - 0.5, "x1": int(hidden[-1]) + 0.5, "yref": "paper", "y0": 0, "y1": 1}
            label = {"text": "hidden" * (len(hidden) > 8), "textposition": "top center", "font": {"size": 13}}
            figure.add_shape(type="rect", fillcolor=palette.rule, line_width=0, layer="below", label=label, **across)
    return figure
