"""Tables of position vectors, what a shift does to them, and what a model can tell without them."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.pretokenization import with_pretokenized_words
from bertviz_core.errors import ExplorerError
from bertviz_core.figures import spec
from bertviz_core.figures.base import chart, heatmap, signed_colours
from bertviz_core.figures.spec import Figure, Spec
from bertviz_core.model import tap
from bertviz_core.model.config import Config
from bertviz_core.model.positions import sinusoidal_positions
from bertviz_core.text.encoded import Encoded
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import number, percent

TOLERANCE = 1e-4  # a relative difference below this comes from adding floats in another order


@dataclass(frozen=True)
class Sinusoids:
    length: int
    width: int
    base: int
    unpaired: bool = False  # one frequency for each dimension, as some tutorials write it; not the paper's

    def table(self) -> Tensor:
        build = unpaired_positions if self.unpaired else sinusoidal_positions
        return build(self.length, self.width, self.base)

    def exponent(self, dimension: int) -> int:
        """The k of base^(k / width)."""
        return dimension if self.unpaired else dimension - dimension % 2

    def frequency(self, dimension: int) -> float:
        """In radians for each position."""
        return math.pow(self.base, -self.exponent(dimension) / self.width)

    def wavelength(self, dimension: int) -> float:
        return math.tau / self.frequency(dimension)


def unpaired_positions(length: int, width: int, base: float) -> Tensor:
    """The tutorials' variant: dimension k has an angle of its own, pos / base^(k / width)."""
    dimensions = torch.arange(width, dtype=torch.float64)
    angles = torch.arange(length, dtype=torch.float64)[:, None] / base ** (dimensions / width)
    return torch.where(dimensions % 2 == 0, angles.sin(), angles.cos()).float()


@torch.no_grad()
def learned_positions(reader: LoadedModel) -> Tensor:
    """(max_tokens, width): what the model adds at each position."""
    if reader.config.positions != "learned":
        raise ExplorerError(f"{reader.name} has {reader.config.positions} positions, and so no table of them.")
    ids = reader.tokenizer.ordinary_ids[:1].to(reader.device).expand(1, reader.config.max_tokens)
    recorder = tap.Recorder("positions")
    reader.network.embeddings(ids, torch.zeros_like(ids), recorder)
    return reader.check_finite(recorder["positions"][0]).cpu()


def cosine_matrix(table: Tensor) -> Tensor:
    """(positions, positions): the cosine between every two rows."""
    unit = functional.normalize(table, dim=1)
    return unit @ unit.T


def cosines_at_shift(table: Tensor, shift: int) -> Tensor:
    """The cosine between each position and the one `shift` further on."""
    return functional.cosine_similarity(table[:-shift], table[shift:], dim=1)


@dataclass(frozen=True)
class RotationFit:
    """Two dimensions as a plane, with a complex number for each point: the odd one across, the even one up."""

    points: Tensor  # (positions,)
    rotated: Tensor  # (positions − shift,): each point after the one turn that best imitates the shift
    degrees: float  # that turn, anticlockwise
    error: float  # how far it lands from the shifted points, as a share of their distance from the centre


def fit_rotation(table: Tensor, pair: int, shift: int) -> RotationFit:
    """The least-squares turn of dimensions 2·pair and 2·pair + 1. If a shift is a rotation, it misses by nothing."""
    points = torch.complex(table[:, 2 * pair + 1], table[:, 2 * pair])
    before, after = points[:-shift], points[shift:]
    angle = (after * before.conj()).sum().angle()
    rotated = before * torch.exp(1j * angle)
    error = (rotated - after).norm() / after.norm().clamp(min=1e-12)
    return RotationFit(points, rotated, math.degrees(angle) % 360, float(error))


