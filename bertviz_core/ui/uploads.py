"""An upload box whose files outlast a visit to another page, in a form that the cache can use as a key."""

from collections.abc import Callable, Sequence

import streamlit as st

from bertviz_core.text.files.opening import MAX_BYTES, File
from bertviz_core.ui.cache import Bulky
from bertviz_core.ui.safe import literal


def held(key: str) -> Bulky[Sequence[File]] | None:
    return st.session_state.get(f"held_{key}")


def uploaded(label: str, key: str, on_change: Callable[[], None] = lambda: None) -> Bulky[Sequence[File]] | None:
    """The files are kept in the session, because Streamlit empties an upload box that leaves the page."""

    def hold() -> None:
        new = st.session_state[key] or []
        files = Bulky([(file.name, file.getvalue()) for file in new], " ".join(file.file_id for file in new))
        st.session_state[f"held_{key}"] = files if new else None
        on_change()

    most = MAX_BYTES // 2**20
    in_box = st.file_uploader(label, accept_multiple_files=True, max_upload_size=most, key=key, on_change=hold)
    if in_box and " ".join(file.file_id for file in in_box) != getattr(held(key), "name", ""):
        hold()  # a click interrupted the run that would have called it
    if (files := held(key)) and not in_box:
        st.button(literal(f"Remove {', '.join(name for name, _ in files.value)}"[:80]), on_click=hold)
    return files


def file_name(key: str) -> str:
    """Of the first file, for a line of Python."""
    return files.value[0][0] if (files := held(key)) else ""
