"""Absolute position embeddings: the 2017 paper's sinusoids beside the model's learned table, in four views."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.api import Model
from bertviz_core.errors import ExplorerError
from bertviz_core.exercises import bert
from bertviz_core.figures import spec
from bertviz_core.figures.base import chart, heatmap, signed_colours
from bertviz_core.figures.spec import Figure, Spec
from bertviz_core.model import tap
from bertviz_core.model.positions import sinusoidal_positions
from bertviz_core.ui.lesson import mistakes_fold, show_prose
from bertviz_core.ui.parts import Box
from bertviz_core.ui.view import View
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import Reading, number, operands, percent, reading

TOLERANCE = 1e-4  # a relative difference below this comes from adding floats in another order
HEIGHT = 340
MAX_CELLS_ACROSS = 256  # of a similarity map; a larger one shows every second position
SINUSOID_FORMULA = (
    r"PE(p, 2i) = \sin\frac{p}{\text{base}^{2i/d}} \qquad PE(p, 2i+1) = \cos\frac{p}{\text{base}^{2i/d}}"
    r"\\[1em] \begin{pmatrix} \cos\omega(p+k) \\ \sin\omega(p+k) \end{pmatrix} = "
    r"\begin{pmatrix} \cos\omega k & -\sin\omega k \\ \sin\omega k & \cos\omega k \end{pmatrix}"
    r"\begin{pmatrix} \cos\omega p \\ \sin\omega p \end{pmatrix} \qquad \omega = \text{base}^{-2i/d}"
)
UNPAIRED_FORMULA = (
    r"PE(p, 2i) = \sin\frac{p}{\text{base}^{2i/d}} \qquad PE(p, 2i+1) = \cos\frac{p}{\text{base}^{(2i+1)/d}}"
)
MAX_SIZE = 512  # positions, and dimensions
MAX_LEARNED_COLUMNS = 128  # in the learned heatmap
EXPLANATIONS = {  # by view, the section of prose.md that stands under its pictures
    "table": "BERT learns its table instead",
    "waves": "From fast to slow",
    "similarity": "Why similarity matters",
    "rotation": "Why a rotation helps",
}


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
def learned_positions(model: LoadedModel) -> Tensor:
    """(max_tokens, width): what the model adds at each position."""
    if model.config.positions != "learned":
        raise ExplorerError(f"{model.name} has {model.config.positions} positions, and so no table of them.")
    ids = model.tokenizer.ordinary_ids[:1].to(model.device).expand(1, model.config.max_tokens)
    recorder = tap.Recorder("positions")
    model.network.embeddings(ids, torch.zeros_like(ids), recorder)
    return model.check_finite(recorder["positions"][0]).cpu()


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
    rotated: Tensor  # (positions − shift,): each point after the one rotation that best imitates the shift
    degrees: float  # that rotation, anticlockwise
    error: float  # how far it lands from the shifted points, as a share of their distance from the centre


def fit_rotation(table: Tensor, pair: int, shift: int) -> RotationFit:
    """The least-squares rotation of dimensions 2·pair and 2·pair + 1. Its error is 0 if the shift is a rotation."""
    points = torch.complex(table[:, 2 * pair + 1], table[:, 2 * pair])
    before, after = points[:-shift], points[shift:]
    angle = (after * before.conj()).sum().angle()
    rotated = before * torch.exp(1j * angle)
    error = (rotated - after).norm() / after.norm().clamp(min=1e-12)
    return RotationFit(points, rotated, math.degrees(angle) % 360, float(error))


# Figures


def spread_indices(count: int, chosen: int, max_count: int) -> list[int]:
    """Up to `max_count` evenly spread indices. The one nearest to `chosen` is replaced by it."""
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
        tick = 1.1 * limit // unit * unit  # a round number, which one digit prints exactly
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
    """An angle that rounds to 360° is written as a small negative one."""
    return number(rotation.degrees - 360 * (round(rotation.degrees, decimals) == 360), decimals) + "°"


def _hand(point: complex, colour: str, centre: float = 0, **options: Any) -> Spec:
    marker = {"size": [0, 9], "color": colour, "opacity": 1, "line": {"width": 0}}
    line = {"color": colour, "width": 3}
    return spec.scatter(x=[centre, centre + point.real], y=[0, point.imag], line=line, marker=marker, **options)


def rotation_plane(rotation: RotationFit, pair: int, position: int, shift: int, palette: Palette) -> Figure:
    """Every position as a point, one shift as two hands, and where the best single rotation would have led."""
    points = rotation.points.numpy()
    start, end = complex(points[position]), complex(points[position + shift])
    predicted = complex(rotation.rotated[position])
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
            name=f"{position}, rotated {format_angle(rotation)}",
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
        hover = f"best rotation <b>{format_angle(rotation, 1)}</b>, error {error}<extra></extra>"
        for end, colour in zip(ends, (palette.ink, palette.chosen), strict=True):
            traces.append(_hand(end / radius, colour, centre, hovertemplate=hover))
        face = {"type": "circle", "x0": centre - 1, "x1": centre + 1, "y0": -1, "y1": 1, "layer": "below"}
        faces.append({**face, "line": {"color": palette.faint, "width": 1}})
        labels.append(f"{2 * pair}, {2 * pair + 1}<br>{format_angle(rotation)}")
    bare = {"showgrid": False, "zeroline": False, "constrain": "domain"}
    return chart(
        *traces,
        height=140,
        x_title="pair of dimensions, and its best rotation",
        xaxis={**bare, "tickvals": centres, "ticktext": labels, "range": [-1.2, centres[-1] + 1.2], "tickangle": 0},
        yaxis={**bare, "visible": False, "scaleanchor": "x", "range": [-1.2, 1.2]},
        shapes=faces,
        showlegend=False,
    )


# Readings


def cell_formula(sinusoids: Sinusoids, position: int, dimension: int) -> str:
    function, wave = (r"\cos", math.cos) if dimension % 2 else (r"\sin", math.sin)
    radians = position * sinusoids.frequency(dimension)
    (angle,) = operands(value := number(wave(radians), 4), wave, radians, decimals=4)
    return (
        rf"PE({position}, {dimension}) = {function}\left({position} \,/\, "
        rf"{sinusoids.base}^{{{sinusoids.exponent(dimension)}/{sinusoids.width}}}\right) = "
        rf"{function}({angle}) = {value}"
    ).replace("−", "-")


def read_learned_cell(learned: Tensor, position: int, dimension: int, shown: int) -> Reading:
    inside = position < learned.shape[0] and dimension < learned.shape[1]
    return reading(
        "Each row is one position's embedding. In the marked cell's place, the learned table has {there}; "
        "it is drawn for {shown} of its {width} dimensions.",
        there=number(learned[position, dimension].item(), 4) if inside else "no such cell",
        shown=min(shown, learned.shape[1]),
        width=learned.shape[1],
    )


def read_wavelengths(sinusoids: Sinusoids, dimension: int) -> Reading:
    chosen, first, last = (f"{sinusoids.wavelength(one):,.1f}" for one in (dimension, 0, sinusoids.width - 1))
    return reading(
        "Computed dimension {dimension} repeats every {chosen} positions"
        + (
            ", as does the other. A wider table has slower waves too."
            if first == last
            else "; the first every {first}, and the last every {last}. "
            "Fast waves tell neighbours apart, and slow ones distant positions."
        ),
        dimension=dimension,
        chosen=chosen,
        first=first,
        last=last,
    )


def read_similarity(table: Tensor, shift: int, odd_width: bool) -> Reading:
    """`odd_width`: the table is the paper's, with an odd width."""
    apart = cosines_at_shift(table, shift)
    low, high = apart.min().item(), apart.max().item()
    if not table.any():
        template = "This table is all zeros, so its positions have no cosine, and are drawn as 0."
    elif len(apart) == 1:
        template = "Only two positions are {shift} apart, and their cosine is {low}."
    elif high - low < TOLERANCE:
        template = "Positions {shift} apart have cosine {low}, wherever they start."
    else:
        template = "Positions {shift} apart have cosines from {low} to {high}."
        if odd_width:
            template += " An odd width leaves one sine unpaired."
    return reading(template, shift=shift, low=number(low, 4), high=number(high, 4))


