"""The 2017 paper's waves on the left and the model's learned table on the right, in four views."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd
from torch import Tensor

from bertviz_core.analysis import positions
from bertviz_core.analysis.positions import Waves, best_rotation, similarity, similarity_apart
from bertviz_core.api import Model
from bertviz_core.figures import positions as figures
from bertviz_core.model.positions import sinusoidal_positions
from bertviz_core.ui.lesson import teach
from bertviz_core.ui.parts import Box
from bertviz_core.ui.view import View
from pages.positions import readings

MAX_SIZE = 512  # positions, and dimensions
MAX_LEARNED_COLUMNS = 128  # in the learned heatmap
WHY = {  # by view, the section of prose.md that stands under its pictures
    "table": "BERT learns its table instead",
    "waves": "From fast to slow",
    "similarity": "Why likeness matters",
    "rotation": "Why a turn helps",
}


class Choice(NamedTuple):
    waves: Waves
    position: int
    dimension: int
    shift: int


def show(view: View, model: Model, which: str, control_row: Box) -> None:
    whole = view.compute(positions.learned_positions, model)
    with control_row:
        choice = _controls(view, which)
    waves, learned = choice.waves, whole[: choice.waves.length]
    view.about["waves"] = f"width {waves.width}, base {waves.base}" + ", unpaired" * waves.unpaired
    view.explain(view.prose[which.title()])
    if which == "similarity":
        _similarity(view, choice, learned, model)
    else:
        {"table": _table, "waves": _waves, "rotation": _rotation}[which](view, choice, learned)
    teach(view, WHY[which])
    built = positions.unpaired_positions if waves.unpaired else sinusoidal_positions
    extra: dict[str, list[object]] = {"similarity": [similarity], "rotation": [best_rotation]}
    view.code(built, *extra.get(which, []), formula=readings.UNPAIRED if waves.unpaired else readings.PAIRED)
    view.notes("What tutorials often get wrong")


def _controls(view: View, which: str) -> Choice:
    """Only those that the view uses."""
    position = dimension = shift = 0
    with view.further_settings(), view.row(align="bottom"):
        length = view.number_box("Length", "length", 64, 4, MAX_SIZE, width=125)
        width = view.number_box("Width", "width", 64, 2, MAX_SIZE, width=125)
        base = view.number_box("Base", "base", 10_000, 2, 1_000_000, step=100, width=135)
    if which in ("similarity", "rotation"):
        shift = view.number_box("Shift", "shift", min(3, length - 2), 1, length - 2, width=125)
    if which != "similarity":
        position = view.number_box("Position", "position", min(20, last := length - 1 - shift), 0, last, width=125)
        dimension = view.number_box("Dimension", "dimension", min(6, width - 1), 0, width - 1, width=125)
    hint = "The variant that many tutorials print. In the paper, each sine shares its frequency with a cosine."
    with view.further_settings():
        unpaired = view.switch("One frequency per dimension", "unpaired", help=hint)
    return Choice(Waves(length, width, base, unpaired), position, dimension, shift)


def _data(view: View, title: str, table: Tensor, columns: str) -> None:
    view.data(title, pd.DataFrame(table.numpy()).add_prefix(f"{columns} ").rename_axis("position").reset_index())


def _sides(view: View, waves: Waves, learned: Tensor) -> Iterator[tuple[str, Tensor]]:
    """A key and a table for each column. What the caller's loop draws goes into that column."""
    kind = "the tutorials' variant" if waves.unpaired else "the 2017 paper's waves"
    end = f", which ends at {len(learned) - 1}" * (len(learned) < waves.length)
    titles = (f"**Computed: {kind}**", f"**Learned: this model's table**{end}")
    tables = {"computed": view.compute(Waves.table, waves), "learned": learned}
    for column, title, (key, table) in zip(view.columns(1, 1), titles, tables.items(), strict=True):
        with column, view.group():
            view.markdown(title)
            _data(view, f"The {key} table", table, "dimension")
            yield key, table


def _cell(view: View, choice: Choice) -> None:
    """The formula with the chosen cell's numbers. Inline, because only then does it break into lines on a phone."""
    view.markdown(rf"$\large {readings.cell_formula(choice.waves, choice.position, choice.dimension)}$")


def _table(view: View, choice: Choice, learned: Tensor) -> None:
    (waves, position, dimension, _), shown = choice, min(choice.waves.width, MAX_LEARNED_COLUMNS)
    for key, table in _sides(view, waves, learned[:, :shown]):
        figure = figures.table_map(table, position, dimension, view.palette)
        view.chart(figure, f"table_{key}", f"The {key} position table")
    view.read(readings.learned_cell(learned, position, dimension, shown))
    _cell(view, choice)


def _waves(view: View, choice: Choice, learned: Tensor) -> None:
    waves, position, dimension, _ = choice
    pairs = figures.spread((waves.width + 1) // 2, dimension // 2, 4)
    for key, table in _sides(view, waves, learned[:, : waves.width]):
        figure = figures.waves(table, pairs, position, dimension, view.palette)
        view.chart(figure, f"waves_{key}", f"Some dimensions of the {key} table, position by position")
    view.read(readings.wavelengths(waves, dimension))
    _cell(view, choice)


def _cosines(model: Model, waves: Waves) -> dict[str, Tensor]:
    learned = positions.learned_positions(model)[: waves.length]
    return {"computed": similarity(waves.table()), "learned": similarity(learned)}


def _similarity(view: View, choice: Choice, learned: Tensor, model: Model) -> None:
    waves, shift = choice.waves, choice.shift
    cosines = view.compute(_cosines, model, waves)
    for key, table in _sides(view, waves, learned):
        figure = figures.similarity_map(cosines[key], shift, view.palette)
        view.chart(figure, f"similarity_{key}", f"The cosine between every two positions of the {key} table")
        _data(view, f"The {key} table's cosines", cosines[key], "position")
        if shift >= len(table):
            view.notice(f"This table has no two positions that are {shift} apart. Choose a smaller shift.")
            continue
        view.read(
            readings.cosines_apart(table, shift, key == "computed" and not waves.unpaired and waves.width % 2 == 1)
        )
        figure = figures.similarity_line(similarity_apart(table, shift), view.palette)
        view.chart(figure, f"apart_{key}", f"The cosines along the {key} table's dotted line")


def _rotation(view: View, choice: Choice, learned: Tensor) -> None:
    waves, position, dimension, shift = choice
    pair = min(dimension // 2, waves.width // 2 - 1)
    if pair != dimension // 2:
        view.notice(
            f"With an odd width, dimension {dimension} has no partner to turn with. This is the pair before it."
        )
    for key, table in _sides(view, waves, learned[:, : waves.width]):
        if position + shift >= table.shape[0] or 2 * pair + 1 >= table.shape[1]:
            view.notice("This table ends before the chosen position or dimension. Choose a smaller one.")
            continue
        turns = {one: best_rotation(table, one, shift) for one in figures.spread(table.shape[1] // 2, pair, 6)}
        figure = figures.plane(turns[pair], pair, position, shift, view.palette)
        view.chart(figure, f"plane_{key}", f"Two dimensions of the {key} table as a plane")
        view.read(readings.rotation(turns[pair], shift, paired_waves=key == "computed" and not waves.unpaired))
        figure = figures.dials(turns, position, shift, view.palette)
        view.chart(figure, f"dials_{key}", f"The same shift in other pairs of the {key} table")