def shuffled_order(encoded: Encoded, seed: int) -> list[int]:
    """For each new position, the old one. Words move whole, and stay between the same two special tokens."""
    rng = random.Random(seed)
    order: list[int] = []
    words: list[list[int]] = []

    def flush_shuffled() -> None:
        while len(words) > 1 and words == sorted(words):  # until something has moved
            rng.shuffle(words)
        order.extend(position for word in words for position in word)
        words.clear()

    for positions in encoded.word_positions:
        if encoded.special[positions[0]]:
            flush_shuffled()
            order.extend(positions)
        else:
            words.append(positions)
    flush_shuffled()
    return order


@dataclass(frozen=True)
class ShuffleResult:
    """Outputs are (tokens, width). Both are listed in the typed order, so a row is the same token in each."""

    order: list[int]
    original: Tensor
    shuffled: Tensor

    @property
    def difference(self) -> Tensor:
        return self.shuffled - self.original

    @property
    def changes(self) -> Tensor:
        """How far each token's output moved, as a share of its length."""
        return self.difference.norm(dim=1) / self.original.norm(dim=1).clamp(min=1e-12)


def without_positions(config: Config) -> tap.Tap:
    """A tap that adds no position vector and no bias for a distance, and takes every rotary turn back."""
    unrotated = tap.Recorder("*.unturned_*")

    def undo_rope(name: str, tensor: Tensor) -> Tensor:
        layer, _, step = name.rpartition(".")
        if step not in ("queries", "keys") or not (rotary := config.rope_in(int(layer.rpartition(".")[2]))):
            return tensor
        plain = rotary.attention_factor * unrotated.pop(
            f"{layer}.unturned_{step}"
        )  # as if every token stood at position 0
        return plain.repeat_interleave(config.heads // plain.shape[1], dim=1)  # heads may share their keys

    zeroed = (tap.replace(name, torch.zeros_like) for name in ("embeddings.positions", "*.distance_bias"))
    return tap.chain(*zeroed, unrotated, undo_rope)


def window_reveals_order(config: Config, tokens: int) -> bool:
    """Whether some token of so long a text is out of another's reach in a local layer."""
    return bool(config.sliding_layers) and tokens - 1 > config.sliding_window


def shuffle_words(reader: LoadedModel, text: str, pair: str, seed: int, positions: bool) -> ShuffleResult:
    """The last layer's vectors for a text and for its words shuffled, with or without positions."""
    encoded = with_pretokenized_words(reader.tokenizer, reader.tokenizer.encode(text, pair, truncate=True))
    order = shuffled_order(encoded, seed)
    moved = replace(encoded, ids=[encoded.ids[old] for old in order])
    both = [encoded, moved]
    outputs = reader.observe(both, tap.no_tap) if positions else reader.run(both, without_positions(reader.config))
    original, shuffled = reader.check_finite(outputs).cpu()
    return ShuffleResult(order, original, shuffled[torch.tensor(order).argsort()])


HEIGHT = 340
MAX_CELLS_ACROSS = 256  # of a similarity map; a larger one shows every second position


def spread_indices(count: int, chosen: int, max_count: int) -> list[int]:
    """Up to `most` evenly spread indices, of which the nearest gives way to the chosen one."""
    picks = sorted({step * count // max_count for step in range(max_count)})
    picks[min(range(len(picks)), key=lambda index: abs(picks[index] - chosen))] = chosen
    return picks


def _cell_marker(x: int, y: int, palette: Palette) -> Spec:
    marker = {"symbol": "square-open", "size": 14, "color": palette.ink, "line": {"width": 2.5}}
    return spec.scatter(x=[x], y=[y], mode="markers", marker=marker, hoverinfo="skip", cliponaxis=False)


def table_heatmap(table: Tensor, position: int, dimension: int, palette: Palette) -> Figure:
    limit = float(table.abs().flatten().quantile(0.99)) or 1.0  # a few outliers would wash out the rest
    colours = signed_colours(palette, limit)
    figure = heatmap(table, colours, height=HEIGHT, x_title="dimension", y_title="position", value_title="value")
    if position < table.shape[0] and dimension < table.shape[1]:
        figure.add_trace(_cell_marker(dimension, position, palette))
    ends = {"autorange": False, "range": [table.shape[0] - 0.5, -0.5]}
    return figure.update_layout(xaxis_range=[-0.5, table.shape[1] - 0.5], yaxis=ends)


def wave_chart(table: Tensor, pairs: Sequence[int], position: int, dimension: int, palette: Palette) -> Figure:
    """A panel for each pair of dimensions, with the chosen dimension in colour."""
    pairs = [pair for pair in pairs if 2 * pair < table.shape[1]]
    traces = []
    axes: dict[str, Any] = {}
    for index, pair in enumerate(pairs):
        suffix, top = str(index + 1) if index else "", 1 - index / len(pairs)
        shown = range(2 * pair, min(2 * pair + 2, table.shape[1]))
        limit = float(table[:, shown.start : shown.stop].abs().max()) or 1.0
        unit = 10 ** math.floor(math.log10(1.1 * limit))
        tick = 1.1 * limit // unit * unit  # a round number, so that one digit tells it truly
        axes[f"yaxis{suffix}"] = {
            "domain": [max(0, top - 0.76 / len(pairs)), top],
            "range": [-1.15 * limit, 1.15 * limit],
            "tickvals": [-tick, tick],
            "tickformat": ".1g",
            "zerolinecolor": palette.rule,
            "showgrid": False,
            "title": {"text": "dim. " + ", ".join(map(str, shown)), "font": {"size": 13}},
        }
        traces += [
            spec.scatter(
                y=table[:, one].numpy(),
                yaxis=f"y{suffix}",
                mode="lines",
                line={"color": palette.chosen if one == dimension else palette.faint, "width": 2}
                | {"dash": "dot" if one % 2 else "solid"},
                showlegend=False,
                hovertemplate=f"position %{{x}}<br>dimension {one} <b>%{{y:.4~g}}</b><extra></extra>",
            )
            for one in shown
        ]
    key = [
        spec.scatter(x=[None], y=[None], mode="lines", name=name, line={"color": palette.faint, "dash": dash})
        for name, dash in (("even dimension", "solid"), ("odd dimension", "dot"))
    ]
    vertical_line = {"type": "line", "x0": position, "x1": position, "yref": "paper", "y0": 0, "y1": 1}
    return chart(
        *traces,
        *key,
        height=HEIGHT + 30,
        x_title="position",
        xaxis={"anchor": "free", "position": 0, "range": [0, len(table) - 1], "zeroline": False, "showgrid": False},
        margin_b=44,
        shapes=[{**vertical_line, "line": {"color": palette.ink, "width": 1}}],
        **axes,
    )


def similarity_heatmap(cosines: Tensor, shift: int, palette: Palette) -> Figure:
    """The dotted line runs through the cells that are `shift` apart."""
    step, last = math.ceil(len(cosines) / MAX_CELLS_ACROSS), len(cosines) - 1
    names: dict[str, Any] = {"x_title": "…with this position", "y_title": "this position…", "value_title": "cosine"}
    figure = heatmap(cosines[::step, ::step], signed_colours(palette, 1), height=HEIGHT - 30, **names)
    figure.update_traces(dx=step, dy=step)
    if shift <= last:
        line = {"color": palette.ink, "width": 1.5, "dash": "dot"}
        figure.add_shape(type="line", x0=shift, y0=0, x1=last, y1=last - shift, line=line)
    return figure.update_layout(xaxis={"constrain": "domain"}, yaxis={"scaleanchor": "x", "constrain": "domain"})


def similarity_line(cosines: Tensor, palette: Palette) -> Figure:
    hover = "from position %{x}<br>cosine <b>%{y:.4f}</b><extra></extra>"
    trace = spec.scatter(y=cosines.numpy(), mode="lines", line_color=palette.ink, hovertemplate=hover)
    limits = [float(cosines.min()) - 0.03, float(cosines.max()) + 0.03]
    return chart(trace, height=150, x_title="starting position", y_title="cosine", yaxis_range=limits)


def format_angle(rotation: RotationFit, decimals: int = 0) -> str:
    """A slight turn the other way is not written as a full circle."""
    return number(rotation.degrees - 360 * (round(rotation.degrees, decimals) == 360), decimals) + "°"


def _hand(point: complex, colour: str, centre: float = 0, **options: Any) -> Spec:
    marker = {"size": [0, 9], "color": colour, "opacity": 1, "line": {"width": 0}}
    line = {"color": colour, "width": 3}
    return spec.scatter(x=[centre, centre + point.real], y=[0, point.imag], line=line, marker=marker, **options)


def rotation_plane(rotation: RotationFit, pair: int, position: int, shift: int, palette: Palette) -> Figure:
    """Every position as a point, one shift as two hands, and where the best single turn would have led."""
    points = rotation.points.numpy()
    start, end, predicted = (
        complex(points[position]),
        complex(points[position + shift]),
        complex(rotation.rotated[position]),
    )
    limit = 1.15 * float(abs(points).max()) or 1.0
    place = "(%{x:.3~g}, %{y:.3~g})<extra></extra>"
    axis = {"range": [-limit, limit], "constrain": "domain", "showgrid": False, "zerolinecolor": palette.rule}
    return chart(
        spec.scatter(
            x=points.real,
            y=points.imag,
            mode="lines+markers",
            name="every position",
            line={"color": palette.rule, "width": 1},
            marker={"color": palette.faint, "size": 5, "opacity": 0.7},
            hovertemplate="position %{pointNumber} " + place,
        ),
        _hand(start, palette.ink, name=f"position {position}", hovertemplate=place),
        _hand(end, palette.chosen, name=f"position {position + shift}", hovertemplate=place),
        spec.scatter(
            x=[predicted.real],
            y=[predicted.imag],
            mode="markers",
            name=f"{position}, turned {format_angle(rotation)}",
            marker={"symbol": "circle-open", "size": 18, "color": palette.ink, "line": {"width": 2}},
            hovertemplate=place,
        ),
        height=HEIGHT - 40,
        x_title=f"dimension {2 * pair + 1}",
        y_title=f"dimension {2 * pair}",
        xaxis=axis,
        yaxis={**axis, "scaleanchor": "x"},
        legend={"orientation": "v", "x": 1, "y": 0.5, "yanchor": "middle"},
    )


def rotation_dials(rotations: dict[int, RotationFit], position: int, shift: int, palette: Palette) -> Figure:
    """The same two hands for several pairs, each drawn to the scale of its own dial."""
    traces, faces, labels = [], [], []
    centres = [2.5 * index for index in range(len(rotations))]
    for centre, (pair, rotation) in zip(centres, rotations.items(), strict=True):
        ends = [complex(rotation.points[at]) for at in (position, position + shift)]
        radius = max(map(abs, ends)) or 1.0
        error = percent(rotation.error if rotation.error >= TOLERANCE else 0)
        hover = f"best turn <b>{format_angle(rotation, 1)}</b>, which misses by {error}<extra></extra>"
        for end, colour in zip(ends, (palette.ink, palette.chosen), strict=True):
            traces.append(_hand(end / radius, colour, centre, hovertemplate=hover))
        face = {"type": "circle", "x0": centre - 1, "x1": centre + 1, "y0": -1, "y1": 1, "layer": "below"}
        faces.append({**face, "line": {"color": palette.faint, "width": 1}})
        labels.append(f"{2 * pair}, {2 * pair + 1}<br>{format_angle(rotation)}")
    bare = {"showgrid": False, "zeroline": False, "constrain": "domain"}
    return chart(
        *traces,
        height=140,
        x_title="pair of dimensions, and its best turn",
        xaxis={**bare, "tickvals": centres, "ticktext": labels, "range": [-1.2, centres[-1] + 1.2], "tickangle": 0},
        yaxis={**bare, "visible": False, "scaleanchor": "x", "range": [-1.2, 1.2]},
        shapes=faces,
        showlegend=False,
    )
