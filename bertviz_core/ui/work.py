"""Long work on a page: it shows progress, can be cancelled, and its result is kept."""

import time
from collections.abc import Callable, Hashable
from typing import TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from bertviz_core.analysis.progress import Progress
from bertviz_core.ui import cache
from bertviz_core.ui.picker import PageEnds
from bertviz_core.ui.safe import notice

T = TypeVar("T")

QUIET_SECONDS = 0.4  # quick work needs no bar


def with_progress(doing: str, function: Callable[..., T], *args: Hashable) -> T:
    """`function(*args, progress=...)`, cached like `cache.remembered`. Cancelling ends the page, with a way to go on.

    Any click makes Streamlit interrupt the page at its next update, so reporting progress is also what stops the work.
    """
    key = cache.key_of(function, args)
    if (found := cache.look_up(key)) is not None:
        return found
    slot, name = st.empty(), f"{hash(key):x}"
    if st.session_state.get("cancelled") == name:
        with slot.container(horizontal=True, vertical_alignment="center"):
            notice(f"Cancelled: {doing[0].lower()}{doing[1:]}.")
            st.button("Start again", on_click=st.session_state.pop, args=("cancelled", None))
        raise PageEnds

    bars: list[DeltaGenerator] = []
    due = [time.monotonic() + QUIET_SECONDS]

    def report(done: int, total: int) -> None:
        if time.monotonic() < due[0]:
            return
        if not bars:
            with slot.container(horizontal=True, vertical_alignment="bottom"):
                bars.append(st.progress(0.0))
                st.button("Cancel", key=f"cancel_{name}", on_click=st.session_state.update, kwargs={"cancelled": name})
        bars[0].progress(min(1.0, done / max(1, total)), f"{doing}: {done:,} of {total:,}")
        due[0] = time.monotonic() + 0.15

    progress: Progress = report
    result = function(*args, progress=progress)
    cache.keep(key, result)
    slot.empty()
    return result
