"""How a lesson ends: experiments to try, and the way to the next one."""

from collections.abc import Mapping

import streamlit as st

from bertviz_core.ui import routes, state
from bertviz_core.ui.browser import component
from bertviz_core.ui.picker import own_examples


def link_to(path: str, label: str, **settings: object) -> None:
    """A link to another page. The model and the sentence go along by themselves; `settings` are added."""
    query = {name: str(value) for name, value in settings.items() if value not in (None, "")}
    if state.is_set("model"):
        query.setdefault("model", state.text("model"))  # for a link that is opened in a new tab
    st.page_link(
        routes.route(path).file, label=label, query_params=query, icon=":material/arrow_forward:", icon_position="right"
    )


def try_this(experiments: Mapping[str, Mapping[str, object]]) -> None:
    """A button for each experiment. It puts the page's own settings back to their defaults, then sets its own."""

    def start(settings: Mapping[str, object]) -> None:
        own = {name: None for name in state.current().values if name not in state.CARRIED}
        state.change(**{**own, **({"pair": None, "token": None} if "text" in settings else {}), **settings})
        state.show_top()

    if own_examples():  # it does not know the words of our sentences
        experiments = {label: settings for label, settings in experiments.items() if "text" not in settings}
    if experiments:
        st.subheader("Try this", anchor=False)
    with st.container(horizontal=True, gap="xsmall", key="try_this"):
        for label, settings in experiments.items():
            st.button(label, on_click=start, args=(settings,), wrap=True)
    next_lesson()


def next_lesson() -> None:
    """The link to the next page. It also brings the top of this one into view after `state.show_top`."""
    with st.container(horizontal=True, key="lesson_end"):
        following = routes.after(state.current().page or "")
        link_to(following.path, f"Next: {following.title.lstrip('0123456789 ')}")
        component("scroll")(key="scroll", data=state.current().trips_to_top, width="content")
