"""Run a page without a browser, which is quick enough to do a thousand times. Navigation is tested in the browser."""

import json
from pathlib import Path

import plotly.graph_objects as go
from streamlit.testing.v1 import AppTest
from streamlit.testing.v1.util import patch_config_options

from bertviz_core.ui.routes import ROUTES

# Every picture that a page can show, as the settings that lead to it.
VIEWS = {route.path: [{}] for route in ROUTES}
for path, names in {
    "tokens": "vectors neighbours vocabulary",
    "positions": "table waves similarity rotation",
    "layer": "models",
    "masking": "epochs tally strategies",
    "fill-mask": "sides gpt layers",
    "next-sentence": "attention pairs map loss",
    "pretrain": "stories documents",
    "finetune": "moved sentence",
    "atlas": "alike syntax",
    "what-matters": "pruning words",
    "compare": "path",
}.items():
    VIEWS[path] += [{"view": name} for name in names.split()]
VIEWS["layer"] += [{"step": step} for step in ("input", "qkv", "attention-norm", "feed-forward", "feed-forward-norm")]
VIEWS["atlas"] += [{"source": "text"}]
VIEWS["compare"] += [{"sides": "models", "against": "toy"}, {"sides": "models", "view": "path", "against": "toy"}]


def script(root, path):
    import streamlit as st
    from streamlit.runtime.scriptrunner import get_script_run_ctx

    from bertviz_core.ui.routes import ROUTES
    from bertviz_core.ui.shell import run_page

    get_script_run_ctx().main_script_path = f"{root}/app.py"  # links between pages are relative to it
    pages = [st.Page(f"{root}/{route.file}", url_path=route.path or None, default=not route.path) for route in ROUTES]
    st.navigation(pages)
    page = pages[[route.path for route in ROUTES].index(path)]
    page._can_be_called = True
    run_page(page)


def run(path, **query):
    """The page after one run. It has drawn its title and raised nothing."""
    test = AppTest.from_function(script, args=(str(Path(__file__).parents[1]), path), default_timeout=300)
    for label in ("The code", "The formula and the code", "The same in Python"):
        test.session_state[f"fold_{label}"] = True
    test.query_params.update({name: str(value) for name, value in query.items()})
    with patch_config_options({"client.showErrorDetails": "full", "logger.enableRich": False}):
        test.run()
    assert not test.exception, (path, query, test.exception[0].value, test.exception[0].stack_trace[-3:])
    assert len(test.title) == 1
    for chart in test.get("plotly_chart"):
        go.Figure(json.loads(chart.proto.spec))  # raises on any property that Plotly does not know
    return test


def messages(test):
    return " ".join(found.value for found in (*test.error, *test.warning, *test.info))
