"""Widgets whose values are settings: each takes the `name` that it has in the URL, and returns its value."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import streamlit as st

from bertviz_core.ui import state
from bertviz_core.ui.state import Number

T = TypeVar("T")


def bound(name: str, value: Any, on_pick: Callable[[Any], None] | None = None) -> dict[str, Any]:
    """The `key` and `on_change` that make any widget show `value`. A pick goes to `on_pick`, or to the setting."""
    key, settings = f"widget_{name}", state.current()
    if differs := key in st.session_state and st.session_state[key] != value:
        settings.overridden[key] = st.session_state[key]
    # A widget that is new to the browser starts empty, even if the last page left this value under its key.
    # Any other write is needless, and would wipe half-typed text.
    if differs or key not in st.session_state or key not in settings.on_screen:
        st.session_state[key] = value
    store = on_pick or (lambda picked: state.change(**{name: picked}))
    return {"key": key, "on_change": state.listening(key, lambda: store(st.session_state[key]))}


def bound_menu(name: str, value: Any, on_pick: Callable[[Any], None] | None = None) -> dict[str, Any]:
    """The value is sent on every run: a menu that a slow browser draws late would otherwise report its first entry."""
    options = bound(name, value, on_pick)
    st.session_state[options["key"]] = value
    return options


def slider(label: str, name: str, default: Number, low: Number, high: Number, **options: Any) -> Number:
    value = state.number(name, default, low, high)
    st.slider(label, low, high, **bound(name, value), **options)
    return value


def number_box(label: str, name: str, default: Number, low: Number, high: Number, **options: Any) -> Number:
    value = state.number(name, default, low, high)
    st.number_input(label, low, high, **bound(name, value), **options)
    return value


def switch(label: str, name: str, default: bool = False, **options: Any) -> bool:
    value = state.flag(name, default)
    st.toggle(label, **bound(name, value), **options)
    return value


def buttons(label: str, name: str, choices: Mapping[T, str], default: T | None = None, **options: Any) -> T:
    """A few choices side by side. `choices` maps each value, as the URL spells it, to its label."""
    value = state.choice(name, list(choices), default)
    st.segmented_control(
        label, list(choices), format_func=choices.__getitem__, required=True, **bound(name, value), **options
    )
    return value


def menu(label: str, name: str, choices: Mapping[T, str], default: T | None = None, **options: Any) -> T:
    """Many choices. The labels are shown as plain text, so they may hold the user's."""
    value = state.choice(name, list(choices), default)
    st.selectbox(label, list(choices), format_func=choices.__getitem__, **bound_menu(name, value), **options)
    return value


def text_box(label: str, name: str, default: str = "", tall: bool = False, **options: Any) -> str:
    value = state.text(name, default)
    (st.text_area if tall else st.text_input)(label, **bound(name, value), **options)
    return value
