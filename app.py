"""BERT Explorer's pages. Start it with `python run.py`, or with `streamlit run app.py`."""

import streamlit as st

from bertviz_core.ui.shell import lifespan, run_page


def main() -> None:
    pages = {"Explore": [st.Page("pages/attention.py", title="Attention", default=True)]}
    run_page(st.navigation(pages, expanded=True))


# With a plain script, a deep link as the server's first request would skip this file.
app = st.App(main, lifespan=lifespan)
