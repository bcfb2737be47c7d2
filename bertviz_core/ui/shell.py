"""What surrounds every page: the style, the sidebar, the URL, and errors as messages."""

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL
from bertviz_core.errors import EmptyTextError, ExplorerError, MissingHeadError
from bertviz_core.model.device import gpu_is_full
from bertviz_core.ui import classroom, controls, presenter, state
from bertviz_core.ui.browser import WEB
from bertviz_core.ui.picker import PageEnds, model_caption, model_picker, offer
from bertviz_core.ui.safe import notice
from bertviz_core.ui.store import STORE
from bertviz_core.viewer import assets


def _run(page: StreamlitPage) -> bool:
    """Whether the page ran to its end."""
    try:
        page.run()
    except PageEnds:
        pass
    except MissingHeadError as error:
        notice(str(error), "warning")
        offer(DEFAULT_MODEL)
    except ExplorerError as error:
        notice(str(error), "info" if isinstance(error, EmptyTextError) else "error")
    except RuntimeError as error:
        if not gpu_is_full(error):
            raise
        if STORE.leave_gpu():
            st.rerun()
        notice("The computer ran out of memory. Reload the page, and try a shorter text or a smaller model.", "error")
    else:
        return True
    return False


def run_page(page: StreamlitPage) -> None:
    state.begin(page.url_path)
    name, icon, presenting = f"{page.title} · BERT Explorer", assets.text(WEB / "icon.svg"), state.flag("present")
    st.set_page_config(name, icon, layout="wide", initial_sidebar_state="collapsed" if presenting else 210)
    st.html(f"<style>{assets.text(WEB / 'shell.css')}</style>")
    with st.sidebar:
        model_picker(label_visibility="collapsed")
        caption = st.empty()
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="switches"):
            if not controls.switch("Presenter", "present"):
                classroom.join_button(type="tertiary")
    with caption:
        model_caption()

    with st.container(key="presenter_slot"):
        presenter.begin(page.url_path)
    complete = _run(page)

    with caption:
        model_caption()  # by now the model has loaded
    state.finish(complete)
    with st.session_state.pop("notice_slot", None) or st.container():
        for message in state.current().notices:
            notice(message, "warning")
