"""What rotary positions do to one query and one key."""

import numpy as np
import torch
from torch import Tensor

from bertviz_core.analysis.journey import RopeRotation, rope_pairs
from bertviz_core.figures.base import escaped
from bertviz_core.figures.layer_scene import AXIS_HEIGHT, STRIP_HEIGHT, TITLE_HEIGHT, LayerScene
from bertviz_core.figures.spec import Figure
from bertviz_core.figures.worksheet import PanelBox, RowLabels, Worksheet
from bertviz_core.wording import number

DIAL_SIZE = 132  # pixels


def pairs_to_show(count: int) -> list[int]:
    """From the fastest to the slowest. Most are early ones, since the late ones hardly move."""
    return sorted({0, count // 8, count // 4, count // 2, count - 1})


def _format_angle(angle: float) -> str:
    return f"{number(angle, 0 if angle >= 10 or not angle else 1)}°"


def _draw_rotation(sheet: Worksheet, axes: dict[str, str], name: str, colour: str, ends: Tensor, degrees: float) -> None:
    """`ends` is (2, 2): a pair before the turn and after it. Whole turns are left out of the arc between them."""
    (a, b), (rotated_a, rotated_b) = ends.tolist()
    arc = complex(a, b) * np.exp(1j * np.radians(np.linspace(0, degrees % 360, 48)))
    line = {"type": "scatter", "mode": "lines", "line": {"color": colour, "width": 1}, "hoverinfo": "skip"}
    sheet.traces.append(line | {"x": arc.real.round(5), "y": arc.imag.round(5)} | axes)
    for x, y, rotated in ((a, b, False), (rotated_a, rotated_b, True)):
        hand = {
            "type": "scatter",
            "mode": "lines+markers+text",
            "name": f"{name} {'after' if rotated else 'before'} the turn",
            "x": [0, x],
            "y": [0, y],
            "text": ["", f"<b>{name}</b>" * rotated],
            "textposition": f"{'top' if y >= 0 else 'bottom'} {'right' if x >= 0 else 'left'}",
            "textfont": {"color": colour, "size": 15},
            "cliponaxis": False,
            "line": {"color": colour, "width": 3 if rotated else 1.5, "dash": "solid" if rotated else "dot"},
            "marker": {"color": colour, "size": [0, 9], "symbol": "circle" if rotated else "circle-open", "opacity": 1},
            "hovertemplate": "%{fullData.name}<br><b>%{x:.3~g}, %{y:.3~g}</b><extra></extra>",
        }
        sheet.traces.append(hand | axes)


def rope_dials(scene: LayerScene, rotation: RopeRotation) -> Figure:
    """A few pairs of dimensions, each as a plane with a scale of its own."""
    activations, palette, count = scene.activations, scene.palette, len(rotation.inv_freq)
    places = {"query": activations.token, "key": scene.target}
    colours = {"query": palette.chosen_ink, "key": palette.attention}
    ends = {  # each is (before and after, pairs, 2)
        role: torch.stack([rope_pairs(vectors[role][at]) for vectors in (rotation.unrotated, activations.vectors)])
        for role, at in places.items()
    }
    top, shown = TITLE_HEIGHT + 42, pairs_to_show(count)
    sheet = Worksheet(palette, top + DIAL_SIZE + 46)
    who = [
        f'<span style="color:{colours[role]}"><b>{role[0]}</b> of {escaped(scene.labels[at], 14)}</span>'
        for role, at in places.items()
    ]
    legend = "dotted before the turn, solid after. Under each pair is its own part of q · k."
    sheet.note(f"{' and '.join(who)} in {len(shown)} of {count} pairs: {legend}", 0, TITLE_HEIGHT)
    for column, pair in enumerate(shown):
        box = PanelBox(column / len(shown), (column + 0.94) / len(shown), top, DIAL_SIZE)
        limit = 1.35 * max(float(both[:, pair].norm(dim=-1).max()) for both in ends.values()) or 1
        axis = {"range": [-limit, limit], "showticklabels": False, "zeroline": True, "constrain": "domain"}
        title = f"<b>Pair {pair}</b><br>dimensions {pair} → and {pair + count} ↑"
        axes = sheet.panel(box, title, axis | {"constraintoward": "left"}, axis)
        sheet.layout[f"yaxis{axes['yaxis'][1:]}"]["scaleanchor"] = axes["xaxis"]
        angles = {role: float(rotation.degrees(at)[pair]) for role, at in places.items()}
        for role, both in ends.items():
            _draw_rotation(sheet, axes, role[0], colours[role], both[:, pair], angles[role])
        before, after = (ends["query"][:, pair] * ends["key"][:, pair]).sum(dim=-1).tolist()
        turns = f"q turns {_format_angle(angles['query'])}, k {_format_angle(angles['key'])}"
        sheet.note(f"{turns}<br>q · k: {number(before)} → <b>{number(after)}</b>", box.left, sheet.height - 2)
    return sheet.figure()


def rope_vectors(scene: LayerScene, rotation: RopeRotation) -> Figure:
    """All the pairs: each has one number in the left half of a vector, and one in the right."""
    activations, step = scene.activations, TITLE_HEIGHT + 2 * STRIP_HEIGHT + 4
    sheet = Worksheet(scene.palette, 2 * step + AXIS_HEIGHT)
    for index, (role, at) in enumerate((("query", activations.token), ("key", scene.target))):
        box = PanelBox(0, 1, TITLE_HEIGHT + step * index, 2 * STRIP_HEIGHT)
        both = np.stack([rotation.unrotated[role][at].numpy(), activations.vectors[role][at].numpy()])
        title = f"<b>The whole {role}</b> of {escaped(scene.labels[at])}, at position {at}"
        sheet.heatmap(box, both, RowLabels.named("before", "turned"), title, "dimension" * index)
    return sheet.figure()