def read_rotation(rotation: RotationFit, shift: int, is_sinusoidal: bool) -> Reading:
    """Only in the paper's sinusoids is a shift exactly a rotation. Any other table can at best come close."""
    if not rotation.points[shift:].abs().any():
        template = "These two dimensions are zero after the shift, so there is no rotation to measure."
    elif is_sinusoidal:
        template = "A shift of {shift} is a rotation by {degrees}, the same from every position."
    elif rotation.error < TOLERANCE:
        template = "Over these positions, a shift of {shift} is as good as a rotation: {degrees} misses by {miss}."
    else:
        template = "A shift of {shift} is no rotation: the best, {degrees}, misses by {miss}."
    return reading(template, shift=shift, degrees=format_angle(rotation, 1), miss=percent(rotation.error, 1))


# Views


class TableSettings(NamedTuple):
    sinusoids: Sinusoids
    position: int
    dimension: int
    shift: int


def show_tables(view: View, model: Model, view_name: str, control_row: Box) -> None:
    whole = view.compute(learned_positions, model)
    with control_row:
        chosen = _controls(view, view_name)
    sinusoids, learned = chosen.sinusoids, whole[: chosen.sinusoids.length]
    variant = ", unpaired" if sinusoids.unpaired else ""
    view.about["waves"] = f"width {sinusoids.width}, base {sinusoids.base}{variant}"
    view.explain(view.prose[view_name.title()])
    if view_name == "similarity":
        _show_similarity(view, chosen, learned, model)
    else:
        {"table": _show_heatmaps, "waves": _show_waves, "rotation": _show_rotation}[view_name](view, chosen, learned)
    show_prose(view, EXPLANATIONS[view_name])
    build = unpaired_positions if sinusoids.unpaired else bert.sinusoidal_positions
    extra: dict[str, list[object]] = {"similarity": [cosine_matrix], "rotation": [fit_rotation]}
    view.code(build, *extra.get(view_name, []), formula=UNPAIRED_FORMULA if sinusoids.unpaired else SINUSOID_FORMULA)
    unpaired = {"Get the sinusoids wrong, as some tutorials do": {"view": "rotation", "unpaired": True}}
    mistakes_fold(view, "What tutorials often get wrong", unpaired)


