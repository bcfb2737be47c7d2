"""The clickable diagram: the stack of layers, the heads, and the steps inside the chosen layer."""

from collections.abc import Sequence

import streamlit as st
from torch import Tensor

from bertviz_core.figures.layer import Scene
from bertviz_core.model.config import Config
from bertviz_core.ui import state
from bertviz_core.ui.browser import WEB, component
from bertviz_core.ui.layer.readings import head_hover
from bertviz_core.ui.layer.steps import Step
from bertviz_core.viewer import assets

SKETCHED = 24  # bars in a step's sketch


def _sketch(vector: Tensor) -> list[float]:
    """From −1 to 1. In a long vector each bar stands for a stretch, and shows its largest number."""
    numbers = vector.tolist()
    bars = min(SKETCHED, len(numbers))
    peaks = [max(numbers[len(numbers) * i // bars : len(numbers) * (i + 1) // bars], key=abs) for i in range(bars)]
    limit = max(map(abs, peaks)) or 1
    return [round(peak / limit, 2) for peak in peaks]


def diagram(steps: Sequence[Step], chosen: Step, scene: Scene, config: Config) -> None:
    def clicked() -> None:
        click = st.session_state["layer_diagram"]["click"]
        if isinstance(click, dict) and click.get("setting") in ("layer", "head", "step"):
            state.change(**{click["setting"]: click.get("value")})  # the next run checks it like any link

    journey, palette = scene.journey, scene.palette
    names = [step.name for step in steps]
    data = {
        "chosen": {"layer": journey.layer, "head": journey.head, "step": chosen.name},
        "layers": config.layers,
        "heads": [head_hover(scene, head) for head in range(1, config.heads + 1)],
        "steps": [
            {
                "name": step.name,
                "label": step.label,
                "size": len(step.result(journey)),
                "sketch": _sketch(step.result(journey)),
                "inHead": step.in_head,
                "from": names.index(step.adds) if step.adds else None,
            }
            for step in steps
        ],
        "colours": {
            name: getattr(palette, name) for name in ("attention", "chosen", "faint", "paper", "panel", "rule")
        },
    }
    mount = component("layer_diagram", assets.text(WEB / "layer_diagram.css"))
    mount(key="layer_diagram", data=data, on_click_change=clicked)
