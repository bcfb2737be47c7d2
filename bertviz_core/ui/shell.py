"""What surrounds every page: the style, the sidebar, the URL, and errors as messages."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL
from bertviz_core.errors import EmptyTextError, ExplorerError, MissingHeadError
from bertviz_core.ui import state
from bertviz_core.ui.browser import WEB
from bertviz_core.ui.picker import PageEnds, model_caption, model_picker, offer
from bertviz_core.ui.safe import notice
from bertviz_core.ui.store import STORE, start_model
from bertviz_core.ui.training.service import jobs
from bertviz_core.viewer import assets


@asynccontextmanager
async def lifespan(app: st.App) -> AsyncIterator[None]:
    """Start on the first model while the browser is still opening, and leave no worker behind."""
    STORE.open(start_model())
    yield
    jobs().close()


def run_page(page: StreamlitPage) -> None:
    st.set_page_config(
        f"{page.title} · BERT Explorer", assets.text(WEB / "icon.svg"), layout="wide", initial_sidebar_state=210
    )
    st.html(f"<style>{assets.text(WEB / 'shell.css')}</style>")
    state.begin(page.url_path)
    with st.sidebar:
        model_picker()
        caption = st.empty()
    with caption:
        model_caption()

    complete = False
    try:
        page.run()
        complete = True
    except PageEnds:
        pass
    except MissingHeadError as error:
        notice(str(error), "warning")
        offer(DEFAULT_MODEL)
    except ExplorerError as error:
        notice(str(error), "info" if isinstance(error, EmptyTextError) else "error")

    with caption:
        model_caption()  # by now the model has loaded
    state.finish(complete)
    with st.session_state.pop("notice_slot", None) or st.container():
        for message in state.current().notices:
            notice(message, "warning")
