"""The private parts of Streamlit that we lean on are still as we think, and only one module leans on them."""

import inspect
import json
import re
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from streamlit import net_util, runtime
from streamlit.delta_generator import DeltaGenerator
from streamlit.runtime import app_session, websocket_session_manager
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.uploaded_file_manager import UploadedFileRec
from streamlit.testing.v1 import AppTest
from streamlit.web import cli
from streamlit.web.server import server_util

from bertviz_core import streamlit_internals
from bertviz_core.server import middleware

ROOT = Path(__file__).parents[2]


def test_no_other_module_imports_from_inside_streamlit():
    sources = [ROOT / "app.py", *(ROOT / "pages").rglob("*.py"), *(ROOT / "bertviz_core").rglob("*.py")]
    inside = r"from streamlit\b(?!\.delta_generator import DeltaGenerator)|import streamlit\."
    assert [path.name for path in sources if re.search(inside, path.read_text("utf-8"))] == ["internals.py"]


def test_uploads_can_be_counted_and_freed(monkeypatch):
    assert isinstance(runtime.Runtime.uploaded_file_mgr, property)
    assert list(inspect.signature(runtime.Runtime.is_active_session).parameters) == ["self", "session_id"]
    manager = MemoryUploadedFileManager(middleware.UPLOAD_PATH)
    for tab, name in ("ax", "ay", "bx"):
        manager.add_file(tab, UploadedFileRec(name, name, "text/plain", bytes(5)))
    monkeypatch.setattr(runtime, "get_instance", lambda: SimpleNamespace(uploaded_file_mgr=manager))
    assert streamlit_internals.uploaded_bytes() == {"a": 10, "b": 5}
    streamlit_internals.free_uploads("a", "x")
    streamlit_internals.free_uploads("b")
    assert streamlit_internals.uploaded_bytes() == {"a": 5}


def test_a_run_knows_its_tab_and_a_finished_figure_is_sent_as_it_is():
    def script():
        import streamlit as st

        from bertviz_core import streamlit_internals

        st.text(streamlit_internals.tab_id())
        st.plotly_chart(streamlit_internals.PrebuiltFigure({"data": [{"type": "bar", "unknown": 1}], "layout": {}}))

    test = AppTest.from_function(script, default_timeout=60).run()
    assert test.text[0].value
    assert json.loads(test.get("plotly_chart")[0].proto.spec)["data"] == [{"type": "bar", "unknown": 1}]


def test_a_repeated_part_is_what_streamlit_would_make():
    def script():
        import streamlit as st

        from bertviz_core import streamlit_internals

        def usual(place, command, *args, **options):
            return getattr(place, command)(*args, **options)

        draw = streamlit_internals.repeated if st.session_state.repeats else usual
        with draw(streamlit_internals.PAGE, "container", key="box"):
            place = draw(streamlit_internals.PAGE, "empty")
            draw(draw(streamlit_internals.PAGE, "expander", "A fold"), "markdown", st.session_state.words)
            st.text_input("A box")
        draw(streamlit_internals.PAGE, "html", "<style>p { margin: 0 }</style>")
        draw(place, "markdown", "later")

    def drawn(repeats, words):
        test = AppTest.from_function(script, default_timeout=60)
        test.session_state.repeats, test.session_state.words = repeats, words
        assert not test.run().exception
        return [(node.type, str(node.proto), len(getattr(node, "children", ()))) for node in [*test._tree][1:]]

    assert drawn(True, "one") == drawn(True, "one") == drawn(False, "one")
    assert drawn(True, "two") == drawn(False, "two") != drawn(False, "one")
    with mock.patch.object(DeltaGenerator, "markdown", None):
        drawn(True, "two")


def test_what_shortens_a_run_still_has_its_place():
    session = inspect.getsource(app_session.AppSession)
    assert "on_event.connect(self._on_scriptrunner_event)" in session
    assert "_populate_theme_msg(msg.new_session.custom_theme)" in session
    assert "= AppSession(" in inspect.getsource(websocket_session_manager)
    assert "session.flush_browser_queue()" in inspect.getsource(runtime.Runtime)


def test_the_command_and_the_address_lookups_are_where_they_were():
    assert "run" in cli.main.commands
    for name in ("get_external_ip", "get_internal_ip"):
        assert callable(getattr(net_util, name))
        assert f"net_util.{name}" in inspect.getsource(server_util)
