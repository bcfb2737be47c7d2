"""BERT Explorer's pages. Start it with `python run.py`, or with `streamlit run app.py`."""

from copy import copy
from functools import cache

import streamlit as st
from starlette.middleware import Middleware
from streamlit.navigation.page import StreamlitPage

from bertviz_core.ui.doorman import Doorman, explain_refusals
from bertviz_core.ui.lifespan import lifespan
from bertviz_core.ui.routes import ROUTES, Route
from bertviz_core.ui.shell import run_page
from bertviz_core.ui.training.service import FRAMES_ROUTES


@cache
def _page(route: Route) -> StreamlitPage:
    """Made once: looking for every page's file on every run cost a busy class a tenth of its wait."""
    return st.Page(route.file, title=route.title, url_path=route.path or None, default=not route.path)


def main() -> None:
    sections: dict[str, list[StreamlitPage]] = {}
    for route in ROUTES:
        sections.setdefault(route.section, []).append(copy(_page(route)))  # a run marks the page that it chose
    run_page(st.navigation(sections, expanded=True))
    explain_refusals()


# With a plain script, a deep link as the server's first request would skip this file.
app = st.App(main, lifespan=lifespan, routes=FRAMES_ROUTES, middleware=[Middleware(Doorman)])
