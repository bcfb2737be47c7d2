"""The two pictures beside a neuron's texts: the neurons with their switches, and the answer with and without them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bertviz_core.analysis.neurons.gates import Neuron
from bertviz_core.analysis.outputs import SCORE
from bertviz_core.ui.parts import Precomputed
from bertviz_core.ui.view import View
from bertviz_core.wording import format_metric, number
from pages.neurons.readings import neuron_name
from pages.neurons.switches import SwitchedOff, neuron_key

SCRIPT = Path(__file__).with_name("panels.js")


def _bar(value: float, low: float, high: float) -> list[float]:
    """Where a bar from 0 to `value` starts and how long it is, as shares of an axis from `low` to `high`."""
    span = (high - low) or 1
    return [round((min(value, 0) - low) / span, 4), round(abs(value) / span, 4)]


def neuron_list(
    view: View,
    ranking: pd.DataFrame,
    title: str,
    top: Sequence[Neuron],
    random: Sequence[Neuron],
    chosen: Neuron,
    off: SwitchedOff,
    measure: str,
) -> None:
    """A neuron that a link chose is listed too, so that it has its switch."""
    settings, palette = view.settings, view.palette
    groups = {title: top, "At random, as a control": random}
    groups |= {} if chosen in (*top, *random) else {"Your choice": [chosen]}
    listed = {neuron_key(neuron): neuron for neurons in groups.values() for neuron in neurons}
    layers, indices, values = (ranking[column].to_numpy() for column in ("layer", "neuron", "effect"))
    effects = {(layer, at): values[(layers == layer) & (indices == at)].item() for layer, at in listed.values()}
    low, high = min(0, *effects.values()), max(0, *effects.values())
    unit = SCORE if measure == SCORE else "log-odds"

    def row(neuron: Neuron) -> dict[str, Any]:
        effect = effects[neuron]
        return {
            "key": neuron_key(neuron),
            "name": neuron_name(neuron).capitalize(),
            "effect": ("+" if round(effect, 2) > 0 else "") + number(round(effect, 2)),
            "hover": f"Its estimated effect on the answer's {unit}: {number(effect, 3)}",
            "bar": _bar(effect, low, high),
            "colour": palette.signed[0 if effect < 0 else -1],
            "on": not off.holds(neuron),
            "chosen": neuron == chosen,
        }

    def choose(key: str) -> None:
        if key in listed:
            settings.change(neuron=key, side=None)

    def toggle(key: str) -> None:
        if key in listed:
            settings.change(off=off.toggled(listed[key]))

    data = {
        "groups": [{"title": name, "rows": list(map(row, neurons))} for name, neurons in groups.items()],
        "unit": f"effect on {unit}",
        "colours": {"chosen": palette.chosen, "chosen-ink": palette.chosen_ink, "faint": palette.faint},
    }
    on = {"choose": Precomputed(choose, list(listed)), "toggle": Precomputed(toggle, list(listed))}
    view.picture(SCRIPT, data, "The neurons behind the answer", "neuron_list", **on)


def answer_bars(view: View, answers: pd.DataFrame, count: int, measure: str) -> None:
    """`count` neurons are off."""
    palette, series = view.palette, {"intact": "all on"}
    series |= {"ablated": f"{count:,} off", "random": f"{count:,} random off"} if count else {}
    values = np.column_stack([answers[name] for name in series])
    low, high = (min(0, values.min()), max(0, values.max())) if measure == SCORE else (0, 1)
    rows = [
        {"name": name, "values": [format_metric(v, measure) for v in row], "bars": [_bar(v, low, high) for v in row]}
        for name, row in zip(answers.answer, values.tolist(), strict=True)
    ]
    colours = (palette.faint, palette.chosen, palette.random)
    data = {
        "title": f"The answer's {measure}",
        "series": [{"name": name, "colour": colour} for name, colour in zip(series.values(), colours, strict=False)],
        "answers": rows,
    }
    view.picture(SCRIPT, data, "The top answers, with and without the neurons", "neuron_answers")
