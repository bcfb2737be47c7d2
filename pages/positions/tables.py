"""The 2017 paper's waves on the left and the model's learned table on the right, in four views."""

from collections.abc import Iterator
from typing import NamedTuple

import streamlit as st
from torch import Tensor

from bertviz_core.analysis.positions import (
    Waves,
    best_rotation,
    learned_positions,
    similarity,
    similarity_apart,
    unpaired_positions,
)
from bertviz_core.figures import positions as figures
from bertviz_core.model.positions import sinusoidal_positions
from bertviz_core.ui import controls
from bertviz_core.ui.cache import remembered
from bertviz_core.ui.charts import palette, show
from bertviz_core.ui.page import fold, show_code
from bertviz_core.ui.picker import current_model
from bertviz_core.ui.positions import readings
from bertviz_core.ui.read_out import read_out
from bertviz_core.ui.safe import notice

LARGEST = 512  # positions, and dimensions
LEARNED_COLUMNS = 128  # the most that the learned heatmap shows


class Choice(NamedTuple):
    waves: Waves
    position: int
    dimension: int
    shift: int


def show_tables(view: str) -> None:
    choice = _controls(view)
    learned = remembered(learned_positions)(current_model())[: choice.waves.length]
    {"table": _table, "waves": _waves, "similarity": _similarity, "rotation": _rotation}[view](choice, learned)

    built = unpaired_positions if choice.waves.unpaired else sinusoidal_positions
    extra: dict[str, list[object]] = {"similarity": [similarity], "rotation": [best_rotation]}
    show_code(built, *extra.get(view, []), formula=readings.formula(choice.waves))
    with fold("What tutorials often get wrong"):
        st.markdown(
            """
- **Dimensions do not each have their own frequency.** In the paper (Vaswani et al. 2017, section 3.5), dimensions 2i
  and 2i + 1 share one. Only then is a shift the same rotation from every position, which a linear layer can apply.
- **BERT does not use these waves.** It learns a vector for each position, so it cannot read past its last row.
- A miss is measured over all starting positions, as a share of the points' distance from the centre.
- With an odd width, the last sine has no cosine, and that one dimension does not rotate.
"""
        )


def _controls(view: str) -> Choice:
    """Only those that the view uses."""
    position = dimension = shift = 0
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        length = controls.number_box("Length", "length", 64, 4, LARGEST, width=125)
        width = controls.number_box("Width", "width", 64, 2, LARGEST, width=125)
        base = controls.number_box("Base", "base", 10_000, 2, 1_000_000, step=100, width=135)
        if view in ("similarity", "rotation"):
            shift = controls.number_box("Shift", "shift", min(3, length - 2), 1, length - 2, width=125)
        if view != "similarity":
            last = length - 1 - shift
            position = controls.number_box("Position", "position", min(20, last), 0, last, width=125)
            dimension = controls.number_box("Dimension", "dimension", min(6, width - 1), 0, width - 1, width=125)
        hint = "The variant that many tutorials print. In the paper, each sine shares its frequency with a cosine."
        unpaired = controls.switch("One frequency per dimension", "unpaired", help=hint, width=190, wrap=True)
    return Choice(Waves(length, width, base, unpaired), position, dimension, shift)


def _sides(waves: Waves, learned: Tensor) -> Iterator[tuple[str, Tensor]]:
    """A key and a table for each column. What the caller's loop draws goes into that column."""
    left, right = st.columns(2)
    with left, st.container(gap="xsmall"):
        st.markdown(
            "**Computed: the tutorials' variant**" if waves.unpaired else "**Computed: the 2017 paper's waves**"
        )
        yield "computed", waves.table()
    with right, st.container(gap="xsmall"):
        st.markdown(
            "**Learned: this model's table**" + f", which ends at {len(learned) - 1}" * (len(learned) < waves.length)
        )
        yield "learned", learned


def _cell(choice: Choice) -> None:
    """The formula with the chosen cell's numbers. Inline, because only then does it break into lines on a phone."""
    formula = readings.cell_formula(choice.waves, choice.position, choice.dimension)
    st.markdown(rf"$\large {formula}$", text_alignment="center")


def _table(choice: Choice, learned: Tensor) -> None:
    waves, position, dimension, _ = choice
    for key, table in _sides(waves, learned[:, : min(waves.width, LEARNED_COLUMNS)]):
        show(figures.table_map(table, position, dimension, palette()), f"table_{key}", f"The {key} position table")
    _cell(choice)
    read_out(readings.learned_cell(learned, position, dimension, min(waves.width, LEARNED_COLUMNS)))


def _waves(choice: Choice, learned: Tensor) -> None:
    waves, position, dimension, _ = choice
    pairs = figures.spread((waves.width + 1) // 2, dimension // 2, 4)
    for key, table in _sides(waves, learned[:, : waves.width]):
        figure = figures.waves(table, pairs, position, dimension, palette())
        show(figure, f"waves_{key}", f"Some dimensions of the {key} table, position by position")
    read_out(readings.wavelengths(waves, dimension))
    _cell(choice)


def _similarity(choice: Choice, learned: Tensor) -> None:
    waves, shift = choice.waves, choice.shift
    for key, table in _sides(waves, learned):
        figure = figures.similarity_map(similarity(table), shift, palette())
        show(figure, f"similarity_{key}", f"The cosine between every two positions of the {key} table")
        if shift >= len(table):
            notice(f"This table has no two positions that are {shift} apart. Choose a smaller shift.")
            continue
        odd_waves = key == "computed" and not waves.unpaired and waves.width % 2 == 1
        read_out(readings.cosines_apart(table, shift, odd_waves))
        apart = similarity_apart(table, shift)
        show(figures.similarity_line(apart, palette()), f"apart_{key}", "The cosines along the dotted line")


def _rotation(choice: Choice, learned: Tensor) -> None:
    waves, position, dimension, shift = choice
    pair = min(dimension // 2, waves.width // 2 - 1)
    if pair != dimension // 2:
        notice(f"With an odd width, dimension {dimension} has no partner to turn with. This is the pair before it.")
    for key, table in _sides(waves, learned[:, : waves.width]):
        if position + shift >= table.shape[0] or 2 * pair + 1 >= table.shape[1]:
            notice("This table ends before the chosen position or dimension. Choose a smaller one.")
            continue
        rotations = {one: best_rotation(table, one, shift) for one in figures.spread(table.shape[1] // 2, pair, 6)}
        rotation = rotations[pair]
        figure = figures.plane(rotation, pair, position, shift, palette())
        show(figure, f"plane_{key}", f"Two dimensions of the {key} table as a plane")
        read_out(readings.rotation(rotation, shift, paired_waves=key == "computed" and not waves.unpaired))
        show(figures.dials(rotations, position, shift, palette()), f"dials_{key}", "The same shift in other pairs")
