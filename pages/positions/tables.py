"""The 2017 paper's waves on the left and the model's learned table on the right, in four views."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd
from torch import Tensor

from bertviz_core.api import Model
from bertviz_core.model.positions import sinusoidal_positions
from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.parts import Box
from bertviz_core.ui.view import View
from pages.positions import absolute, readings
from pages.positions.absolute import Sinusoids, cosine_matrix, cosines_at_shift, fit_rotation

MAX_SIZE = 512  # positions, and dimensions
MAX_LEARNED_COLUMNS = 128  # in the learned heatmap
EXPLANATIONS = {  # by view, the section of prose.md that stands under its pictures
    "table": "BERT learns its table instead",
    "waves": "From fast to slow",
    "similarity": "Why likeness matters",
    "rotation": "Why a turn helps",
}


class TableSettings(NamedTuple):
    sinusoids: Sinusoids
    position: int
    dimension: int
    shift: int


def show_tables(view: View, model: Model, view_name: str, control_row: Box) -> None:
    whole = view.compute(absolute.learned_positions, model)
    with control_row:
        chosen = _controls(view, view_name)
    sinusoids, learned = chosen.sinusoids, whole[: chosen.sinusoids.length]
    view.about["waves"] = f"width {sinusoids.width}, base {sinusoids.base}" + ", unpaired" * sinusoids.unpaired
    view.explain(view.prose[view_name.title()])
    if view_name == "similarity":
        _show_similarity(view, chosen, learned, model)
    else:
        {"table": _show_heatmaps, "waves": _show_waves, "rotation": _show_rotation}[view_name](view, chosen, learned)
    show_prose(view, EXPLANATIONS[view_name])
    build = absolute.unpaired_positions if sinusoids.unpaired else sinusoidal_positions
    extra: dict[str, list[object]] = {"similarity": [cosine_matrix], "rotation": [fit_rotation]}
    view.code(
        build,
        *extra.get(view_name, []),
        formula=readings.UNPAIRED_FORMULA if sinusoids.unpaired else readings.SINUSOID_FORMULA,
    )
    view.notes("What tutorials often get wrong")


def _controls(view: View, view_name: str) -> TableSettings:
    """Only those that the view uses."""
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
    kind = "the tutorials' variant" if sinusoids.unpaired else "the 2017 paper's waves"
    end = f", which ends at {len(learned) - 1}" * (len(learned) < sinusoids.length)
    titles = (f"**Computed: {kind}**", f"**Learned: this model's table**{end}")
    tables = {"computed": view.compute(Sinusoids.table, sinusoids), "learned": learned}
    for column, title, (key, table) in zip(view.columns(1, 1), titles, tables.items(), strict=True):
        with column, view.group():
            view.markdown(title)
            _export_table(view, f"The {key} table", table, "dimension")
            yield key, table


def _show_cell_formula(view: View, chosen: TableSettings) -> None:
    """The formula with the chosen cell's numbers. Inline, because only then does it break into lines on a phone."""
    view.markdown(rf"$\large {readings.cell_formula(chosen.sinusoids, chosen.position, chosen.dimension)}$")


def _show_heatmaps(view: View, chosen: TableSettings, learned: Tensor) -> None:
    (sinusoids, position, dimension, _), shown = chosen, min(chosen.sinusoids.width, MAX_LEARNED_COLUMNS)
    for key, table in _side_by_side(view, sinusoids, learned[:, :shown]):
        figure = absolute.table_heatmap(table, position, dimension, view.palette)
        view.chart(figure, f"table_{key}", f"The {key} position table")
    view.read(readings.read_learned_cell(learned, position, dimension, shown))
    _show_cell_formula(view, chosen)


def _show_waves(view: View, chosen: TableSettings, learned: Tensor) -> None:
    sinusoids, position, dimension, _ = chosen
    pairs = absolute.spread_indices((sinusoids.width + 1) // 2, dimension // 2, 4)
    for key, table in _side_by_side(view, sinusoids, learned[:, : sinusoids.width]):
        figure = absolute.wave_chart(table, pairs, position, dimension, view.palette)
        view.chart(figure, f"waves_{key}", f"Some dimensions of the {key} table, position by position")
    view.read(readings.read_wavelengths(sinusoids, dimension))
    _show_cell_formula(view, chosen)


def _cosines(model: Model, sinusoids: Sinusoids) -> dict[str, Tensor]:
    learned = absolute.learned_positions(model)[: sinusoids.length]
    return {"computed": cosine_matrix(sinusoids.table()), "learned": cosine_matrix(learned)}


def _show_similarity(view: View, chosen: TableSettings, learned: Tensor, model: Model) -> None:
    sinusoids, shift = chosen.sinusoids, chosen.shift
    cosines = view.compute(_cosines, model, sinusoids)
    for key, table in _side_by_side(view, sinusoids, learned):
        figure = absolute.similarity_heatmap(cosines[key], shift, view.palette)
        view.chart(figure, f"similarity_{key}", f"The cosine between every two positions of the {key} table")
        _export_table(view, f"The {key} table's cosines", cosines[key], "position")
        if shift >= len(table):
            view.notice(f"This table has no two positions that are {shift} apart. Choose a smaller shift.")
            continue
        view.read(
            readings.read_similarity(
                table, shift, key == "computed" and not sinusoids.unpaired and sinusoids.width % 2 == 1
            )
        )
        figure = absolute.similarity_line(cosines_at_shift(table, shift), view.palette)
        view.chart(figure, f"apart_{key}", f"The cosines along the {key} table's dotted line")


def _show_rotation(view: View, chosen: TableSettings, learned: Tensor) -> None:
    sinusoids, position, dimension, shift = chosen
    pair = min(dimension // 2, sinusoids.width // 2 - 1)
    if pair != dimension // 2:
        view.notice(
            f"With an odd width, dimension {dimension} has no partner to turn with. This is the pair before it."
        )
    for key, table in _side_by_side(view, sinusoids, learned[:, : sinusoids.width]):
        if position + shift >= table.shape[0] or 2 * pair + 1 >= table.shape[1]:
            view.notice("This table ends before the chosen position or dimension. Choose a smaller one.")
            continue
        rotations = {
            one: fit_rotation(table, one, shift) for one in absolute.spread_indices(table.shape[1] // 2, pair, 6)
        }
        figure = absolute.rotation_plane(rotations[pair], pair, position, shift, view.palette)
        view.chart(figure, f"plane_{key}", f"Two dimensions of the {key} table as a plane")
        view.read(
            readings.read_rotation(rotations[pair], shift, is_sinusoidal=key == "computed" and not sinusoids.unpaired)
        )
        figure = absolute.rotation_dials(rotations, position, shift, view.palette)
        view.chart(figure, f"dials_{key}", f"The same shift in other pairs of the {key} table")
