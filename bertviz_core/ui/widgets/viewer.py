"""The canvas viewer as a part of the view, with what it shows kept in the page's settings."""

import re
import secrets
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from bertviz_core.analysis.heads.patterns import measure_trace
from bertviz_core.analysis.trace import Trace
from bertviz_core.api import Model
from bertviz_core.server.cache import KeyedArgument, cached
from bertviz_core.ui.export_menu import file_name
from bertviz_core.ui.parts import Picture
from bertviz_core.ui.settings import Settings, range_parser
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets import selection
from bertviz_core.viewer import assets, packing
from bertviz_core.viewer.export import FORMATS
from bertviz_core.viewer.maps import PARTS, UNITS, AttentionMaps, ViewerState

WEB = Path(__file__).with_name("web")
DEFAULT_STATE = ViewerState()
MAX_INLINE_TOKENS = 24  # up to here, packing the heads at once is quicker than waiting in the queue
FILTERS = ("unit", "hide_special", "part")


class ViewerInput(NamedTuple):
    """What the viewer shows, and where that came from."""

    model: Model
    cache_key: Hashable  # all else that the trace depends on
    trace: Trace
    model_settings: Sequence[str] = ("model",)  # the settings that choose the model
    text_settings: Sequence[str] = ("text", "pair")  # and those that decide its tokens


def read_choice(view: View, maps: AttentionMaps, layer: int, head: int | str, pinned: int | None) -> ViewerState:
    """What the settings describe in this head. `pinned` is the token to pin if they name none."""

    def parse_zoom(value: str) -> tuple[int, int, int] | None:
        (size, row, column), count = value.split("-"), len(maps.labels)
        return range_parser(2, count)(size), range_parser(0, count)(row), range_parser(0, count)(column)

    settings = view.settings
    token = selection.selected_position(view, "token", maps.labels, pinned)
    target = selection.selected_position(view, "target", maps.labels)
    if token is None and target is not None and "target" in settings.from_link:
        settings.notify("The link's target was ignored: it needs a token that looks at it.")
    if not maps.is_pair and "part" not in settings.from_link:
        settings.put(part=None)
    zoom = settings.parsed("zoom", None, parse_zoom, "a size, a row and a column within the text, such as 20-0-0")
    filters = settings.choice("unit", UNITS), settings.flag("hide_special"), settings.choice("part", PARTS)
    return ViewerState(layer, head, token, None if token is None else target, *filters, zoom)


def _input_hashes(settings: Settings, model_names: Sequence[str], text_names: Sequence[str]) -> list[str]:
    """Two hashes: a reported head is valid while the model is the same, and a token while the text is too."""
    model, text = (tuple(map(settings.values.get, names)) for names in (model_names, text_names))
    return [f"{hash(model):x}", f"{hash((model, text)):x}"]


def _apply_viewer_state(
    settings: Settings,
    memory: dict[str, Any],
    ids: Callable[[], list[str]],
    shown: ViewerState,
    pins: bool,
    report: Any,
) -> None:
    """The browser's view becomes the settings, where the next run checks it like any link."""
    match report:
        case {"view": dict(new), "serial": int(serial), "input": [model, text], "visit": visit}:
            if visit != memory["visit"]:  # it was made before Back or Forward
                return
        case _:
            return
    memory["serial"], (model_now, text_now) = serial, ids()
    changes = {name: None if new.get(name) == getattr(DEFAULT_STATE, name) else new.get(name) for name in FILTERS}
    layer, head, token, zoom = map(new.get, ("layer", "head", "token", "zoom"))
    if model == model_now and ((layer, head) != (shown.layer, shown.head) or "head" in settings):
        changes |= {"layer": layer, "head": head}  # until then, each model opens on its own best head
    if text == text_now:
        memory.pop("chosen tokens", None)
        changes |= {"token": selection.NONE if token is None and pins else token, "target": new.get("target")}
        changes["zoom"] = "-".join(map(str, zoom)) if isinstance(zoom, list) else None
    settings.change(**changes)


def _pack_overview(
    model: Model, cache_key: Hashable, traced: KeyedArgument[Trace], shown: ViewerState, precision: str | None
) -> tuple[str, bytes]:
    """An id, by which the browser matches a head's detail to this overview, and the packet with all heads."""
    trace, name = traced.value, f"{hash((model, cache_key, shown)):x}"
    maps = trace.maps()
    labels = None if maps.is_cross_attention else measure_trace(model, trace).labels(model.tokenizer.special)
    return name, packing.overview(maps, shown, precision, name=name, headLabels=labels)


def viewer(
    view: View, subject: ViewerInput, maps: AttentionMaps, choice: ViewerState, pins: bool, **extras: Any
) -> None:
    """All heads go in a picture of their own: they are large, and a picture is sent whole whenever it changes."""
    precision, memory = packing.page_precision(maps), view.memory
    if view.screen.offline and precision != "float32":  # no server will send the detail of another head
        precision = "uint16"
    shown = DEFAULT_STATE if precision else ViewerState(**{name: getattr(choice, name) for name in FILTERS})
    asked = subject.model, subject.cache_key, KeyedArgument(subject.trace, "trace"), shown, precision
    name, heads = (
        cached(_pack_overview)(*asked)
        if len(subject.trace.encoded) <= MAX_INLINE_TOKENS
        else view.compute(_pack_overview, *asked)
    )
    extras |= {"visit": memory.setdefault("visit", secrets.token_hex(4)), "serial": memory.get("serial", 0)}
    ids = partial(_input_hashes, view.settings, subject.model_settings, subject.text_settings)
    detail = packing.detail(maps, choice, precision, overview=name, input=ids(), **extras)
    on_state = {"report": partial(_apply_viewer_state, view.settings, memory, ids, choice, pins)}
    view.picture(WEB / "overview.js", heads, "")
    title = f"{maps.kind.capitalize()}, as on screen"
    view.add(Picture("viewer", title, WEB / "viewer.js", detail, {}, on_state, assets.style()))


def viewer_files(view: View, maps: AttentionMaps, choice: ViewerState, text: str) -> None:
    """The viewer's own formats, under Export. Their names end with the first words of `text`."""
    start = re.findall(r"\w+", text[:40].lower())
    name = "-".join([file_name(view, f"{maps.kind} layer{choice.layer} head{choice.head}"), *start])
    for kind, form in FORMATS.items():
        title = form.purpose[0].upper() + form.purpose[1:]
        view.file(title, f"{name}.{kind}", form.mime, partial(form.write, maps, choice))
