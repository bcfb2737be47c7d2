"""The parts that every page is made of."""

import inspect
import textwrap
from collections.abc import Sequence
from functools import cache
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator


def title(question: str) -> None:
    """The question that the page answers, with room below it for notices about the link."""
    st.title(question, anchor=False)
    st.session_state["notice_slot"] = st.container(key="notices", gap="xsmall")


def fold(label: str) -> DeltaGenerator:
    """For formulas, code and caveats, which wait below the picture until they are wanted."""
    return st.expander(label, type="compact")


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
    with fold("The formula and the code" if formula else "The code"):
        if formula:
            st.latex(formula)
        st.code("\n\n\n".join(map(_source, things)), language="python")