def _controls(view: View, view_name: str) -> TableSettings:
    """Draw only the controls that this view uses."""
    position = dimension = shift = 0
    with view.further_settings(), view.row(align="bottom"):
        length = view.number_box("Length", "length", 64, 4, MAX_SIZE, width=125)
        width = view.number_box("Width", "width", 64, 2, MAX_SIZE, width=125)
        base = view.number_box("Base", "base", 10_000, 2, 1_000_000, step=100, width=135)
    if view_name in ("similarity", "rotation"):
        shift = view.number_box("Shift", "shift", min(3, length - 2), 1, length - 2, width=125)
    if view_name != "similarity":
        position = view.number_box("Position", "position", min(20, last := length - 1 - shift), 0, last, width=125)
        dimension = view.number_box("Dimension", "dimension", min(6, width - 1), 0, width - 1, width=125)
    hint = "The variant that many tutorials print. In the paper, each sine shares its frequency with a cosine."
    with view.further_settings():
        unpaired = view.switch("One frequency per dimension", "unpaired", help=hint)
    return TableSettings(Sinusoids(length, width, base, unpaired), position, dimension, shift)


def _export_table(view: View, title: str, table: Tensor, columns: str) -> None:
    view.data(title, pd.DataFrame(table.numpy()).add_prefix(f"{columns} ").rename_axis("position").reset_index())


def _side_by_side(view: View, sinusoids: Sinusoids, learned: Tensor) -> Iterator[tuple[str, Tensor]]:
    """A key and a table for each column. What the caller's loop draws goes into that column."""
    kind = "the tutorials' variant" if sinusoids.unpaired else "the 2017 paper's sinusoids"
    end = f", which ends at {len(learned) - 1}" if len(learned) < sinusoids.length else ""
    titles = (f"**Computed: {kind}**", f"**Learned: this model's table**{end}")
    tables = {"computed": view.compute(Sinusoids.table, sinusoids), "learned": learned}
    for column, title, (key, table) in zip(view.columns(1, 1), titles, tables.items(), strict=True):
        with column, view.group():
            view.markdown(title)
            _export_table(view, f"The {key} table", table, "dimension")
            yield key, table


