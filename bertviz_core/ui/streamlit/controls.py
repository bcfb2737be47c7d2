"""Draws controls as Streamlit widgets, and keeps each widget in step with its setting.

No value is ever written into a widget. When a setting moves by other means, its widget is replaced by one with a new
key, so a browser that has not heard of that yet cannot send the old value back as if it were a choice.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import chain, count
from typing import Any

import streamlit as st

from bertviz_core import streamlit_internals
from bertviz_core.errors import ExplorerError
from bertviz_core.ui.parts import Control, Handler

WIDGET_OF_KIND: dict[str, Callable[..., Any]] = {
    "slider": st.slider,
    "number": st.number_input,
    "switch": st.toggle,
    "line": st.text_input,
    "sentence": st.text_area,
    "text": st.text_area,
}
_serials = count()


@dataclass
class _TrackedControl:
    key: str
    value: Any  # as last seen
    on_change: Handler
    field: str = ""  # of a component's state
    labels: Mapping[Any, str] | None = None  # a menu's


class ControlTracker:
    def __init__(self) -> None:
        self.tracked: dict[str, _TrackedControl] = {}

    def dispatch_changes(self, on_error: Callable[[str], None]) -> None:
        """Call each changed widget's handler. Streamlit drops its own callbacks when a second click interrupts them."""
        for tracked in list(self.tracked.values()):
            value = st.session_state.get(tracked.key, tracked.value)
            value = value.get(tracked.field) if tracked.field and value is not tracked.value else value
            if value != tracked.value and value is not None:
                tracked.value = value
                try:
                    tracked.on_change(value)
                except ExplorerError as error:
                    on_error(str(error))

    def track_state(self, key: str, field: str, on_change: Handler) -> None:
        """Track a field of a component's state, as if it were a widget."""
        value = st.session_state.get(key, {}).get(field)
        before = self.tracked.get(name := f"{key} {field}")
        self.tracked[name] = _TrackedControl(key, before.value if before else value, on_change, field)

    def draw(self, control: Control) -> None:
        name, options, tracked = f"{control.kind} {control.name}", dict(control.options), None
        choices = _distinct_labels(options.pop("choices", {}))
        if (known := self.tracked.get(name)) and known.value == control.value and known.key in st.session_state:
            # The browser holds a menu's label and not its value, so a new label takes a new menu.
            is_relabelled = known.labels and known.labels.get(known.value) != choices[control.value]
            tracked = None if is_relabelled else known
        key = tracked.key if tracked else f"{control.kind}_{control.name}--{next(_serials)}"
        self.tracked[name] = _TrackedControl(key, control.value, control.on_change, labels=choices)
        if control.kind == "menu":
            options |= {"index": list(choices).index(control.value), "format_func": choices.get, "filter_mode": None}
            st.selectbox(control.label, list(choices), key=key, **options)
        elif control.kind == "upload":
            self.tracked[name].on_change = lambda new: control.on_change(_take_uploads(new))
            st.file_uploader(control.label, key=key, **options)
        else:
            usual = {"sentence": {"height": "content"}, "line": {"autocomplete": "off"}}.get(control.kind, {})
            WIDGET_OF_KIND[control.kind](control.label, value=control.value, key=key, **usual | options)


def _distinct_labels(choices: Mapping[Any, str]) -> dict[Any, str]:
    """Streamlit finds a choice by its label, so the second "the" of a sentence becomes "the (2)"."""
    by_label: dict[str, Any] = {}
    for value, label in choices.items():
        numbered = chain([label], (f"{label} ({number})" for number in count(2)))
        by_label[next(one for one in numbered if one not in by_label)] = value
    return {value: label for label, value in by_label.items()}


def _take_uploads(uploads: Any) -> list[tuple[str, bytes]]:
    """The files as (name, bytes). Streamlit's own copies would stay in memory until the tab closes."""
    arrived = [file for file in (uploads if isinstance(uploads, list) else [uploads]) if hasattr(file, "getvalue")]
    for file in arrived:
        streamlit_internals.free_uploads(streamlit_internals.tab_id(), file.file_id)
    return [(file.name, file.getvalue()) for file in arrived]
