"""The map's data, with every layer in it, and its tables."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from torch import Tensor

from bertviz_core.text.words import Span
from bertviz_core.ui.settings import Settings
from bertviz_core.ui.view import View
from pages.context import readings
from pages.context.geometry import Geometry

SCRIPT = Path(__file__).with_name("word_map.js")
EXCERPT = 90  # characters on each side of the word
SENSE_COLOURS = (4, 2, 3)  # of the palette's series: those least like the orange of the learner's own use


def _excerpt(text: str, span: Span) -> list[str]:
    before, word, after = text[: span[0]], text[span[0] : span[1]], text[span[1] :]
    return [
        f"…{before[-EXCERPT:]}" if len(before) > EXCERPT else before,
        word,
        f"{after[:EXCERPT]}…" if len(after) > EXCERPT else after,
    ]


def _rounded(values: Tensor, decimals: int) -> list[Any]:
    return values.double().round(decimals=decimals).tolist()


def _remember(settings: Settings, state: Any) -> None:
    """The script has drawn it already. It goes into the settings so that a link or a deck shows the same."""
    if isinstance(state, dict):
        settings.change(after=state.get("after"), use=state.get("use"))


def _add_tables(view: View, found: Geometry, curves: Mapping[str, Sequence[float]]) -> None:
    uses, (layers, count, _) = found.uses.table(), found.points.shape
    if found.senses:
        uses["sense (model-labelled)"] = found.senses + [""] * (count - len(found.senses))
    view.data("Uses", uses.rename_axis("use").reset_index())
    view.data("Cosines by layer", pd.DataFrame({"layer": range(layers), **curves}))
    places = pd.MultiIndex.from_product([range(layers), range(count)], names=["layer", "use"]).to_frame(index=False)
    cosines, nearest = (part.flatten(0, 1) for part in found.nearest())
    x, y = found.points.flatten(0, 1).T.tolist()
    neighbour = {"nearest use": nearest[:, 0].tolist(), "cosine": cosines[:, 0].tolist()} if count > 1 else {}
    view.data("Places on the map", places.assign(x=x, y=y, **neighbour))


def show_map(view: View, found: Geometry, curves: Mapping[str, Sequence[float]], chart_title: str) -> int:
    """Returns the layer that is chosen."""
    uses, palette, (layers, count, _) = found.uses, view.palette, found.points.shape
    typed = range(len(found.senses), count) if found.senses else range(0)
    layer = view.settings.number("after", readings.telling_layer(found.means, layers - 1), 0, layers - 1)
    use = view.settings.number("use", typed[0] if typed else 0, 0, count - 1)
    senses, (cosines, nearest) = list(dict.fromkeys(found.senses)), found.nearest()
    groups = [
        {"name": sense, "colour": palette.series[colour], "shape": shape}
        for sense, colour, shape in zip(senses, SENSE_COLOURS, ("circle", "square", "triangle"), strict=False)
    ]
    if typed:
        groups.append({"name": "this sentence", "colour": palette.chosen, "shape": "diamond"})
    membership = [senses.index(sense) for sense in found.senses] + [len(senses)] * len(typed)
    data = {
        "uses": [_excerpt(text, span) for text, span in zip(uses.texts, uses.spans, strict=True)],
        "groups": groups or [{"name": "", "colour": palette.series[SENSE_COLOURS[0]], "shape": "circle"}],
        "membership": membership or [0] * count,
        "points": _rounded(found.points, 3),
        "explained": [round(share, 2) for share in found.explained],
        "nearest": nearest.tolist(),
        "cosines": _rounded(cosines, 2),
        "curves": [[name, [round(value, 4) for value in values]] for name, values in curves.items()],
        "chartTitle": chart_title,
        "state": {"after": layer, "use": use},
        "offline": view.screen.offline,
        "colours": {name: getattr(palette, name) for name in ("attention", "chosen", "faint", "rule", "panel")},
    }
    view.picture(SCRIPT, data, "The uses of one word, layer by layer", click=partial(_remember, view.settings))
    _add_tables(view, found, curves)
    return layer
