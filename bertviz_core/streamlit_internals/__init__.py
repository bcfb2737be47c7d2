"""Every use of Streamlit's private parts. tests/streamlit_internals/test_alarms.py fails when an upgrade changes one."""

from collections import deque
from collections.abc import Hashable
from contextlib import suppress
from functools import cache
from typing import Any

import plotly.graph_objects as go
import streamlit
from streamlit import net_util, runtime
from streamlit.delta_generator import DeltaGenerator
from streamlit.elements.lib.form_utils import FormData
from streamlit.proto.NewSession_pb2 import CustomThemeConfig
from streamlit.runtime import app_session, websocket_session_manager
from streamlit.runtime.scriptrunner import ScriptRunnerEvent, get_script_run_ctx
from streamlit.runtime.session_manager import SessionClientDisconnectedError
from streamlit.web import cli

GATHERING = 0.1  # seconds for which a part that is drawn waits for the next ones, unless the run ends first
MAX_AT_ONCE = 200  # messages; Streamlit hangs up on a tab that has 500 waiting
MAX_REPEATED, LONGEST_REPEATED = 3000, 6000  # messages, and bytes of each

PAGE: Any = streamlit._main  # as a place to draw in
_repeated: dict[Hashable, tuple[Any, str | None]] = {}


UPLOAD_PATH, HEALTH_PATH = "/_stcore/upload_file/", "/_stcore/health"


def run_cli() -> None:
    """`streamlit`, with the arguments in sys.argv."""
    cli.main()


def stop_address_lookups() -> None:
    """Streamlit would ask a host on the internet for our address whenever another site knocks."""
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]


def repeated(place: Any, command: str, *args: Hashable, **options: Hashable) -> Any:
    """`place.command(…)`, for one element or block that has no state. Its message is made once for all runs."""
    place, context = place._active_dg, get_script_run_ctx()
    assert context
    path = (cursor := place._cursor).delta_path
    if found := _repeated.get(key := (*path, command, args, *options.items())):
        message, block = found
        context.enqueue(message)
        made = DeltaGenerator(path[0], cursor.open_block() if block else cursor.lock_element(), place, block)
        made._form_data = FormData("")
        return made
    send, sent = context._enqueue, []

    def note(message: Any) -> None:
        sent.append(message)
        send(message)

    context._enqueue = note
    try:
        made = getattr(place, command)(*args, **options)
    finally:
        context._enqueue = send
    if [message.metadata.delta_path for message in sent] == [path] and sent[0].HasField("delta"):
        if len(_repeated) >= MAX_REPEATED:
            _repeated.clear()
        if sent[0].ByteSize() <= LONGEST_REPEATED:
            _repeated[key] = sent[0], made._block_type
    return made


class _GatheringSession(app_session.AppSession):
    """Streamlit wakes its event loop three times for each part of a page. This does so once for many parts."""

    def __init__(self, *args: Any, **options: Any) -> None:
        self._gathered: deque[tuple[tuple[Any, ...], dict[str, Any]]] = deque()
        super().__init__(*args, **options)

    def _on_scriptrunner_event(self, sender: Any, event: ScriptRunnerEvent, *more: Any, **named: Any) -> None:
        self._gathered.append(((sender, event, *more), named))
        if event != ScriptRunnerEvent.ENQUEUE_FORWARD_MSG:
            self._call_soon_on_event_loop(self._hand_on)
        elif len(self._gathered) == 1:  # otherwise it goes with those before it
            self._call_soon_on_event_loop(self._hand_on_later)

    def _hand_on_later(self) -> None:
        self._event_loop.call_later(GATHERING, self._hand_on)

    def _hand_on(self) -> None:
        if not self._gathered:
            return
        wake, self._message_enqueued_callback = self._message_enqueued_callback, None
        try:
            while self._gathered:
                args, named = self._gathered.popleft()
                self._handle_scriptrunner_event_on_event_loop(*args, **named)
        finally:
            self._message_enqueued_callback = wake
            if wake:
                wake()

    def flush_browser_queue(self) -> list[Any]:
        """The runtime pauses after each message that it gets, so it gets the last one alone."""
        messages, server = super().flush_browser_queue(), runtime.get_instance()
        if not (1 < len(messages) < MAX_AT_ONCE and (tab := server._session_mgr.get_active_session_info(self.id))):
            return messages
        with suppress(SessionClientDisconnectedError):  # the last one will tell the runtime
            for message in messages[:-1]:
                server._send_message(tab, message)
        return messages[-1:]


_fill_theme = app_session._populate_theme_msg


@cache
def _theme(section: str) -> CustomThemeConfig:
    _fill_theme(theme := CustomThemeConfig(), section)
    return theme


def _fill_theme_again(msg: CustomThemeConfig, section: str = "theme") -> None:
    if (theme := _theme(section)).ByteSize():
        msg.MergeFrom(theme)


def shorten_runs() -> None:
    """Send a run's parts together, and read the theme's settings once and not for every run."""
    websocket_session_manager.AppSession = _GatheringSession  # type: ignore[misc]
    app_session._populate_theme_msg = _fill_theme_again


def tab_id() -> str:
    context = get_script_run_ctx()
    return context.session_id if context else ""


def is_tab_open(tab: str) -> bool:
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


class PrebuiltFigure(go.Figure):
    """Streamlit takes only Plotly's class. This one hands over a dictionary, and neither checks nor copies it."""

    def __init__(self, drawn: dict[str, Any]) -> None:
        self._drawn = drawn

    def to_dict(self) -> dict[str, Any]:
        return self._drawn
