"""A number for every head, as a grid of layers and heads that can be clicked."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import streamlit as st
from torch import Tensor

from bertviz_core.ui.browser import WEB, component
from bertviz_core.ui.charts import palette
from bertviz_core.viewer import assets

Head = tuple[int, int]  # layer and head, from 1


@dataclass(frozen=True)
class HeadMap:
    title: str
    values: Tensor  # (layers, heads)
    form: str = ".2f"
    signed: bool = False

    def packed(self, name: str = "") -> dict[str, Any]:
        """The scale runs from zero to the largest value, or as far to both sides of zero."""
        values, colours = self.values.flatten().tolist(), palette()
        high = float(self.values.nan_to_num().abs().max()) or 1.0
        low = -high if self.signed else 0.0
        return {
            "name": name,
            "title": self.title,
            "shades": [None if math.isnan(value) else round((value - low) / (high - low), 3) for value in values],
            "texts": [] if name else [f"{value:{self.form}}" for value in values],
            "low": f"{low:{self.form}}" if low else "0",
            "high": f"{high:{self.form}}",
            "stops": colours.signed if self.signed else colours.weights,
        }


def _mount(key: str, shape: tuple[int, ...], on_click: Callable[[Any], None], height: int = 0, **data: Any) -> None:
    style = {f"--{name}": getattr(palette(), name) for name in ("chosen", "faint", "paper", "rule")}
    component("head_grid", assets.text(WEB / "head_grid.css"))(
        key=key,
        data={"layers": shape[0], "heads": shape[1], "style": style | {"--height": f"{height}px"}, **data},
        on_click_change=lambda: on_click(st.session_state[key]["click"]),
    )


def head_grid(
    found: HeadMap,
    on_click: Callable[[int, int], None],
    chosen: Head | None = None,
    off: Collection[Head] | None = None,
    height: int = 280,
) -> None:
    """With `off`, those heads are crossed out, and a layer's number can be clicked too: it reports head 0."""
    layers, heads = found.values.shape

    def clicked(place: Any) -> None:
        if place in [[layer, head] for layer in range(1, layers + 1) for head in range(off is None, heads + 1)]:
            on_click(*place)

    crossed = None if off is None else [(layer - 1) * heads + head - 1 for layer, head in off]
    _mount("head_grid", (layers, heads), clicked, height, maps=[found.packed()], chosen=chosen, off=crossed)


def head_thumbnails(maps: Mapping[str, HeadMap], chosen: str, on_click: Callable[[str], None]) -> None:
    """Several maps in a row, each a button."""

    def clicked(name: Any) -> None:
        if name in list(maps):
            on_click(name)

    shape, packed = maps[chosen].values.shape, [found.packed(name) for name, found in maps.items()]
    _mount("head_thumbnails", shape, clicked, maps=packed, chosen=chosen, thumbnails=True)


def top_head(values: Tensor) -> Head:
    layer, head = divmod(int(values.nan_to_num(-math.inf).argmax()), values.shape[1])
    return layer + 1, head + 1
