"""The private parts of Streamlit that we lean on are still as we think, and only one module leans on them."""

import inspect
import json
import re
from pathlib import Path
from types import SimpleNamespace

from streamlit import net_util, runtime
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.uploaded_file_manager import UploadedFileRec
from streamlit.testing.v1 import AppTest
from streamlit.web import cli
from streamlit.web.server import server_util

from bertviz_core.server import internals, middleware

ROOT = Path(__file__).parents[2]


def test_no_other_module_imports_from_inside_streamlit():
    sources = [ROOT / "app.py", *(ROOT / "pages").rglob("*.py"), *(ROOT / "bertviz_core").rglob("*.py")]
    inside = r"from streamlit\b(?!\.delta_generator import DeltaGenerator)|import streamlit\."
    assert [path.name for path in sources if re.search(inside, path.read_text("utf-8"))] == ["internals.py"]


def test_uploads_can_be_counted_and_freed(monkeypatch):
    assert isinstance(runtime.Runtime.uploaded_file_mgr, property)
    assert list(inspect.signature(runtime.Runtime.is_active_session).parameters) == ["self", "session_id"]
    manager = MemoryUploadedFileManager(middleware.UPLOADS)
    for tab, name in ("ax", "ay", "bx"):
        manager.add_file(tab, UploadedFileRec(name, name, "text/plain", bytes(5)))
    monkeypatch.setattr(runtime, "get_instance", lambda: SimpleNamespace(uploaded_file_mgr=manager))
    assert internals.uploaded_bytes() == {"a": 10, "b": 5}
    internals.free_uploads("a", "x")
    internals.free_uploads("b")
    assert internals.uploaded_bytes() == {"a": 5}


def test_a_run_knows_its_tab_and_a_finished_figure_is_sent_as_it_is():
    def script():
        import streamlit as st

        from bertviz_core.server import internals

        st.text(internals.tab_id())
        st.plotly_chart(internals.FinishedFigure({"data": [{"type": "bar", "unknown": 1}], "layout": {}}))

    test = AppTest.from_function(script, default_timeout=60).run()
    assert test.text[0].value
    assert json.loads(test.get("plotly_chart")[0].proto.spec)["data"] == [{"type": "bar", "unknown": 1}]


def test_the_command_and_the_address_lookups_are_where_they_were():
    assert "run" in cli.main.commands
    for name in ("get_external_ip", "get_internal_ip"):
        assert callable(getattr(net_util, name))
        assert f"net_util.{name}" in inspect.getsource(server_util)
