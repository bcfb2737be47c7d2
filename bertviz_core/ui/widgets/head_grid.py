"""A number for every head, as a grid of layers and heads that can be clicked."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from bertviz_core.ui.parts import Handler
from bertviz_core.ui.view import View
from bertviz_core.viewer.palette import Palette

SCRIPT = Path(__file__).with_name("web") / "head_grid.js"
Head = tuple[int, int]  # layer and head, from 1


@dataclass(frozen=True)
class HeadScores:
    title: str
    values: Tensor  # (layers, heads)
    number_format: str = ".2f"
    signed: bool = False
    min_limit: float = 0.0  # the scale reaches this far, so that values too small to matter stay pale

    def to_json(self, colours: Palette, name: str = "") -> dict[str, Any]:
        """The scale runs from zero to the largest value, or as far to both sides of zero."""
        values, largest = self.values.flatten().tolist(), float(self.values.nan_to_num().abs().max())
        largest = max(largest, self.min_limit)
        high = largest or 1.0
        low = -high if self.signed else 0.0
        return {
            "name": name,
            "title": self.title,
            "shades": [None if math.isnan(value) else round((value - low) / (high - low), 3) for value in values],
            "texts": [] if name else [f"{value:{self.number_format}}" for value in values],
            "low": f"{low:{self.number_format}}" if low and largest else "0",
            "high": f"{high:{self.number_format}}" if largest else "0",
            "stops": colours.signed if self.signed else colours.weights,
        }


def _add_grid(
    view: View, key: str, title: str, shape: tuple[int, ...], on_click: Handler, height: int = 0, **data: Any
) -> None:
    style = {f"--{name}": getattr(view.palette, name) for name in ("chosen", "faint", "paper", "rule")}
    data |= {"layers": shape[0], "heads": shape[1], "style": style | {"--height": f"{height}px"}}
    view.picture(SCRIPT, data, title, key, click=on_click)


def head_grid(
    view: View,
    scores: HeadScores,
    on_click: Callable[[int, int], None],
    chosen: Head | None = None,
    ablated: Collection[Head] | None = None,
    height: int = 280,
) -> None:
    """The `ablated` heads are crossed out. If they are given, a click on a layer's number reports head 0."""
    layers, heads = scores.values.shape

    def clicked(place: Any) -> None:
        if place in [[layer, head] for layer in range(1, layers + 1) for head in range(ablated is None, heads + 1)]:
            on_click(*place)

    crossed = None if ablated is None else [(layer - 1) * heads + head - 1 for layer, head in ablated]
    maps, title = [scores.to_json(view.palette)], f"Every head: {scores.title}"
    _add_grid(view, "head_grid", title, (layers, heads), clicked, height, maps=maps, chosen=chosen, off=crossed)


def head_thumbnails(view: View, maps: Mapping[str, HeadScores], chosen: str, on_click: Callable[[str], None]) -> None:
    """Several maps in a row, each a button."""

    def clicked(name: Any) -> None:
        if name in list(maps):
            on_click(name)

    shape, packed = maps[chosen].values.shape, [found.to_json(view.palette, name) for name, found in maps.items()]
    _add_grid(
        view,
        "head_thumbnails",
        "Every head, by each measure",
        shape,
        clicked,
        maps=packed,
        chosen=chosen,
        thumbnails=True,
    )


def top_head(values: Tensor) -> Head:
    layer, head = divmod(int(values.nan_to_num(-math.inf).argmax()), values.shape[1])
    return layer + 1, head + 1


def head_click_handler(view: View) -> Callable[[int, int], None]:
    """A handler for a click on a head."""
    settings = view.settings
    return lambda layer, head: settings.change(layer=layer, head=head)
