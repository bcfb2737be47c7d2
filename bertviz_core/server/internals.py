"""Every use of Streamlit's private parts. tests/server/test_internals.py fails when an upgrade changes one."""

from typing import Any

import plotly.graph_objects as go
from streamlit import net_util, runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.web import cli


def run_command() -> None:
    """`streamlit`, with the arguments in sys.argv."""
    cli.main()


def stop_address_lookups() -> None:
    """Streamlit would ask a host on the internet for our address whenever another site knocks."""
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]


def tab_id() -> str:
    context = get_script_run_ctx()
    return context.session_id if context else ""


def is_open(tab: str) -> bool:
    return runtime.exists() and runtime.get_instance().is_active_session(tab)


def _uploads() -> Any:
    return runtime.get_instance().uploaded_file_mgr


def uploaded_bytes() -> dict[str, int]:
    """By tab. Streamlit holds each upload in memory until its tab has been closed for a while."""
    storage = list(_uploads().file_storage.items())
    return {tab: sum(len(file.data) for file in list(files.values())) for tab, files in storage}


def free_uploads(tab: str, file_id: str | None = None) -> None:
    if file_id:
        _uploads().remove_file(tab, file_id)
    else:
        _uploads().remove_session_files(tab)


class FinishedFigure(go.Figure):
    """Streamlit takes only Plotly's class. This one hands over a dictionary, and neither checks nor copies it."""

    def __init__(self, drawn: dict[str, Any]) -> None:
        self._drawn = drawn

    def to_dict(self) -> dict[str, Any]:
        return self._drawn
