"""Widgets whose values are settings: each takes the `name` that it has in the URL, and returns its value."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from bertviz_core.ui import state


def bound(name: str, value: Any, store: Callable[[Any], object] = lambda value: value) -> dict[str, Any]:
    """The `key` and `on_change` that make any widget show `value`, and write what the user picks to the setting."""
    key = f"widget_{name}"
    if key not in st.session_state or st.session_state[key] != value:  # a needless write would wipe half-typed text
        st.session_state[key] = value
    return {"key": key, "on_change": lambda: state.change(**{name: store(st.session_state[key])})}
