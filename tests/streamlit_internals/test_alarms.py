"""The private parts of Streamlit that we lean on are still as we think, and only one package uses them."""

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
from streamlit.web.server import server, server_util
from streamlit.web.server.starlette import starlette_routes

from bertviz_core import streamlit_internals

ROOT = Path(__file__).parents[2]
PACKAGE = "bertviz_core/streamlit_internals"
LISTED_SCRIPT = "bertviz_core/ui/streamlit/web/guide.js"  # it predates the checks
PRIVATE_NAME = r"""(?<=["`.])st[A-Z]\w+|InputInstructions|data-stale|data-collapsed"""


def sources(*patterns):
    return [path for folder in ("bertviz_core", "pages") for one in patterns for path in (ROOT / folder).rglob(one)]


def files_with(pattern, paths):
    return {path.relative_to(ROOT).as_posix() for path in paths if re.search(pattern, path.read_text("utf-8"))}


def test_no_other_module_imports_from_inside_streamlit():
    inside = r"from streamlit\b(?!\.delta_generator import DeltaGenerator)|import streamlit\.|\bst\._|_stcore"
    assert files_with(inside, [ROOT / "app.py", *sources("*.py")]) == {f"{PACKAGE}/__init__.py"}


def test_no_other_script_or_style_names_streamlits_elements():
    expected = {f"{PACKAGE}/selectors.js", f"{PACKAGE}/overrides.css", LISTED_SCRIPT}
    assert files_with(f"{PRIVATE_NAME}|_stcore", sources("*.js", "*.css")) == expected


def test_streamlits_page_has_every_name_that_we_look_for():
    ours = [ROOT / PACKAGE / "selectors.js", streamlit_internals.OVERRIDES_CSS, ROOT / LISTED_SCRIPT]
    names = set(re.findall(PRIVATE_NAME, "".join(path.read_text("utf-8") for path in ours)))
    frontend = "".join(path.read_text("utf-8") for path in streamlit_internals.STATIC.rglob("*.js"))
    assert {"stMain", "stActiveTheme", "data-stale"} < names
    assert [name for name in names if not re.search(rf"{name}\b", frontend)] == []
    assert "history.pushState" in frontend
    version = re.search(r"=(\d+),[\w$]+=`stActiveTheme-\$\{window.location.pathname\}`", frontend)[1]
    assert f"stActiveTheme-${{location.pathname}}-v{version}`" in ours[0].read_text("utf-8")


def test_streamlits_static_files_and_routes_are_as_we_expect():
    index = (streamlit_internals.STATIC / "index.html").read_text("utf-8")
    assert len(streamlit_internals.MAIN_SCRIPT_TAG.findall(index)) == 1
    assert '<div id="root">' in index
    assert streamlit_internals.font_file()
    assert streamlit_internals.katex_module()
    assert f"{server.UPLOAD_FILE_ENDPOINT}/" == streamlit_internals.UPLOAD_PATH
    assert streamlit_internals.HEALTH_PATH in inspect.getsource(starlette_routes)


def test_uploads_can_be_counted_and_freed(monkeypatch):
    assert isinstance(runtime.Runtime.uploaded_file_mgr, property)
    assert list(inspect.signature(runtime.Runtime.is_active_session).parameters) == ["self", "session_id"]
    manager = MemoryUploadedFileManager(streamlit_internals.UPLOAD_PATH)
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


def test_reading_the_sessions_state_lets_streamlit_stop_the_run():
    def script():

        import streamlit as st
        from streamlit.runtime.scriptrunner import get_script_run_ctx

        from bertviz_core import streamlit_internals

        state, checks = get_script_run_ctx().session_state, []
        vars(state)["_yield_callback"] = lambda: checks.append("checked")
        streamlit_internals.stop_if_superseded()
        st.text(str((bool(checks), streamlit_internals.is_app_test())))

    assert AppTest.from_function(script, default_timeout=60).run().text[0].value == "(True, True)"


def test_the_command_and_the_address_lookups_are_where_they_were():
    assert "run" in cli.main.commands
    for name in ("get_external_ip", "get_internal_ip"):
        assert callable(getattr(net_util, name))
        assert f"net_util.{name}" in inspect.getsource(server_util)