def _show_cell_formula(view: View, chosen: TableSettings) -> None:
    """The formula with the chosen cell's numbers. Inline, because only then does it break into lines on a phone."""
    view.markdown(rf"$\large {cell_formula(chosen.sinusoids, chosen.position, chosen.dimension)}$")


def _show_heatmaps(view: View, chosen: TableSettings, learned: Tensor) -> None:
    (sinusoids, position, dimension, _), shown = chosen, min(chosen.sinusoids.width, MAX_LEARNED_COLUMNS)
    for key, table in _side_by_side(view, sinusoids, learned[:, :shown]):
        figure = table_heatmap(table, position, dimension, view.palette)
        view.chart(figure, f"table_{key}", f"The {key} position table")
    view.read(read_learned_cell(learned, position, dimension, shown))
    _show_cell_formula(view, chosen)


def _show_waves(view: View, chosen: TableSettings, learned: Tensor) -> None:
    sinusoids, position, dimension, _ = chosen
    pairs = spread_indices((sinusoids.width + 1) // 2, dimension // 2, 4)
    for key, table in _side_by_side(view, sinusoids, learned[:, : sinusoids.width]):
        figure = wave_chart(table, pairs, position, dimension, view.palette)
        view.chart(figure, f"waves_{key}", f"Some dimensions of the {key} table, position by position")
    view.read(read_wavelengths(sinusoids, dimension))
    _show_cell_formula(view, chosen)


def _cosines(model: Model, sinusoids: Sinusoids) -> dict[str, Tensor]:
    learned = learned_positions(model)[: sinusoids.length]
    return {"computed": cosine_matrix(sinusoids.table()), "learned": cosine_matrix(learned)}


def _show_similarity(view: View, chosen: TableSettings, learned: Tensor, model: Model) -> None:
    sinusoids, shift = chosen.sinusoids, chosen.shift
    cosines = view.compute(_cosines, model, sinusoids)
    for key, table in _side_by_side(view, sinusoids, learned):
        figure = similarity_heatmap(cosines[key], shift, view.palette)
        view.chart(figure, f"similarity_{key}", f"The cosine between every two positions of the {key} table")
        _export_table(view, f"The {key} table's cosines", cosines[key], "position")
        if shift >= len(table):
            view.notice(f"This table has no two positions that are {shift} apart. Choose a smaller shift.")
            continue
        view.read(
            read_similarity(table, shift, key == "computed" and not sinusoids.unpaired and sinusoids.width % 2 == 1)
        )
        figure = similarity_line(cosines_at_shift(table, shift), view.palette)
        view.chart(figure, f"apart_{key}", f"The cosines along the {key} table's dotted line")


def _show_rotation(view: View, chosen: TableSettings, learned: Tensor) -> None:
    sinusoids, position, dimension, shift = chosen
    pair = min(dimension // 2, sinusoids.width // 2 - 1)
    if pair != dimension // 2:
        view.notice(
            f"With an odd width, dimension {dimension} has no partner to rotate with. This is the pair before it."
        )
    for key, table in _side_by_side(view, sinusoids, learned[:, : sinusoids.width]):
        if position + shift >= table.shape[0] or 2 * pair + 1 >= table.shape[1]:
            view.notice("This table ends before the chosen position or dimension. Choose a smaller one.")
            continue
        rotations = {one: fit_rotation(table, one, shift) for one in spread_indices(table.shape[1] // 2, pair, 6)}
        figure = rotation_plane(rotations[pair], pair, position, shift, view.palette)
        view.chart(figure, f"plane_{key}", f"Two dimensions of the {key} table as a plane")
        view.read(read_rotation(rotations[pair], shift, is_sinusoidal=key == "computed" and not sinusoids.unpaired))
        figure = rotation_dials(rotations, position, shift, view.palette)
        view.chart(figure, f"dials_{key}", f"The same shift in other pairs of the {key} table")
