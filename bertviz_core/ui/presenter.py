"""For a projector: large type, keys that turn the page, and predictions that wait for the room's guess."""

import streamlit as st

from bertviz_core.ui import classroom, controls, routes, state
from bertviz_core.ui.browser import WEB, component
from bertviz_core.ui.picker import PageEnds
from bertviz_core.viewer import assets


def begin(path: str) -> None:
    """The sidebar is folded away, so its switches come to the top of the page."""
    if not state.flag("present"):
        return
    with st.container(key="presenter"):
        st.html(f"<style>{assets.text(WEB / 'presenter.css')}</style>")
        step = component("presenter")(key="presenter_keys", on_step_change=lambda: None).step
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="presenter_bar"):
        controls.switch("Guess first", "guess")
        classroom.join_button()
        for way, label in ((-1, "Back"), (1, "Next")):
            if st.button(label, key=f"presenter_{label}"):
                step = way
        st.button("Leave", on_click=state.change, kwargs={"present": None}, key="presenter_leave")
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
