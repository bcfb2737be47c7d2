"""Rotary positions: some pairs as clocks, the speeds of all, and one score as its two tokens move."""

import cmath
import math
from collections.abc import Mapping

from torch import Tensor

from bertviz_core.analysis.rotary import MovedScores, Speeds, laps
from bertviz_core.figures import spec
from bertviz_core.figures.base import chart
from bertviz_core.figures.positions import spread
from bertviz_core.figures.spec import Figure, Spec
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import number

HEIGHT, SCORE_HEIGHT = 290, 220
CLOCKS = 4
ACROSS, DOWN = 2.6, 3.6  # from one clock's centre to the next; a hand is 1 long


def _lines(kinds: Mapping[str, Speeds], palette: Palette) -> list[tuple[str, str, Tensor, Spec]]:
    """A kind of layer, a name, speeds and a line's look. Those that the model uses come last, and so lie on top."""
    found: list[tuple[str, str, Tensor, Spec]] = []
    for (kind, speeds), colour in zip(kinds.items(), (palette.series[0], palette.series[2]), strict=False):
        name = f"{kind} layers"
        if speeds.slowed:
            found.append((kind, f"{name}, plain", speeds.plain, {"color": palette.faint, "dash": "dot", "width": 2}))
        look = {"color": colour, "dash": "dash" if kind == "local" else "solid", "width": 3}
        found.append((kind, name + ", scaled" * bool(speeds.slowed), speeds.used, look))
    return found


def clocks(kinds: Mapping[str, Speeds], position: int, palette: Palette) -> Figure:
    """A row for each kind of layer. Every hand points right at position 0."""
    count = len(next(iter(kinds.values())).used)
    pairs = spread(count, 0, CLOCKS)
    traces, faces, notes = [], [], []
    for kind, name, speeds, look in _lines(kinds, palette):
        for column, pair in enumerate(pairs):
            x, y, angle = ACROSS * column, -DOWN * list(kinds).index(kind), position * float(speeds[pair])
            tip, degrees = cmath.exp(1j * angle), number(math.degrees(angle), 0) + "°"
            hover = f"{name}, pair {pair}<br>turned by <b>{degrees}</b><extra></extra>"
            marker = {"size": [0, 9], "color": look["color"], "opacity": 1, "line": {"width": 0}}
            hand = {"line": look | {"dash": "solid"}, "marker": marker, "hovertemplate": hover}
            traces.append(spec.scatter(x=[x, x + tip.real], y=[y, y + tip.imag], **hand))
            if speeds is kinds[kind].used:
                rim = {"line": {"color": palette.faint, "width": 1}, "layer": "below"}
                faces.append({"type": "circle", "x0": x - 1, "x1": x + 1, "y0": y - 1, "y1": y + 1, **rim})
                faces.append({"type": "line", "x0": x, "x1": x + 1, "y0": y, "y1": y, **rim})
                notes.append({"text": f"pair {pair}<br>{degrees}", "x": x, "y": y - 1, "yanchor": "top"})
    rows = {"tickvals": [-DOWN * row for row in range(len(kinds))], "ticktext": [f"{kind}<br>layers" for kind in kinds]}
    bare = {"showgrid": False, "zeroline": False, "constrain": "domain"}
    return chart(
        *traces,
        height=HEIGHT,
        xaxis={**bare, "visible": False, "range": [-1.3, ACROSS * (len(pairs) - 1) + 1.3]},
        yaxis={**bare, **rows, "scaleanchor": "x", "range": [-DOWN * (len(kinds) - 1) - 2.4, 1.2]},
        shapes=faces,
        annotations=[note | {"showarrow": False, "font": {"size": 13}} for note in notes],
        showlegend=False,
    )


def lap_lengths(kinds: Mapping[str, Speeds], palette: Palette) -> Figure:
    hover = "pair %{x}<br>a lap in <b>%{y:,.1f}</b> positions"
    traces = [
        spec.scatter(y=laps(speeds).numpy(), mode="lines", name=name, line=look, hovertemplate=hover)
        for _, name, speeds, look in _lines(kinds, palette)
    ]
    steps = {"type": "log", "dtick": 1, "tickformat": ","}
    return chart(*traces, height=HEIGHT, x_title="pair", y_title="positions for a lap (log scale)", yaxis=steps)


def _scores(found: MovedScores, x: Tensor, y: Tensor, typed: int, name: str, title: str, palette: Palette) -> Figure:
    """Both charts have the same scale, so that rounding does not look like a change."""
    low, high = float(found.apart.min()), float(found.apart.max())
    room = max(0.1 * (high - low), 0.01 * abs(found.score), 0.001)
    hover = f"{name} %{{x}}<br>score <b>%{{y:.4f}}</b><extra></extra>"
    line, marker = {"color": palette.ink, "width": 2}, {"color": palette.chosen, "size": 12, "symbol": "diamond"}
    own = {"mode": "markers", "marker": marker, "name": "as typed", "cliponaxis": False}
    return chart(
        spec.scatter(x=x.numpy(), y=y.numpy(), mode="lines", line=line, showlegend=False, hovertemplate=hover),
        spec.scatter(x=[typed], y=[found.score], hovertemplate=hover, **own),
        height=SCORE_HEIGHT,
        x_title=title,
        y_title="score",
        xaxis_zeroline=False,
        yaxis={"range": [low - room, high + room], "zeroline": False},
        legend={"x": 1, "xanchor": "right"},
        showlegend=True,
    )


def moved_together(found: MovedScores, palette: Palette) -> Figure:
    moves = found.distances.new_tensor(range(len(found.together)))
    return _scores(found, moves, found.together, 0, "moved by", "both tokens moved along by this many places", palette)


def moved_apart(found: MovedScores, palette: Palette) -> Figure:
    """Shaded where the layer lets no token look."""
    title = "the key's distance from the query (− is to the left)"
    figure = _scores(found, found.distances, found.apart, found.distance, "distance", title, palette)
    for side in (found.distances < 0, found.distances > 0):
        if len(hidden := found.distances[side & ~found.visible]):
            across = {"x0": int(hidden[0]) - 0.5, "x1": int(hidden[-1]) + 0.5, "yref": "paper", "y0": 0, "y1": 1}
            label = {"text": "hidden" * (len(hidden) > 8), "textposition": "top center", "font": {"size": 13}}
            figure.add_shape(type="rect", fillcolor=palette.rule, line_width=0, layer="below", label=label, **across)
    return figure
