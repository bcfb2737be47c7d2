"""A page's settings. They live in the session and are mirrored in the URL, so every view is a link.

A page reads a setting with `number`, `choice`, `flag`, `text` or `parsed`; a widget's callback writes with `change`.
The URL is read only on arrival, on a change of page and on Back or Forward. At other times it may lag behind a
quick second click, and would undo the first.
"""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import quote_plus

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from bertviz_core.errors import quoted

T = TypeVar("T")
Number = TypeVar("Number", int, float)

LOOK = ("present", "guess")
CARRIED = ("model", "text", "pair", "layer", "head", "token", *LOOK)  # these follow the user from page to page
LONGEST_IN_URL = 25_000  # bytes for one value; the server refuses a request of 64 KB


@dataclass
class Settings:
    page: str | None = None
    values: dict[str, str] = field(default_factory=dict)
    from_link: set[str] = field(default_factory=set)  # names that a link brought, and the user has not changed
    left: dict[str | None, dict[str, str]] = field(default_factory=dict)  # by page: its values when the user left
    read: set[str] = field(default_factory=set)  # in this run
    notices: list[str] = field(default_factory=list)  # shown until the user's next change
    just_arrived: bool = False  # this is the page's first run
    listeners: dict[str, Callable[[], None]] = field(default_factory=dict)  # by widget; see `listening`
    on_screen: set[str] = field(default_factory=set)  # the widgets of this page that the browser has been sent
    overridden: dict[str, Any] = field(default_factory=dict)  # by widget: the value that the last run replaced
    doubtful: list[Callable[[], None]] = field(default_factory=list)  # callbacks for a return to such a value
    trips_to_top: int = 0
    acted: bool = False  # the user has done something since the last run


def current() -> Settings:
    return st.session_state.setdefault("settings", Settings())


def begin(page: str) -> None:
    """Before a page runs: take in the URL, if the user has just followed it."""
    settings, context = current(), get_script_run_ctx()
    went_back = context is not None and context.is_history_navigation
    settings.just_arrived = went_back or page != settings.page
    for listener in [] if settings.just_arrived else list(settings.listeners.values()):
        listener()
    if len(settings.doubtful) == 1 and not (settings.acted or settings.just_arrived):
        settings.doubtful[0]()
    settings.overridden, settings.doubtful, settings.acted = {}, [], False
    if settings.just_arrived:
        settings.listeners, settings.on_screen = {}, set()
        settings.left[settings.page] = {} if page == settings.page else settings.values
        link = st.query_params.to_dict()
        kept = [] if went_back else ["model", "layer", "head"] if "text" in link else CARRIED
        if link.get("model", settings.values.get("model")) != settings.values.get("model"):
            kept = []  # a link to another model opens on that model's example
        kept = [*kept, *LOOK]
        settings.values = {name: settings.values[name] for name in kept if name in settings.values} | link
        settings.page, settings.from_link, settings.notices = page, set(link), []
    settings.read = set()


def resume() -> None:
    """Take up the page's own settings where the user left them, unless a link has brought others."""
    settings = current()
    if settings.just_arrived and settings.from_link <= set(CARRIED):
        put(**{name: value for name, value in settings.left.get(settings.page, {}).items() if name not in CARRIED})


def listening(key: str, on_change: Callable[[], None]) -> Callable[[], None]:
    """A callback for the widget `key` that cannot be missed.

    Streamlit drops a callback when a second click interrupts it, so `begin` asks again whether the value has moved.
    And a browser that has not yet heard of a new value sends the old one along with the next click. So a return to a
    value that was just replaced counts only if nothing else explains the run.
    """
    seen = [copy.deepcopy(_widget_value(key))]

    def listener() -> None:
        if (value := _widget_value(key, seen[0])) != seen[0]:
            if key in current().overridden and current().overridden[key] == value:
                current().doubtful.append(on_change)
            else:
                current().acted = True
                on_change()
            seen[0] = copy.deepcopy(value)

    current().listeners[key] = listener
    return listener


def _widget_value(key: str, default: Any = None) -> Any:
    value = st.session_state.get(key, default)
    return dict(value) if isinstance(value, Mapping) else value


def finish(complete: bool) -> None:
    """After a page has run: put what it read into the URL. A page that ended early may still want the rest."""
    settings = current()
    settings.on_screen = set(settings.listeners)
    if complete:
        for name in sorted(settings.from_link - settings.read - set(CARRIED)):
            tell(f"The link has a setting {quoted(name)}, which this page does not use.")
    link = {name: value for name, value in settings.values.items() if name in settings.read or not complete}
    for name in [name for name, value in link.items() if len(quote_plus(value)) > LONGEST_IN_URL]:
        del link[name]
        if complete:
            tell(f"The {name} is too long for a link, so a copied link or a reload will not bring it back.")
    if link != st.query_params.to_dict():
        st.query_params.from_dict(link)


def tell(notice: str) -> None:
    """Say, at the top of the page, what was done with a setting."""
    if notice not in (notices := current().notices):
        notices.append(notice)


def show_top() -> None:
    """For a callback whose effect is at the top of the page: scroll there."""
    current().trips_to_top += 1


def put(**values: object) -> None:
    """Set values on the page's behalf. None goes back to the default."""
    settings = current()
    for name, value in values.items():
        settings.from_link.discard(name)
        if value is None:
            settings.values.pop(name, None)
        else:
            settings.values[name] = str(value).lower() if isinstance(value, bool) else str(value)


def change(**values: object) -> None:
    """Set values because the user asked, which also dismisses the notices."""
    current().acted = True
    current().notices.clear()
    current().from_link.difference_update(current().read)  # the rest waits for its model, and is unchecked
    put(**values)


def is_set(name: str) -> bool:
    return name in current().values


def came_by_link(name: str) -> bool:
    return name in current().from_link


def parsed(name: str, default: T, parse: Callable[[str], T], expected: str) -> T:
    """A setting of any kind. `parse` raises ValueError for nonsense, and then the user is told what was `expected`."""
    settings = current()
    settings.read.add(name)
    if name not in settings.values:
        return default
    try:
        return parse(settings.values[name])
    except ValueError:
        if came_by_link(name):
            tell(f"The link's {name}, {quoted(settings.values[name])}, was ignored: it must be {expected}.")
        put(**{name: None})
        return default


def text(name: str, default: str = "") -> str:
    return parsed(name, default, str, "text")


def within(low: Number, high: Number) -> Callable[[str], Any]:
    """A parser for numbers of the type of `low`, in a closed range."""

    def parse(value: str) -> Number:
        found = type(low)(value)
        if not (low <= found <= high and math.isfinite(found)):
            raise ValueError(value)
        return found

    return parse


def number(name: str, default: Number, low: Number, high: Number) -> Number:
    kind = "whole number" if isinstance(low, int) else "number"
    return parsed(name, default, within(low, high), f"a {kind} from {low:g} to {high:g}")


def choice(name: str, options: Sequence[T], default: T | None = None) -> T:
    """One of `options`, by its `str`. The default is the first."""
    spelled = [str(option) for option in options]
    first = options[0] if default is None else default
    return parsed(name, first, lambda value: options[spelled.index(value)], f"one of {', '.join(spelled)}")


def flag(name: str, default: bool = False) -> bool:
    spelled = ["false", "true", "0", "1"]
    return parsed(name, default, lambda value: spelled.index(value.lower()) % 2 == 1, "true or false")
