"""Why waves: a count beside three clock hands."""

import pandas as pd

from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.parts import Box
from bertviz_core.ui.view import View
from pages.positions import clock_hands, readings
from pages.positions.clock_hands import LENGTH, PERIODS, confusable_positions, hand_tips, rotation_degrees

MAX_SHIFT = 7  # less than a lap of the fast hand


def show_clocks(view: View, control_row: Box) -> None:
    with control_row:
        position = view.slider("Position", "position", 20, 0, LENGTH - 1 - MAX_SHIFT, width=230)
        shift = view.number_box("Shift", "shift", 3, 1, MAX_SHIFT, width=125)
    view.explain(view.prose["Clocks"])
    first, *others = view.columns(1, 1, 1, 1)
    with first:
        view.markdown("**A count** never stops growing")
        view.chart(clock_hands.count_chart(LENGTH, position, shift, view.palette), "count", "The position as a count")
    table = pd.DataFrame({"position": range(LENGTH)})
    for column, (name, period) in zip(others, PERIODS.items(), strict=True):
        tips = hand_tips(period)
        table[f"{name} sine"], table[f"{name} cosine"] = tips.imag.numpy(), tips.real.numpy()
        with column:
            view.markdown(f"**{name.title()} hand**: a lap in {period} places")
            figure = clock_hands.clock_chart(tips, position, shift, rotation_degrees(shift, period), view.palette)
            view.chart(figure, f"clock_{name}", f"The {name} hand, and the wave that its tip traces")
    view.read(readings.read_clocks(position, shift))
    view.data("The tips of the three hands", table)
    show_prose(view, "Why waves, and not a count?")
    view.code(hand_tips, confusable_positions, rotation_degrees)
