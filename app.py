"""BERT Explorer. Start it with `python run.py`, or with `streamlit run app.py`."""

import streamlit as st
from starlette.middleware import Middleware

from bertviz_core.server.lifespan import lifespan
from bertviz_core.server.middleware import Gate
from bertviz_core.server.routes import ROUTES
from bertviz_core.ui import shell


def main() -> None:
    shell.run()


# With a plain script, a deep link as the server's first request would skip this file.
app = st.App(main, lifespan=lifespan, routes=ROUTES, middleware=[Middleware(Gate, head=shell.HEAD)])
