"""Everything that we use of Streamlit and that it does not document. Start here when upgrading it.

This file has the Python side, selectors.js what our scripts look for in its page, and overrides.css the style rules
that name its elements. tests/streamlit_internals fails when an upgrade changes one of them.

A few uses cannot be moved here, and have their alarms in the same tests:
- ui/streamlit/web/guide.js, which predates the checks, looks for the test id "stMain".
- Our style sheets start rules with "#root", the id of Streamlit's page, to outrank its own rules.
- ui/streamlit/web/events.js disables history.pushState, with which Streamlit would restore the tab's first URL.
- benchmarks/visitors.py speaks Streamlit's websocket protocol. It has no alarm, and is no part of the app.
"""

import re
from pathlib import Path
from typing import Any

import plotly.graph_objects as go
import streamlit as st
from streamlit import config, net_util, runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.web import cli

UPLOAD_PATH, HEALTH_PATH = "/_stcore/upload_file/", "/_stcore/health"
STATIC = Path(st.__file__).with_name("static")
OVERRIDES_CSS = Path(__file__).with_name("overrides.css")
MAIN_SCRIPT_TAG = re.compile(r'<script type="module" crossorigin src="([^"]+)"></script>')  # in its index.html


def run_cli() -> None:
    """The `streamlit` command, with the arguments in sys.argv."""
    cli.main()


def stop_address_lookups() -> None:
    """Streamlit would ask a host on the internet for our address whenever a request comes from another origin."""
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]


def is_app_test() -> bool:
    """Whether the page runs under Streamlit's AppTest, without a server."""
    return config.get_option("global.appTest")  # AppTest patches this function, and not st.get_option


def stop_if_superseded() -> None:
    """Raise if the user has asked for a new run. Streamlit checks that whenever the session's state is read."""
    st.session_state.get("any key")


def tab_id() -> str:
    context = get_script_run_ctx()
    return context.session_id if context else ""


def is_tab_open(tab: str) -> bool:
    return runtime.exists() and runtime.get_instance().is_active_session(tab)


def _upload_manager() -> Any:
    return runtime.get_instance().uploaded_file_mgr


def uploaded_bytes() -> dict[str, int]:
    """By tab. Streamlit holds each upload in memory until its tab has been closed for a while."""
    storage = list(_upload_manager().file_storage.items())
    return {tab: sum(len(file.data) for file in list(files.values())) for tab, files in storage}


def free_uploads(tab: str, file_id: str | None = None) -> None:
    if file_id:
        _upload_manager().remove_file(tab, file_id)
    else:
        _upload_manager().remove_session_files(tab)


def font_file() -> Path | None:
    """Source Sans, as Streamlit ships it. The names of its static files change with each release."""
    return next(STATIC.rglob("SourceSansVF-Upright*.woff2"), None)


def katex_module() -> tuple[str, str] | None:
    """The source of Streamlit's copy of KaTeX without its export statement, and the name that it exports."""
    path = next(STATIC.rglob("katex.*.js"), None)
    match = path and re.fullmatch(r"(.*)export\{([\w$]+) as default\};\s*", path.read_text("utf-8"), re.DOTALL)
    return (match[1], match[2]) if match else None


class PrebuiltFigure(go.Figure):
    """st.plotly_chart validates and copies a dictionary, which is slow. It takes this one's `to_dict()` as it is."""

    def __init__(self, spec: dict[str, Any]) -> None:
        self._spec = spec

    def to_dict(self) -> dict[str, Any]:
        return self._spec
