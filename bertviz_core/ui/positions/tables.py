"""The 2017 paper's waves on the left and the model's learned table on the right, in four views."""

from collections.abc import Iterator
from typing import NamedTuple

import streamlit as st
from torch import Tensor

from bertviz_core.analysis.positions import (
    ROUNDING,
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
from bertviz_core.ui.safe import notice, say

LARGEST = 512  # positions, and dimensions
LEARNED_COLUMNS = 128  # the most that the learned heatmap shows
FORMULA = (
    r"PE(p, 2i) = \sin\frac{p}{\text{base}^{2i/d}} \qquad PE(p, 2i+1) = \cos\frac{p}{\text{base}^{2i/d}}"
    r"\\[1em] \begin{pmatrix} \cos\omega(p+k) \\ \sin\omega(p+k) \end{pmatrix} = "
    r"\begin{pmatrix} \cos\omega k & -\sin\omega k \\ \sin\omega k & \cos\omega k \end{pmatrix}"
    r"\begin{pmatrix} \cos\omega p \\ \sin\omega p \end{pmatrix} \qquad \omega = \text{base}^{-2i/d}"
)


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
    show_code(built, *extra.get(view, []), formula=FORMULA)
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


def _cell(choice: Choice, learned: Tensor) -> str:
    """Show the formula with the chosen cell's numbers in it, and return what the learned table has there."""
    waves, position, dimension, _ = choice
    function = r"\cos" if dimension % 2 else r"\sin"
    st.markdown(  # inline, because only then does it break into lines on a phone
        rf"$\large PE({position}, {dimension}) = {function}\left({position} \,/\, "
        rf"{waves.base}^{{{waves.exponent(dimension)}/{waves.width}}}\right) = "
        rf"{function}({position * waves.frequency(dimension):.4f}) = {waves.table()[position, dimension]:.4f}$",
        text_alignment="center",
    )
    inside = position < learned.shape[0] and dimension < learned.shape[1]
    return f"{learned[position, dimension]:.4f}" if inside else "no such cell"


def _table(choice: Choice, learned: Tensor) -> None:
    waves, position, dimension, _ = choice
    for key, table in _sides(waves, learned[:, : min(waves.width, LEARNED_COLUMNS)]):
        show(figures.table_map(table, position, dimension, palette()), f"table_{key}", f"The {key} position table")
    there = _cell(choice, learned)
    say(
        "Each row is one position's vector. In the marked cell's place, the learned table has {there}; "
        "it is drawn for {shown} of its {width} dimensions.",
        there=there,
        shown=min(waves.width, LEARNED_COLUMNS, learned.shape[1]),
        width=learned.shape[1],
    )


def _waves(choice: Choice, learned: Tensor) -> None:
    waves, position, dimension, _ = choice
    pairs = figures.spread((waves.width + 1) // 2, dimension // 2, 4)
    for key, table in _sides(waves, learned[:, : waves.width]):
        figure = figures.waves(table, pairs, position, dimension, palette())
        show(figure, f"waves_{key}", f"Some dimensions of the {key} table, position by position")
    say(
        "Computed dimension {dimension} repeats every {chosen} positions; the first every {first}, and the last "
        "every {last}. Fast waves tell neighbours apart, and slow ones distant positions.",
        dimension=dimension,
        chosen=f"{waves.wavelength(dimension):,.1f}",
        first=f"{waves.wavelength(0):,.1f}",
        last=f"{waves.wavelength(waves.width - 1):,.0f}",
    )
    _cell(choice, learned)


def _similarity(choice: Choice, learned: Tensor) -> None:
    waves, shift = choice.waves, choice.shift
    for key, table in _sides(waves, learned):
        figure = figures.similarity_map(similarity(table), shift, palette())
        show(figure, f"similarity_{key}", f"The cosine between every two positions of the {key} table")
        if shift >= len(table):
            notice(f"This table has no two positions that are {shift} apart. Choose a smaller shift.")
            continue
        apart = similarity_apart(table, shift)
        low, high = float(apart.min()), float(apart.max())
        if high - low < ROUNDING:
            reading = "Positions {shift} apart have cosine {low}, wherever they start."
        else:
            reading = "Positions {shift} apart have cosines from {low} to {high}."
            reading += " An odd width leaves one sine unpaired." * (key == "computed" and waves.width % 2)
        say(reading, shift=shift, low=f"{low:.4f}", high=f"{high:.4f}")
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
        if rotation.miss < ROUNDING:
            reading = "A shift of {shift} is a rotation: exactly {degrees}, from every position."
        else:
            reading = "A shift of {shift} is no rotation: the best, {degrees}, misses by {miss}."
        say(reading, shift=shift, degrees=f"{rotation.degrees:.1f}°", miss=f"{100 * rotation.miss:.3g}%")
        show(figures.dials(rotations, position, shift, palette()), f"dials_{key}", "The same shift in other pairs")
