"""The parts that every page is made of."""

import inspect
import textwrap
from collections.abc import Sequence
from functools import cache
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from bertviz_core.ui import state
from bertviz_core.ui.browser import WEB, component
from bertviz_core.ui.glossary import TERMS, TOUR
from bertviz_core.viewer import assets


def title(question: str) -> None:
    """The question that the page answers, its new terms, and room for notices about the link."""
    page = state.current().page or ""
    with st.container(horizontal=True, gap="small", key="title_row"):
        st.title(question, anchor=False, width="content")
        # Someone who follows a link came to see something else, and gets the tour only on request.
        data = {"page": page, "terms": TERMS[page], "tour": () if page else TOUR, "offer": not state.is_set("text")}
        component("guide", assets.text(WEB / "guide.css"))(key="guide", data=data)
    st.session_state["notice_slot"] = st.container(key="notices", gap="xsmall")


def fold(label: str) -> DeltaGenerator:
    """For formulas, code and caveats, which wait below the picture until they are wanted."""
    return st.expander(label, type="compact")


def heavy_fold(label: str) -> DeltaGenerator | None:
    """A fold, if it is open. Colouring code keeps a browser busy for longer than drawing a whole page."""
    found = st.expander(label, type="compact", on_change="rerun", key=f"fold_{label}")
    return found if found.open else None


def show_notes(notes: Sequence[str]) -> None:
    """What was skipped or changed while the user's files were read."""
    if notes:
        with fold(f"{len(notes):,} note{'s' * (len(notes) > 1)} on how the file was read"):
            st.text("\n".join(notes))


@cache
def _source(thing: Any) -> str:
    return textwrap.dedent(inspect.getsource(thing)).strip()


def show_code(*things: Any, formula: str = "") -> None:
    """The formula, and the real source of the functions and classes that computed the page."""
    if opened := heavy_fold("The formula and the code" if formula else "The code"):
        if formula:
            opened.latex(formula)
        opened.code("\n\n\n".join(map(_source, things)), language="python")
