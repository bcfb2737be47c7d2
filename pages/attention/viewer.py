"""The canvas viewer as a part of the view, with what it shows kept in the page's settings."""

import secrets
from functools import partial
from pathlib import Path
from typing import Any

from bertviz_core.analysis.patterns import measure_trace
from bertviz_core.api import Model
from bertviz_core.server.cache import cached
from bertviz_core.server.traces import traced
from bertviz_core.ui import selection
from bertviz_core.ui.parts import Picture
from bertviz_core.ui.settings import Settings, within
from bertviz_core.ui.view import View
from bertviz_core.viewer import assets, packing
from bertviz_core.viewer.maps import PARTS, UNITS, AttentionMaps
from bertviz_core.viewer.maps import View as Choice

FOLDER = Path(__file__).parent
PLAIN = Choice()
FILTERS = ("unit", "hide_special", "part")


def read_choice(view: View, model: Model, maps: AttentionMaps, pinned: int | None) -> Choice:
    """What the settings describe. `pinned` is the token to pin if they name none."""

    def parse_zoom(value: str) -> tuple[int, int, int] | None:
        (size, row, column), count = value.split("-"), len(maps.labels)
        return within(2, count)(size), within(0, count)(row), within(0, count)(column)

    settings, (layer, head) = view.settings, selection.head_or_mean(view, model)
    token = selection.position(view, "token", maps.labels, pinned)
    target = selection.position(view, "target", maps.labels)
    if token is None and target is not None and "target" in settings.from_link:
        settings.tell("The link's target was ignored: it needs a token that looks at it.")
    if not maps.is_pair and "part" not in settings.from_link:
        settings.put(part=None)
    zoom = settings.parsed("zoom", None, parse_zoom, "a size, a row and a column within the text, such as 20-0-0")
    filters = settings.choice("unit", UNITS), settings.flag("hide_special"), settings.choice("part", PARTS)
    return Choice(layer, head, token, None if token is None else target, *filters, zoom)


def _input_ids(settings: Settings) -> list[str]:
    """Of the model, which a report's head belongs to, and of the model with the text, whose tokens it counts."""
    model, text, pair = map(settings.values.get, ("model", "text", "pair"))
    return [f"{hash(model):x}", f"{hash((model, text, pair)):x}"]


def _take_report(settings: Settings, memory: dict[str, Any], shown: Choice, pins: bool, report: Any) -> None:
    """The browser's view becomes the settings, where the next run checks it like any link."""
    match report:
        case {"view": dict(new), "serial": int(serial), "input": [model, text], "visit": visit}:
            if visit != memory["visit"]:  # it was made before Back or Forward
                return
        case _:
            return
    memory["serial"], (model_now, text_now) = serial, _input_ids(settings)
    changes = {name: None if new.get(name) == getattr(PLAIN, name) else new.get(name) for name in FILTERS}
    layer, head, token, zoom = map(new.get, ("layer", "head", "token", "zoom"))
    if model == model_now and ((layer, head) != (shown.layer, shown.head) or "head" in settings):
        changes |= {"layer": layer, "head": head}  # until then, each model opens on its own best head
    if text == text_now:
        memory.pop("chosen tokens", None)
        changes |= {"token": selection.NONE if token is None and pins else token, "target": new.get("target")}
        changes["zoom"] = "-".join(map(str, zoom)) if isinstance(zoom, list) else None
    settings.change(**changes)


def _overview(model: Model, text: str, pair: str, shown: Choice) -> tuple[str, bytes]:
    """All heads, and the name by which the browser tells that a detail belongs to them."""
    trace, name = cached(traced)(model, text, pair), f"{hash((model, text, pair, shown)):x}"
    maps, labels = trace.maps(), measure_trace(model, trace).labels(model.tokenizer.special)
    return name, packing.overview(maps, shown, packing.page_precision(maps), name=name, headLabels=labels)


def viewer(
    view: View, model: Model, texts: tuple[str, str], maps: AttentionMaps, choice: Choice, pins: bool, **extras: Any
) -> None:
    """Two pictures: a picture's data is sent again whenever any of it changes, and the heads are large."""
    precision, memory = packing.page_precision(maps), view.memory
    shown = PLAIN if precision else Choice(**{name: getattr(choice, name) for name in FILTERS})
    name, heads = view.compute(_overview, model, *texts, shown)
    extras |= {"visit": memory.setdefault("visit", secrets.token_hex(4)), "serial": memory.get("serial", 0)}
    detail = packing.detail(maps, choice, precision, overview=name, input=_input_ids(view.settings), **extras)
    on_state = {"report": partial(_take_report, view.settings, memory, choice, pins)}
    view.picture(FOLDER / "overview.js", heads, "")
    view.add(Picture("viewer", "Attention, as on screen", FOLDER / "viewer.js", detail, {}, on_state, assets.style()))
