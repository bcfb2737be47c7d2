"""What one use of each control would do to a view's link. It is found by calling the control's own handler."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from bertviz_core.export.offline_view import OfflineView
from bertviz_core.ui import parts
from bertviz_core.ui.view import View

MAX_MENU_CHOICES = 24
MAX_SLIDER_STOPS, COARSE_STOPS = 13, 5  # a slider with more stops keeps only a few, and the one that it is on

MoveKey = tuple[str, str]  # the control, and the choice


@dataclass(frozen=True)
class Move:
    kind: str  # "example", "button", "picture", or the kind of a Control
    value: Any  # of a Control, or the name and the value of a picture's click
    query: dict[str, str]  # the link's settings afterwards
    is_current: bool  # it chooses what is chosen already
    scrolls: bool  # it brings the picture back into sight


def control_key(control: parts.Control, value: object) -> MoveKey:
    return control.name, str(value)


def button_key(button: parts.Button) -> MoveKey:
    return "", button.key


def slider_stops(control: parts.Control) -> list[Any]:
    low, high = control.options["min_value"], control.options["max_value"]
    step = control.options.get("step", 1 if isinstance(low, int) else 0.01)
    last = round((high - low) / step)
    places = (
        range(last + 1)
        if last < MAX_SLIDER_STOPS
        else [round(last * at / (COARSE_STOPS - 1)) for at in range(COARSE_STOPS)]
    )
    return sorted({control.value, *(min(high, round(low + at * step, 10)) for at in places)})


def control_values(control: parts.Control) -> Sequence[Any]:
    """The values for which its views are computed. A box for text, numbers or files has none."""
    if control.options.get("disabled"):
        return []
    if control.kind == "switch":
        return [False, True]
    if control.kind == "menu" and len(control.options["choices"]) <= MAX_MENU_CHOICES:
        return list(control.options["choices"])
    return slider_stops(control) if control.kind == "slider" and not isinstance(control.value, tuple) else []


def descendants(offline: OfflineView, box: parts.Box) -> Iterator[parts.Part]:
    for part in offline.children[box]:
        yield from descendants(offline, part) if isinstance(part, parts.Box) else [part]


def _try(view: View, kind: str, value: Any, act: Callable[[], None], is_current: bool) -> Move:
    settings, memory = view.settings, view.memory
    values, notices = dict(settings.values), list(settings.notices)
    memory.pop("scroll to", None)
    act()
    move = Move(kind, value, settings.values, is_current, "scroll to" in memory)
    settings.values, settings.notices = values, notices
    return move


def _moves_of(view: View, part: parts.Part) -> Iterator[tuple[MoveKey, Move]]:
    match part:
        case parts.Button() | parts.ButtonGroup():
            kind = "example" if part.key == "examples" else "button"
            for button in [part] if isinstance(part, parts.Button) else part.buttons:
                if button.on_click and "disabled" not in (variants := button.variant.split()):
                    yield button_key(button), _try(view, kind, None, button.on_click, "chosen" in variants)
        case parts.Control():
            for value in control_values(part):
                change = partial(part.on_change, value)
                yield control_key(part, value), _try(view, part.kind, value, change, value == part.value)
        case parts.Picture():
            for name, handler in part.on.items():
                for value in handler.values if isinstance(handler, parts.Precomputed) else ():
                    click = {"name": name, "value": value}
                    yield (part.key, json.dumps(click)), _try(view, "picture", click, partial(handler, value), False)


def find_moves(offline: OfflineView) -> dict[MoveKey, Move]:
    """Check yourself needs none, and of Further settings only the buttons count."""
    view, moves = offline.light, dict[MoveKey, Move]()
    for name, slot in view.slots.items():
        for part in descendants(offline, slot):
            if name != "checks" and not (name == "further" and isinstance(part, parts.Control)):
                moves.update(_moves_of(view, part))
    return moves
