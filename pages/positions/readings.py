"""The sentences and formulas of the Positions lesson."""

import math

from torch import Tensor

from bertviz_core.text.encoded import Encoded
from bertviz_core.wording import Reading, and_others, argmax_ties, counted, listed, number, operands, percent, reading
from pages.positions.absolute import TOLERANCE, RotationFit, ShuffleResult, Sinusoids, cosines_at_shift, format_angle
from pages.positions.clock_hands import LENGTH, PERIODS, confusable_positions, rotation_degrees

SINUSOID_FORMULA = (
    r"PE(p, 2i) = \sin\frac{p}{\text{base}^{2i/d}} \qquad PE(p, 2i+1) = \cos\frac{p}{\text{base}^{2i/d}}"
    r"\\[1em] \begin{pmatrix} \cos\omega(p+k) \\ \sin\omega(p+k) \end{pmatrix} = "
    r"\begin{pmatrix} \cos\omega k & -\sin\omega k \\ \sin\omega k & \cos\omega k \end{pmatrix}"
    r"\begin{pmatrix} \cos\omega p \\ \sin\omega p \end{pmatrix} \qquad \omega = \text{base}^{-2i/d}"
)
UNPAIRED_FORMULA = (
    r"PE(p, 2i) = \sin\frac{p}{\text{base}^{2i/d}} \qquad PE(p, 2i+1) = \cos\frac{p}{\text{base}^{(2i+1)/d}}"
)
CHANGE_FORMULA = (
    r"\text{change} = \frac{\lVert h_\text{shuffled} - h_\text{typed} \rVert}{\lVert h_\text{typed} \rVert}"
)
ORDER_BLIND = "The model cannot see word order without positions."


def format_change(share: float) -> str:
    """What rounding alone explains is no change."""
    return percent(0 if share < TOLERANCE else share)


def read_shuffle(
    result: ShuffleResult, encoded: Encoded, positions: bool, causal: bool, windows: bool = False
) -> Reading:
    """`windows`: in some layer, some tokens of this text are out of each other's reach."""
    changes = result.changes
    top, largest = argmax_ties(changes), changes.max().item()
    if result.order == sorted(result.order):
        template = "There is nothing to shuffle: type at least two words in one box."
    elif [encoded.ids[old] for old in result.order] == encoded.ids:
        template = "Only identical words changed places, so the model reads the same input. Try words that differ."
    elif largest < TOLERANCE:
        template = "No output changed, apart from rounding ({most} at most). " if largest else "No output changed. "
        blind = not (positions or causal or windows)
        template += ORDER_BLIND if blind else "The model ignores this shuffle."
    elif positions:
        template = "With positions, order matters: outputs changed by {mean} on average, and {token}"
        template += and_others(top, "token") + " most, by {most}."
    elif causal:
        template = "Outputs changed by {mean} even without positions: a model that looks only left sees order anyway."
    elif windows:
        template = (
            "Outputs changed by {mean} even without positions: a local layer sees only near tokens, and those changed."
        )
    else:
        template = "Outputs changed by {mean} on average. Without positions, that is rounding that the layers enlarged."
    return reading(template, token=encoded.labels[top[0]], mean=percent(changes.mean().item()), most=percent(largest))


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


def read_sliding_window(sliding_window: int) -> Reading:
    return reading("In a longer text it could: its local layers reach {reach}.", reach=counted(sliding_window, "token"))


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
        "Each row is one position's vector. In the marked cell's place, the learned table has {there}; "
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
    """`odd_waves`: the table is the paper's, with an odd width."""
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
        template += " An odd width leaves one sine unpaired." * odd_width
    return reading(template, shift=shift, low=number(low, 4), high=number(high, 4))


def read_rotation(rotation: RotationFit, shift: int, is_sinusoidal: bool) -> Reading:
    """Only the paper's waves turn exactly. Any other table can at best come close."""
    if not rotation.points[shift:].abs().any():
        template = "These two dimensions are zero after the shift, so there is no turn to measure."
    elif is_sinusoidal:
        template = "A shift of {shift} is a rotation by {degrees}, the same from every position."
    elif rotation.error < TOLERANCE:
        template = "Over these positions, a shift of {shift} is as good as a rotation: {degrees} misses by {miss}."
    else:
        template = "A shift of {shift} is no rotation: the best, {degrees}, misses by {miss}."
    return reading(template, shift=shift, degrees=format_angle(rotation, 1), miss=percent(rotation.error, 1))
