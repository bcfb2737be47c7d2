"""For a projector: large type, keys that turn the page, and predictions that wait for the room's guess."""

import streamlit as st

from bertviz_core.ui import controls, routes, state
from bertviz_core.ui.browser import WEB, component
from bertviz_core.ui.picker import PageEnds
from bertviz_core.viewer import assets


def switches() -> None:
    """For the sidebar."""
    if controls.switch("Presenter", "present"):
        controls.switch("Guess first", "guess")
        st.caption("Page Down and Page Up turn the page.")


def begin(path: str) -> None:
    if not state.flag("present"):
        return
    with st.container(key="presenter"):
        st.html(f"<style>{assets.text(WEB / 'presenter.css')}</style>")
        step = component("presenter")(key="presenter_keys", on_step_change=lambda: None).step
    if step in (1, -1):
        st.switch_page(routes.after(path, step).file)


def is_hidden(*question: object) -> bool:
    """Whether the prediction for `question` must wait. If so, this draws the button that reveals it."""
    asked = hash((state.current().page, *question))
    if not (state.flag("present") and state.flag("guess")) or st.session_state.get("revealed") == asked:
        return False
    label, reveal = "What will the model say? Guess, then click", {"revealed": asked}
    st.button(label, "guess_first", on_click=st.session_state.update, kwargs=reveal, width="stretch")
    return True


def guess_first(*question: object) -> None:
    """End the page here until the prediction is asked for."""
    if is_hidden(*question):
        raise PageEnds
