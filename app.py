"""BERT Explorer. Start it with `python run.py`, or with `streamlit run app.py`."""

import streamlit as st
from starlette.middleware import Middleware

from bertviz_core.server.lifespan import lifespan, wait_until_started
from bertviz_core.server.middleware import AppMiddleware
from bertviz_core.server.routes import ROUTES
from bertviz_core.ui import splash


def main() -> None:
    wait_until_started()
    from bertviz_core.ui.streamlit import shell  # it needs torch, which the server does not wait for

    shell.run()


# With a plain script, a deep link as the server's first request would skip this file.
app = st.App(main, lifespan=lifespan, routes=ROUTES, middleware=[Middleware(AppMiddleware, splash.HEAD, splash.add_to)])
